/* Error control for a batch of intervals at once: each lane has its own step size. */
#pragma once

#include "integrate/ode.h"

/* Read at each run. */
typedef struct {
    double tolerance;     /* of each step, relative to the value */
    const double *scales; /* per output of the field: values count as at least this large. May be NULL */
    int least_steps;      /* no step is longer than the interval over this */
    int most_steps;       /* tried in one interval, before giving up */
    bool exhausted;       /* set by a run in which some lane did that */
} ErrorControl;

/* `embedded` takes one step, and gives the estimates of its errors after its usual outputs. The map has no
 * derivatives, and takes any number of lanes. One that blows up, or gives up, has NaN in all its outputs. */
const Map *adaptive_map(Arena *arena, Ode ode, const Map *embedded, ErrorControl *control);
