#include "simulation/simulate.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "model/trajectory.h"
#include "rewrite/delayed_signals.h"

/* Near enough to rounding that a simulation can serve as the truth. */
static const SimulationEffort ACCURATE = {.tolerance = 1e-10, .most_work = INFINITY};

bool simulate_settle(Scenario *scenario, Error *error) {
    const SystemSpec *spec = &scenario->system->spec;
    if (!scenario_settle(scenario, error) ||
        !delayed_check_times(scenario->system, scenario->settings, error))
        return false;
    if (scenario->horizon.min != scenario->horizon.max)
        return error_invalid(error, "horizon",
                             "the system's final time is free, so a simulation must give one");
    for (int i = 0; i < spec->state_count; i++)
        if (isnan(scenario->initial[i]))
            return error_invalid(error, "initial", "a simulation needs an initial value for '%s'",
                                 spec->states[i].name);
    return true;
}

static bool check_length(Signal control, Hold hold, int steps, const char *name, Error *error) {
    if (hold == HOLD_ZERO || control.times)
        return signal_check(control, steps, name, error);
    return control.count == 1 || control.count == hold_points(hold, steps) ||
           error_invalid(error, name, "'%s' has %d values; a %s hold over %d steps takes one number, or %d",
                         name, control.count, HOLD_NAMES[hold], steps, hold_points(hold, steps));
}

static bool settle(const SimulateRequest *request, Scenario *scenario, Error *error) {
    *scenario = request->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    for (int i = 0; i < spec->control_count && !spec->discrete && scenario->steps == 0; i++)
        if (request->controls[i].count > 1 && !request->controls[i].times)
            scenario->steps = request->hold == HOLD_ZERO
                                  ? request->controls[i].count
                                  : max_int(1, (request->controls[i].count - 1) / (int)request->hold);
    if (!simulate_settle(scenario, error))
        return false;
    if (request->substeps < 0 || request->substeps > MAX_SUBSTEPS)
        return error_invalid(error, "substeps", "substeps must be from 1 to %d", MAX_SUBSTEPS);
    if (spec->discrete && request->hold != HOLD_ZERO)
        return error_invalid(error, "hold",
                             "a discrete system has nothing between its steps to hold a control over");
    for (int i = 0; i < spec->control_count; i++) {
        if (request->controls[i].count == 0)
            return error_invalid(error, "controls",
                                 "a simulation needs a value, or one per step, for the control '%s'",
                                 spec->controls[i].name);
        if (request->hold == HOLD_QUADRATIC && request->controls[i].count > 1 &&
            !request->controls[i].times && delays_have_control(&scenario->system->delays, i))
            return error_invalid(error, "hold", "'%s' is in a delay(), which takes a zero or a linear hold",
                                 spec->controls[i].name);
        if (!check_length(request->controls[i], request->hold, scenario->steps, spec->controls[i].name,
                          error))
            return error_in_field(error, "controls");
    }
    return true;
}

bool simulate_validate(const SimulateRequest *request, Error *error) {
    Scenario scenario;
    return settle(request, &scenario, error);
}

/* At the hold's points. */
static void write_control(const Scenario *scenario, Hold hold, Signal control, double *values) {
    const int stride = max_int(1, (int)hold);
    const double horizon = scenario->horizon.min;
    for (int i = 0; i < hold_points(hold, scenario->steps); i++) {
        const int step = i / stride;
        values[i] =
            !control.times
                ? signal_at(control, i)
                : signal_value(control, scenario_time(scenario, step, horizon) +
                                            i % stride * scenario_step_length(scenario, step, horizon) / 2);
    }
}

void simulate_fill_delays(Arena *arena, SimulateRequest *request) {
    delayed_fill_inputs(arena, &request->scenario);
    for (int i = 0; i < request->scenario.system->spec.control_count; i++)
        if (request->feedback)
            delayed_follow_control(arena, &request->scenario, i, request->controls[i]);
        else
            delayed_fill_control(arena, &request->scenario, i, request->controls[i], request->hold);
}

