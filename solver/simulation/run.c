#include "simulation/run.h"

#include <float.h>

#include "base/numbers.h"
#include "model/events.h"
#include "model/trajectory.h"
#include "model/undefined.h"
#include "simulation/point.h"

/* Moments in a piece. Between them, a parabola rises by 1/256 of its bow over the whole piece. */
enum { OBSERVATIONS = 16 };
enum { PROGRESS_REPORTS = 1000 }; /* in a long run; a report costs more than a node's dense output */

/* A control or a setting with times of its own, as inputs of a step. */
typedef struct {
    Signal signal;
    int value,
        slope; /* the latter is 0 under a zero hold, and else followed by the time from which it counts */
} TimedInput;

/* Error control runs on through nodes at which no input changes. That is a stretch; a piece is the part of
 * one that lies within a step. Fixed steps start afresh in each piece. */
typedef struct {
    Arena *arena;
    const SimulateRequest *request;
    const Scenario *scenario;
    SimulationRun *run;
    Ivp *ivp;                /* or else */
    const PointKernel *step; /* over a piece */
    double **series; /* per input of the field, its value at each node; NULL if it is set for each stretch */
    LIST(TimedInput) timed;
    LIST(const double *) held; /* the series whose changes end a stretch */
    bool joins_steps;          /* whether a stretch may be longer than a step */
    Times events;
    int next_event;
    int input_count;
    double *inputs;
    double *values; /* the states, and the cost since the stretch began */
    double stretch_end;
    int steady_until; /* the first node at which a held series is known to change, or the last */
    double *point;    /* a value per symbol */
} Simulator;

bool simulation_has_fixed_steps(const SimulateRequest *request) {
    const Integrator integrator = request->integrator;
    return !request->scenario.system->spec.discrete && integrator != INTEGRATOR_AUTO &&
           integrator != INTEGRATOR_ADAPTIVE && (integrator != INTEGRATOR_RADAU || request->substeps > 0);
}

/* Adds an input that is, for each step, a control's value so many of the hold's points after the step's
 * start. */
static Node add_control_point(Simulator *simulator, Binding *binding, int control, int point) {
    const int nodes = simulator->scenario->steps + 1, stride = max_int(1, (int)simulator->request->hold);
    double *series = simulator->series[binding->shape.inputs] = NEW(binding->graph->arena, double, nodes);
    for (int k = 0; k < nodes; k++)
        series[k] = signal_sample(simulator->request->controls[control], k * stride + point,
                                  scenario_time(simulator->scenario, k, simulator->scenario->horizon.min));
    return binding_add_data(binding);
}

static bool has_control_series(const SimulateRequest *request) {
    bool any = false;
    for (int i = 0; i < request->scenario.system->spec.control_count; i++)
        any |= request->controls[i].count > 1 && !request->controls[i].times;
    return any;
}

