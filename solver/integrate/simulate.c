#include "integrate/simulate.h"

#include <float.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "model/binding.h"
#include "model/events.h"
#include "model/trajectory.h"
#include "model/undefined.h"

/* Near enough to rounding that a simulation can serve as the truth. */
static const ErrorControl ACCURACY = {.tolerance = 1e-10, .least_steps = 1, .most_steps = 1000000};

/* Moments in a piece. Between them, a parabola rises by 1/256 of its bow over the whole piece. */
enum { OBSERVATIONS = 16 };

/* A control or a setting with times of its own, as inputs of a step. */
typedef struct {
    Signal signal;
    int value,
        slope; /* the latter is 0 under a zero hold, and else followed by the time from which it counts */
} TimedInput;

/* Time runs forwards, so there is one lane to compute; the rest of its block repeats it. */
typedef struct {
    const SimulateRequest *request;
    const Scenario *scenario;
    Stepper stepper;
    double **series; /* per input of a step, its value at each node; NULL if it is set for each piece */
    LIST(TimedInput) timed;
    Times events;
    int next_event;
    Rows inputs, outputs;
    int input_count;
    double *point; /* a value per symbol */
} Simulator;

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
    if (hold == HOLD_ZERO || control.times)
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

static bool has_timed_control(const SimulateRequest *request, int control) {
    return !request->feedback && request->controls[control].times;
}

/* Adds an input that is, for each step, a control's value so many of the hold's points after the step's
 * start. */
static Node add_control_point(Simulator *simulator, Binding *binding, int control, int point) {
    const int nodes = simulator->scenario->steps + 1, stride = max_int(1, (int)simulator->request->hold);
    double *series = simulator->series[binding->shape.inputs] = NEW(binding->graph->arena, double, nodes);
    for (int k = 0; !simulator->request->feedback && k < nodes; k++)
        series[k] = signal_sample(simulator->request->controls[control], k * stride + point,
                                  scenario_time(simulator->scenario, k, simulator->scenario->horizon.min));
    return binding_add_data(binding);
}

static void add_holds(Simulator *simulator, Binding *binding, double *times, double *durations) {
    const System *system = simulator->scenario->system;
    const Hold hold = simulator->request->hold;
    simulator->series[binding->shape.inputs] = times;
    const Node elapsed =
        graph_subtract(binding->graph, binding->symbols[system->time_symbol], binding_add_data(binding));
    simulator->series[binding->shape.inputs] = durations;
    const Node fraction = graph_apply(binding->graph, OP_DIV, elapsed, binding_add_data(binding));
    for (int i = 0; i < system->spec.control_count; i++) {
        if (has_timed_control(simulator->request, i))
            continue;
        const Node middle = add_control_point(simulator, binding, i, 1),
                   end = add_control_point(simulator, binding, i, (int)hold);
        Node *control = &binding->symbols[system->first_control + i];
        *control = hold_control(binding->graph, hold, *control, middle, end, fraction);
    }
}

/* For a symbol that is bound to an input already. */
static void follow_times(Simulator *simulator, Binding *binding, int symbol, Signal signal) {
    if (!signal.times || signal.count == 1)
        return;
    Graph *graph = binding->graph;
    Node *value = &binding->symbols[symbol];
    TimedInput *timed = PUSH(graph->arena, simulator->timed);
    *timed = (TimedInput){signal, graph_at(graph, *value).first_input, 0};
    if (signal.hold == HOLD_ZERO)
        return;
    timed->slope = binding->shape.inputs;
    const Node slope = binding_add_data(binding), start = binding_add_data(binding);
    const Node elapsed = graph_subtract(graph, binding->symbols[binding->system->time_symbol], start);
    *value = graph_add(graph, *value, graph_multiply(graph, slope, elapsed));
}

static void add_events(Arena *arena, Simulator *simulator, Binding *binding) {
    const Scenario *scenario = simulator->scenario;
    const System *system = scenario->system;
    const int given = simulator->request->feedback ? 0 : system->spec.control_count;
    for (int i = 0; i < given; i++)
        follow_times(simulator, binding, system->first_control + i, simulator->request->controls[i]);
    for (int i = 0; i < system->setting_count; i++)
        follow_times(simulator, binding, system->first_setting + i, scenario->settings[i]);
    events_add_knots(arena, simulator->request->controls, given, 0, scenario->horizon.min,
                     &simulator->events);
    events_list(arena, scenario, 0, scenario->horizon.min, &simulator->events);
}

