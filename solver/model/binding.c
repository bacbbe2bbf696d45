#include "model/binding.h"

#include <assert.h>
#include <math.h>

#include "base/numbers.h"
#include "expr/compose.h"
#include "network/network_graph.h"
#include "network/network_map.h"
#include "network/network_weights.h"
#include "switches/switches.h"

Binding binding_create(Arena *arena, const System *system, const Model *model, int order,
                       const Monitor *monitor) {
    Binding binding = {.system = system,
                       .network = model_network(model),
                       .graph = graph_create(arena),
                       .symbols = NEW(arena, Node, system->symbol_count),
                       .shape = {.order = order},
                       .rate = NODE_ONE,
                       .offsets = NEW(arena, Node, system->first_setting)};
    binding.graph->monitor = monitor;
    for (int i = 0; i < system->spec.state_count; i++)
        binding.symbols[i] = binding_add_variable(&binding);
    const double *settings = model_settings(arena, model, system);
    for (int i = 0; i < system->setting_count; i++)
        binding.symbols[system->first_setting + i] = graph_constant(binding.graph, settings[i]);
    return binding;
}

Binding binding_copy(Arena *arena, const Binding *source, int added, Node *nodes, int count) {
    Binding copy = *source;
    copy.graph = graph_create(arena);
    copy.graph->monitor = source->graph->monitor;
    copy.shape.inputs += added;
    copy.shape.variables += added;
    Node *inputs = RESERVE(arena, Node, source->shape.inputs);
    for (int i = 0; i < source->shape.inputs; i++)
        inputs[i] = graph_input(copy.graph, i < source->shape.variables ? i : i + added);
    copy.symbols = RESERVE(arena, Node, source->system->symbol_count);
    copy.offsets = RESERVE(arena, Node, source->system->first_setting);
    graph_import(copy.graph, source->graph, source->symbols, source->system->symbol_count, inputs,
                 copy.symbols);
    graph_import(copy.graph, source->graph, source->offsets, source->system->first_setting, inputs,
                 copy.offsets);
    graph_import(copy.graph, source->graph, &source->rate, 1, inputs, &copy.rate);
    graph_import(copy.graph, source->graph, &source->blend_time, 1, inputs, &copy.blend_time);
    graph_import(copy.graph, source->graph, nodes, count, inputs, nodes);
    return copy;
}

Node binding_add_variable(Binding *binding) {
    assert(binding->shape.variables == binding->shape.inputs);
    binding->shape.variables++;
    return binding_add_data(binding);
}

Node binding_add_data(Binding *binding) {
    return graph_input(binding->graph, binding->shape.inputs++);
}

double **binding_add_settings(Binding *binding, const Scenario *scenario, int lanes, double **rows) {
    Node *symbols = binding->symbols + binding->system->first_setting;
    for (int i = 0; i < binding->system->setting_count; i++) {
        const Signal signal = scenario->settings[i];
        if (signal.count == 1) {
            symbols[i] = graph_constant(binding->graph, signal.values[0]);
        } else {
            symbols[i] = binding_add_data(binding);
            *rows = RESERVE(binding->graph->arena, double, lanes);
            signal_to_row(signal, *rows++, lanes);
        }
    }
    return rows;
}

/* The symbols as the equations see them: with the controls' offsets, delayed or not. */
static const Node *acting_symbols(const Binding *binding) {
    const System *system = binding->system;
    Node *symbols = binding->symbols;
    for (int i = system->first_control; i < system->first_setting; i++) {
        if (binding->offsets[i] == NODE_ZERO)
            continue;
        if (symbols == binding->symbols)
            symbols = COPY(binding->graph->arena, Node, symbols, system->symbol_count);
        symbols[i] = graph_add(binding->graph, symbols[i], binding->offsets[i]);
        for (int d = 0; d < system->delays.count; d++) {
            Node *delayed = &symbols[system->first_setting + system->delays.items[d].value];
            if (system->delays.items[d].control == i - system->first_control)
                *delayed = graph_add(binding->graph, *delayed, binding->offsets[i]);
        }
    }
    return symbols;
}

void binding_import(const Binding *binding, const Node *nodes, int count, Node *imported) {
    graph_import(binding->graph, binding->system->graph, nodes, count, acting_symbols(binding), imported);
}

Map *binding_compile(const Binding *binding, const Node *nodes, int count) {
    Node *imported = NEW(binding->graph->arena, Node, count);
    binding_import(binding, nodes, count, imported);
    return map_from_graph(binding->graph, binding->shape, imported, count);
}

/* What the network is fed, and what multiplies each of its outputs. */
static void network_nodes(const Binding *binding, Node *feed, Node *gains) {
    const Network *network = binding->network;
    Graph *graph = binding->graph;
    const Node *symbols = acting_symbols(binding);
    for (int i = 0; i < network_width(network); i++)
        feed[i] = symbols[network_fed_symbol(network, binding->system, i)];
    for (int i = 0; i < network->state_count; i++) {
        const Node x = feed[i];
        const double c = network->asinh_scale ? network->asinh_scale[i] : NAN;
        feed[i] = network_warp(network, graph, i, x);
        gains[i] = binding->rate;
        if (!isnan(c)) {
            const Node squares = graph_add(graph, graph_multiply(graph, x, x), graph_constant(graph, c * c));
            gains[i] = graph_multiply(graph, binding->rate, graph_call(graph, OP_SQRT, squares));
        }
    }
}

