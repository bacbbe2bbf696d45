#include "network/network_pass.h"

#include "base/numbers.h"
#include "base/small_product.h"

int network_widest(const Network *network) {
    int widest = network_height(network);
    for (int i = 0; i < network->layer_count; i++)
        widest = max_int(widest, network->layers[i].outputs);
    return widest;
}

NetworkWork *network_work(Arena *arena, const Network *network, int variables, int width, bool kept) {
    const size_t widest = (size_t)network_widest(network);
    const size_t lanes = (size_t)width, stride = (1 + variables) * lanes;
    const size_t adjoints = widest * (kept ? stride : lanes);
    NetworkWork *work = NEW(arena, NetworkWork, 1);
    *work = (NetworkWork){.network = network,
                          .kernels = SIMD_SELECT(activation_kernels),
                          .variables = variables,
                          .width = width,
                          .z = RESERVE(arena, double, network_width(network) * stride),
                          .adjoint = {RESERVE(arena, double, adjoints), RESERVE(arena, double, adjoints)},
                          .layers = NEW(arena, LayerWork, network->layer_count)};
    if (network->layer_count == 0)
        work->layers =
            COPY(arena, LayerWork, &(LayerWork){.after = RESERVE(arena, double, (widest * stride))}, 1);
    for (int i = 0; i < network->layer_count; i++) {
        const size_t count = (size_t)network->layers[i].outputs;
        double *after = kept || i == 0 ? RESERVE(arena, double, (widest * stride)) : work->layers[0].after;
        work->layers[i] =
            (LayerWork){RESERVE(arena, double, (count * stride)), after,
                        RESERVE(arena, double, (count * lanes)), RESERVE(arena, double, (count * lanes))};
    }
    return work;
}

static void load_inputs(const NetworkWork *work, Rows inputs, Tile tile) {
    const Network *network = work->network;
    for (int i = 0; i < network_width(network); i++) {
        const double offset = given_at(network->input_offset, i, 0),
                     gain = 1 / given_at(network->input_scale, i, 1);
        double *row = work->z + i * tile.stride;
        for (int k = 0; k < tile.lanes; k++)
            row[k] = (inputs[i][tile.first + k] - offset) * gain;
        if (tile.tangents) {
            for (int k = 0; k < tile.lanes; k++)
                row[tile.lanes + k] = tile.tangents[i][tile.first + k] * gain;
            continue;
        }
        row_clear(row + tile.lanes, tile.stride - tile.lanes);
        if (i < tile.directions)
            row_fill(row + (size_t)(1 + i) * tile.lanes, tile.lanes, gain);
    }
}

static void multiply_rows(const double *matrix, int rows, int columns, const double *input, bool add,
                          double *output, Tile tile) {
    small_product((SmallProduct){rows, columns, (int)tile.stride, matrix, input, output, .add = add});
}

static void run_layer(const NetworkWork *work, int index, Tile tile) {
    const Layer *layer = &work->network->layers[index];
    const LayerWork *kept = &work->layers[index];
    multiply_rows(layer->weights, layer->outputs, layer->inputs, index ? kept[-1].after : work->z, false,
                  kept->before, tile);
    for (int unit = 0; unit < layer->outputs; unit++)
        work->kernels->shift(kept->before + unit * tile.stride, layer->bias[unit], tile.lanes);
    if (tile.directions == 0) {
        work->kernels->activate(layer->activation, kept->before, kept->after,
                                tile.differentiated ? kept->derivative : NULL, NULL,
                                layer->outputs * tile.lanes);
        return;
    }
    for (size_t unit = 0; unit < (size_t)layer->outputs; unit++) {
        const double *before = kept->before + unit * tile.stride;
        double *after = kept->after + unit * tile.stride, *derivative = kept->derivative + unit * tile.lanes;
        work->kernels->activate(layer->activation, before, after, derivative,
                                kept->second_derivative + unit * tile.lanes, tile.lanes);
        for (size_t at = tile.lanes; at < tile.stride; at += tile.lanes)
            work->kernels->multiply(derivative, before + at, after + at, tile.lanes);
    }
}

const double *network_run_layers(const NetworkWork *work, Rows inputs, Tile tile) {
    const Network *network = work->network;
    double *result = work->layers[max_int(network->layer_count - 1, 0)].after;
    load_inputs(work, inputs, tile);
    for (int i = 0; i < network->layer_count; i++)
        run_layer(work, i, tile);
    if (network->linear)
        multiply_rows(network->linear, network_height(network), network_width(network), work->z,
                      network->layer_count > 0, result, tile);
    return result;
}

static int adjoint_lanes(Tile tile) {
    return tile.tangents ? 2 * tile.lanes : tile.lanes;
}

void network_seed_adjoint(const NetworkWork *work, Rows weights, Tile tile) {
    const Network *network = work->network;
    double *adjoint = work->adjoint[(network->layer_count + 1) % 2];
    for (int i = 0; i < network_height(network); i++) {
        const double scale = given_at(network->output_scale, i, 1);
        for (int k = 0; k < adjoint_lanes(tile); k++)
            *adjoint++ = scale * weights[i][tile.first + k];
    }
}

/* Multiplies adjoints by s', and their tangents by the product rule. */
static void undo_activation(const LayerWork *kept, int units, Tile tile, double *adjoint) {
    for (size_t i = 0; i < (size_t)units; i++, adjoint += tile.stride) {
        const double *derivative = kept->derivative + i * tile.lanes,
                     *second_derivative = kept->second_derivative + i * tile.lanes;
        const double *tangent = kept->before + i * tile.stride + tile.lanes;
        VECTORIZE()
        for (int k = 0; k < tile.lanes; k++) {
            adjoint[k] =
                adjoint[k] * derivative[k] + adjoint[tile.lanes + k] * second_derivative[k] * tangent[k];
            adjoint[tile.lanes + k] *= derivative[k];
        }
    }
}

void network_step_back(const NetworkWork *work, int index, Tile tile) {
    const Layer *layer = &work->network->layers[index];
    const int lanes = adjoint_lanes(tile);
    double *adjoint = work->adjoint[index % 2];
    if (tile.tangents)
        undo_activation(&work->layers[index], layer->outputs, tile, adjoint);
    else
        work->kernels->multiply(adjoint, work->layers[index].derivative, adjoint, layer->outputs * lanes);
    if (index > 0)
        small_product((SmallProduct){layer->inputs, layer->outputs, lanes, layer->weights, adjoint,
                                     work->adjoint[(index - 1) % 2], .transposed = true});
}
