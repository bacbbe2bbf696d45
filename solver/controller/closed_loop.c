#include "controller/closed_loop.h"

#include <stdlib.h>
#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "base/random.h"
#include "model/trajectory.h"
#include "rewrite/delayed_signals.h"
#include "simulation/simulate.h"

typedef struct {
    Arena *arena;
    const ClosedLoopRequest *request;
    Scenario plant;
    Controller *controller;
    ClosedLoop *result;
    Random random;
    double period;
    int lag;          /* the delay, in periods */
    bool exact;       /* the controller is told the state itself */
    double *commands; /* a row per period */
    Rows applied;     /* per control, as delayed_follow_control() has them; NULL if the plant delays none */
    double *measurements, *solve_ms;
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
    return simulate_settle(plant, error);
}

static bool settle(const ClosedLoopRequest *request, Scenario *plant, Error *error) {
    if (!controller_validate(&request->controller, error))
        return error_in_field(error, "controller");
    if (!settle_plant(request, plant, error))
        return error_in_field(error, "plant");
    const double lag = request->controller.delay * plant->steps / plant->horizon.min;
    if (fabs(lag - rint(lag)) <= 1e-6)
        return true;
    error_invalid(error, "delay", "to be simulated, the delay must be a whole number of periods of %g",
                  plant->horizon.min / plant->steps);
    return error_in_field(error, "controller");
}

bool closed_loop_validate(const ClosedLoopRequest *request, Error *error) {
    Scenario plant;
    return settle(request, &plant, error);
}

/* The plant's run has its series once as it goes, and once as the result. */
Footprint closed_loop_footprint(const ClosedLoopRequest *request) {
    Scenario plant;
    settle_plant(request, &plant, &(Error){0});
    Footprint footprint = controller_footprint(&request->controller);
    footprint.advice = "give the controller fewer steps, or run it for fewer periods";
    footprint.numbers = (plant.steps + 1) * trajectory_width(plant.system);
    footprint.besides = 2 * sizeof(double) * footprint.numbers;
    return footprint;
}

/* `point` has a value per symbol of the plant. */
static void measure(LoopRun *loop, const double *point) {
    const System *system = loop->plant.system;
    const int n = system->spec.state_count;
    const ArenaMark mark = arena_mark(loop->arena);
    const double *values =
        system->spec.output_count > 0 ? graph_evaluate(loop->arena, system->graph, point) : NULL;
    for (int i = 0; i < n + system->spec.output_count; i++) {
        const bool measured = loop->request->measured ? loop->request->measured[i] : i < n;
        const double noise = given_at(loop->request->noise, i, 0) * random_normal(&loop->random);
        loop->measurements[i] = !measured ? NAN : noise + (i < n ? point[i] : values[system->outputs[i - n]]);
    }
    arena_rewind(loop->arena, mark);
}

/* What acts until the controller's first does. */
static double first_control(const Scenario *own, int control) {
    const int variable = own->system->first_control + control;
    return given_or(own->applied[control], clamp(0, own->min[variable], own->max[variable]));
}

/* Called by the simulation at each node. */
static bool close_loop(void *context, int node, double *point, Error *error) {
    LoopRun *loop = context;
    const Scenario *own = &loop->request->controller.scenario;
    const System *system = loop->plant.system;
    const int n = system->spec.state_count, m = system->spec.control_count;
    for (int i = 0; node > 0 && i < n; i++)
        point[i] +=
            given_at(loop->request->process_noise, i, 0) * sqrt(loop->period) * random_normal(&loop->random);
    for (int i = 0; node == 0 && i < m; i++)
        point[n + i] = first_control(own, i);
    measure(loop, point);

    const ControllerStep step = {.time = point[system->time_symbol],
                                 .state = loop->exact ? loop->measurements : NULL,
                                 .measurements = loop->measurements};
    ControllerReply reply;
    if (!controller_step(loop->controller, &step, &reply, error))
        return false;
    loop->result->statuses[reply.status]++;
    const IntegratorChoice integration = controller_integration(loop->controller);
    if (loop->result->integration.integrator != INTEGRATOR_RADAU ||
        integration.integrator == INTEGRATOR_RADAU)
        loop->result->integration = integration;
    loop->solve_ms[node] = reply.solve_ms;
    memcpy(loop->commands + (size_t)node * m, reply.control, (size_t)m * sizeof(double));
    if (node >= loop->lag)
        memcpy(point + n, loop->commands + (size_t)(node - loop->lag) * m, (size_t)m * sizeof(double));
    for (int i = 0; loop->applied && i < m; i++)
        row_fill(loop->applied[i] + node + 1, 2, point[n + i]);
    controller_prepare(loop->controller);
    return true;
}

static void connect_delays(LoopRun *loop) {
    const int m = loop->plant.system->spec.control_count, count = loop->plant.steps + 2;
    if (!delays_first_of_control(&loop->plant.system->delays))
        return;
    loop->plant.settings = COPY(loop->arena, Signal, loop->plant.settings, loop->plant.system->setting_count);
    loop->applied = rows_create(loop->arena, m, round_up(count, LANE_BLOCK));
    for (int i = 0; i < m; i++) {
        row_fill(loop->applied[i], count, first_control(&loop->request->controller.scenario, i));
        delayed_follow_control(loop->arena, &loop->plant, i, loop->applied[i]);
    }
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
    LoopRun loop = {
        .arena = arena, .request = request, .result = result, .random = {request->seed}, .exact = true};
    if (!settle(request, &loop.plant, error))
        return false;
    const SystemSpec *spec = &request->plant.system->spec;
    const int steps = loop.plant.steps;
    *result = (ClosedLoop){0};
    loop.period = loop.plant.horizon.min / steps;
    loop.lag = (int)rint(request->controller.delay / loop.period);
    loop.commands = NEW(arena, double, (size_t)steps * spec->control_count);
    loop.measurements = NEW(arena, double, spec->state_count + spec->output_count);
    loop.solve_ms = NEW(arena, double, steps);
    for (int i = 0; i < spec->state_count; i++)
        loop.exact &= (!request->measured || request->measured[i]) && given_at(request->noise, i, 0) == 0;

    const Monitor quiet = monitor_silenced(monitor);
    if (!(loop.controller = controller_create(arena, &request->controller, &quiet, error)))
        return false;
    controller_watch(loop.controller, monitor);
    connect_delays(&loop);
    const SimulateRequest simulation = {loop.plant, .integrator = INTEGRATOR_AUTO, .feedback = close_loop,
                                        .observe = has_limits(&request->plant) ? watch_limits : NULL,
                                        .context = &loop};
    Simulation run;
    if (!simulate(arena, &simulation, monitor, &run, error))
        return false;
    summarise(&loop, &run, result);
    return true;
}
