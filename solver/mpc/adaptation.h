/* A controller's integrator and substeps, as its plant turns stiff and calms down again. */
#pragma once

#include "transcribe/shooting.h"

typedef struct {
    IntegratorChoice nominal, now;
    bool may_switch, may_refine; /* the integrator, and the substeps, were left to the controller */
    int calm_steps;              /* in a row, for which the nominal choice would have done */
} Adaptation;

/* The stiffness_bound() of a step, at a sample of the first `steps` of a plan. */
double adaptation_stiffness(Arena *arena, const Shooting *shooting, const double *w, int steps);

/* These return whether the choice changed. The first makes it stable for steps of this stiffness. */
bool adaptation_stabilize(Adaptation *adaptation, Ode ode, double stiffness);
/* This also takes a solution's check_shortfall(), or 0 if it had no check. */
bool adaptation_refine(Adaptation *adaptation, Ode ode, double stiffness, double shortfall);

/* At the end of each step: goes back to the nominal choice once that has done for a while. */
void adaptation_relax(Adaptation *adaptation, double stiffness, double shortfall);

/* Creating a controller should be quick, and so should its steps, even where the plan is hard. */
enum { MOST_CONTROLLER_SUBSTEPS = 64 };