bool simulate(Arena *arena, const SimulateRequest *request, const Monitor *monitor, Simulation *result,
              Error *error) {
    SimulateRequest settled = *request;
    const Scenario *scenario = &settled.scenario;
    if (!settle(request, &settled.scenario, error))
        return false;
    simulate_fill_delays(arena, &settled);
    SimulationRun run;
    const bool whole = simulation_run(arena, &settled, ACCURATE, monitor, &run, error);
    *result =
        (Simulation){run.trajectory, .cost = run.cost, .fixed_steps = simulation_has_fixed_steps(request)};
    if (!whole)
        return false;
    const int controls = scenario->system->spec.control_count;
    const int points = result->control_points = hold_points(request->hold, scenario->steps);
    result->controls = RESERVE(arena, double, (size_t)controls *points);
    for (int i = 0; i < controls; i++)
        write_control(scenario, request->hold, request->controls[i], result->controls + (size_t)i * points);
    trajectory_add_outputs(arena, scenario, run.controls, monitor, &result->trajectory);
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    if (result->fixed_steps)
        result->check = simulation_check(arena, &settled, &run, monitor);
    const double moves = trajectory_move_cost(scenario, request->hold, result->controls);
    result->cost += moves;
    result->check.cost += moves;
    return !monitor_cancelled(monitor) || monitor_explain(monitor, error);
}

static void dry_run(Arena *arena, const void *context, int steps) {
    SimulateRequest request = *(const SimulateRequest *)context;
    const int controls = request.scenario.system->spec.control_count;
    request.scenario = scenario_shortened(arena, &request.scenario, steps);
    request.controls = COPY(arena, Signal, request.controls, controls);
    for (int i = 0; i < controls; i++)
        request.controls[i].count =
            request.controls[i].times ? 1
                                      : min_int(request.controls[i].count, hold_points(request.hold, steps));
    Simulation result;
    simulate(arena, &request, &OUT_OF_TIME, &result, &(Error){0});
    if (simulation_has_fixed_steps(&request)) { /* the run of its check */
        request.integrator = INTEGRATOR_AUTO;
        simulate(arena, &request, &OUT_OF_TIME, &result, &(Error){0});
    }
}

/* Under error control, equations make no chain of maps and no Hessian: only a row of the Jacobian per state,
 * and its factors. The tighter bound for that spares a hundred states a dry run, which is a seventh of their
 * time. */
static double most_fixed_bytes(const SimulateRequest *request) {
    const System *system = request->scenario.system;
    const Model *model = request->scenario.model;
    if (simulation_has_fixed_steps(request) || system->spec.discrete || model_network(model))
        return binding_most_bytes(system, model, 2 * system->first_setting, INTEGRATOR_MOST_CALLS);
    const double per_node = 3000, per_entry = 256, rows = system->spec.state_count + 1;
    return binding_most_bytes(system, model, 1, INTEGRATOR_MOST_CALLS) +
           rows * (per_node * graph_work(system->graph) + per_entry * rows);
}

Footprint simulate_footprint(const SimulateRequest *request) {
    Scenario scenario;
    settle(request, &scenario, &(Error){0});
    const System *system = scenario.system;
    const double nodes = scenario.steps + 1, points = hold_points(request->hold, scenario.steps);
    return (Footprint){
        .advice = "take fewer steps",
        dry_run,
        request,
        scenario.steps,
        .grain = LANE_BLOCK,
        .most_fixed = most_fixed_bytes(request),
        .most_per_length = 8.0 * sizeof(double) * system->symbol_count,
        .besides = sizeof(double) * (nodes * system->spec.output_count + points * system->spec.control_count),
        .numbers = nodes * trajectory_width(system) + (points - nodes) * system->spec.control_count};
}
