/* Dormand-Prince 5(4) with error control, for a batch of intervals at once: each lane has its own step size.
 */
#pragma once

#include "integrate/runge_kutta.h"

typedef struct Adaptive Adaptive;

typedef struct {
    double tolerance;    /* of each step, relative to the value */
    const double *sizes; /* per output of the field: values count as at least this large. May be NULL */
    int least_steps;     /* no step is longer than the interval over this */
    int most_steps;      /* tried in one interval, before giving up */
} AdaptiveOptions;

typedef struct {
    int steps;      /* the most that any lane tried */
    bool exhausted; /* some lane gave up because of `most_steps` */
} AdaptiveEffort;

Adaptive *adaptive_create(Arena *arena, Ode ode);

/* Like runge_kutta_map() with the duration as an input, but for any number of lanes. A lane that blows up, or
 * gives up, has NaN in all its outputs. */
AdaptiveEffort adaptive_run(Adaptive *adaptive, const AdaptiveOptions *options, Rows inputs, Rows outputs,
                            int lanes);
