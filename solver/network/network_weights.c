#include "network/network_weights.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/rows.h"

int network_linear_count(const Network *network) {
    return network->linear ? network_height(network) * network_width(network) : 0;
}

int network_weight_count(const Network *network) {
    int count = network_linear_count(network);
    for (int i = 0; i < network->layer_count; i++)
        count += network->layers[i].outputs * (network->layers[i].inputs + 1);
    return count;
}

/* The arrays of a network that make up the vector, in order. Returns its length, or -1 past the last. */
static int piece_at(const Network *network, int index, double **numbers) {
    if (index >= 2 * network->layer_count) {
        *numbers = network->linear;
        return network->linear && index == 2 * network->layer_count ? network_linear_count(network) : -1;
    }
    const Layer *layer = &network->layers[index / 2];
    *numbers = index % 2 ? layer->bias : layer->weights;
    return layer->outputs * (index % 2 ? 1 : layer->inputs);
}

void network_get_weights(const Network *network, double *weights) {
    double *numbers;
    for (int i = 0, count; (count = piece_at(network, i, &numbers)) >= 0; i++, weights += count)
        row_copy(weights, numbers, count);
}

void network_set_weights(const Network *network, const double *weights) {
    double *numbers;
    for (int i = 0, count; (count = piece_at(network, i, &numbers)) >= 0; i++, weights += count)
        row_copy(numbers, weights, count);
}

/* Rewrites a row of weights on z for the new z, and returns the constant that this leaves over. */
static double rescale_row(const Network *network, const Network *like, double *row) {
    double constant = 0;
    for (int j = 0; j < network_width(network); j++) {
        const double coefficient = row[j] / given_at(network->input_scale, j, 1);
        constant += coefficient * (like->input_offset[j] - given_at(network->input_offset, j, 0));
        row[j] = coefficient * like->input_scale[j];
    }
    return constant;
}

void network_rescale(Network *network, const Network *like) {
    const size_t width = (size_t)network_width(network);
    const Layer *first = network->layers, *last = first + network->layer_count - 1;
    for (int i = 0; i < first->outputs; i++)
        first->bias[i] += rescale_row(network, like, first->weights + i * width);
    for (int i = 0; i < network_height(network); i++) {
        double *linear = network->linear + i * width;
        const double ratio = given_at(network->output_scale, i, 1) / like->output_scale[i];
        const double shift = given_at(network->output_offset, i, 0) - like->output_offset[i];
        last->bias[i] =
            ratio * (last->bias[i] + rescale_row(network, like, linear)) + shift / like->output_scale[i];
        cblas_dscal(last->inputs, ratio, last->weights + (size_t)i * last->inputs, 1);
        cblas_dscal((int)width, ratio, linear, 1);
    }
    network->input_offset = like->input_offset;
    network->input_scale = like->input_scale;
    network->output_offset = like->output_offset;
    network->output_scale = like->output_scale;
}

Network network_copy(Arena *arena, const Network *source) {
    Network network = *source;
    network.layers = COPY(arena, Layer, source->layers, source->layer_count);
    for (Layer *layer = network.layers; layer < network.layers + network.layer_count; layer++) {
        layer->weights = COPY(arena, double, layer->weights, (layer->outputs * layer->inputs));
        layer->bias = COPY(arena, double, layer->bias, layer->outputs);
    }
    if (source->linear)
        network.linear = COPY(arena, double, source->linear, network_linear_count(source));
    return network;
}