/* The first of the wires that have what it computes. */
static Wire call_network(const Binding *binding, Composer *composer, const Wire *feed) {
    int variables = network_width(binding->network);
    while (variables > 0 && !composer_varies(composer, feed[variables - 1]))
        variables--;
    return composer_call(
        composer, network_map(binding->graph->arena, binding->network, variables, binding->shape.order),
        feed);
}

Map *binding_sensors(const Binding *binding, const Node *nodes, Names names) {
    const Network *network = binding->network;
    if (!network || network->output_count == 0)
        return binding_compile(binding, nodes, names.count);
    Arena *arena = binding->graph->arena;
    const int width = network_width(network), count = names.count;
    int *learned = NEW(arena, int, count);
    Node *others = NEW(arena, Node, count + width + network->state_count);
    for (int i = 0; i < count; i++) {
        learned[i] = names_find(NAMES(network->outputs, network->output_count), names_at(names, i));
        others[i] = learned[i] < 0 ? nodes[i] : NODE_ZERO;
    }
    binding_import(binding, others, count, others);
    network_nodes(binding, others + count, others + count + width);
    Composer *composer = composer_create(arena, binding->shape);
    Wire *wires = NEW(arena, Wire, count + width);
    composer_express(composer, binding->graph, others, count + width, wires);
    const Wire first = call_network(binding, composer, wires + count) + network->state_count;
    for (int i = 0; i < count; i++)
        if (learned[i] >= 0)
            wires[i] = first + learned[i];
    return composer_finish(composer, wires, count);
}

/* How many nodes network_nodes() writes. */
static int network_room(const Network *network) {
    return network_width(network) + network->state_count;
}

/* `nodes` are the outputs without the networks, with room after them up to `total`. */
static Map *add_networks(const Binding *binding, Node *nodes, int count, int total) {
    Arena *arena = binding->graph->arena;
    Binding own = *binding;
    for (int at = count; own.network; at += network_room(own.network), own.network = own.network->next)
        network_nodes(&own, nodes + at, nodes + at + network_width(own.network));

    Composer *composer = composer_create(arena, binding->shape);
    Wire *wires = NEW(arena, Wire, total);
    composer_express(composer, binding->graph, nodes, total, wires);
    own = *binding;
    for (int at = count; own.network; at += network_room(own.network), own.network = own.network->next) {
        const Wire first = call_network(&own, composer, wires + at),
                   *gains = wires + at + network_width(own.network);
        for (int i = 0; i < own.network->state_count; i++) {
            Wire *rate = &wires[network_symbol(own.network, binding->system, i)];
            *rate = composer_add(composer, *rate, composer_multiply(composer, gains[i], first + i));
        }
    }
    return composer_finish(composer, wires, count);
}

/* Sliding takes the whole of the rates to find, and a network's part is not in the graph. */
static void blend_switches(const Binding *binding, Node *rates, int count) {
    Graph *graph = binding->graph;
    if (binding->blend_time == NODE_ZERO || (binding->network && binding->roundness == 0))
        return;
    const Blend blend = {binding->shape.inputs,
                         graph_find_switches(graph->arena, graph, binding->shape.variables, -1),
                         rates,
                         binding->system->spec.state_count,
                         graph_at(graph, binding->symbols[binding->system->time_symbol]).first_input,
                         binding->blend_time,
                         .roundness = binding->roundness,
                         .negligible = binding->negligible};
    graph_blend(graph, &blend, rates, count);
}

Map *binding_dynamics(const Binding *binding, const Node *extra, int extra_count) {
    const Network *network = binding->network;
    const int n = binding->system->spec.state_count, count = n + extra_count;
    int total = count;
    for (const Network *each = network; each; each = each->next)
        total += network_room(each);
    Node *nodes = NEW(binding->graph->arena, Node, total);
    if (!network || network->residual)
        binding_import(binding, binding->system->dynamics, n, nodes);
    for (int i = 0; i < count; i++)
        nodes[i] =
            graph_multiply(binding->graph, binding->rate,
                           i < n ? graph_add(binding->graph, nodes[i], binding->offsets[i]) : extra[i - n]);
    const bool switches = graph_has_switches(binding->graph);
    if (switches)
        blend_switches(binding, nodes, count);
    Map *map = network ? add_networks(binding, nodes, count, total)
                       : map_from_graph(binding->graph, binding->shape, nodes, count);
    map->may_jump = switches;
    return map;
}

double binding_most_bytes(const System *system, const Model *model, double variables, double calls) {
    /* A node of the equations may become dozens in each row of derivatives, and a term of a product takes
     * little. */
    const double per_node = 16000, per_term = 128, per_weight = 64, per_input = 4000;
    const double constraints = system->spec.constraint_count + system->spec.terminal_constraint_count;
    double weights = 0;
    for (const Network *network = model_network(model); network; network = network->next)
        weights += network_weight_count(network);
    return per_node * graph_work(system->graph) * (variables + constraints) +
           per_term * calls * (system->first_setting + constraints) * square(variables) +
           per_weight * weights * variables + per_input * calls * system->symbol_count;
}
