/* Parameters are variables of the step, so its Jacobian has their derivatives. Weights are too many for that,
 * so each state's adjoint is pulled back into them. Doing that for parameters too made a fit of the
 * benchmark's spring chain a third slower. */
#include "fit/flow.h"

#include <math.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "data/forcing.h"
#include "data/window_grid.h"
#include "expr/pullback.h"
#include "kinks/switching.h"
#include "network/network_weights.h"
#include "simulation/point.h"

/* By blur. Times are fractions of that between rows. The first puts a friction level within 0.1 to 0.3%. */
static const struct {
    double time, roundness;
} BLENDS[FLOW_MOST_BLUR + 1] = {{1. / 32, 0.03}, {1. / 8, 0.1}, {0.5, 0.3}};

typedef struct {
    const Map *map;
    Rows results;             /* of its `differentiate`, */
    const Pullback *pullback; /* or for weights, this */
} FlowStep;

/* The inputs of the steps and of `sensor` are the states, learned settings, forcing, time and duration. */
typedef struct FlowMaps {
    FlowStep rk4, radau;
    const PointKernel *lone; /* NULL, or a step of RK4 on scalars */
    const Map *sensor;
    const Pullback *sensor_pullback; /* for `sensor_in_weights` */
    Rows inputs;
    Monitor monitor;
    const Network *network; /* NULL unless its weights are learned */
    /* Where only the last of them are: how many come before, all their values, and their gradient per lane.
     */
    int held;
    double *weights, *gradients;

    /* For making `radau` later. */
    Arena *arena;
    const Model *model;
    Learned learned;
    Kernel checked; /* its values, and then their errors */
} FlowMaps;

Binding flow_bind(Arena *arena, const Records *records, const Model *model, Learned learned,
                  const Monitor *monitor) {
    const System *system = records->system;
    Binding binding = binding_create(arena, system, model, !learned.only_runs, monitor);
    for (int i = 0; i < learned.setting_count; i++)
        binding.symbols[system->first_setting + learned.settings[i]] = binding_add_variable(&binding);
    forcing_bind(records, &binding);
    if (!system->spec.discrete && system_may_jump(arena, system, true)) {
        binding.blend_time =
            graph_constant(binding.graph, BLENDS[learned.blur].time * window_grid_mean_interval(records));
        binding.roundness = BLENDS[learned.blur].roundness;
    }
    return binding;
}

static Ode ode_of(const Binding *binding) {
    const SystemSpec *spec = &binding->system->spec;
    return (Ode){binding_dynamics(binding, NULL, 0), spec->state_count, binding->shape.inputs - 1,
                 spec->discrete};
}

const Map *flow_step(Arena *arena, const Binding *binding, Integrator integrator, bool reverse_only) {
    Ode ode = ode_of(binding);
    if (reverse_only && !INTEGRATORS[integrator].implicit)
        ode.field = map_reverse_only(arena, ode.field);
    return stepper_create(arena, ode, &INTEGRATORS[integrator], (Substep){1, NAN}).map;
}

const Map *flow_sensor(Arena *arena, const Records *records, const Binding *binding) {
    Node *channels = NEW(arena, Node, records->channel_count);
    for (int i = 0; i < records->channel_count; i++)
        channels[i] = records->channels[i].node;
    return binding_sensors(binding, channels, NAMES(records->channels, records->channel_count));
}

/* As many as keep their dense Jacobians within a megabyte, and so in the cache. */
static int lanes_for(int states, int parameters) {
    const double blocks = (1 << 20) / ((double)sizeof(double) * LANE_BLOCK * states * (states + parameters));
    return LANE_BLOCK * clamp_to_int(blocks, 1, TILE / LANE_BLOCK);
}

