/* Parameters are variables of the step, so its Jacobian has their derivatives. Weights are too many for that,
 * so each state's adjoint is pulled back into them. Doing that for parameters too made a fit of the
 * benchmark's spring chain a third slower. */
#include "fit/flow.h"

#include <math.h>

#include "expr/pullback.h"
#include "integrate/stepper.h"
#include "network/network_weights.h"

/* The inputs of `step` and `sensor` are the states, learned settings, forcing, time and duration. */
typedef struct FlowMaps {
    const Map *step, *sensor;
    Rows inputs;
    Rows results; /* of the step's `differentiate` */
    Monitor monitor;
    const Network *network; /* NULL unless its weights are learned */
    const Pullback *pullback;
} FlowMaps;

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

const Map *flow_step(Arena *arena, const Binding *binding, bool reverse_only) {
    const SystemSpec *spec = &binding->system->spec;
    const Map *field = binding_dynamics(binding, NULL, 0);
    const Ode ode = {reverse_only ? map_reverse_only(arena, field) : field, spec->state_count,
                     binding->shape.inputs - 1, spec->discrete};
    return stepper_create(arena, ode, &INTEGRATORS[INTEGRATOR_RK4], (Substep){1, NAN}).map;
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
    maps->step = flow_step(arena, &binding, learned.weights);
    maps->inputs = rows_create(arena, maps->step->shape.inputs, TILE);
    maps->sensor = flow_sensor(arena, records, &binding);
    Flow *flow = NEW(arena, Flow, 1);
    *flow = (Flow){.records = records,
                   .network = binding.network,
                   .states = n,
                   .parameters = learned.setting_count,
                   .derivative_lanes = learned.only_runs ? 0
                                       : learned.weights ? PER_LANE_TILE
                                                         : TILE,
                   .state = maps->inputs,
                   .forcing = maps->inputs + binding.shape.variables,
                   .time = maps->inputs[clock],
                   .duration = maps->inputs[clock + 1],
                   .next = rows_create(arena, n, TILE),
                   .readings = rows_create(arena, map_derivative_outputs(maps->sensor), TILE),
                   .sensor_jacobian = maps->sensor->jacobian,
                   .maps = maps};
    if (learned.weights)
        flow->parameters = network_weight_count(maps->network = binding.network);
    if (learned.weights && !learned.only_runs)
        maps->pullback = pullback_create(
            arena, maps->step, (PullbackOptions){.lanes = PER_LANE_TILE, .weights = WEIGHTS_PER_LANE});
    else
        maps->results = rows_create(arena, map_derivative_outputs(maps->step), flow->derivative_lanes);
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

void flow_sense(const Flow *flow, int lanes, bool with_jacobian) {
    const Map *sensor = flow->maps->sensor;
    kernel_run(with_jacobian ? sensor->differentiate : sensor->evaluate, flow->maps->inputs, flow->readings,
               lanes);
}

static void differentiate_weights(const Flow *flow, int lanes, double *in_states, double *in_weights,
                                  size_t stride) {
    const Pullback *pullback = flow->maps->pullback;
    const size_t n = (size_t)flow->states;
    for (int i = 0; i < flow->maps->step->shape.inputs; i++)
        row_copy(pullback->inputs[i], flow->maps->inputs[i], lanes);
    pullback_record(pullback, lanes);
    for (size_t row = 0; row < n; row++) {
        for (size_t i = 0; i < n; i++)
            row_fill(pullback->adjoints[i], lanes, i == row);
        pullback_run(pullback);
        pullback_weights(pullback, in_weights + row * stride, n * stride);
        for (size_t column = 0; column < n; column++)
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_states[(k * n + row) * n + column] = pullback->gradient[column][k];
    }
}

void flow_differentiate(const Flow *flow, int lanes, double *in_states, double *in_parameters,
                        size_t stride) {
    const FlowMaps *maps = flow->maps;
    if (maps->pullback) {
        differentiate_weights(flow, lanes, in_states, in_parameters, stride);
        return;
    }
    const Map *map = maps->step;
    const size_t n = (size_t)flow->states;
    kernel_run(map->differentiate, maps->inputs, maps->results, lanes);
    row_clear(in_states, lanes * n * n);
    for (size_t row = 0; row < lanes * n; row++)
        row_fill(in_parameters + row * stride, flow->parameters, 0);
    for (int i = 0; i < map->jacobian.count; i++) {
        const size_t row = (size_t)map->jacobian.items[i].row, column = (size_t)map->jacobian.items[i].column;
        const double *entry = maps->results[map->outputs + i];
        if (column < n)
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_states[(k * n + row) * n + column] = entry[k];
        else
            for (size_t k = 0; k < (size_t)lanes; k++)
                in_parameters[(k * n + row) * stride + column - n] = entry[k];
    }
}
