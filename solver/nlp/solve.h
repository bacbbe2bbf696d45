/* Solving a stage-wise program, with any of the solvers. */
#pragma once

#include "base/monitor.h"
#include "nlp/bounding.h"
#include "nlp/evaluate.h"

typedef enum {
    NLP_CONVERGED,
    NLP_APPROXIMATE, /* a method met its own, looser, standard */
    NLP_SADDLE,      /* the first-order conditions hold, but the cost curves downwards */
    NLP_INFEASIBLE,  /* the violation is locally least, and not zero */
    NLP_ITERATION_LIMIT,
    NLP_STOPPED,   /* by the monitor */
    NLP_UNDEFINED, /* the functions or their derivatives are not finite here */
    NLP_UNBOUNDED,
    NLP_STALLED,
} NlpStatus;

static inline bool nlp_is_solved(NlpStatus status) {
    return status == NLP_CONVERGED || status == NLP_APPROXIMATE;
}

static const double DEFAULT_TOLERANCE = 1e-8; /* as in Ipopt */
static const double CLOSE_MU = 1e-4;          /* a barrier that leaves a point nearly where it is */
/* However loose the tolerance, a solution's constraints hold to this fraction of their scale. */
static const double NLP_FEASIBLE = 1e-8;
/* Waechter and Biegler's s_max, a mean multiplier past which the tolerance grows with it, and their kappa_1:
 * a variable starts this fraction of its scale inside its bounds. */
static const double NLP_LARGE_MULTIPLIER = 100, NLP_BOUND_PUSH = 0.01;
/* A variable over its scale: past the first it is scaled again, and past Ipopt's limit it is unbounded. */
static const double NLP_OUTGROWN = 100, NLP_ENDLESS = 1e20;

/* The guess, and then the answer. */
typedef struct {
    int variable_count, constraint_count;
    double *w, *multipliers, *lower_dual, *upper_dual;
    double cost_scale; /* of one stage; tolerances and the barrier are relative to it */
    double mu;         /* the barrier to start from. 0 is the least when warm, and otherwise the usual */
    bool warm;         /* all of this solves a nearby program. Otherwise only the states and controls count */
} NlpPoint;

typedef struct {
    double tolerance;
    int max_iterations;
    const Monitor *monitor;
    /* These three are for the interior-point method. */
    double barrier; /* with `monotone`: stop at this mu, where the solution is smooth in its data */
    bool fail_fast; /* give up on short steps or a failed line search, without restoration */
    bool monotone;  /* lower mu by fixed factors, with no predictor: slower, and by another path */
    Bounding bounding;
} NlpOptions;

typedef struct {
    NlpStatus status;
    int iterations;
    double cost;
    double violation; /* the worst constraint's, relative to its scale; Ipopt does not say */
    bool nonconvex;   /* it was not convex even close to the end, so other minima may lie nearby */
    int convex_since; /* the last iteration in which it was not convex, or 0 */
} NlpOutcome;

typedef NlpOutcome NlpSolver(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point);

/* `elasticity` is the NLP's. */
NlpPoint nlp_point_create(Arena *arena, const Program *program, const Elasticity *elasticity);
/* Into the arrays of a point of the same lengths. */
void nlp_point_copy(const NlpPoint *from, NlpPoint *to);

/* Scales the program and the cost, and runs a solver. If the solution shows that the scales were far too
 * large, and so the tolerance too loose, it corrects them and runs the solver on. */
NlpOutcome nlp_solve(Arena *arena, NlpSolver *solver, Nlp *nlp, const NlpOptions *options, NlpPoint *point);