static FlowStep create_step(Arena *arena, const Flow *flow, const Binding *binding, Integrator integrator) {
    const Learned learned = flow->maps->learned;
    FlowStep step = {.map = flow_step(arena, binding, integrator, learned.weights)};
    if (learned.weights && !learned.only_runs)
        step.pullback = pullback_create(
            arena, step.map, (PullbackOptions){.lanes = PER_LANE_TILE, .weights = WEIGHTS_PER_LANE});
    else
        step.results = rows_create(arena, map_derivative_outputs(step.map), flow->derivative_lanes);
    return step;
}

/* Measured with RK4 on the benchmarks' systems, to within a factor of three. */
static double step_seconds(int states, const Network *network) {
    return 1e-9 * (10 + 10 * states + (network ? network_weight_count(network) : 0));
}

/* Each part should outweigh the waking of a helper. Sums over many parts cost time even on one core, so they
 * grow only as the root of the work. */
int flow_parts_for(double seconds) {
    static const double WORTH_SHARING = 2e-4;
    int parts = 1;
    while (parts < MOST_THREADS && seconds >= WORTH_SHARING * parts * parts)
        parts *= 2;
    return parts;
}

static void hold_hidden_layers(Arena *arena, Flow *flow) {
    FlowMaps *maps = flow->maps;
    const int count = flow->parameters;
    network_get_weights(maps->network, maps->weights = RESERVE(arena, double, count));
    maps->gradients = RESERVE(arena, double, ((size_t)PER_LANE_TILE * count));
    flow->parameters = network_last_weights(maps->network);
    maps->held = count - flow->parameters;
}

static Flow *create_alone(Arena *arena, const Records *records, const Model *model, Learned learned) {
    const System *system = records->system;
    FlowMaps *maps = NEW(arena, FlowMaps, 1);
    const Binding binding = flow_bind(arena, records, model, learned, &maps->monitor);
    const int n = system->spec.state_count, clock = binding.shape.inputs - 1;
    maps->arena = arena_create_child(arena);
    maps->model = model;
    maps->learned = learned;
    maps->learned.settings = COPY(arena, int, learned.settings, learned.setting_count);
    maps->inputs = rows_create(arena, clock + 2, TILE);
    maps->sensor = flow_sensor(arena, records, &binding);
    Flow *flow = NEW(arena, Flow, 1);
    *flow = (Flow){.records = records,
                   .network = binding.network,
                   .starts = known_starts_create(arena, records, &binding, learned.known_starts),
                   .prior = learned.prior,
                   .states = n,
                   .parameters = learned.setting_count,
                   .derivative_lanes = learned.only_runs ? 0
                                       : learned.weights ? PER_LANE_TILE
                                                         : lanes_for(n, learned.setting_count),
                   .state = maps->inputs,
                   .forcing = maps->inputs + binding.shape.variables,
                   .time = maps->inputs[clock],
                   .duration = maps->inputs[clock + 1],
                   .next = rows_create(arena, 2 * n, TILE),
                   .readings = rows_create(arena, map_derivative_outputs(maps->sensor), TILE),
                   .sensor_jacobian = maps->sensor->jacobian,
                   .maps = maps,
                   .step_seconds = step_seconds(n, binding.network)};
    flow->errors = flow->next + n;
    flow->edges =
        moving_edges_create(arena, records, model, &binding, maps->learned.settings, flow->derivative_lanes);
    if (learned.weights)
        flow->parameters = network_weight_count(maps->network = binding.network);
    if (learned.last_layer)
        hold_hidden_layers(arena, flow);
    if (learned.weights && !learned.only_runs && binding.network->output_count > 0) {
        maps->sensor_pullback = pullback_create(
            arena, maps->sensor, (PullbackOptions){.lanes = PER_LANE_TILE, .weights = WEIGHTS_PER_LANE});
        flow->sensor_in_weights =
            NEW(arena, double, ((size_t)PER_LANE_TILE * records->channel_count * flow->parameters));
    }
    maps->rk4 = create_step(arena, flow, &binding, INTEGRATOR_RK4);
    if (system->argument_count > 0 && !binding.network)
        maps->lone = point_create(arena, maps->rk4.map->evaluate, clock + 2, n);
    return flow;
}