static void add_holds(Simulator *simulator, Binding *binding) {
    const Trajectory *path = &simulator->run->trajectory;
    double *durations = RESERVE(simulator->arena, double, path->nodes);
    for (int k = 0; k < path->nodes; k++)
        durations[k] = scenario_step_length(simulator->scenario, k, simulator->scenario->horizon.min);
    const System *system = simulator->scenario->system;
    const Hold hold = simulator->request->hold;
    simulator->series[binding->shape.inputs] = path->time;
    const Node elapsed =
        graph_subtract(binding->graph, binding->symbols[system->time_symbol], binding_add_data(binding));
    simulator->series[binding->shape.inputs] = durations;
    const Node fraction = graph_apply(binding->graph, OP_DIV, elapsed, binding_add_data(binding));
    for (int i = 0; i < system->spec.control_count; i++) {
        if (simulator->request->controls[i].times)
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

/* Events are what might slip between the steps of this grid. */
static void add_events(Simulator *simulator, const Scenario *scenario, Binding *binding) {
    Arena *arena = simulator->arena;
    const System *system = scenario->system;
    const int m = system->spec.control_count;
    for (int i = 0; i < m; i++)
        follow_times(simulator, binding, system->first_control + i, simulator->request->controls[i]);
    for (int i = 0; i < system->setting_count; i++)
        follow_times(simulator, binding, system->first_setting + i, scenario->settings[i]);
    events_add_knots(arena, simulator->request->controls, m, 0, scenario->horizon.min, &simulator->events);
    events_list(arena, scenario, 0, scenario->horizon.min, &simulator->events);
}

static void list_held_series(Simulator *simulator) {
    const System *system = simulator->scenario->system;
    for (int i = system->first_control; i < simulator->input_count; i++) {
        bool held = i != system->first_setting && simulator->series[i];
        for (int j = 0; j < simulator->timed.count; j++)
            held &= simulator->timed.items[j].value != i;
        if (held)
            *PUSH(simulator->arena, simulator->held) = simulator->series[i];
    }
}

/* A setting with a value per step has its events found step by step. */
static bool may_join_steps(const SimulateRequest *request) {
    const System *system = request->scenario.system;
    bool may = !request->feedback && !system->spec.discrete && !simulation_has_fixed_steps(request);
    for (int i = 0; i < system->setting_count; i++)
        may &= request->scenario.settings[i].count == 1 || request->scenario.settings[i].times;
    return may;
}

/* The field's inputs are the states, the controls at a step's start, the time, whatever else the hold needs,
 * the settings that vary, and the slopes of series with their own times. */
static void bind_inputs(Simulator *simulator, const Scenario *grid, Binding *binding) {
    const System *system = simulator->scenario->system;
    const Trajectory *path = &simulator->run->trajectory;
    const int n = system->spec.state_count, clock = system->first_setting;
    simulator->series = NEW(simulator->arena, double *, 3 * system->symbol_count + 3);
    rows_list(simulator->series, path->states, n, (size_t)path->nodes);
    for (int i = n; i < clock; i++)
        binding->symbols[i] = add_control_point(simulator, binding, i - n, 0);
    binding->symbols[system->time_symbol] = binding_add_data(binding);
    simulator->series[clock] = path->time;
    if (simulator->request->hold != HOLD_ZERO && has_control_series(simulator->request))
        add_holds(simulator, binding);
    binding_add_settings(binding, simulator->scenario, path->nodes,
                         simulator->series + binding->shape.inputs);
    add_events(simulator, grid, binding);
    simulator->input_count = binding->shape.inputs;
    list_held_series(simulator);
}

static void prepare(Simulator *simulator, SimulationEffort effort, const Monitor *monitor) {
    Arena *arena = simulator->arena;
    const SimulateRequest *request = simulator->request;
    const System *system = request->scenario.system;
    const IntegratorType *integrator = &INTEGRATORS[request->integrator];
    const int n = system->spec.state_count, clock = system->first_setting;
    /* More nodes than the default cost only their dense output. */
    Scenario grid = request->scenario;
    if ((simulator->joins_steps = may_join_steps(request))) {
        grid.steps = min_int(grid.steps, SCENARIO_DEFAULT_STEPS);
        grid.times = NULL;
    }
    Binding *binding = NEW(arena, Binding, 1);
    *binding = binding_create(arena, system, grid.model, integrator->implicit, monitor);
    bind_inputs(simulator, &grid, binding);
    Node *cost = NEW(arena, Node, 1);
    binding_import(binding, &system->running_cost, 1, cost);
    if (system->spec.discrete || simulation_has_fixed_steps(request)) {
        if (!system->spec.discrete) /* so that what should slide does not chatter */
            binding->blend_time = graph_constant(
                binding->graph, scenario_longest_step(&grid, grid.horizon.min) /
                                    max_int(1, request->substeps) / lesser(integrator->stability, 2));
        const Ode ode = {binding_dynamics(binding, cost, 1), n, clock, system->spec.discrete};
        const Map *map =
            stepper_create(arena, ode, integrator, (Substep){max_int(1, request->substeps), NAN}).map;
        simulator->step = point_create(arena, map->evaluate, map->shape.inputs, map->outputs);
    } else {
        const IvpChoice choice = request->integrator == INTEGRATOR_AUTO ? IVP_AUTO
                                 : integrator->implicit                 ? IVP_IMPLICIT
                                                                        : IVP_EXPLICIT;
        const double resolution = scenario_longest_step(&grid, grid.horizon.min) / 2;
        simulator->ivp =
            ivp_create(arena, (IvpProblem){binding, cost, *cost != NODE_ZERO, clock, choice, effort.tolerance,
                                           resolution, .most_cost = effort.most_work});
        simulator->run->peaks = ivp_peaks(simulator->ivp);
    }
    simulator->point = NEW(arena, double, system->symbol_count);
    simulator->inputs =
        simulator->step ? simulator->step->inputs : NEW(arena, double, simulator->input_count);
    simulator->values = NEW(arena, double, n + 1);
}

static double *point_at(const Simulator *simulator, int node) {
    const int clock = simulator->scenario->system->first_setting;
    scenario_point(simulator->scenario, node, simulator->series[clock][node], simulator->point);
    for (int i = 0; i < clock; i++)
        simulator->point[i] = simulator->series[i][node];
    return simulator->point;
}

static const char *cause_of_failure(const Simulator *simulator) {
    if (simulation_has_fixed_steps(simulator->request))
        return "a state blows up, or leaves the range where the equations are defined; if the steps are too "
               "long, take more substeps, or the integrator 'auto'";
    if (simulator->run->outcome != IVP_EXHAUSTED)
        return "a state blows up, or leaves the range where the equations are defined";
    return simulator->request->integrator == INTEGRATOR_ADAPTIVE
               ? "the equations are too stiff or too fast for so long a step; take the integrator 'auto'"
               : "the motion is too fast or too rough for so long a step";
}

static const char *explain_singularity(const Simulator *simulator, int node) {
    const Scenario *scenario = simulator->scenario;
    const System *system = scenario->system;
    if (node == scenario->steps || !model_uses_equations(scenario->model))
        return NULL;
    double *furthest = COPY(simulator->arena, double, point_at(simulator, node), system->symbol_count),
           span = scenario_step_length(scenario, node, scenario->horizon.min);
    if (simulator->ivp) {
        const double time = ivp_furthest(simulator->ivp, furthest);
        scenario_point(scenario, node, time, furthest);
        span *= 1e-6; /* it has come close */
    }
    return system_explain_singular(simulator->arena, system, point_at(simulator, node), furthest, span);
}

static bool explain(const Simulator *simulator, int node, const Monitor *monitor, Error *error) {
    const Scenario *scenario = simulator->scenario;
    if (monitor_stopped(monitor)) {
        simulator->run->outcome = IVP_STOPPED;
        return monitor_explain(monitor, error);
    }
    const double *time = simulator->run->trajectory.time;
    if (timeline_is_junction(scenario->timeline, node))
        return error_set(error, ERROR_INVALID, "the jump that ends the phase '%s' is not finite, at t = %g",
                         scenario->system->spec.phases[(int)scenario->timeline->phase[node]].name,
                         time[node]);
    const char *undefined =
        system_explain_undefined(simulator->arena, scenario->system, point_at(simulator, node),
                                 model_uses_equations(scenario->model), node == scenario->steps);
    undefined = undefined ? undefined : explain_singularity(simulator, node);
    if (undefined)
        return error_set(error, ERROR_INVALID, "%s", undefined);
    return error_set(error, ERROR_INVALID, "the simulation fails between t = %g and %g: %s", time[node],
                     time[min_int(node + 1, scenario->steps)], cause_of_failure(simulator));
}

/* Under feedback, which may change them between the nodes. */
static void sample_controls(const Simulator *simulator, double time) {
    const System *system = simulator->scenario->system;
    for (int i = 0; simulator->request->feedback && i < system->spec.control_count; i++)
        simulator->point[system->first_control + i] = signal_value(simulator->request->controls[i], time);
}

static bool consult_feedback(const Simulator *simulator, int node, const Monitor *monitor, Error *error) {
    const System *system = simulator->scenario->system;
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    if (!simulator->request->feedback(simulator->request->context, node, point_at(simulator, node), error))
        return false;
    sample_controls(simulator, simulator->run->trajectory.time[node]);
    for (int i = 0; i < system->first_setting; i++)
        simulator->series[i][node + 1] = simulator->series[i][node] = simulator->point[i];
    row_copy(simulator->values, simulator->point, (size_t)system->spec.state_count);
    return true;
}

static void observe(const Simulator *simulator, int node, double time, double inwards) {
    const System *system = simulator->scenario->system;
    double *point = point_at(simulator, node);
    scenario_point(simulator->scenario, node, time + 1e-6 * inwards,
                   point); /* on the piece's side of a jump */
    sample_controls(simulator, time + 1e-6 * inwards);
    point[system->time_symbol] = time;
    for (int i = 0; i < system->first_control; i++)
        point[i] = simulator->values[i];
    simulator->request->observe(simulator->request->context, node, point);
}

static bool changes_at(const Simulator *simulator, int node) {
    for (int i = 0; i < simulator->held.count; i++)
        if (simulator->held.items[i][node] != simulator->held.items[i][node - 1])
            return true;
    return false;
}

/* Of a stretch that starts in the step from `node`: the next event, or the next change in a held series. */
static double find_stretch_end(Simulator *simulator, int node, double start, double rounding) {
    const Times events = simulator->events;
    int *until = &simulator->steady_until, *next = &simulator->next_event;
    *until = max_int(*until, node + 1);
    while (simulator->joins_steps && *until < simulator->scenario->steps && !changes_at(simulator, *until))
        ++*until;
    while (*next < events.count && events.items[*next] <= start + rounding)
        ++*next;
    const double change = simulator->run->trajectory.time[*until];
    return *next < events.count ? lesser(events.items[*next], change) : change;
}

static void begin_stretch(Simulator *simulator, int node, double start, double rounding) {
    const SystemSpec *spec = &simulator->scenario->system->spec;
    const int n = spec->state_count;
    const double end = simulator->stretch_end = find_stretch_end(simulator, node, start, rounding);
    double *inputs = simulator->inputs;
    for (int i = 0; i < simulator->input_count; i++)
        inputs[i] = i < n ? simulator->values[i] : simulator->series[i] ? simulator->series[i][node] : 0;
    inputs[simulator->scenario->system->first_setting] = start;
    for (int i = 0; i < simulator->timed.count; i++) {
        const TimedInput timed = simulator->timed.items[i];
        const Line line = signal_line(timed.signal, start, spec->discrete ? 0 : end - start);
        inputs[timed.value] = line.value;
        if (timed.slope) {
            inputs[timed.slope] = line.slope;
            inputs[timed.slope + 1] = start;
        }
    }
    simulator->run->cost += simulator->values[n];
    simulator->values[n] = 0;
    if (simulator->ivp)
        ivp_start(simulator->ivp, inputs, end);
}

static IvpOutcome take_fixed_step(const Simulator *simulator, double start, double end) {
    const System *system = simulator->scenario->system;
    const PointKernel *step = simulator->step;
    const int n = system->spec.state_count;
    step->inputs[system->first_setting] = start;
    step->inputs[simulator->input_count] = system->spec.discrete ? 1 : end - start;
    point_run(step);
    simulator->run->work += step->cost;
    bool finite = isfinite(simulator->values[n] += step->outputs[n]);
    for (int i = 0; i < n; i++)
        finite &= isfinite(simulator->values[i] = step->inputs[i] = step->outputs[i]) != 0;
    return finite ? IVP_REACHED : IVP_UNDEFINED;
}

static IvpOutcome run_piece(const Simulator *simulator, int node, double start, double end) {
    const bool observed = simulator->request->observe, discrete = simulator->scenario->system->spec.discrete;
    const int parts = observed && !discrete ? OBSERVATIONS : 1;
    const double length = (end - start) / parts;
    if (observed)
        observe(simulator, node, start, discrete ? 0 : length);
    IvpOutcome outcome = IVP_REACHED;
    for (int part = 1; part <= parts && outcome == IVP_REACHED; part++) {
        const double time = part < parts ? start + part * length : end;
        outcome = simulator->ivp ? ivp_advance(simulator->ivp, time, simulator->values)
                                 : take_fixed_step(simulator, start + (part - 1) * length, time);
        if (observed && !discrete)
            observe(simulator, node, time, -length);
    }
    return outcome;
}

static IvpOutcome jump(Simulator *simulator, int node) {
    const System *system = simulator->scenario->system;
    const ArenaMark mark = arena_mark(simulator->arena);
    const double *values = graph_evaluate(simulator->arena, system->graph, point_at(simulator, node));
    bool finite = true;
    for (int i = 0; i < system->spec.state_count; i++)
        finite &= isfinite(simulator->values[i] += values[system->jumps[i]]) != 0;
    arena_rewind(simulator->arena, mark);
    return finite ? IVP_REACHED : IVP_UNDEFINED;
}

/* Takes the step from `node`. An event within rounding of a node counts as being at it. */
static IvpOutcome advance(Simulator *simulator, int node) {
    const double *time = simulator->run->trajectory.time + node, rounding = 4 * DBL_EPSILON * time[1];
    IvpOutcome outcome =
        timeline_is_junction(simulator->scenario->timeline, node) ? jump(simulator, node) : IVP_REACHED;
    for (double start = time[0]; start < time[1] && outcome == IVP_REACHED;) {
        if (start + rounding >= simulator->stretch_end)
            begin_stretch(simulator, node, start, rounding);
        const double end = simulator->stretch_end < time[1] - rounding ? simulator->stretch_end : time[1];
        outcome = run_piece(simulator, node, start, end);
        start = end;
    }
    for (int i = 0; i < simulator->scenario->system->spec.state_count; i++)
        simulator->series[i][node + 1] = outcome == IVP_REACHED ? simulator->values[i] : NAN;
    return outcome;
}

bool simulation_run(Arena *arena, const SimulateRequest *request, SimulationEffort effort,
                    const Monitor *monitor, SimulationRun *run, Error *error) {
    const Scenario *scenario = &request->scenario;
    const System *system = scenario->system;
    const int steps = scenario->steps, n = system->spec.state_count;
    *run = (SimulationRun){trajectory_create(arena, scenario, scenario->horizon.min),
                           .controls = NEW(arena, Signal, system->spec.control_count)};
    Simulator simulator = {arena, request, scenario, .run = run};
    prepare(&simulator, effort, monitor);
    for (int i = 0; i < n; i++)
        simulator.series[i][0] = simulator.values[i] = scenario->initial[i];
    for (int i = 0; i < system->spec.control_count; i++)
        run->controls[i] = (Signal){simulator.series[n + i], .count = steps + 1};

    const int report_every = request->feedback ? 1 : 1 + steps / PROGRESS_REPORTS;
    for (int k = 0; k < steps; run->steps_taken = ++k) {
        if (request->feedback && !consult_feedback(&simulator, k, monitor, error))
            return false;
        if ((run->outcome = advance(&simulator, k)) != IVP_REACHED)
            return explain(&simulator, k, monitor, error);
        if ((steps - 1 - k) % report_every == 0)
            monitor_report(monitor, (Progress){"simulating", (k + 1.0) / steps, k + 1, NAN});
    }
    if (request->observe)
        request->observe(request->context, steps, point_at(&simulator, steps));
    run->cost += simulator.values[n];
    if (system->terminal_cost != NODE_ZERO)
        run->cost += graph_evaluate(arena, system->graph, point_at(&simulator, steps))[system->terminal_cost];
    if (isfinite(run->cost))
        return true;
    run->outcome = IVP_UNDEFINED;
    return explain(&simulator, steps, monitor, error);
}
