#include "controller/closed_loop.h"

#include <stdlib.h>
#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "base/random.h"
#include "model/trajectory.h"
#include "rewrite/delayed_signals.h"
#include "simulation/simulate.h"
#include "simulation/wiring.h"

typedef struct {
    Arena *arena;
    const ClosedLoopRequest *request;
    Scenario plant;
    Controller *controller;
    ClosedLoop *result;
    Random random;
    double period;
    Wiring wiring;
    bool exact;                    /* the controller is told the state itself */
    Signal *acting;                /* per control of the plant, on `commands` */
    Rows commands;                 /* likewise: what it was before the start, and then a value per node */
    double *sensed, *measurements; /* per channel of the plant, and of the controller */
    double *solve_ms;
} LoopRun;

static bool settle_plant(const ClosedLoopRequest *request, Scenario *plant, Error *error) {
    const Scenario *own = &request->controller.scenario;
    const SystemSpec *spec = &own->system->spec;
    *plant = request->plant;
    const double period = spec->discrete ? 1
                          : own->times
                              ? own->times[1]
                              : own->horizon.min / (own->steps > 0 ? own->steps : SCENARIO_DEFAULT_STEPS);
    if (plant->steps == 0 && plant->horizon.min > 0)
        plant->steps = clamp_to_int(rint(plant->horizon.min / period), 1, MAX_STEPS + 1);
    if (plant->system->spec.discrete != spec->discrete)
        return error_invalid(error, "system",
                             "the plant and the controller must both be discrete, or both continuous");
    if (request->delay && !(*request->delay >= 0))
        return error_invalid(error, "delay", "the delay must be 0 or more");
    if (request->delay && spec->discrete && *request->delay != rint(*request->delay))
        return error_invalid(error, "delay", "a discrete system's delay is a whole number of steps");
    return wiring_check(own->system, "controller", plant->system, request->measured, error) &&
           simulate_settle(plant, error);
}

static bool settle(const ClosedLoopRequest *request, Scenario *plant, Error *error) {
    if (!controller_validate(&request->controller, error)) {
        error_in_field(error, "controller");
        return false;
    }
    return settle_plant(request, plant, error) || error_in_field(error, "plant");
}

bool closed_loop_validate(const ClosedLoopRequest *request, Error *error) {
    Scenario plant;
    return settle(request, &plant, error);
}

static bool is_estimated(const ControllerSpec *spec, int symbol) {
    return spec->estimator.disturbances && spec->estimator.disturbances[symbol] != 0;
}

/* The plant is laid out for one period: what grows with its periods is counted apart. */
static void dry_run(Arena *arena, const void *context, int steps) {
    const ClosedLoopRequest *request = context;
    controller_footprint(&request->controller).dry_run(arena, &request->controller, steps);
    const int m = request->plant.system->spec.control_count;
    SimulateRequest plant = {.controls = NEW(arena, Signal, m), .integrator = INTEGRATOR_AUTO};
    settle_plant(request, &plant.scenario, &(Error){0});
    for (int i = 0; i < m; i++)
        plant.controls[i] = (Signal){NEW(arena, double, 1), .count = 1};
    simulate_footprint(&plant).dry_run(arena, &plant, 1);
}

/* The plant's run has its series once as it goes, and once as the result. Each control and delay also has
 * its knots, as times and as events. */
Footprint closed_loop_footprint(const ClosedLoopRequest *request) {
    const System *own = request->controller.scenario.system;
    Scenario plant;
    settle_plant(request, &plant, &(Error){0});
    int width = own->spec.state_count + 2; /* a status is as long as two numbers at most */
    for (int i = 0; i < own->time_symbol; i++)
        width += is_estimated(&request->controller, i);
    const int knots = 4 * (plant.system->spec.control_count + plant.system->delays.count);
    Footprint footprint = controller_footprint(&request->controller);
    footprint.advice = "give the controller fewer steps, or run it for fewer periods";
    footprint.dry_run = dry_run;
    footprint.request = request;
    footprint.most_fixed +=
        binding_most_bytes(plant.system, plant.model, 2 * plant.system->first_setting, INTEGRATOR_MOST_CALLS);
    footprint.numbers = (plant.steps + 1.0) * (trajectory_width(plant.system) + width);
    footprint.besides = sizeof(double) * (2 * footprint.numbers + (plant.steps + 1.0) * knots);
    return footprint;
}

/* `point` has a value per symbol of the plant. An output is measured under the controls that acted until now.
 */