typedef struct {
    Flow *flow;
    Arena *arena;
} FlowCopying;

static void add_copy(void *context) {
    const FlowCopying *copying = context;
    Flow *flow = copying->flow;
    const Flow *copy = create_alone(copying->arena, flow->records, flow->maps->model, flow->maps->learned);
    flow->copies[flow->copy_count++] = copy;
}

/* The search for algebraic variables starts from its last root. Its rounding would depend on which thread
 * took which windows, so it keeps to one. */
Flow *flow_create(Arena *arena, const Records *records, const Model *model, Learned learned) {
    const size_t before = arena_used(arena);
    Flow *flow = create_alone(arena, records, model, learned);
    const int wanted = flow_parts_for(flow->step_seconds * (1 + flow->states) * records->rows) - 1;
    flow->copies = RESERVE(arena, const Flow *, wanted);
    if (records->system->spec.algebraic_count == 0)
        parallel_equip(arena, wanted, arena_used(arena) - before, add_copy, &(FlowCopying){flow, arena});
    return flow;
}

static void create_radau(void *context) {
    const Flow *flow = context;
    FlowMaps *maps = flow->maps;
    Learned learned = maps->learned;
    learned.only_runs = false; /* even its values need the Jacobian */
    const Binding binding = flow_bind(maps->arena, flow->records, maps->model, learned, &maps->monitor);
    const FlowStep step = create_step(maps->arena, flow, &binding, INTEGRATOR_RADAU);
    const IntegratorType *embedded = &ADAPTIVE_RADAU_INTEGRATOR;
    maps->checked =
        embedded->substep(maps->arena, ode_of(&binding), embedded->coefficients, (Substep){1, NAN})->evaluate;
    maps->radau = step;
}

bool flow_add_radau(const Flow *flow) {
    FlowMaps *maps = flow->maps;
    maps->monitor = (Monitor){0}; /* which may have stopped long ago */
    return maps->radau.map || footprint_attempt(maps->arena, create_radau, (void *)flow);
}

static const FlowStep *step_by(const Flow *flow, Integrator integrator) {
    return integrator == INTEGRATOR_RADAU ? &flow->maps->radau : &flow->maps->rk4;
}

bool flow_set_parameters(const Flow *flow, const double *parameters) {
    if (flow->maps->held > 0)
        row_copy(flow->maps->weights + flow->maps->held, parameters, flow->parameters);
    if (flow->maps->network)
        network_set_weights(flow->maps->network, flow->maps->held > 0 ? flow->maps->weights : parameters);
    else
        for (int i = 0; i < flow->parameters; i++)
            row_fill(flow->maps->inputs[flow->states + i], TILE, parameters[i]);
    for (int i = 0; !flow->maps->network && i < flow->copy_count; i++)
        flow_set_parameters(flow->copies[i], parameters);
    return !flow->edges || moving_edges_set(flow->edges, parameters);
}

void flow_watch(const Flow *flow, const Monitor *monitor) {
    flow->maps->monitor = monitor_silenced(monitor);
    for (int i = 0; i < flow->copy_count; i++)
        flow_watch(flow->copies[i], monitor);
}

void flow_load(const Flow *flow, int lane, WindowPoint point, const double *states) {
    for (int i = 0; i < flow->states; i++)
        flow->state[i][lane] = states[i];
    forcing_load(flow->records, point.row, point.time, flow->forcing, lane);
    flow->time[lane] = point.time;
    flow->duration[lane] = point.duration;
}

void flow_advance(const Flow *flow, Integrator integrator, int lanes) {
    kernel_run(step_by(flow, integrator)->map->evaluate, flow->maps->inputs, flow->next, lanes);
}

bool flow_advance_alone(const Flow *flow, WindowPoint point, const double *states, double *next) {
    const PointKernel *lone = flow->maps->lone;
    if (!lone)
        return false;
    flow_load(flow, 0, point, states);
    for (int i = 0; i < flow->maps->rk4.map->shape.inputs; i++)
        lone->inputs[i] = flow->maps->inputs[i][0];
    point_run(lone);
    row_copy(next, lone->outputs, (size_t)flow->states);
    return true;
}

