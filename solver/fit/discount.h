/* Time discounting (Howe 2021, section 4.1.4), against the local minima of oscillating systems.
 *
 * The squared error k rows into a window counts gamma^k times. With gamma = 1 - 1 / (1 + exp(a + epoch * b)),
 * the discount fades as training goes on. */
#pragma once

#include <math.h>
#include <stdbool.h>

typedef struct {
    bool used;
    double a, b;
} Discount;

static inline double discount_factor(Discount discount, double epoch) {
    return discount.used ? 1 - 1 / (1 + exp(discount.a + epoch * discount.b)) : 1;
}
