#include "integrate/simulate.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "integrate/adaptive.h"
#include "model/binding.h"
#include "model/trajectory.h"
#include "model/undefined.h"

static const AdaptiveOptions ACCURACY = {.tolerance = 1e-10, .least_steps = 1, .most_steps = 1000000};

/* Time runs forwards, so there is one lane to compute; the rest of its block repeats it. */
typedef struct {
    const SimulateRequest *request;
    const Scenario *scenario;
    const Map *step; /* NULL when adaptive */
    Adaptive *adaptive;
    double **series; /* per input of a step, its value at each node */
    Rows inputs, outputs;
    int input_count;
    double *point; /* a value per symbol */
} Runner;

bool simulate_settle(Scenario *scenario, Error *error) {
    const SystemSpec *spec = &scenario->system->spec;
    if (!scenario_settle(scenario, error))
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
    if (hold == HOLD_ZERO)
        return signal_check(control, steps, name, error);
    return control.count == 1 || control.count == hold_points(hold, steps) ||
           error_invalid(error, name, "'%s' has %d values; a %s hold over %d steps takes one number, or %d",
                         name, control.count, HOLD_NAMES[hold], steps, hold_points(hold, steps));
}

static bool settle(const SimulateRequest *request, Scenario *scenario, Error *error) {
    *scenario = request->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const int given = request->feedback ? 0 : spec->control_count;
    for (int i = 0; i < given && !spec->discrete && scenario->steps == 0; i++)
        if (request->controls[i].count > 1)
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
    for (int i = 0; i < given; i++) {
        if (request->controls[i].count == 0)
            return error_invalid(error, "controls",
                                 "a simulation needs a value, or one per step, for the control '%s'",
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

/* Adds an input that is, for each step, a control's value so many of the hold's points after the step's
 * start. */
static Node add_control_point(Runner *runner, Binding *binding, int control, int point) {
    const int nodes = runner->scenario->steps + 1, stride = max_int(1, (int)runner->request->hold);
    double *series = runner->series[binding->shape.inputs] = NEW(binding->graph->arena, double, nodes);
    for (int k = 0; !runner->request->feedback && k < nodes; k++)
        series[k] = signal_at(runner->request->controls[control], k * stride + point);
    return binding_add_data(binding);
}

static void add_holds(Runner *runner, Binding *binding, double *times) {
    const System *system = runner->scenario->system;
    const Hold hold = runner->request->hold;
    runner->series[binding->shape.inputs] = times;
    const Node elapsed =
        graph_subtract(binding->graph, binding->symbols[system->time_symbol], binding_add_data(binding));
    const Node share =
        graph_scale(binding->graph, runner->scenario->steps / runner->scenario->horizon.min, elapsed);
    for (int i = 0; i < system->spec.control_count; i++) {
        const Node middle = add_control_point(runner, binding, i, 1),
                   end = add_control_point(runner, binding, i, (int)hold);
        Node *control = &binding->symbols[system->first_control + i];
        *control = hold_control(binding->graph, hold, *control, middle, end, share);
    }
}

/* A step's inputs are the states, the controls at its start, the time, whatever else the hold needs, the
 * settings that vary, and its duration. */
static void prepare(Arena *arena, Runner *runner, const Monitor *monitor, const Trajectory *path) {
    const Scenario *scenario = runner->scenario;
    const System *system = scenario->system;
    const Integrator integrator = runner->request->integrator;
    const int n = system->spec.state_count, clock = system->first_setting;
    Binding binding =
        binding_create(arena, system, scenario->model, integrator_is_implicit(integrator), monitor);
    runner->series = NEW(arena, double *, system->symbol_count + 2 * system->spec.control_count + 2);
    rows_list(runner->series, path->states, n, (size_t)path->nodes);
    for (int i = n; i < clock; i++)
        binding.symbols[i] = add_control_point(runner, &binding, i - n, 0);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    runner->series[clock] = path->time;
    if (runner->request->hold != HOLD_ZERO)
        add_holds(runner, &binding, path->time);
    double **duration =
        binding_add_settings(&binding, scenario, path->nodes, runner->series + binding.shape.inputs);
    *duration = RESERVE(arena, double, path->nodes);
    row_fill(*duration, path->nodes, scenario->horizon.min / scenario->steps);

    Node cost;
    binding_import(&binding, &system->running_cost, 1, &cost);
    const Ode ode = {binding_dynamics(&binding, &cost, 1), n, clock};
    if (system->spec.discrete)
        runner->step = ode.field;
    else if (integrator == INTEGRATOR_ADAPTIVE)
        runner->adaptive = adaptive_create(arena, ode);
    else
        runner->step = integrator_map(arena, ode, integrator, max_int(1, runner->request->substeps), NAN);
    runner->point = NEW(arena, double, system->symbol_count);
    runner->input_count = binding.shape.inputs + 1;
    runner->inputs = rows_create(arena, runner->input_count, LANE_BLOCK);
    runner->outputs = rows_create(arena, n + 1, LANE_BLOCK);
}

static double *point_at(const Runner *runner, int node) {
    const int clock = runner->scenario->system->first_setting;
    scenario_point(runner->scenario, node, runner->series[clock][node], runner->point);
    for (int i = 0; i < clock; i++)
        runner->point[i] = runner->series[i][node];
    return runner->point;
}

static bool explain(Arena *arena, const Runner *runner, int node, bool exhausted, Error *error) {
    const Scenario *scenario = runner->scenario;
    const double *time = runner->series[scenario->system->first_setting];
    const char *undefined =
        system_explain_undefined(arena, scenario->system, point_at(runner, node),
                                 model_uses_equations(scenario->model), node == scenario->steps);
    if (undefined)
        return error_set(error, ERROR_INVALID, "%s", undefined);
    return error_set(error, ERROR_INVALID, "the simulation fails between t = %g and %g: %s", time[node],
                     time[min_int(node + 1, scenario->steps)],
                     exhausted ? "the equations are too stiff for so long a step"
                               : "a state blows up, or leaves the range where the equations are defined");
}

static bool consult_feedback(const Runner *runner, int node, const Monitor *monitor, Error *error) {
    const System *system = runner->scenario->system;
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    if (!runner->request->feedback(runner->request->context, node, point_at(runner, node), error))
        return false;
    for (int i = 0; i < system->first_setting; i++)
        runner->series[i][node + 1] = runner->series[i][node] = runner->point[i];
    return true;
}

/* Whether the step from `node` stayed finite. */
static bool advance(const Runner *runner, int node, double *cost, bool *exhausted) {
    const int n = runner->scenario->system->spec.state_count;
    for (int i = 0; i < runner->input_count; i++)
        row_fill(runner->inputs[i], LANE_BLOCK, runner->series[i][node]);
    if (runner->step)
        kernel_run(runner->step->evaluate, runner->inputs, runner->outputs, LANE_BLOCK);
    else
        *exhausted = adaptive_run(runner->adaptive, &ACCURACY, runner->inputs, runner->outputs, 1).exhausted;
    bool finite = isfinite(*cost += runner->outputs[n][0]);
    for (int i = 0; i < n; i++)
        finite &= isfinite(runner->series[i][node + 1] = runner->outputs[i][0]) != 0;
    return finite;
}

bool simulate(Arena *arena, const SimulateRequest *request, const Monitor *monitor, Simulation *result,
              Error *error) {
    Scenario scenario;
    if (!settle(request, &scenario, error))
        return false;
    const System *system = scenario.system;
    const int steps = scenario.steps;
    *result = (Simulation){.trajectory = trajectory_create(arena, system, steps, scenario.horizon.min)};
    Runner runner = {.request = request, .scenario = &scenario};
    prepare(arena, &runner, monitor, &result->trajectory);
    for (int i = 0; i < system->spec.state_count; i++)
        runner.series[i][0] = scenario.initial[i];

    for (int k = 0; k < steps; k++) {
        bool exhausted = false;
        if (request->feedback && !consult_feedback(&runner, k, monitor, error))
            return false;
        if (!advance(&runner, k, &result->cost, &exhausted))
            return monitor_stopped(monitor) ? monitor_explain(monitor, error)
                                            : explain(arena, &runner, k, exhausted, error);
        monitor_report(monitor, (Progress){"simulating", (k + 1.0) / steps, k + 1, NAN});
    }
    result->cost += graph_evaluate(arena, system->graph, point_at(&runner, steps))[system->terminal_cost];
    if (!isfinite(result->cost))
        return explain(arena, &runner, steps, false, error);
    const int points = result->control_points = hold_points(request->hold, steps);
    result->controls = RESERVE(arena, double, (size_t)system->spec.control_count *points);
    Signal *controls = NEW(arena, Signal, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++) {
        controls[i] = (Signal){runner.series[system->first_control + i], steps + 1};
        signal_to_row(request->feedback ? controls[i] : request->controls[i],
                      result->controls + (size_t)i * points, points);
    }
    trajectory_add_outputs(arena, &scenario, controls, monitor, &result->trajectory);
    return !monitor_stopped(monitor) || monitor_explain(monitor, error);
}

static void dry_run(Arena *arena, const void *context, int steps) {
    SimulateRequest request = *(const SimulateRequest *)context;
    const int controls = request.scenario.system->spec.control_count;
    request.scenario = scenario_shortened(arena, &request.scenario, steps);
    request.controls = COPY(arena, Signal, request.controls, controls);
    for (int i = 0; i < controls; i++)
        request.controls[i].count = 1;
    Simulation result;
    simulate(arena, &request, &OUT_OF_TIME, &result, &(Error){0});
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
        .most_fixed =
            binding_most_bytes(system, scenario.model, 2 * system->first_setting, INTEGRATOR_MOST_CALLS),
        .most_per_length = 4.0 * sizeof(double) * system->symbol_count,
        .besides = sizeof(double) * (nodes * system->spec.output_count + points * system->spec.control_count),
        .numbers = nodes * trajectory_width(system) + (points - nodes) * system->spec.control_count};
}
