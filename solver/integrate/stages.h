/* The stages of an implicit Runge-Kutta substep, for a tile of lanes.
 *
 * With W the inverse of the rule's matrix and v = W start, the stages Y of a substep from x satisfy
 *
 *   r_i = h f(Y_i) + h v_i f(x) - sum of W_ij (Y_j - x) = 0.
 *
 * Their Newton matrix M = -dr/dY has the pattern of the field's Jacobian, with a block of stages by stages
 * for each entry. The field is evaluated at *points*: the stages and then, if the rule needs it, the start.
 */
#pragma once

#include "base/simd.h"
#include "integrate/implicit.h"
#include "sparse/block_lu.h"

enum { MOST_POINTS = MOST_IMPLICIT_STAGES + 1 };

typedef struct {
    int stages, points;
    double w[MOST_IMPLICIT_STAGES][MOST_IMPLICIT_STAGES], row_sums[MOST_IMPLICIT_STAGES],
        v[MOST_IMPLICIT_STAGES];
    double c[MOST_POINTS],
        b[MOST_POINTS]; /* each point's place in the substep, and its weight in integrals */
} StageRule;

/* Where Newton's method is in a lane. */
enum { LANE_SOLVED, LANE_OPEN, LANE_FAILED };

typedef struct {
    Ode ode;
    StageRule rule;
    Substep substep;
    double tolerance; /* of the error that Newton's method leaves, relatively */
    bool persistent;  /* where that fails, it is led there through shorter substeps */
    Elimination elimination;
    int *entries; /* per entry of the field's Jacobian: its place in the elimination, or -1 */
    const struct StageKernels *kernels;

    int width, lanes; /* of the rows, and how many are in use */
    /* Per point: the field's inputs, with the states and the clock in our own rows; and its results. The
     * states of the stages and of the start are one stretch of memory, and so are the points' weights. */
    double **inputs[MOST_POINTS];
    Rows results[MOST_POINTS];
    double *states, *weights;
    Rows integrals;
    const double *clock;      /* at the start of the step */
    double *length, *h;       /* of the substep, and of the part of it that is being solved */
    double *status, *last;    /* per lane: where Newton's method is, and the size of its last correction */
    double *reached, *anchor; /* the longest part that was solved, and its stages */

    double *factors; /* of M, a Vector of lanes after another */
    bool reusable;   /* they are likely to serve the next substep too */
    double *vector;  /* a right side */
    int *scratch;
} Stages;

/* What an iteration leaves to do. */
enum { SOME_OPEN = 1, SOME_SLOW = 2, SOME_FAILED = 4 };

typedef struct StageKernels {
    /* Factors M, from the Jacobians in the results. */
    void (*factor)(const Stages *stages);
    /* One iteration in the open lanes, from the rates in the results. If `fresh`, it factors M first. */
    int (*correct)(const Stages *stages, bool fresh);
    /* Adds the substep's part, from the rates in the results. */
    void (*add_integrals)(const Stages *stages);
    /* Writes the inverse of M by rows, where stage p of state i has the number p * states + i. */
    void (*invert)(const Stages *stages, Rows inverse, int first);
    /* For RADAU, with the rates at all points and at the start: writes an error per output of the field. */
    void (*estimate_errors)(const Stages *stages, Rows errors, int first);
} StageKernels;

SIMD_DECLARE(const StageKernels, STAGE_KERNELS);

/* The tile is the narrower for the caller's own `numbers_per_lane`. */
Stages *stages_create(Arena *arena, Ode ode, const ImplicitRule *rule, Substep substep,
                      size_t numbers_per_lane);
/* Starts a step, from a stepper's inputs. Returns how many of the lanes from `first` on it took. */
int stages_load(Stages *stages, Rows inputs, int first, int lanes);
/* Sets the clocks for a substep. */
void stages_select(const Stages *stages, int substep);
/* Selects a substep and solves it, from the end of the one before. Stages that cannot be found are NaN. */
void stages_solve(Stages *stages, int substep);
/* Runs one of the field's kernels at each point. */
void stages_run(const Stages *stages, Kernel kernel);
/* Writes the state at the last stage, and the integrals so far. */
void stages_write(const Stages *stages, Rows outputs, int first);

/* Of a state at a stage; or at the start, which comes after the last stage. */
static inline double *stages_row(const Stages *stages, int point, int state) {
    return stages->states + ((size_t)point * stages->ode.states + state) * stages->width;
}

/* The rest is for *.simd.c files, which work on SIMD_WIDTH lanes at a time, from `lane` on. */

ALWAYS_INLINE Vector *lanes_at(const double *row, int lane) {
    return (Vector *)(row + lane);
}

/* An entry of the field's Jacobian at a point. */
ALWAYS_INLINE Vector slope_at(const Stages *stages, int point, int entry, int lane) {
    return *lanes_at(stages->results[point][stages->ode.field->outputs + entry], lane);
}

ALWAYS_INLINE BlockMatrix factors_at(const Stages *stages, int lane) {
    const int s = stages->rule.stages;
    return (BlockMatrix){&stages->elimination, s,
                         (Vector *)(stages->factors + (size_t)lane * s * s * stages->elimination.count)};
}
