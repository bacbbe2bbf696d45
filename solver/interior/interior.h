/* The state of the interior-point method, shared by its parts: the main loop (interior.c), the barrier
 * parameter (interior_barrier.c), the Newton step (interior_step.c), the line search (interior_search.c) and
 * restoration (interior_restore.c).
 *
 * It follows Waechter and Biegler (2006), "On the implementation of an interior-point filter line-search
 * algorithm for large-scale nonlinear programming", with Mehrotra's predictor and corrector while all goes
 * well. Nothing is stored scaled: norms and dampings are weighted by the scales, which comes to the same. */
#pragma once

#include "linear/newton.h"
#include "nlp/solve.h"

/* What the filter compares, both scaled. */
typedef struct {
    double violation, objective;
} FilterEntry;

/* How far the point is from solving the barrier problem, as a function of mu. All is scaled. */
typedef struct {
    double fixed; /* the part that mu does not change */
    double least_product, mean_product, most_product, product_scale;
} KktError;

/* Another method's iteration, in place of the Newton step and the filter. NLP_CONVERGED means "go on". */
typedef struct {
    NlpStatus (*advance)(void *context, KktError distance);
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
    double damping;        /* of the latest step, in all */
    double convexifying;   /* the part that convexity needed, the last time that it needed any */
    double caution;        /* the part that recent backtracking calls for */
    double regularisation; /* see newton.h */
    double length;         /* of the latest step */
    int idle_steps;        /* in a row, that were too small to change anything */
    int backtracks;        /* in the latest line search */
    bool nonconvex;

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
NlpStatus interior_iterate(Interior *interior);
/* A whole solve, in two parts. */
Interior *interior_start(Arena *arena, Nlp *nlp, const NlpOptions *options, const NlpPoint *point, bool warm);
NlpOutcome interior_run(Interior *interior, NlpPoint *point);

/* Allocates all that interior_solve() ever does, to show how much that is. */
void interior_dry_run(Arena *arena, Nlp *nlp);
NlpSolver interior_solve;
/* For a point where the first-order conditions hold. */
bool interior_is_saddle(Arena *arena, Nlp *nlp, const NlpOptions *options, const NlpPoint *point);

KktError interior_distance(const Interior *interior, BarrierMeasures measures);
double interior_distance_at(KktError distance, double mu);
double interior_least_mu(const Interior *interior);
/* After factoring: sets mu, and returns what the step should aim at. */
Centering interior_aim(Interior *interior, KktError distance);

/* Whether the Hessian is convex on the constraints' tangent space, with this much damping. */
bool interior_factor(Interior *interior, double damping);
/* Factors with as much damping as convexity needs. False if none helps. */
bool interior_factor_convex(Interior *interior);
/* The step that removes `constraints`, into the barrier's and the multipliers' steps. */
StepMeasures interior_solve_step(Interior *interior, Centering target, const double *constraints);
/* Adjusts the caution and the regularisation to how the latest step went. */
void interior_learn(Interior *interior);

/* Steps towards the target, and finds the derivatives there. False if no length is acceptable. */
bool interior_search_line(Interior *interior, Centering target);
/* Moves to the trial point, which is `length` along the step, and finds the derivatives there. */
void interior_move(Interior *interior, double length, double dual_length);

FilterEntry interior_merit(const Interior *interior, double cost, double log_sum, Norms violation);
bool interior_filter_accepts(const Interior *interior, FilterEntry merit);
/* Bars a return to the present point. */
void interior_filter_add(Interior *interior);
/* Evaluates the derivatives, the cost and the violation at the present point. */
void interior_differentiate(Interior *interior);

/* The cost and the violation at `w`, with the constraints' values in `constraints`. */
double interior_evaluate(const Interior *interior, const double *w, double *constraints, Norms *violation);

static inline bool interior_is_elastic(const Interior *interior) {
    return interior->nlp->elasticity.weight > 0;
}

/* Reduces the violation until the filter accepts the point: NLP_CONVERGED. Otherwise, why it could not. */
NlpStatus interior_restore(Interior *interior);
/* For a restorer: whether its work is done. */
bool interior_is_restored(const Interior *restorer);
/* Sets the elastic variables and their multipliers to the best values for the others. */
void interior_center_elastic(Interior *interior);