/* A step's inputs are the states, the controls at its start, the time, whatever else the hold needs, the
 * settings that vary, the slopes of series with their own times, and its duration. */
static void prepare(Arena *arena, Simulator *simulator, const Monitor *monitor, const Trajectory *path) {
    const Scenario *scenario = simulator->scenario;
    const System *system = scenario->system;
    const IntegratorType *integrator = &INTEGRATORS[simulator->request->integrator];
    const int n = system->spec.state_count, clock = system->first_setting;
    Binding binding = binding_create(arena, system, scenario->model, integrator->implicit, monitor);
    simulator->series = NEW(arena, double *, 3 * system->symbol_count + 3);
    rows_list(simulator->series, path->states, n, (size_t)path->nodes);
    for (int i = n; i < clock; i++)
        binding.symbols[i] = add_control_point(simulator, &binding, i - n, 0);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    simulator->series[clock] = path->time;
    double *durations = RESERVE(arena, double, path->nodes);
    for (int k = 0; k < path->nodes; k++)
        durations[k] = scenario_step_length(scenario, k, scenario->horizon.min);
    if (simulator->request->hold != HOLD_ZERO)
        add_holds(simulator, &binding, path->time, durations);
    binding_add_settings(&binding, scenario, path->nodes, simulator->series + binding.shape.inputs);
    add_events(arena, simulator, &binding);
    simulator->series[binding.shape.inputs] = durations;

    Node cost;
    binding_import(&binding, &system->running_cost, 1, &cost);
    const Ode ode = {binding_dynamics(&binding, &cost, 1), n, clock, system->spec.discrete};
    simulator->stepper =
        stepper_create(arena, ode, integrator, (Substep){max_int(1, simulator->request->substeps), NAN});
    *simulator->stepper.control = ACCURACY;
    simulator->stepper.control->peaks = NEW(arena, double, n + 1);
    simulator->point = NEW(arena, double, system->symbol_count);
    simulator->input_count = binding.shape.inputs + 1;
    simulator->inputs = rows_create(arena, simulator->input_count, LANE_BLOCK);
    simulator->outputs = rows_create(arena, n + 1, LANE_BLOCK);
}

static double *point_at(const Simulator *simulator, int node) {
    const int clock = simulator->scenario->system->first_setting;
    scenario_point(simulator->scenario, node, simulator->series[clock][node], simulator->point);
    for (int i = 0; i < clock; i++)
        simulator->point[i] = simulator->series[i][node];
    return simulator->point;
}

static bool explain(Arena *arena, const Simulator *simulator, int node, Error *error) {
    const Scenario *scenario = simulator->scenario;
    const double *time = simulator->series[scenario->system->first_setting];
    const char *undefined =
        system_explain_undefined(arena, scenario->system, point_at(simulator, node),
                                 model_uses_equations(scenario->model), node == scenario->steps);
    if (undefined)
        return error_set(error, ERROR_INVALID, "%s", undefined);
    return error_set(error, ERROR_INVALID, "the simulation fails between t = %g and %g: %s", time[node],
                     time[min_int(node + 1, scenario->steps)],
                     simulator->stepper.control->exhausted
                         ? "the equations are too stiff for so long a step"
                         : "a state blows up, or leaves the range where the equations are defined");
}

static bool consult_feedback(const Simulator *simulator, int node, const Monitor *monitor, Error *error) {
    const System *system = simulator->scenario->system;
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    if (!simulator->request->feedback(simulator->request->context, node, point_at(simulator, node), error))
        return false;
    for (int i = 0; i < system->first_setting; i++)
        simulator->series[i][node + 1] = simulator->series[i][node] = simulator->point[i];
    return true;
}

static void observe(const Simulator *simulator, int node, double time, double inwards) {
    const System *system = simulator->scenario->system;
    double *point = point_at(simulator, node);
    scenario_point(simulator->scenario, node, time + 1e-6 * inwards,
                   point); /* on the piece's side of a jump */
    point[system->time_symbol] = time;
    for (int i = 0; i < system->first_control; i++)
        point[i] = simulator->inputs[i][0];
    simulator->request->observe(simulator->request->context, node, point);
}

