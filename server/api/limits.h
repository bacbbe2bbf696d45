/* The bounds and targets with which plans and controllers override their system's. */
#pragma once

#include "format/fields.h"
#include "model/scenario.h"

#define LIMIT_FIELDS                         \
    {.name = "bounds"}, {.name = "final"}, { \
        .name = "final_penalty"              \
    }

/* Reads the members in LIMIT_FIELDS. */
bool read_limits(Reading request, Scenario *scenario);

/* Per state and then per control, as in a Scenario. */
typedef struct {
    double *min, *max;
    Signal *min_series, *max_series; /* NULL until a bound is a series */
} StatedBounds;

/* Reads the member "bounds". A null is infinite; what is absent is left alone. */
bool read_bounds(Reading request, const System *system, StatedBounds *bounds);
/* Reads the member "applied", per control. */
bool read_applied(Reading request, const System *system, double *applied);
/* Reads the member `field`: a "min" and a "max" for any of `names`, which are each a `what`. */
bool read_ranges(Reading request, const char *field, Names names, const char *what, double *min, double *max);
