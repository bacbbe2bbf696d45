#include "network/network_weights.h"

#include <cblas.h>
#include <string.h>

#include "network/network_pass.h"

int network_linear_count(const Network *network) {
    return network->linear ? network->state_count * network_width(network) : 0;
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
        memcpy(weights, numbers, (size_t)count * sizeof *weights);
}

void network_set_weights(const Network *network, const double *weights) {
    double *numbers;
    for (int i = 0, count; (count = piece_at(network, i, &numbers)) >= 0; i++, weights += count)
        memcpy(numbers, weights, (size_t)count * sizeof *weights);
}

/* Rewrites a row of weights on z for the new z, and returns the constant that this leaves over. */
static double rescale_row(const Network *network, const Network *like, double *row) {
    double constant = 0;
    for (int j = 0; j < network_width(network); j++) {
        const double coefficient = row[j] / item_or(network->input_scale, j, 1);
        constant += coefficient * (like->input_offset[j] - item_or(network->input_offset, j, 0));
        row[j] = coefficient * like->input_scale[j];
    }
    return constant;
}

void network_rescale(Network *network, const Network *like) {
    const size_t width = (size_t)network_width(network);
    const Layer *first = network->layers, *last = first + network->layer_count - 1;
    for (int i = 0; i < first->outputs; i++)
        first->bias[i] += rescale_row(network, like, first->weights + i * width);
    for (int i = 0; i < network->state_count; i++) {
        double *linear = network->linear + i * width;
        const double ratio = item_or(network->output_scale, i, 1) / like->output_scale[i];
        const double shift = item_or(network->output_offset, i, 0) - like->output_offset[i];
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

void network_allocate(Arena *arena, Network *network) {
    for (Layer *layer = network->layers; layer < network->layers + network->layer_count; layer++) {
        layer->weights = NEW(arena, double, (size_t)layer->outputs * layer->inputs);
        layer->bias = NEW(arena, double, layer->outputs);
    }
}

Network network_copy(Arena *arena, const Network *source) {
    Network network = *source;
    network.layers = COPY(arena, Layer, source->layers, source->layer_count);
    network_allocate(arena, &network);
    if (source->linear)
        network.linear = NEW(arena, double, (size_t)source->state_count *network_width(source));
    double *weights = RESERVE(arena, double, network_weight_count(source));
    network_get_weights(source, weights);
    network_set_weights(&network, weights);
    return network;
}
