/* How near the motion comes to each limit that holds along the path. The limits are numbered: the bounds of
 * each state and each control, then the system's constraints. */
#pragma once

#include "search/dense.h"

/* A limit may be exceeded between nodes by this fraction of what matters to it. */
static const double MARGIN_TOLERANCE = 1e-3;

/* A limit within each step: its least margin, when that is, and its range then. NAN where it does not hold.
 */
typedef struct {
    int steps;
    double *time, *margin, *min, *max;
} MarginCurve;

typedef struct {
    const char *text; /* the constraint, or the variable's name; NULL where there is no limit */
    ConstraintKind kind;
    bool upper; /* for bounds, which one is nearest */
    bool equality;
    double penalty;       /* 0 unless it is soft */
    double least;         /* in its own units; negative if it is exceeded */
    double time;          /* when */
    double tolerance;     /* of an excess, if there is one */
    double excess;        /* its integral over time */
    const char *variable; /* the algebraic variable that a constraint bounds, or NULL */
    int scenario;         /* 0, or in which of several it is least, counted from 1 */
    Interval range;       /* of a variable whose bounds are constant; else infinite */
    MarginCurve curve;    /* if it was asked for, and the margin is not plain from a constant range */
} Margin;

/* A worst moment at which a limit is exceeded. */
typedef struct {
    int limit;
    double clock, amount;
} Breach;

typedef struct {
    Margin *items;
    int count;
    LIST(Breach) breaches;
} Margins;

typedef struct MarginScan MarginScan;

MarginScan *margins_create(Arena *arena, Dense *dense);
/* From now on, its margins have their curves. */
void margins_keep_curves(MarginScan *scan);
/* Whether any limit can change within a step, so that the dense run must be sampled. */
bool margins_need_samples(const MarginScan *scan);
/* Begin, pass the visitor to dense_run(), and finish. The states' `scales` are the same for both. */
DenseVisitor margins_begin(Arena *arena, MarginScan *scan, const double *w);
Margins margins_finish(MarginScan *scan, const double *scales);

static inline bool margin_is_broken(const Margin *margin) {
    return margin->text && !(-margin->least <= margin->tolerance);
}
