/* Checking a solution against the equations and the limits, by means that share no grid with the planner's.
 */
#pragma once

#include "nlp/solve.h"
#include "search/margins.h"

typedef enum {
    PLAN_OPTIMAL,     /* converged, feasible and checked */
    PLAN_APPROXIMATE, /* usable and feasible, but not a converged optimum */
    PLAN_INACCURATE,  /* converged, but on too coarse a grid for the check */
    PLAN_INFEASIBLE,
    PLAN_ITERATION_LIMIT,
    PLAN_TIME_LIMIT,
    PLAN_DIVERGED,
    PLAN_FINISHED, /* a controller is past the end of its shrinking horizon */
    PLAN_STATUS_COUNT
} PlanStatus;

extern const char *const PLAN_STATUS_NAMES[PLAN_STATUS_COUNT];

static inline bool plan_status_is_checked(PlanStatus status) {
    return status == PLAN_OPTIMAL || status == PLAN_APPROXIMATE;
}

static inline bool plan_status_is_solved(PlanStatus status) {
    return plan_status_is_checked(status) || status == PLAN_INACCURATE;
}

/* A step passes with an error up to this fraction of its state's scale: a hundred times the solver's. Summed
 * over the horizon, the errors may come to as much as a hundred such steps'. */
static const double CHECK_STEP_ERROR = 1e-6, CHECK_TOTAL_ERROR = 1e-4;

/* What integrating each step again, far more finely, shows. */
typedef struct {
    double cost;
    double step_error; /* the worst mismatch at a step's end, relative to that state's scale */
    double violation;  /* of bounds, targets and constraints: the worst along the motion, in its own units */
    Margins margins;   /* none if the motion was not looked at */
    LIST(Margin) node_margins; /* of the limits that hold at nodes: rates, targets and terminal constraints */
} PlanCheck;

/* The worst case of something, and where it is. */
typedef struct {
    double fraction; /* of its scale */
    double amount;   /* in its own units */
    int term, row, node;
} WorstCase;

typedef struct {
    PlanCheck summary;
    double cost;              /* the program's */
    double penalty;           /* the part of it for soft limits */
    double cost_magnitude;    /* the sum of the magnitudes of its parts */
    double cost_error;        /* of the integration, relative to that */
    double penalty_error;     /* what soft limits cost along the motion, less what the program charges */
    double integration_error; /* how far the program's own step is out, relative to the states' scales */
    double *step_errors;      /* the same, per step */
    Rows ends;                /* of the fine integration, per state and step */
    WorstCase mismatch;       /* of a state with where the fine integration ends */
    WorstCase drift;          /* the same, summed from the start */
    WorstCase defect;         /* of a state with where the program's step ends */
    WorstCase violation;      /* of a binding row at a node */
    bool rough; /* the plan is approximate for its tables' sake, so that greater errors will do */
    int undefined_cost_node; /* the first where the cost is not finite, or -1 */
} Check;

typedef struct {
    Dense *dense;
    MarginScan *scan;
} Checker;

/* It serves any shooting with the same data. */
Checker check_prepare(Arena *arena, const Shooting *shooting);

/* `w` is the point's, or that moved within its bounds. Without a checker, the program's own step is taken on
 * trust. The `visitor`, which may be NULL, is shown the motion too. The margins stay in the arena. */
Check check_solution(Arena *arena, const Shooting *shooting, const Checker *checker, const double *w,
                     const NlpPoint *point, const DenseVisitor *visitor);

/* The greater shooting_stiffness(): at the nodes, or where the steps lead from them. */
double check_stiffness(Arena *arena, const Shooting *shooting, const double *w, const Check *check);
/* How far the integration is from passing: at most 1 if it does. */
double check_shortfall(const Check *check);
/* The hard limit that is exceeded most against its tolerance, or NULL if all hold. */
const Margin *check_broken_limit(const Check *check);

/* How far a constraint of a term may be missed and count as met, by the variable that holds its value. It is
 * 0 but for a target at the end that only a sequence of values can aim at. Those reach isolated points, so
 * they need come only as near as the whole motion is integrated. */
double check_row_slack(const Shooting *shooting, int term, int variable);
