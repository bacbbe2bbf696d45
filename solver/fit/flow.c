/* Parameters are simply variables of the step. Weights are too many for that, so the step is laid open:
 * its derivative in a nudge to each stage's rates is the adjoint with which the network is pulled back there.
 */
#include "fit/flow.h"

#include <math.h>
#include <string.h>

#include "expr/compose.h"
#include "integrate/stepper.h"
#include "network/network_gradient.h"
#include "network/network_weights.h"

/* With four stages side by side, the network then works on about a tile. */
enum { WEIGHT_LANES = 24 };

/* The inputs of `step` and `sensor` are the states, learned settings, forcing, time and duration. */
typedef struct FlowMaps {
    const Map *step, *sensor;
    Rows inputs;
    const Map *derivative; /* the step, laid open if weights are learned */
    Rows derivative_inputs, results;
    Monitor monitor;

    /* The rest is for weights. Rows hold the stages one after the other. */
    const Network *network;
    WeightGradient *gradient;
    const Map *feed;
    int stages;
    int *outputs; /* per state: the network's output for it, or -1 */
    double **feed_inputs, **feed_outputs;
    Rows fed, adjoints;
} FlowMaps;

/* A discrete system's change in one step. One Euler step of that is the system, so all else is shared. */
static const Map *change_per_step(Arena *arena, const Map *next) {
    Composer *composer = composer_create(arena, next->shape);
    Wire *inputs = NEW(arena, Wire, next->shape.inputs), *changes = NEW(arena, Wire, next->outputs);
    for (int i = 0; i < next->shape.inputs; i++)
        inputs[i] = i;
    const Wire first = composer_call(composer, next, inputs), minus = composer_constant(composer, -1);
    for (int i = 0; i < next->outputs; i++)
        changes[i] = composer_add(composer, first + i, composer_multiply(composer, minus, i));
    return composer_finish(composer, changes, next->outputs);
}

static void open_network(Arena *arena, Flow *flow, const Binding *binding, Ode ode, const Tableau *tableau) {
    FlowMaps *maps = flow->maps;
    const Network *network = binding->network;
    const int n = flow->states, width = tableau->stages * WEIGHT_LANES;
    flow->derivative_lanes = WEIGHT_LANES;
    maps->stages = tableau->stages;
    maps->derivative = runge_kutta_open_map(arena, ode, tableau);
    maps->gradient = weight_gradient_create(arena, network, tableau->stages, WEIGHT_LANES);
    maps->feed = binding_network_feed(binding);

    const int nudges = tableau->stages * n, count = maps->derivative->shape.inputs;
    const Rows zero = rows_create(arena, 1, WEIGHT_LANES);
    double **inputs = NEW(arena, double *, count);
    for (int i = 0; i < count; i++)
        inputs[i] = i < n ? maps->inputs[i] : i < n + nudges ? zero[0] : maps->inputs[i - nudges];
    maps->derivative_inputs = inputs;

    maps->outputs = NEW(arena, int, n);
    for (int i = 0; i < n; i++)
        maps->outputs[i] =
            names_find(NAMES(network->states, network->state_count), binding->system->spec.states[i].name);
    maps->feed_inputs = COPY(arena, double *, maps->inputs, binding->shape.inputs);
    maps->feed_outputs = NEW(arena, double *, maps->feed->outputs);
    maps->fed = rows_create(arena, maps->feed->outputs, width);
    maps->adjoints = rows_create(arena, network->state_count, width);
}

