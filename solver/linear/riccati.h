/* Linear-quadratic problems by the Riccati recursion, in time linear in the stages. With z = (x, u):
 *
 *   minimise    the sum over k <= N of  z[k]' H[k] z[k] / 2 + q[k]' z[k],  where u[N] = 0
 *   subject to  x[k+1] = G[k] z[k] + c[k]
 *
 * Factor once, solve many times. All data is in rows with a lane per node, in whole blocks. */
#pragma once

#include "base/rows.h"
#include "sparse/product.h"

/* The three products of a stage, for problems that are large enough to repay planning them. */
typedef struct {
    SparseProduct carried;    /* PG */
    SparseProduct controls;   /* the controls' rows of H + G'PG */
    SparseProduct cost_to_go; /* the next P */
} RiccatiProducts;

typedef struct {
    int states, controls, stages;
    bool free_start;     /* else x[0] is given */
    const double *start; /* that; NULL for 0 */
    int width;           /* of the matrices' rows: the variables, rounded up to whole vectors or more */
    int kept_nodes; /* so many last ones are as they were last factored, which saves their work; not all */

    /* The caller points these at its rows. They start out pointing at zeros. */
    double **transition;  /* G: states x width */
    double **hessian;     /* H: variables x width, the lower triangle; lane N has the end's */
    double **gradient;    /* q */
    double **offset;      /* c */
    double **step;        /* the solution z; entries that are left NULL are not written */
    double **multipliers; /* of the transitions: the slope of the cost to go at x[k+1] */

    /* By node. */
    double *gains;      /* G, then a row of feedback per control; first comes the same for x[0] */
    double *cost_to_go; /* P: states x width */
    double *pivots;     /* their reciprocals */
    double *vectors;    /* three: q, which becomes the slopes p; c, which becomes the multipliers; z */
    double *scratch;

    const double *zeros;
    const RiccatiProducts *products; /* may be NULL */
} Riccati;

Riccati *riccati_create(Arena *arena, int states, int controls, int stages, bool free_start);
/* Only its rows, for another recursion. */
Riccati *riccati_create_problem(Arena *arena, int states, int controls, int stages, bool free_start);
/* The rest of riccati_create(), after that. */
void riccati_add_factors(Arena *arena, Riccati *riccati);
/* Optional, once G's rows are set: makes a large problem faster, and the more so the sparser G is. */
void riccati_plan_products(Arena *arena, Riccati *riccati);

/* False unless the problem is strictly convex. */
bool riccati_factor(const Riccati *riccati);
void riccati_solve(const Riccati *riccati);

typedef struct {
    int vector_width;
    bool (*factor)(const Riccati *riccati);
    void (*solve)(const Riccati *riccati);
} RiccatiKernels;

SIMD_DECLARE(const RiccatiKernels, riccati_kernels);