void flow_advance_checked(const Flow *flow, int lanes) {
    kernel_run(flow->maps->checked, flow->maps->inputs, flow->next, lanes);
}

void flow_sense(const Flow *flow, int lanes, bool with_jacobian) {
    const Map *sensor = flow->maps->sensor;
    kernel_run(with_jacobian ? sensor->differentiate : sensor->evaluate, flow->maps->inputs, flow->readings,
               lanes);
}

static void take_gradients(const Flow *flow, const Pullback *pullback, int lanes, double *gradients,
                           size_t stride) {
    const FlowMaps *maps = flow->maps;
    if (maps->held == 0) {
        pullback_weights(pullback, gradients, stride);
        return;
    }
    const size_t count = (size_t)maps->held + flow->parameters;
    pullback_weights(pullback, maps->gradients, count);
    for (size_t k = 0; k < (size_t)lanes; k++)
        row_copy(gradients + k * stride, maps->gradients + k * count + maps->held, flow->parameters);
}

static void differentiate_weights(const Flow *flow, const FlowStep *step, int lanes, double *in_states,
                                  double *in_weights, size_t stride) {
    const Pullback *pullback = step->pullback;
    const size_t n = (size_t)flow->states;
    for (int i = 0; i < step->map->shape.inputs; i++)
        row_copy(pullback->inputs[i], flow->maps->inputs[i], lanes);
    pullback_record(pullback, lanes);
    for (size_t row = 0; row < n; row++) {
        for (size_t i = 0; i < n; i++)
            row_fill(pullback->adjoints[i], lanes, i == row);
        pullback_run(pullback);
        take_gradients(flow, pullback, lanes, in_weights + row * stride, n * stride);
        for (size_t column = 0; column < n; column++)
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_states[(k * n + row) * n + column] = pullback->gradient[column][k];
    }
}

static void differentiate_sensor(const Flow *flow, int lanes) {
    const Pullback *pullback = flow->maps->sensor_pullback;
    const size_t channels = (size_t)flow->records->channel_count, weights = (size_t)flow->parameters;
    for (int i = 0; i < flow->maps->sensor->shape.inputs; i++)
        row_copy(pullback->inputs[i], flow->maps->inputs[i], lanes);
    pullback_record(pullback, lanes);
    for (size_t channel = 0; channel < channels; channel++) {
        for (size_t i = 0; i < channels; i++)
            row_fill(pullback->adjoints[i], lanes, i == channel);
        pullback_run(pullback);
        take_gradients(flow, pullback, lanes, flow->sensor_in_weights + channel * weights,
                       channels * weights);
    }
}

void flow_differentiate(const Flow *flow, Integrator integrator, int lanes, double *in_states,
                        double *in_parameters, size_t stride) {
    const FlowStep *step = step_by(flow, integrator);
    if (flow->sensor_in_weights)
        differentiate_sensor(flow, lanes);
    if (step->pullback) {
        differentiate_weights(flow, step, lanes, in_states, in_parameters, stride);
        return;
    }
    const Map *map = step->map;
    const size_t n = (size_t)flow->states;
    kernel_run(map->differentiate, flow->maps->inputs, step->results, lanes);
    row_clear(in_states, lanes * n * n);
    for (size_t row = 0; row < lanes * n; row++)
        row_fill(in_parameters + row * stride, flow->parameters, 0);
    for (int i = 0; i < map->jacobian.count; i++) {
        const size_t row = (size_t)map->jacobian.items[i].row, column = (size_t)map->jacobian.items[i].column;
        const double *entry = step->results[map->outputs + i];
        if (column < n)
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_states[(k * n + row) * n + column] = entry[k];
        else
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_parameters[(k * n + row) * stride + column - n] = entry[k];
    }
}