Binding flow_bind(Arena *arena, const Records *records, const Model *model, Learned learned,
                  const Monitor *monitor) {
    const System *system = records->system;
    Binding binding = binding_create(arena, system, model, !learned.only_runs, monitor);
    for (int i = 0; i < learned.setting_count; i++)
        binding.symbols[system->first_setting + learned.settings[i]] = binding_add_variable(&binding);
    for (int i = 0; i < records->forcing_count; i++)
        binding.symbols[records->forcing_symbols[i]] = binding_add_data(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    return binding;
}

const Tableau *flow_tableau(const System *system) {
    return system->spec.discrete ? &EULER : &RK4;
}

const Map *flow_sensor(Arena *arena, const Records *records, const Binding *binding) {
    Node *channels = NEW(arena, Node, records->channel_count);
    for (int i = 0; i < records->channel_count; i++)
        channels[i] = records->channels[i].node;
    return binding_compile(binding, channels, records->channel_count);
}

Flow *flow_create(Arena *arena, const Records *records, const Model *model, Learned learned) {
    const System *system = records->system;
    FlowMaps *maps = NEW(arena, FlowMaps, 1);
    const Binding binding = flow_bind(arena, records, model, learned, &maps->monitor);
    const int n = system->spec.state_count, clock = binding.shape.inputs - 1;
    const Map *dynamics = binding_dynamics(&binding, NULL, 0);
    const Ode ode = {system->spec.discrete ? change_per_step(arena, dynamics) : dynamics, n, clock, false};
    const Tableau *tableau = flow_tableau(system);

    maps->derivative = maps->step =
        stepper_create(arena, ode, &INTEGRATORS[system->spec.discrete ? INTEGRATOR_EULER : INTEGRATOR_RK4],
                       (Substep){1, NAN})
            .map;
    maps->derivative_inputs = maps->inputs = rows_create(arena, maps->step->shape.inputs, TILE);
    maps->sensor = flow_sensor(arena, records, &binding);
    Flow *flow = NEW(arena, Flow, 1);
    *flow = (Flow){.records = records,
                   .network = binding.network,
                   .states = n,
                   .parameters = learned.setting_count,
                   .derivative_lanes = TILE,
                   .state = maps->inputs,
                   .forcing = maps->inputs + binding.shape.variables,
                   .time = maps->inputs[clock],
                   .duration = maps->inputs[clock + 1],
                   .next = rows_create(arena, n, TILE),
                   .readings = rows_create(arena, map_derivative_outputs(maps->sensor), TILE),
                   .sensor_slopes = maps->sensor->jacobian,
                   .maps = maps};
    if (learned.weights)
        flow->parameters = network_weight_count(maps->network = binding.network);
    if (learned.only_runs)
        flow->derivative_lanes = 0;
    else if (learned.weights)
        open_network(arena, flow, &binding, ode, tableau);
    maps->results = rows_create(arena, map_derivative_outputs(maps->derivative), flow->derivative_lanes);
    return flow;
}

void flow_set_parameters(const Flow *flow, const double *parameters) {
    if (flow->maps->network)
        network_set_weights(flow->maps->network, parameters);
    else
        for (int i = 0; i < flow->parameters; i++)
            row_fill(flow->maps->inputs[flow->states + i], TILE, parameters[i]);
}

void flow_watch(const Flow *flow, const Monitor *monitor) {
    flow->maps->monitor = monitor_silenced(monitor);
}

void flow_advance(const Flow *flow, int lanes) {
    kernel_run(flow->maps->step->evaluate, flow->maps->inputs, flow->next, lanes);
}

void flow_sense(const Flow *flow, int lanes, bool with_slopes) {
    const Map *sensor = flow->maps->sensor;
    kernel_run(with_slopes ? sensor->differentiate : sensor->evaluate, flow->maps->inputs, flow->readings,
               lanes);
}

/* Runs the network at every stage of the step that was just differentiated. */
static void load_stages(const Flow *flow, int lanes) {
    const FlowMaps *maps = flow->maps;
    for (int stage = 0; stage < maps->stages; stage++) {
        for (int i = 0; i < flow->states; i++)
            maps->feed_inputs[i] = maps->results[(1 + stage) * flow->states + i];
        for (int i = 0; i < maps->feed->outputs; i++)
            maps->feed_outputs[i] = maps->fed[i] + (size_t)stage * lanes;
        kernel_run(maps->feed->evaluate, maps->feed_inputs, maps->feed_outputs, lanes);
    }
    weight_gradient_load(maps->gradient, maps->fed, lanes);
}

static void differentiate_weights(const Flow *flow, int lanes, double *in_weights, size_t stride) {
    const FlowMaps *maps = flow->maps;
    const int n = flow->states;
    const Pattern *jacobian = &maps->derivative->jacobian;
    const Rows slopes = maps->results + maps->derivative->outputs;
    const Rows gains = maps->fed + network_width(maps->network);
    load_stages(flow, lanes);
    for (int row = 0, at = 0; row < n; row++) {
        for (int i = 0; i < maps->network->state_count; i++)
            row_fill(maps->adjoints[i], maps->stages * lanes, 0);
        for (; at < jacobian->count && jacobian->items[at].row == row; at++) {
            const int column = jacobian->items[at].column, output = maps->outputs[column % n];
            const int first = (column / n - 1) * lanes;
            for (int k = 0; column >= n && output >= 0 && k < lanes; k++)
                maps->adjoints[output][first + k] = slopes[at][k] * gains[output][first + k];
        }
        weight_gradient_pull_back(maps->gradient, maps->adjoints, in_weights + row * stride, n * stride);
    }
}

void flow_differentiate(const Flow *flow, int lanes, double *in_states, double *in_parameters,
                        size_t stride) {
    const FlowMaps *maps = flow->maps;
    const Map *map = maps->derivative;
    const size_t n = (size_t)flow->states;
    kernel_run(map->differentiate, maps->derivative_inputs, maps->results, lanes);
    memset(in_states, 0, lanes * n * n * sizeof *in_states);
    if (maps->network)
        differentiate_weights(flow, lanes, in_parameters, stride);
    else
        for (size_t row = 0; row < lanes * n; row++)
            row_fill(in_parameters + row * stride, flow->parameters, 0);

    for (int i = 0; i < map->jacobian.count && map->jacobian.items[i].row < flow->states; i++) {
        const size_t row = (size_t)map->jacobian.items[i].row, column = (size_t)map->jacobian.items[i].column;
        const double *slope = maps->results[map->outputs + i];
        if (column < n)
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_states[(k * n + row) * n + column] = slope[k];
        else if (!maps->network)
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_parameters[(k * n + row) * stride + column - n] = slope[k];
    }
}
