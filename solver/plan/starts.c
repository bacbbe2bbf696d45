#include "plan/starts.h"

#include "base/footprint.h"

/* Of the cost. Two plans of the same optimum differ by less, and the earlier is kept. */
static const double SAME_COST = 1e-6;

typedef struct {
    Arena *arena;
    PlanRequest request;
    StartSolve *solve;
    const Monitor *monitor;
    Plan plan;
    bool cancelled;
} StartAttempt;

static void run_start(void *context) {
    StartAttempt *attempt = context;
    attempt->cancelled = !attempt->solve(attempt->arena, &attempt->request, attempt->monitor, &attempt->plan);
}

/* Among failures, the first start's stands: it had the whole search, and so has the best reason. */
bool plan_beats(const Plan *plan, const Plan *best) {
    if (plan_status_is_checked(plan->status))
        return !plan_status_is_checked(best->status) ||
               plan->cost < best->cost - SAME_COST * fabs(best->cost);
    return plan_status_is_solved(plan->status) && !plan_status_is_solved(best->status);
}

bool starts_try_another(Arena *arena, const PlanRequest *request, StartSolve *solve, const Monitor *monitor,
                        Plan *plan) {
    StartAttempt attempt = {arena, *request, solve, .monitor = monitor};
    if (!footprint_attempt(arena, run_start, &attempt) || attempt.cancelled)
        return false;
    attempt.plan.iterations = plan->iterations += attempt.plan.iterations;
    attempt.plan.solve_ms = plan->solve_ms += attempt.plan.solve_ms;
    const bool better = plan_beats(&attempt.plan, plan);
    if (better)
        *plan = attempt.plan;
    return better;
}

bool starts_solve(Arena *arena, const PlanRequest *request, StartSolve *solve, const Monitor *monitor,
                  Plan *plan) {
    if (request->starts <= 1)
        return solve(arena, request, monitor, plan);
    Arena *kept = arena_create_child(arena), *spare = arena_create_child(arena);
    if (!solve(kept, request, monitor, plan))
        return false;
    int iterations = plan->iterations, left_out = 0;
    double solve_ms = plan->solve_ms, lower_bound = plan->lower_bound;
    for (int start = 1; start < request->starts && !monitor_stopped(monitor); start++) {
        StartAttempt attempt = {spare, *request, solve, .monitor = monitor};
        attempt.request.start = start;
        if (!footprint_attempt(spare, run_start, &attempt)) {
            left_out++;
            continue;
        }
        iterations += attempt.plan.iterations;
        solve_ms += attempt.plan.solve_ms;
        lower_bound = attempt.cancelled ? lower_bound : fmin(attempt.plan.lower_bound, lower_bound);
        if (!attempt.cancelled && plan_beats(&attempt.plan, plan)) {
            *plan = attempt.plan;
            spare = kept;
            kept = attempt.arena;
        }
        arena_rewind(spare, (ArenaMark){0});
    }
    plan->iterations = iterations;
    plan->solve_ms = solve_ms;
    plan->lower_bound = lower_bound;
    if (left_out > 0)
        *PUSH(arena, plan->warnings) =
            arena_printf(arena, "%d of the starts did not fit in the memory budget", left_out);
    return !monitor_cancelled(monitor);
}