static void measure(LoopRun *loop, double *point) {
    const System *system = loop->plant.system;
    const int n = system->spec.state_count;
    for (int i = 0; i < system->spec.control_count; i++)
        point[n + i] = signal_value(loop->acting[i], point[system->time_symbol] - 1e-6 * loop->period);
    const ArenaMark mark = arena_mark(loop->arena);
    const double *values =
        system->spec.output_count > 0 ? graph_evaluate(loop->arena, system->graph, point) : NULL;
    for (int i = 0; i < wiring_channel_count(system); i++) {
        const double value = (i < n ? point[i] : values[system->outputs[i - n]]) +
                             given_at(loop->request->noise, i, 0) * random_normal(&loop->random);
        loop->sensed[i] = loop->exact ? value : unwrapped(value, system_wraps(system, i));
    }
    arena_rewind(loop->arena, mark);
    for (int i = 0; i < wiring_channel_count(loop->request->controller.scenario.system); i++)
        loop->measurements[i] =
            loop->wiring.sensors[i] == NOT_MEASURED ? NAN : loop->sensed[loop->wiring.sensors[i]];
}

static void record(const LoopRun *loop, int node, const ControllerReply *reply) {
    const System *own = loop->request->controller.scenario.system;
    ClosedLoop *result = loop->result;
    result->statuses[result->step_statuses[node] = reply->status]++;
    loop->solve_ms[node] = reply->solve_ms;
    for (int i = 0; result->estimates && i < own->spec.state_count; i++)
        result->estimates[(size_t)i * loop->plant.steps + node] =
            (reply->estimate ? reply->estimate : loop->measurements)[i];
    for (int i = 0; i < own->time_symbol; i++)
        if (result->disturbances[i])
            result->disturbances[i][node] = given_at(reply->disturbances, i, NAN);
    for (int i = 0; i < reply->limited_by_data.count; i++) {
        const char *name = names_at(reply->limited_by_data, i);
        if (names_find(NAMES(result->limited_by_data, result->limited_count), name) < 0)
            result->limited_by_data[result->limited_count++] = name;
    }
    const IntegratorChoice integration = controller_integration(loop->controller);
    if (result->integration.integrator != INTEGRATOR_RADAU || integration.integrator == INTEGRATOR_RADAU)
        result->integration = integration;
}

/* Called by the simulation at each node. */
static bool close_loop(void *context, int node, double *point, Error *error) {
    LoopRun *loop = context;
    const System *system = loop->plant.system;
    for (int i = 0; node > 0 && i < system->spec.state_count; i++)
        point[i] +=
            given_at(loop->request->process_noise, i, 0) * sqrt(loop->period) * random_normal(&loop->random);
    measure(loop, point);

    const ControllerStep step = {.time = point[system->time_symbol],
                                 .state = loop->exact ? loop->measurements : NULL,
                                 .measurements = loop->measurements};
    ControllerReply reply;
    if (!controller_step(loop->controller, &step, &reply, error))
        return false;
    record(loop, node, &reply);
    for (int i = 0; i < system->spec.control_count; i++) /* it stands in for the next until that is chosen */
        row_fill(loop->commands[i] + node + 1, 2, reply.control[loop->wiring.controls[i]]);
    controller_prepare(loop->controller);
    return true;
}

/* What acts until the controller's first does. */
static double first_control(const Scenario *own, int control) {
    const int variable = own->system->first_control + control;
    return scenario_resting_control(own, control, (Interval){own->min[variable], own->max[variable]});
}

/* Each command acts on the plant from its node's time plus the delay. */
static void connect_controls(LoopRun *loop) {
    const ClosedLoopRequest *request = loop->request;
    const int m = loop->plant.system->spec.control_count, count = loop->plant.steps + 2;
    const double delay =
        lesser(request->delay ? *request->delay : request->controller.delay, 2 * loop->plant.horizon.min);
    const Times nodes = delayed_nodes(loop->arena, &loop->plant, 0);
    double *times = RESERVE(loop->arena, double, count);
    times[0] = -loop->period;
    for (int k = 0; k < nodes.count; k++)
        times[k + 1] = delayed_snap(nodes, nodes.items[k] + delay);
    loop->commands = rows_create(loop->arena, m, round_up(count, LANE_BLOCK));
    loop->acting = NEW(loop->arena, Signal, m);
    for (int i = 0; i < m; i++) {
        row_fill(loop->commands[i], count,
                 first_control(&request->controller.scenario, loop->wiring.controls[i]));
        loop->acting[i] = (Signal){loop->commands[i], count, times, .hold = HOLD_ZERO};
    }
}

