/* The activations, for a *.simd.c file that has defined REAL as a type, and LARGEST_EXPONENT and
 * exponential() to suit it. */
#pragma once

#include "base/simd.h"
#include "base/vector_math.h"
#include "network/network.h"

#ifdef VECTOR_FORM
VECTOR_FORM float logf(float), erff(float);
#endif
#define IN_REAL(function, a) _Generic((REAL)0, float : function##f, double : (function))(a)

ALWAYS_INLINE REAL larger(REAL a, REAL b) {
    return a > b ? a : b;
}

/* Keeps a NaN. */
ALWAYS_INLINE REAL bounded_exp(REAL a) {
    return exponential(-larger(-LARGEST_EXPONENT, -larger(-LARGEST_EXPONENT, a)));
}

/* Through exp(), which is several times as fast as tanh(). The error is absolute, about one rounding. */
ALWAYS_INLINE REAL logistic(REAL a) {
    return 1 / (1 + bounded_exp(-a));
}

ALWAYS_INLINE REAL normal_density(REAL a) {
    return (REAL)(M_2_SQRTPI * M_SQRT1_2 / 2) * bounded_exp(-a * a / 2);
}

/* Each line: an inner value s that the others share, then the function and its two derivatives. */
#define ACTIVATIONS(X)                                                                       \
    X(NONE, a, s, 1, 0)                                                                      \
    X(TANH, 2 * logistic(2 * a) - 1, s, 1 - s * s, 2 * s * (s * s - 1))                      \
    X(SIGMOID, logistic(a), s, s *(1 - s), s *(1 - s) * (1 - 2 * s))                         \
    X(SOFTPLUS, logistic(a), larger(0, a) - IN_REAL(log, larger(s, 1 - s)), s, s * (1 - s))  \
    X(SILU, logistic(a), (a * s), s *(1 + a * (1 - s)), s *(1 - s) * (2 + a * (1 - 2 * s)))  \
    X(GELU, (1 + IN_REAL(erf, (REAL)M_SQRT1_2 * a)) / 2, (a * s), s + a * normal_density(a), \
      (2 - a * a) * normal_density(a))                                                       \
    X(ELU, bounded_exp(-larger(0, -a)), larger(0, a) + (s - 1), s, a > 0 ? 0 : s)            \
    X(RELU, a, larger(0, a), a > 0 ? 1 : 0, 0)

#define FOR_EACH_INPUT(inner, stores)       \
    VECTORIZE()                             \
    for (int k = 0; k < count; k++) {       \
        const REAL a = input[k], s = inner; \
        (void)s, stores;                    \
    }

#define ACTIVATION_CASE(name, inner, function, first, second)                                             \
    case ACTIVATION_##name:                                                                               \
        if (!derivative) {                                                                                \
            FOR_EACH_INPUT(inner, (value[k] = (function)))                                                \
        } else if (!second_derivative) {                                                                  \
            FOR_EACH_INPUT(inner, (value[k] = (function), derivative[k] = (first)))                       \
        } else {                                                                                          \
            FOR_EACH_INPUT(                                                                               \
                inner, (value[k] = (function), derivative[k] = (first), second_derivative[k] = (second))) \
        }                                                                                                 \
        break;

/* value = s(input), which may be in place; then, as far as they are not NULL, derivative = s' and
 * second_derivative = s''. */
static void activate(Activation activation, const REAL *input, REAL *value, REAL *derivative,
                     REAL *second_derivative, int count) {
    switch (activation) {
        ACTIVATIONS(ACTIVATION_CASE) // NOLINT(bugprone-branch-clone): the loops differ
    default:
        break;
    }
}
