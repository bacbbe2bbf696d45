#include "plan/plan.h"

#include "plan/dead_time_derivatives.h"
#include "plan/dead_time_grid.h"
#include "plan/design_plan.h"
#include "plan/grid.h"
#include "plan/held_tables.h"
#include "plan/memory_estimate.h"
#include "plan/starts.h"
#include "plan/switched.h"
#include "planner/planner.h"
#include "rewrite/delay_lines.h"

static void dry_run(Arena *arena, const void *context, int steps) {
    PlanRequest request = *(const PlanRequest *)context;
    Scenario whole;
    plan_settle(&request, &whole, &(Error){0});
    request.segments = request.segments > 0 ? steps / plan_segment_steps(&request, &whole) : 0;
    request.scenario = delay_lines_shorten(arena, &whole, steps);
    request = design_request(arena, &request);
    request = switched_request(arena, &request);
    planner_dry_run(arena, &request, whole.steps);
    if (request.starts > 1) /* the best plan is kept while the next is made */
        planner_dry_run(arena, &request, whole.steps);
}

Footprint plan_footprint(const PlanRequest *request) {
    Scenario scenario;
    plan_settle(request, &scenario, &(Error){0});
    Footprint footprint = plan_memory_bound(request, &scenario, plan_segment_steps(request, &scenario));
    footprint.dry_run = dry_run;
    return footprint;
}

void plan_dry_run(Arena *arena, const PlanRequest *request) {
    const ArenaMark mark = arena_mark(arena);
    dry_run(arena, request, plan_footprint(request).length);
    arena_rewind(arena, mark);
}

/* An earlier plan's grid was chosen for much the same problem. */
static void take_grid_of_guess(PlanRequest *request) {
    const Signal time = request->guess.time;
    if (time.count - 1 <= SCENARIO_DEFAULT_STEPS && time.count - 1 != request->scenario.steps)
        return;
    bool rising = time.values[0] == 0, even = true;
    for (int k = 1; k < time.count; k++) {
        rising &= time.values[k] > time.values[k - 1];
        even &= fabs(time.values[k] - time.values[1] * k) <= 1e-9 * time.values[k];
    }
    if (rising && !even && !METHODS[request->method].one_segment) {
        request->scenario.times = time.values;
        request->scenario.steps = time.count - 1;
    }
}

static void warn_of_free_starts(Arena *arena, const Scenario *scenario, Plan *plan) {
    for (int i = 0; i < scenario->system->spec.state_count; i++)
        if (isnan(scenario->initial[i]) && !scenario->system->spec.states[i].periodic &&
            !(scenario->timeline && i == scenario->timeline->stretch) && plan_status_is_solved(plan->status))
            *PUSH(arena, plan->warnings) =
                arena_printf(arena, "'%s' has no initial value, so the plan chose where it starts: at %g",
                             scenario->system->spec.states[i].name,
                             plan->trajectory.states[(size_t)i * plan->trajectory.nodes]);
}

static bool solve_on_given_grid(Arena *arena, const PlanRequest *request, const Monitor *monitor,
                                Plan *plan) {
    return planner_solve(arena, request, monitor, NULL, plan);
}

static StartSolve *solver_for(const PlanRequest *request, bool chooses_grid) {
    const Delays *delays = &request->scenario.system->delays;
    if (chooses_grid)
        return delays_first_of_control(delays) ? dead_time_choose_grid : grid_solve;
    return delays->count > 0 && plan_wants_derivatives(request) ? dead_time_differentiate
                                                                : solve_on_given_grid;
}

/* For a valid request. */
static bool settle_and_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan) {
    PlanRequest settled = *request;
    plan_settle(request, &settled.scenario, &(Error){0});
    const bool chooses = plan_chooses_grid(request);
    if (chooses && !settled.scenario.timeline)
        take_grid_of_guess(&settled);
    const PlanRequest rewritten = design_request(arena, &settled);
    if (!held_tables_solve(arena, &rewritten, solve_on_given_grid, solver_for(&settled, chooses), monitor,
                           plan))
        return false;
    design_read_plan(arena, &settled, &rewritten, plan);
    warn_of_free_starts(arena, &settled.scenario, plan);
    return true;
}

bool plan_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan, Error *error) {
    if (!plan_validate(arena, request, error) || !plan_settle(request, &(Scenario){0}, error))
        return false;
    return design_try_sizes(arena, request, settle_and_solve, monitor, plan) ||
           monitor_explain(monitor, error);
}
