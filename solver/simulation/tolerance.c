/* A component that is nothing but rounding error can meet no relative tolerance, nor can one that starts from
 * zero as a high power of the time, like the far end of a heated rod. So at first the floor is the rounding
 * error of the largest state. But a trace of a chemical may be far smaller than that and still matter. Once a
 * step has found a component much more exactly than was asked, it is neither kind, and its floor follows its
 * own peak. */
#include "simulation/tolerance.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"

static const double ROUNDING = 1e-14; /* some fifty roundings */
/* Of the tolerance. With no margin, each cell of the rod in turn would hold the steps back. */
static const double RESOLVING_FRACTION = 1e-3;
static const double LEAST_FLOOR = DBL_MIN / DBL_EPSILON; /* errors below this lose digits to underflow */

Tolerance tolerance_create(Arena *arena, int states, int count, double relative) {
    return (Tolerance){states, count, relative, 0, NEW(arena, double, count), NEW(arena, bool, count)};
}

void tolerance_weigh(const Tolerance *tolerance, const double *before, const double *after, double *weights) {
    double largest = 0;
    for (int i = 0; i < tolerance->states; i++)
        largest = greater(fabs(after[i]), largest);
    largest = lesser(largest, 1);
    const double relative = tolerance->relative, rough = tolerance->rough;
    for (int i = 0; i < tolerance->count; i++) {
        const double value = greater(fabs(before[i]), fabs(after[i])),
                     peak = greater(tolerance->peaks[i], value);
        const double floor = ROUNDING * (tolerance->resolved[i] ? lesser(peak, largest) : largest);
        weights[i] = 1 / (greater(rough * peak, relative * value) + floor + LEAST_FLOOR);
    }
}

void tolerance_record(const Tolerance *tolerance, const double *values, const double *errors) {
    const double fraction = RESOLVING_FRACTION * tolerance->relative;
    for (int i = 0; i < tolerance->count; i++) {
        tolerance->peaks[i] = greater(fabs(values[i]), tolerance->peaks[i]);
        tolerance->resolved[i] |= errors[i] < fraction * fabs(values[i]);
    }
}

void tolerance_doubt(const Tolerance *tolerance) {
    memset(tolerance->resolved, 0, (size_t)tolerance->count * sizeof *tolerance->resolved);
}
