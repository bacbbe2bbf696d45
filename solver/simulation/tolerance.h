/* How large an error each component of a trajectory may make in a step. It is relative to the component's own
 * value, so that units do not matter, down to a floor where rounding takes over. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* The components are the states, and then integrals. */
typedef struct {
    int states, count;
    double relative;
    double of_motion; /* 0, or a wider one, relative to the lesser of the value and its range so far */
    double *lows, *highs;
    double rough;     /* 0, or in place of that, a tolerance relative to the peaks */
    double *peaks;    /* each component's largest magnitude so far */
    bool *resolved;   /* whether it is known to be more than rounding error, however small it is */
    double *drifts;   /* the sum of its errors */
    double proof;     /* a drift below this fraction of its value shows that */
    double of_change; /* a further error that is allowed, as a fraction of the change over the step */
} Tolerance;

Tolerance tolerance_create(Arena *arena, int states, int count, double relative, double of_motion);

/* The reciprocal of the error that each component is allowed, in a step between two points. */
void tolerance_weigh(const Tolerance *tolerance, const double *before, const double *after, double *weights);

/* Takes note of a trajectory's start. */
void tolerance_start(const Tolerance *tolerance, const double *values);

/* Takes note of a step's end and the magnitudes of its errors. The step has multiplied the trajectory's age
 * by `ageing`. */
void tolerance_record(const Tolerance *tolerance, const double *values, const double *errors, double ageing);

/* For when the steps are in trouble, which a component that has sunk into rounding error may be causing. */
void tolerance_doubt(Tolerance *tolerance);
