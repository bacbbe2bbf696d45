/* From a solution of the relaxed program to a plan whose controls take only their values: beam searches for
 * the sequence, each followed by a solve for whatever is continuous. */
#pragma once

#include "integer/sequence.h"
#include "integer/values.h"
#include "search/search.h"

typedef enum { EFFORT_REALTIME, EFFORT_CONTROLLER, EFFORT_PLAN } RoundingEffort;

typedef enum {
    ROUNDING_NONE,   /* every sequence became undefined, or time ran out */
    ROUNDING_BROKEN, /* the nearest breaks a limit */
    ROUNDING_KEPT,
} RoundingResult;

/* Narrows the program's bounds to the outermost values within them. Call it before solving the relaxation. */
void rounding_narrow_bounds(const Shooting *shooting);

typedef struct {
    RoundingEffort effort;
    const Held *held;    /* per control */
    Sequence *sequence;  /* the last that was found, which is tried first and then replaced */
    double *lower_bound; /* gets the least cost of the relaxation that was found; may be NULL */
} Rounding;

/* Unless there is none, writes a plan into `w`, which has the length of the point's and may be that. The
 * search's solves count against its budget. It keeps no memory. */
RoundingResult rounding_find(Search *search, const Candidate *relaxed, Rounding rounding, double *w);

/* Allocates what that would, apart from a solve, with a beam as wide as that of so many steps. */
void rounding_dry_run(Arena *arena, const Shooting *shooting, RoundingEffort effort, int steps);
/* A bound on what a plan's beam takes, with so many states and controls. What grows with the steps is less
 * than a solve takes. */
double rounding_most_bytes(const System *system, double variables);
