/* What the tests of the indirect methods share. */
#pragma once

#include "plan/plan.h"
#include "support.h"

static inline PlanRequest planning_request(Arena *arena, const char *system, Method method) {
    PlanRequest request = {.method = method};
    assert_true(scenario_init(arena, support_system(arena, system), NULL, &request.scenario, &(Error){0}));
    return request;
}

static inline Plan planning_solve(Arena *arena, const PlanRequest *request, PlanStatus expected) {
    Plan plan;
    Error error;
    if (!plan_solve(arena, request, NULL, &plan, &error))
        fail_msg("%s: %s", error.path, error.message);
    if (plan.status != expected)
        fail_msg("%s is %s: %s", METHODS[request->method].name, PLAN_STATUS_NAMES[plan.status],
                 plan.reason ? plan.reason : "");
    return plan;
}

/* The default method's plan for the same request. */
static inline Plan planning_optimum(Arena *arena, PlanRequest request) {
    request.method = METHOD_MULTIPLE_SHOOTING;
    request.box_min = request.box_max = NULL;
    scenario_settle(&request.scenario, &(Error){0}); /* on the same grid */
    return planning_solve(arena, &request, PLAN_OPTIMAL);
}