static void connect_sensors(LoopRun *loop) {
    const System *own = loop->request->controller.scenario.system;
    loop->sensed = NEW(loop->arena, double, wiring_channel_count(loop->plant.system));
    loop->measurements = NEW(loop->arena, double, wiring_channel_count(own));
    loop->exact = true;
    for (int i = 0; i < own->spec.state_count; i++) {
        const int sensor = loop->wiring.sensors[i];
        loop->exact &= sensor != NOT_MEASURED && given_at(loop->request->noise, sensor, 0) == 0;
    }
}

static void prepare_records(LoopRun *loop) {
    const ControllerSpec *spec = &loop->request->controller;
    const System *own = spec->scenario.system;
    const int steps = loop->plant.steps, n = own->spec.state_count;
    const bool repeat_plant = loop->exact && n == loop->plant.system->spec.state_count;
    *loop->result =
        (ClosedLoop){.estimates = repeat_plant ? NULL : NEW(loop->arena, double, (size_t)n *steps),
                     .disturbances = NEW(loop->arena, double *, own->time_symbol),
                     .step_statuses = NEW(loop->arena, PlanStatus, steps),
                     .limited_by_data = NEW(loop->arena, const char *, system_limited_room(own))};
    for (int i = 0; i < own->time_symbol; i++)
        loop->result->disturbances[i] = is_estimated(spec, i) ? NEW(loop->arena, double, steps) : NULL;
    loop->solve_ms = NEW(loop->arena, double, steps);
}

static bool has_limits(const Scenario *plant) {
    bool any = plant->system->spec.constraint_count > 0;
    for (int i = 0; i < plant->system->spec.state_count; i++)
        any |= isfinite(plant->min[i]) || isfinite(plant->max[i]);
    return any;
}

static void note_excess(const LoopRun *loop, double value, Interval limits) {
    loop->result->violation =
        greater(greater(limits.min - value, value - limits.max), loop->result->violation);
}

/* Called by the simulation all along the motion. No control acts at the last node of a discrete system. */
static void watch_limits(void *context, int step, const double *point) {
    const LoopRun *loop = context;
    const System *system = loop->plant.system;
    for (int i = 0; i < system->spec.state_count; i++)
        note_excess(loop, point[i], scenario_bounds(&loop->plant, i, step, point[system->time_symbol]));
    if (system->spec.constraint_count == 0)
        return;
    const ArenaMark mark = arena_mark(loop->arena);
    const double *values = graph_evaluate(loop->arena, system->graph, point);
    const bool *skipped = step == loop->plant.steps ? system_controlled(loop->arena, system) : NULL;
    for (const Constraint *limit = system->constraints;
         limit < system->constraints + system->spec.constraint_count; limit++)
        if (!skipped || !skipped[limit->value])
            note_excess(loop, values[limit->value], (Interval){limit->min, limit->max});
    arena_rewind(loop->arena, mark);
}

static void summarise(const LoopRun *loop, const Simulation *run, ClosedLoop *result) {
    const int steps = loop->plant.steps;
    result->trajectory = run->trajectory;
    result->controls = run->controls;
    result->cost = run->cost;
    qsort(loop->solve_ms, (size_t)steps, sizeof(double), compare_doubles);
    result->median_solve_ms = loop->solve_ms[steps / 2];
    result->worst_solve_ms = loop->solve_ms[steps - 1];
}

bool closed_loop_run(Arena *arena, const ClosedLoopRequest *request, const Monitor *monitor,
                     ClosedLoop *result, Error *error) {
    LoopRun loop = {.arena = arena, .request = request, .result = result, .random = {request->seed}};
    if (!settle(request, &loop.plant, error))
        return false;
    loop.period = loop.plant.horizon.min / loop.plant.steps;
    loop.wiring =
        wiring_create(arena, request->controller.scenario.system, loop.plant.system, request->measured);
    connect_controls(&loop);
    connect_sensors(&loop);
    prepare_records(&loop);

    const Monitor quiet = monitor_silenced(monitor);
    if (!(loop.controller = controller_create(arena, &request->controller, &quiet, error)))
        return false;
    controller_watch(loop.controller, monitor);
    const SimulateRequest simulation = {loop.plant,
                                        loop.acting,
                                        .integrator = INTEGRATOR_AUTO,
                                        .feedback = close_loop,
                                        .observe = has_limits(&request->plant) ? watch_limits : NULL,
                                        .context = &loop};
    Simulation run;
    if (!simulate(arena, &simulation, monitor, &run, error))
        return false;
    summarise(&loop, &run, result);
    return true;
}
