/* A plan for several scenarios: its request as one of their stack, and its result as each one's. */
#pragma once

#include "plan/plan.h"
#include "scenarios/stack.h"

/* `guesses` is NULL, or per scenario; the request's serves one that has no states and no controls. Errors'
 * paths are the request's. */
bool scenarios_plan_request(Arena *arena, const ScenarioSet *set, const PlanRequest *stated,
                            const PlanSeries *guesses, PlanRequest *stacked, Error *error);

/* Makes the stack's plan speak of the stated system, with what any scenario asks beyond its model's data, and
 * returns a plan per scenario, which has only its cost, its trajectory and its controls. */
const Plan *scenarios_read_plan(Arena *arena, const ScenarioSet *set, const PlanRequest *stated,
                                const Monitor *monitor, Plan *plan);
