/* Plans the optimal controls for a scenario, and checks the plan. */
#pragma once

#include <stdint.h>

#include "base/footprint.h"
#include "integrate/method.h"
#include "model/scenario.h"
#include "nlp/bounding.h"

typedef enum {
    METHOD_MULTIPLE_SHOOTING,
    METHOD_SINGLE_SHOOTING,
    METHOD_TRAPEZOIDAL,
    METHOD_HERMITE_SIMPSON,
    METHOD_SWEEP,
    METHOD_MSA,
    METHOD_LQR,
    METHOD_NEURAL_CONTROL,
    METHOD_HJB,
    METHOD_COUNT
} Method;
typedef enum {
    SOLVER_AUTO,
    SOLVER_RICCATI,
    SOLVER_IPOPT,
    SOLVER_SQP,
    SOLVER_INEXACT_NEWTON,
    SOLVER_AUGMENTED_LAGRANGIAN,
    SOLVER_EXTRAGRADIENT,
    SOLVER_AGDA,
    SOLVER_COUNT
} Solver;
typedef enum {
    PLAN_OPTIMAL,     /* converged, feasible and checked */
    PLAN_APPROXIMATE, /* usable and feasible, but not a converged optimum */
    PLAN_INACCURATE,  /* converged, but the integration is too coarse for the check */
    PLAN_INFEASIBLE,
    PLAN_ITERATION_LIMIT,
    PLAN_TIME_LIMIT,
    PLAN_DIVERGED,
    PLAN_FINISHED, /* a controller is past the end of its shrinking horizon */
    PLAN_STATUS_COUNT
} PlanStatus;

extern const char *const METHOD_NAMES[METHOD_COUNT];
extern const char *const SOLVER_NAMES[SOLVER_COUNT];
extern const char *const BOUNDING_NAMES[BOUNDING_COUNT];
extern const char *const PLAN_STATUS_NAMES[PLAN_STATUS_COUNT];

static inline bool solver_is_first_order(Solver solver) {
    return solver == SOLVER_EXTRAGRADIENT || solver == SOLVER_AGDA;
}

/* Numbers for any part of a plan. A series with count 0 is left out, and so is a NULL array. */
typedef struct {
    Signal *states, *controls;
    double horizon; /* for a free final time; 0 for none */
} PlanSeries;

/* Zero is the default of every option. */
typedef struct {
    Scenario scenario;
    Method method;
    Integrator integrator;
    Hold hold;
    Solver solver;
    Bounding bounding;
    int substeps;  /* by default as many as the check needs */
    int segments;  /* of multiple shooting; by default one per step */
    bool costates; /* wanted in the plan */
    double tolerance;
    int max_iterations;
    PlanSeries guess;   /* where the search starts; a series of any length is stretched over the horizon */
    bool sensitivities; /* wanted in the plan */
    PlanSeries loss_gradient; /* a loss's, in the plan; if it has `states`, it has `controls` too */
    int starts;               /* the first from the guess, the others from seeded random ones */
    uint64_t seed;
    bool extrapolate;          /* else a neural model is kept near the range of its data */
    double *box_min, *box_max; /* per state, for hjb; infinite or NULL for the default */
} PlanRequest;

/* What integrating each step again, far more finely, shows. */
typedef struct {
    double cost;
    double step_error; /* the worst mismatch at a step's end, relative to that state's scale */
    double violation;  /* of bounds, targets and constraints: the worst, in its own units */
} PlanCheck;

/* The feedback that a method finds besides its plan. */
typedef struct {
    /* From lqr: gains[(i * (states + 1) + j) * steps + k] is what control i gets per unit of state j at the
     * start of step k. After the states comes what it gets regardless. */
    double *gains;
    struct Policy *policy; /* from hjb */
    double residual;       /* of the HJB equation over the box, as a share of its terms */
} PlanLaw;

/* A plan's derivative in one number, laid out as the plan. */
typedef struct {
    double *states, *controls, horizon;
} PlanSlope;

/* In each state at the start, and then in each setting. NULL unless they were asked for, and the plan
 * converged. */
typedef struct {
    PlanSlope *slopes;
    double *gradient; /* of the loss; after those come a network's weights */
} PlanDerivatives;

/* Numbers in a failed plan may be infinite or NaN. */
typedef struct {
    PlanStatus status;
    const char *reason; /* why the plan is not optimal, in words; NULL if it is, or is approximate */
    double cost, horizon;
    double penalty;               /* the part of the cost that pays for breaking soft limits */
    const char **limited_by_data; /* the states and controls that a model's range held back */
    int limited_count;
    Trajectory trajectory;
    double *controls; /* controls[i * control_points + k] */
    int control_points;
    double *costates; /* laid out as the states; NULL unless they were asked for, and the plan was solved */
    PlanLaw law;
    PlanDerivatives derivatives;
    PlanCheck check;
    Solver solver; /* the one whose answer this is: SOLVER_AUTO only for an indirect method */
    int substeps, iterations;
    double solve_ms;
} Plan;

static inline bool method_is_collocation(Method method) {
    return method == METHOD_TRAPEZOIDAL || method == METHOD_HERMITE_SIMPSON;
}

static inline bool method_is_indirect(Method method) {
    return method >= METHOD_SWEEP;
}

/* Checks a request without solving it. Errors' paths are the request's. */
bool plan_validate(Arena *arena, const PlanRequest *request, Error *error);

/* Of a valid request's first solve. Later and more patient ones are left out of a plan if they do not fit. */
Footprint plan_footprint(const PlanRequest *request);
/* Its dry run at full length, for that of a larger piece of work. */
void plan_dry_run(Arena *arena, const PlanRequest *request);

/* False only for a wrong request, or when cancelled. A plan that failed is a result, with its reason. */
bool plan_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan, Error *error);
