#include "plan/dead_time_grid.h"

#include "base/capacity.h"
#include "base/footprint.h"
#include "planner/planner.h"
#include "rewrite/delay_lines.h"

/* Past these, a finer grid would take longer than is worth it unasked: seconds for the lines. */
enum { MOST_STEPS = 64 * SCENARIO_DEFAULT_STEPS };
static const double MOST_LINE_WORK = 4e7; /* the steps times the square of the lines' states */

typedef struct {
    PlanRequest request;
    const Monitor *monitor;
    Arena *arena;
    GridVerdict verdict;
    Plan plan;
    bool cancelled;
} EvenGrid;

static void solve_even_grid(void *context) {
    EvenGrid *grid = context;
    grid->cancelled = !planner_solve(grid->arena, &grid->request, grid->monitor, &grid->verdict, &grid->plan);
}

static bool is_affordable(Arena *arena, const PlanRequest *request) {
    const ArenaMark mark = arena_mark(arena);
    Scenario scenario = request->scenario;
    delay_lines_prepare(arena, &scenario);
    const double work = scenario.steps * square(scenario.lines->states);
    arena_rewind(arena, mark);
    return work <= MOST_LINE_WORK &&
           scenario.steps <= (METHODS[request->method].one_segment
                                  ? MAX_SEGMENT_CONTROLS / plan_step_controls(request)
                                  : MOST_STEPS);
}

/* From the plan of another grid. NULL if it would take too long, or too much memory. `total` counts its work.
 */
static EvenGrid *try_steps(Arena *arena, const EvenGrid *from, int steps, Plan *total) {
    EvenGrid *grid = NEW(arena, EvenGrid, 1);
    *grid =
        (EvenGrid){from->request, from->monitor, arena_create_child(arena), .verdict.draft_above = INFINITY};
    PlanRequest *request = &grid->request;
    request->scenario.steps = steps;
    if (plan_status_is_solved(from->plan.status)) {
        request->guess = plan_as_guess(arena, request->scenario.system, &from->plan);
        request->start = request->starts = 0;
    }
    if (monitor_stopped(grid->monitor) || !is_affordable(arena, request) ||
        !footprint_attempt(grid->arena, solve_even_grid, grid) || grid->cancelled)
        return NULL;
    total->iterations += grid->plan.iterations;
    total->solve_ms += grid->plan.solve_ms;
    return grid;
}

static bool is_good(const EvenGrid *grid) {
    return grid && plan_status_is_checked(grid->plan.status);
}

static double fall(const EvenGrid *coarse, const EvenGrid *fine) {
    return is_good(coarse) && is_good(fine) ? fabs(coarse->plan.cost - fine->plan.cost) : INFINITY;
}

/* Returns the grid to report, and sets what it loses. Halving the steps cuts a loss by 2 where the control
 * switches, and by 4 where it is smooth. */
static EvenGrid *refine(Arena *arena, EvenGrid *grid, double accuracy, Plan *total, double *loss) {
    *loss = is_good(grid) ? fall(try_steps(arena, grid, grid->request.scenario.steps / 2, total), grid)
                          : INFINITY;
    double last_fall = *loss;
    while (is_good(grid) ? *loss > accuracy * grid->verdict.cost_size : grid->verdict.coarseness > 1) {
        EvenGrid *fine = try_steps(arena, grid, 2 * grid->request.scenario.steps, total);
        if (!is_good(fine) && (!fine || is_good(grid)))
            break;
        const double gain = fall(grid, fine), ratio = isfinite(last_fall) ? clamp(last_fall / gain, 2, 4) : 2,
                     left = gain > 0 ? gain / (ratio - 1) : 0;
        if (is_good(grid) && gain + left <= accuracy * fine->verdict.cost_size) {
            *loss = 0;
            break;
        }
        *loss = left;
        last_fall = gain;
        grid = fine;
    }
    return grid;
}

bool dead_time_choose_grid(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan) {
    EvenGrid first = {*request, monitor, arena, .verdict.draft_above = INFINITY};
    first.request.scenario.times = NULL;
    first.request.scenario.steps = SCENARIO_DEFAULT_STEPS;
    solve_even_grid(&first);
    if (first.cancelled)
        return false;
    const double accuracy = plan_accuracy(request);
    Plan total = first.plan;
    double loss;
    const EvenGrid *grid = refine(arena, &first, accuracy, &total, &loss);
    *plan = grid->plan;
    plan->iterations = total.iterations;
    plan->solve_ms = total.solve_ms;
    if (is_good(grid) && loss > accuracy * grid->verdict.cost_size) {
        plan->status = PLAN_APPROXIMATE;
        *PUSH(arena, plan->warnings) = arena_printf(
            arena,
            "no grid that was tried was shown to reach the accuracy asked; this plan has %d equal steps",
            grid->request.scenario.steps);
    }
    return !monitor_cancelled(monitor);
}
