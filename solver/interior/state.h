/* The state of the interior-point method, which all its parts share. Nothing is stored scaled: norms and
 * dampings are weighted by the scales, which comes to the same. */
#pragma once

#include "linear/newton.h"
#include "nlp/solve.h"

/* What the filter compares: the violation and the barrier function, both scaled. */
typedef struct {
    double violation, objective;
} FilterEntry;

/* The scaled error in the optimality conditions of the barrier problem, as a function of mu. */
typedef struct {
    double fixed; /* the part that mu does not change */
    double least_product, mean_product, most_product, product_scale;
} KktError;

/* Another method's iteration, in place of the Newton step and the filter. NLP_CONVERGED means "go on". */
typedef struct {
    NlpStatus (*advance)(void *context, KktError error);
    void *context;
} OuterIteration;

enum { FILTER_CAPACITY = 64 };

typedef struct Interior {
    Arena *arena;
    Nlp *nlp;
    const NlpKernels *kernels;
    const NlpOptions *options;
    Newton *newton;
    OuterIteration outer; /* zero for our own */
    double cost_scale;
    int iterations;

    Barrier barrier;
    double *multipliers, *multiplier_step;
    double *constraints, *curvature, *residual;
    double *trial, *trial_constraints, *corrected_constraints;
    int bound_count, equality_count;

    /* At the present point. */
    double cost, log_sum;
    Norms violation;

    double mu;             /* in units of cost_scale */
    int raises;            /* of mu */
    double damping;        /* the multiple of the identity added to the scaled Hessian for the latest step */
    double convexifying;   /* the part that convexity needed, the last time that it needed any */
    double proximal;       /* the part that recent backtracking calls for */
    double regularisation; /* the dual one; see linear/newton.h */
    double length;         /* of the latest step */
    double drift;          /* how far the point has moved since its Hessian was found; see state.c */
    int idle_steps;        /* in a row, that were too small to change anything */
    int backtracks;        /* in the latest line search */
    int convex_since;      /* see NlpOutcome */
    bool nonconvex;        /* see NlpOutcome */

    FilterEntry filter[FILTER_CAPACITY];
    int filter_count;
    double most_violation, small_violation;

    struct Interior *restorer; /* made when first needed */
    struct Interior *restored; /* whose restorer this is, or NULL */
} Interior;

Interior *interior_create(Arena *arena, Nlp *nlp, const NlpOptions *options);
/* Call when the NLP's scales or bounds have changed. */
void interior_take_scales(Interior *interior);
/* Call when the variables, their bounds' multipliers and mu are set. */
void interior_begin(Interior *interior);
/* The cost and the violation at `w`, with the constraints' values in `constraints`. */
double interior_evaluate(const Interior *interior, const double *w, double *constraints, Norms *violation);
/* Evaluates the derivatives, the cost and the violation at the present point. */
void interior_differentiate(Interior *interior);
/* Moves to the trial point, which is `length` along the step, and finds the derivatives there. */
void interior_move(Interior *interior, double length, double dual_length);

static inline bool interior_is_elastic(const Interior *interior) {
    return interior->nlp->elasticity.weight > 0;
}
