#include "plan/dead_time_derivatives.h"

#include "planner/planner.h"
#include "rewrite/delayed_signals.h"

/* A dead time moves the pieces' ends, which are data, so derivatives in it are central differences of whole
 * plans. At this fraction of it and this tolerance, they have about five digits. */
static const double NUDGE = 1e-4, FINE_TOLERANCE = 1e-10;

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
