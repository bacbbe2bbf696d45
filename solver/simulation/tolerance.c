/* A component that is nothing but rounding error can meet no relative tolerance, nor can one that starts from
 * zero as a high power of the time, like the far end of a heated rod. So at first the floor is the rounding
 * error of the largest state. But a trace of a chemical may be far smaller than that and still matter. It is
 * neither kind if it does not start from zero, or once it is known to several digits and rising no faster
 * than the cube of the time. From then on its floor follows its own peak. */
#include "simulation/tolerance.h"

#include <float.h>

#include "base/numbers.h"

static const double ROUNDING = 1e-14; /* some fifty roundings */
/* Round choices: of a value at first, and of the tolerance once the steps have been in trouble. */
static const double FIRST_PROOF = 1e-6, STRICT_PROOF = 0.01;
/* A component that is still rising steeply soon outgrows its errors, so both its tolerance and its floor may
 * be this much wider, though not at once. That saves a rod of 100 cells a tenth of its time. */
static const double RISING_SLACK = 100;
static const double LEAST_FLOOR = DBL_MIN / DBL_EPSILON; /* errors below this lose digits to underflow */

Tolerance tolerance_create(Arena *arena, int states, int count, double relative, double of_motion) {
    return (Tolerance){states,
                       count,
                       relative,
                       of_motion,
                       .lows = NEW(arena, double, count),
                       .highs = NEW(arena, double, count),
                       .peaks = NEW(arena, double, count),
                       .resolved = NEW(arena, bool, count),
                       .drifts = NEW(arena, double, count),
                       .proof = FIRST_PROOF};
}

void tolerance_weigh(const Tolerance *tolerance, const double *before, const double *after, double *weights) {
    double largest = 0;
    for (int i = 0; i < tolerance->states; i++)
        largest = greater(fabs(after[i]), largest);
    largest = lesser(largest, 1);
    const double relative = tolerance->relative, rough = tolerance->rough, of_motion = tolerance->of_motion;
    for (int i = 0; i < tolerance->count; i++) {
        const double value = greater(fabs(before[i]), fabs(after[i])),
                     peak = greater(tolerance->peaks[i], value);
        const double floor =
            tolerance->resolved[i]
                ? ROUNDING * lesser(peak, largest)
                : ROUNDING * largest + RISING_SLACK * lesser(ROUNDING * largest, relative * value);
        const double motion = lesser(tolerance->highs[i] - tolerance->lows[i], value);
        weights[i] = 1 / (greater(greater(rough * peak, of_motion * motion), relative * value) + floor +
                          tolerance->of_change * fabs(after[i] - before[i]) + LEAST_FLOOR);
    }
}

void tolerance_start(const Tolerance *tolerance, const double *values) {
    for (int i = 0; i < tolerance->count; i++) {
        tolerance->lows[i] = tolerance->highs[i] = values[i];
        tolerance->peaks[i] = fabs(values[i]);
        tolerance->resolved[i] = values[i] != 0;
        tolerance->drifts[i] = 0;
    }
}

void tolerance_record(const Tolerance *tolerance, const double *values, const double *errors, double ageing) {
    const double proof = tolerance->proof, most_growth = ageing * ageing * ageing;
    for (int i = 0; i < tolerance->count; i++) {
        const double value = fabs(values[i]), peak = tolerance->peaks[i];
        tolerance->resolved[i] |=
            ((tolerance->drifts[i] += errors[i]) < proof * value) & (value <= most_growth * peak);
        tolerance->peaks[i] = greater(value, peak);
        tolerance->lows[i] = lesser(values[i], tolerance->lows[i]);
        tolerance->highs[i] = greater(values[i], tolerance->highs[i]);
    }
}

void tolerance_doubt(Tolerance *tolerance) {
    tolerance->proof = STRICT_PROOF * tolerance->relative;
    for (int i = 0; i < tolerance->count; i++) {
        tolerance->resolved[i] = false;
        tolerance->drifts[i] = 0;
    }
}
