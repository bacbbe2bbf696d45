/* A controller's program, and the memory in which it is solved, kept up to date from step to step. */
#pragma once

#include "integer/rounding.h"
#include "mpc/layout.h"
#include "mpc/nominal.h"
#include "mpc/receding.h"
#include "qp/qp.h"

static const double WARM_MU = 1e-6; /* just enough barrier to leave a bound */

typedef struct {
    NlpOptions solver;
    bool realtime;
    Enforcement enforce;
} ReplannerOptions;

/* What safeguard.h remembers. */
typedef struct {
    int rest, patience; /* steps for which Gauss-Newton is left out: from now, and after its next failure */
    double loss;        /* of recent steps, as a share of the cost */
    bool cut_short;     /* by the deadline, in the last step */
    bool changed;       /* the latest solution is more than a slight change of the one before */
    int untested;       /* solutions since the integration was tested */
} Safeguard;

/* A stored plan as it stands at a time. */
typedef struct {
    const StoredPlan *plan;
    double time;
} ShiftedPlan;

/* An arena that keeps its memory when it is emptied. */
typedef struct {
    Arena *arena;
    ArenaMark start;
} Room;

typedef struct {
    Receding *receding;
    ReplannerOptions options;
    bool outdated;        /* set this when the scenario's bounds or targets change */
    double *least_scales; /* per state of the program */
    double cold_motion;   /* of the latest plan that was scaled afresh, over those; 0 if nothing has moved */
    double usual_cost;    /* of a stage */
    double elastic_scale; /* in the solve under way */

    Safeguard safeguard;
    bool limits_changed; /* for the step under way */
    bool was_inaccurate; /* the last step */
    bool missed_target;  /* in the last solution */
    Sequence sequence;   /* of the last plan, if controls take only a few values */

    double *carried;   /* the states and controls of a plan, from one layout to the next */
    Times point_times; /* room for the check points that are kept from step to step */

    /* These are made anew when the steps need more pieces, or a forecast another form. */
    Room transcribed;
    Shooting *shooting;
    Arena *reintegrated;   /* for its maps, once the integrator or the substeps have changed */
    const Map *qp_step;    /* Gauss-Newton; NULL unless real-time */
    const Map *finer_step; /* of a piece, with twice the substeps; NULL unless real-time and continuous */
    Checker checker;       /* unless real-time */

    /* And these also when the program needs other rows. */
    Arena *arena;       /* with room for further rows, and for a solve at the end */
    ArenaMark laid_out; /* its start */
    RowLayout layout;
    Room spare;        /* for the stored plans meanwhile */
    ArenaMark solvers; /* what follows it depends on the integration */
    Nlp *nlp;
    Qp *sqp; /* NULL unless real-time */
    NlpPoint point;
    ShiftedPlan shifted;  /* what a preparation has left in the point, until the next solve */
    StoredPlan stored[2]; /* so that one implausible step cannot wipe out a good plan */
    int latest;
    bool on_kink; /* the latest was found only with its kinks rounded off */
} Replanner;

typedef struct {
    PlanStatus status;
    char reason[400];
    bool cold;
    int iterations;
    double shortfall; /* of its check; NAN if it had none */
    const double *w;  /* the plan to follow, as variables of the program; NULL if there is none */
} Replan;

static inline RoundingEffort workspace_effort(const Replanner *replanner) {
    return replanner->options.realtime ? EFFORT_REALTIME : EFFORT_CONTROLLER;
}

static inline bool workspace_is_late(const Replanner *replanner) {
    return monitor_stopped(replanner->options.solver.monitor);
}

/* A plant at its set point costs less than this, and the last digits of that steer nothing. */
static inline double workspace_settled_cost(const Replanner *replanner) {
    return 1e-3 * replanner->usual_cost * replanner->shooting->program->stages;
}

/* The time to which a stored plan is moved on, as a guess for the step under way. Scenarios with controls of
 * their own part anew from each step's state, so the next plan is more like this one as it stands. That takes
 * as few as a third of the iterations. */
static inline double workspace_guess_time(const Replanner *replanner, const StoredPlan *plan) {
    const Receding *receding = replanner->receding;
    return replanner->shooting->program->ties.count > 0 && !receding->shrinking ? plan->time
                                                                                : receding->start;
}

/* Builds the program, and sets memory aside for changing it. The replanner has its horizon and options. */
void workspace_init(Replanner *replanner, Arena *arena, const NominalPlan *nominal);

/* Makes the point a stored plan as it stands at the step's time, and gives an NLP that plan's scales. */
void workspace_recall(Replanner *replanner, const StoredPlan *plan, Nlp *nlp);

/* Brings the program up to date. False if no plan is stored any more. That is so if it had to be laid out
 * anew, unless the plans were to be `kept` and have the same states and controls. */
bool workspace_prepare(Replanner *replanner, bool kept);
