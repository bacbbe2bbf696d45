/* The derivatives of a plan with scenarios: those of the first one's series, in what the request gives them
 * all. */
#pragma once

#include "planner/result.h"
#include "scenarios/stack.h"

/* A loss's gradient, which is in the first scenario's series, as one in the stack's. */
PlanSeries stack_loss_gradient(Arena *arena, const Stack *stack, PlanSeries loss);

/* Makes the derivatives in the stack's starts and settings those in the request's. */
void scenarios_read_derivatives(const ScenarioSet *set, const Scenario *request, Plan *plan);
