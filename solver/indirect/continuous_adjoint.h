/* The cost of controls that are networks of time, and its gradient in their weights, in memory that does not
 * grow with the number of steps.
 *
 * Nothing is kept of the run forwards but a fixed number of checkpoints. With H = cost + costate' f, the
 * state is integrated backwards together with d(costate)/dt = -dH/dx, and the gradient is the integral of
 * dH/du times the networks' own gradients. */
#pragma once

#include "indirect/policy.h"
#include "transcribe/shooting.h"

typedef struct ContinuousAdjoint ContinuousAdjoint;

typedef struct {
    double total;
    double magnitude; /* the sum of its parts' magnitudes */
} RunCost;

/* The policy sees only the time. Each step holds its value at the middle of that step. */
ContinuousAdjoint *continuous_adjoint_create(Arena *arena, const Shooting *shooting, const Policy *policy);

/* The gradient has each network's weights in turn. A control at its bound still has a gradient if that leads
 * back inside, or it could never return. */
RunCost continuous_adjoint_run(ContinuousAdjoint *adjoint, double *gradient);

/* The times at which the policy is asked, from a step on. */
void held_control_times(const Shooting *shooting, int first, int lanes, double *times);
/* What it gives at those times, within each step's own bounds. It writes the `times` too. */
void held_controls(const Shooting *shooting, const PolicyEvaluator *evaluator, int first, int lanes,
                   double *times, Rows controls);
