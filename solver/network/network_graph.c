#include "network/network_graph.h"

#include <math.h>

#include "base/numbers.h"
#include "network/network_weights.h"

Node network_warp(const Network *network, Graph *graph, int input, Node value) {
    const double c = input < network->state_count ? given_at(network->asinh_scale, input, NAN) : NAN;
    return isnan(c) ? value : graph_call(graph, OP_ASINH, graph_scale(graph, 1 / c, value));
}

/* As in activation_table.h. */
static Node activate(Graph *graph, Activation activation, Node a) {
    switch (activation) {
    case ACTIVATION_TANH:
        /* exp() takes a third of the time of tanh(). */
        return graph_subtract(
            graph, graph_scale(graph, 2, graph_call(graph, OP_SIGMOID, graph_scale(graph, 2, a))), NODE_ONE);
    case ACTIVATION_SIGMOID:
        return graph_call(graph, OP_SIGMOID, a);
    case ACTIVATION_SOFTPLUS:
        return graph_call(graph, OP_SOFTPLUS, a);
    case ACTIVATION_SILU:
        return graph_multiply(graph, a, graph_call(graph, OP_SIGMOID, a));
    case ACTIVATION_GELU:
        return graph_multiply(
            graph, graph_scale(graph, 0.5, a),
            graph_add(graph, NODE_ONE, graph_call(graph, OP_ERF, graph_scale(graph, M_SQRT1_2, a))));
    case ACTIVATION_ELU: {
        const Node negative = graph_apply(graph, OP_MIN, a, NODE_ZERO);
        return graph_add(graph, graph_subtract(graph, a, negative),
                         graph_subtract(graph, graph_call(graph, OP_EXP, negative), NODE_ONE));
    }
    case ACTIVATION_RELU:
        return graph_apply(graph, OP_MAX, a, NODE_ZERO);
    default:
        return a;
    }
}

typedef struct {
    Graph *graph;
    const Node *nodes; /* or NULL */
    const double *values;
} WeightSource;

static Node weight_at(WeightSource weights, int index) {
    return weights.nodes ? weights.nodes[index] : graph_constant(weights.graph, weights.values[index]);
}

static Node add_products(WeightSource weights, int first, const Node *factors, int count, Node sum) {
    for (int i = 0; i < count; i++)
        sum = graph_add(weights.graph, sum,
                        graph_multiply(weights.graph, weight_at(weights, first + i), factors[i]));
    return sum;
}

void network_expand(const Network *network, Graph *graph, const Node *inputs, const Node *weights, int first,
                    int count, Node *results) {
    if (count == 0)
        return;
    const int width = network_width(network);
    double *values = RESERVE(graph->arena, double, network_weight_count(network));
    network_get_weights(network, values);
    const WeightSource source = {graph, weights, values};
    Node *z = RESERVE(graph->arena, Node, width);
    for (int i = 0; i < width; i++)
        z[i] = graph_scale(graph, 1 / given_at(network->input_scale, i, 1),
                           graph_subtract(graph, network_warp(network, graph, i, inputs[i]),
                                          graph_constant(graph, given_at(network->input_offset, i, 0))));
    const Node *before = z;
    int at = 0;
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        const bool last = i == network->layer_count - 1;
        const int biases = at + layer->outputs * layer->inputs;
        Node *after = NEW(graph->arena, Node, layer->outputs);
        for (int unit = last ? first : 0; unit < (last ? first + count : layer->outputs); unit++)
            after[unit] = activate(graph, layer->activation,
                                   add_products(source, at + unit * layer->inputs, before, layer->inputs,
                                                weight_at(source, biases + unit)));
        before = after;
        at = biases + layer->outputs;
    }
    for (int row = first; row < first + count; row++) {
        Node sum = network->layer_count ? before[row] : NODE_ZERO;
        if (network->linear)
            sum = add_products(source, at + row * width, z, width, sum);
        results[row - first] =
            graph_add(graph, graph_constant(graph, given_at(network->output_offset, row, 0)),
                      graph_scale(graph, given_at(network->output_scale, row, 1), sum));
    }
}
