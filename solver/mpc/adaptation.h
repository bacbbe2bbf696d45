/* A controller's integrator and substeps, as its plant turns stiff and calms down again. */
#pragma once

#include "transcribe/shooting.h"

typedef struct {
    IntegratorChoice nominal, now;
    bool may_switch, may_refine; /* the integrator, and the substeps, were left to the controller */
    int calm_steps;              /* in a row, for which less would have done */
    double stiffness, shortfall; /* of the latest plan for which they were found */
} Adaptation;

/* The stiffness_bound() of a step, at a sample of the first `steps` of a plan. */
double adaptation_stiffness(Arena *arena, const Shooting *shooting, const double *w, int steps);

/* The step over a piece, with twice the substeps. NULL for a discrete system. */
const Map *adaptation_finer_step(Arena *arena, const Shooting *shooting);
/* How far the shooting's own step is from that, over the states' ranges, in the first block of lanes. */
double adaptation_error(Arena *arena, const Shooting *shooting, const Map *finer, const double *w,
                        const double *ranges, int steps);

/* These return whether the choice changed. The first makes it stable for steps of this stiffness. */
bool adaptation_stabilize(Adaptation *adaptation, Ode ode, double stiffness);
/* This goes by the latest stiffness and, unless it is `doubtful`, the latest shortfall. */
bool adaptation_refine(Adaptation *adaptation, Ode ode, bool doubtful);

/* At the end of each step: goes back towards the nominal choice once less would have done for a while. */
void adaptation_relax(Adaptation *adaptation);

/* Creating a controller should be quick, and so should its steps, even where the plan is hard. */
enum { MOST_CONTROLLER_SUBSTEPS = 64 };
