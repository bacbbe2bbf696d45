#include "plan/dead_time.h"

#include "base/capacity.h"
#include "base/footprint.h"
#include "planner/planner.h"
#include "rewrite/delay_lines.h"
#include "rewrite/delayed_signals.h"

/* Past these, a finer grid would take longer than is worth it unasked: seconds for the lines. */
enum { MOST_STEPS = 64 * SCENARIO_DEFAULT_STEPS };
static const double MOST_LINE_WORK = 4e7; /* the steps times the square of the lines' states */

/* A dead time moves the pieces' ends, which are data, so derivatives in it are central differences of whole
 * plans. At this fraction of it and this tolerance, they have about five digits. */
static const double NUDGE = 1e-4, FINE_TOLERANCE = 1e-10;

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
    const double accuracy = request->accuracy > 0 ? request->accuracy : PLAN_DEFAULT_ACCURACY;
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

/* to = a * to + b * from */
static void combine(const PlanRequest *request, PlanSlope to, double a, PlanSlope from, double b) {
    const SystemSpec *spec = &request->scenario.system->spec;
    const int steps = request->scenario.steps;
    for (size_t i = 0; i < (size_t)spec->state_count * (steps + 1); i++)
        to.states[i] = a * to.states[i] + b * from.states[i];
    for (size_t i = 0; i < (size_t)spec->control_count * hold_points(request->hold, steps); i++)
        to.controls[i] = a * to.controls[i] + b * from.controls[i];
}

static double loss_along(const PlanRequest *request, PlanSlope slope) {
    const SystemSpec *spec = &request->scenario.system->spec;
    const PlanSeries *loss = &request->loss_gradient;
    const int nodes = request->scenario.steps + 1, points = hold_points(request->hold, nodes - 1);
    double total = loss->horizon * slope.horizon;
    for (int i = 0; i < spec->state_count; i++)
        for (int k = 0; loss->states[i].count > 0 && k < nodes; k++)
            total += signal_at(loss->states[i], k) * slope.states[(size_t)i * nodes + k];
    for (int i = 0; i < spec->control_count; i++)
        for (int k = 0; loss->controls[i].count > 0 && k < points; k++)
            total += signal_at(loss->controls[i], k) * slope.controls[(size_t)i * points + k];
    return total;
}

/* The plan with a parameter moved by `*change`, which becomes 0 if a dead time would turn negative. */
static bool solve_nudged(Arena *arena, PlanRequest request, const Monitor *monitor, int setting,
                         double *change, Plan *plan) {
    Scenario *scenario = &request.scenario;
    const double value = scenario->settings[setting].values[0];
    double *moved = COPY(arena, double, &(double){value + *change}, 1);
    scenario->settings = COPY(arena, Signal, scenario->settings, scenario->system->setting_count);
    scenario->settings[setting].values = moved;
    if (!delayed_check_times(scenario->system, scenario->settings, &(Error){0})) {
        *moved = value;
        *change = 0;
    }
    return planner_solve(arena, &request, monitor, NULL, plan) && plan_status_is_solved(plan->status);
}

static bool difference(Arena *arena, const PlanRequest *request, const Monitor *monitor, int setting,
                       Plan *plan) {
    const Scenario *scenario = &request->scenario;
    const ArenaMark mark = arena_mark(arena);
    PlanRequest near = *request;
    near.guess = plan_as_guess(arena, scenario->system, plan);
    near.start = near.starts = 0;
    near.sensitivities = false;
    near.loss_gradient = (PlanSeries){0};
    near.tolerance = FINE_TOLERANCE;
    near.substeps = plan->substeps;
    const double value = scenario->settings[setting].values[0];
    double up = NUDGE * (value != 0 ? fabs(value) : plan->horizon / scenario->steps), down = -up;
    Plan above, below;
    const bool found = solve_nudged(arena, near, monitor, setting, &up, &above) &&
                       solve_nudged(arena, near, monitor, setting, &down, &below) && up > down;
    if (found) {
        const int unknown = scenario->system->spec.state_count + setting;
        const PlanSlope slope = {above.trajectory.states, above.controls,
                                 .horizon = (above.horizon - below.horizon) / (up - down)};
        combine(request, slope, 1 / (up - down),
                (PlanSlope){below.trajectory.states, .controls = below.controls}, -1 / (up - down));
        if (plan->derivatives.slopes) {
            combine(request, plan->derivatives.slopes[unknown], 0, slope, 1);
            plan->derivatives.slopes[unknown].horizon = slope.horizon;
        }
        if (plan->derivatives.gradient)
            plan->derivatives.gradient[unknown] = loss_along(request, slope);
    }
    arena_rewind(arena, mark);
    return found;
}

bool dead_time_differentiate(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan) {
    if (!planner_solve(arena, request, monitor, NULL, plan))
        return false;
    const System *system = request->scenario.system;
    const Delays *delays = &system->delays;
    const int n = system->spec.state_count;
    const PlanDerivatives found = plan->derivatives;
    for (const Delay *delay = delays->items; delay < delays->items + delays->count; delay++) {
        if (delay->input != NOT_DELAYED && found.slopes) {
            combine(request, found.slopes[n + delay->input], 1, found.slopes[n + delay->value], 1);
            found.slopes[n + delay->input].horizon += found.slopes[n + delay->value].horizon;
        }
        if (delay->input != NOT_DELAYED && found.gradient)
            found.gradient[n + delay->input] += found.gradient[n + delay->value];
    }
    bool whole = found.slopes || found.gradient;
    for (int i = 0; whole && !system->spec.discrete && i < system->spec.parameter_count; i++)
        whole = !delays_use_parameter(delays, i) || difference(arena, request, monitor, i, plan);
    if (!whole)
        plan->derivatives = (PlanDerivatives){0};
    return !monitor_cancelled(monitor);
}