/* Moves the states among the inputs along one piece of a step. Returns whether they stayed finite. */
static bool run_piece(const Simulator *simulator, int node, double start, double duration, double *cost) {
    const System *system = simulator->scenario->system;
    const int n = system->spec.state_count;
    const bool observed = simulator->request->observe, discrete = system->spec.discrete;
    const int parts = observed && !discrete ? OBSERVATIONS : 1;
    const double length = duration / parts;
    for (int i = 0; i < simulator->timed.count; i++) {
        const TimedInput timed = simulator->timed.items[i];
        const Line line = signal_line(timed.signal, start, discrete ? 0 : duration);
        row_fill(simulator->inputs[timed.value], LANE_BLOCK, line.value);
        if (timed.slope) {
            row_fill(simulator->inputs[timed.slope], LANE_BLOCK, line.slope);
            row_fill(simulator->inputs[timed.slope + 1], LANE_BLOCK, start);
        }
    }
    if (observed)
        observe(simulator, node, start, discrete ? 0 : length);
    row_fill(simulator->inputs[simulator->input_count - 1], LANE_BLOCK, length);
    bool finite = true;
    for (int part = 0; part < parts && finite; part++) {
        row_fill(simulator->inputs[system->first_setting], LANE_BLOCK, start + part * length);
        stepper_run(simulator->stepper, simulator->inputs, simulator->outputs, 1);
        finite = isfinite(*cost += simulator->outputs[n][0]);
        for (int i = 0; i < n; i++) {
            finite &= isfinite(simulator->outputs[i][0]) != 0;
            row_fill(simulator->inputs[i], LANE_BLOCK, simulator->outputs[i][0]);
        }
        if (observed && !discrete)
            observe(simulator, node, start + (part + 1) * length, -length);
    }
    return finite;
}

/* Whether the step from `node` stayed finite. */
static bool advance(Simulator *simulator, int node, double *cost) {
    const System *system = simulator->scenario->system;
    for (int i = 0; i < simulator->input_count; i++)
        if (simulator->series[i])
            row_fill(simulator->inputs[i], LANE_BLOCK, simulator->series[i][node]);
    const double *time = simulator->series[system->first_setting] + node,
                 rounding = 4 * DBL_EPSILON * time[1];
    const Times events = simulator->events;
    double start = time[0];
    bool finite = true;
    for (int *next = &simulator->next_event;
         finite && *next < events.count && events.items[*next] < time[1] - rounding; ++*next)
        if (events.items[*next] > start + rounding) {
            finite = run_piece(simulator, node, start, events.items[*next] - start, cost);
            start = events.items[*next];
        }
    const double left = simulator->series[simulator->input_count - 1][node] - (start - time[0]);
    finite = finite && run_piece(simulator, node, start, left, cost);
    for (int i = 0; i < system->spec.state_count; i++)
        simulator->series[i][node + 1] = simulator->inputs[i][0];
    return finite;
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

bool simulate(Arena *arena, const SimulateRequest *request, const Monitor *monitor, Simulation *result,
              Error *error) {
    Scenario scenario;
    if (!settle(request, &scenario, error))
        return false;
    const System *system = scenario.system;
    const int steps = scenario.steps;
    *result = (Simulation){.trajectory = trajectory_create(arena, &scenario, scenario.horizon.min)};
    Simulator simulator = {.request = request, .scenario = &scenario};
    prepare(arena, &simulator, monitor, &result->trajectory);
    for (int i = 0; i < system->spec.state_count; i++)
        simulator.series[i][0] = scenario.initial[i];

    for (int k = 0; k < steps; k++) {
        if (request->feedback && !consult_feedback(&simulator, k, monitor, error))
            return false;
        if (!advance(&simulator, k, &result->cost))
            return monitor_stopped(monitor) ? monitor_explain(monitor, error)
                                            : explain(arena, &simulator, k, error);
        monitor_report(monitor, (Progress){"simulating", (k + 1.0) / steps, k + 1, NAN});
    }
    if (request->observe)
        request->observe(request->context, steps, point_at(&simulator, steps));
    result->cost += graph_evaluate(arena, system->graph, point_at(&simulator, steps))[system->terminal_cost];
    if (!isfinite(result->cost))
        return explain(arena, &simulator, steps, error);
    const int points = result->control_points = hold_points(request->hold, steps);
    result->controls = RESERVE(arena, double, (size_t)system->spec.control_count *points);
    Signal *controls = NEW(arena, Signal, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++) {
        controls[i] = (Signal){simulator.series[system->first_control + i], .count = steps + 1};
        write_control(&scenario, request->hold, request->feedback ? controls[i] : request->controls[i],
                      result->controls + (size_t)i * points);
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
