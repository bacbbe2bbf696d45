/* Checking a solution against the equations, by means that share no grid with the planner's. */
#pragma once

#include "integrate/adaptive.h"
#include "nlp/solve.h"
#include "plan/plan.h"
#include "transcribe/shooting.h"

static const double CHECK_STEP_ERROR = 1e-6; /* passes up to here */

/* The worst case of something, and where it is. */
typedef struct {
    double share;  /* of its scale */
    double amount; /* in its own units */
    int term, row, node;
} Worst;

typedef struct {
    PlanCheck summary;
    double cost;              /* the program's */
    double penalty;           /* the part of it for soft limits */
    double cost_error;        /* relative to the sum of the steps' costs' magnitudes */
    double integration_error; /* how far the program's own step is out, relative to the states' scales */
    Worst mismatch;           /* of a state with where the fine integration ends */
    Worst defect;             /* of a state with where the program's step ends */
    Worst violation;          /* of a binding Limit */
    int undefined_cost_node;  /* the first where the cost is not finite, or -1 */
} Check;

/* The fine integrator; NULL for a discrete system, which needs none. */
Adaptive *check_prepare(Arena *arena, const Shooting *shooting);
/* `w` is the point's, or that moved within its bounds. Without `adaptive`, the program's own step is taken on
 * trust. */
Check check_solution(Arena *arena, const Shooting *shooting, Adaptive *adaptive, const double *w,
                     const NlpPoint *point);

/* How far the integration is from passing: at most 1 if it does. */
double check_shortfall(const Check *check);
