/* The quadratic program of a real-time step, in the change d from a point of a stage-wise program:
 *
 *   minimise    the cost's quadratic model + the price of each limit
 *   subject to  the linearised transitions, from the first state that the program fixes
 *
 * A limit is the range of a control, or of a value of the path or the end; the states have none but at the
 * first node. Its price is the exact penalty, rounded off: outside the range, its multiplier rises in
 * proportion to the distance, very steeply, until it reaches the penalty. So every such QP has a solution.
 *
 * Whatever would come out as it did last time is not done again. So work can be done ahead, on a guess of the
 * next problem, and a wrong guess changes no result. */
#pragma once

#include "linear/condensed.h"
#include "nlp/solve.h"

/* Each array has an entry per limit, in the order of the program's variables from the first control on. */
typedef struct {
    int count;             /* a multiple of LANE_BLOCK */
    double *lower, *upper; /* of the change */
    double *penalty;       /* the largest multiplier; infinite for a hard limit */
    double *rigidity;      /* how steeply the multiplier rises; 0 in a spare lane */
    const double *scale;
    double *stiffness, *force; /* a Newton step takes the multiplier to be force + stiffness * change */
    double *change, *multiplier;
} QpLimits;

typedef struct {
    Program program;
    Nlp *nlp;
    Condensed *condensed;
    QpLimits limits;
    const double *unused_data; /* NULL, or a row of the program's data on which nothing depends */

    /* Where it was linearised. */
    bool linearized;
    bool data_moved;     /* at some linearisation since the caller cleared this */
    double *origin;      /* the states and controls; the rest is 0 */
    double *weights;     /* the multipliers in the Hessian */
    double *data;        /* the program's */
    double *constraints; /* the transitions' defects, then the path's and the end's values */
    double cost, cost_magnitude;

    /* Of linearisations that were done ahead. */
    bool ahead;       /* the latest was */
    int wasted, idle; /* how many in a row went unused, and the chances passed up since */

    /* The active-set method sits out so many QPs, and after its next failure so many. */
    int rest, patience;

    /* What its limits were weighed for. */
    double cost_scale, *penalty;

    /* What was factored. */
    bool factored;
    double damping;                /* over the cost's scale and each variable's */
    double *curvature, *stiffness; /* per state and control, and per limit */

    double *start, *gradient;
    double *step, *costates; /* of the latest Newton step: per variable, and per transition */
    double *scratch;         /* for one method at a time */
} Qp;

enum { QP_SCRATCH_PER_LIMIT = 18 };

/* The QP follows the program's bounds, scales and data, but has a step of its own, which is Gauss-Newton. */
Qp *qp_create(Arena *arena, const Program *program, const Map *step, const double *unused_data);

/* At a point's states, controls and multipliers. Returns the scale of a stage's cost that the limits are then
 * weighed for: the one given, or more if the cost has outgrown that. */
double qp_linearize(Qp *qp, const NlpPoint *point, double cost_scale);

/* For the methods. With the limits' stiffness, and as much damping as makes it convex; false if none does. */
bool qp_factor(Qp *qp);
/* With their forces too: the step, of which the limits' changes are a part. */
void qp_newton_step(Qp *qp);
