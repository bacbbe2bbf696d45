/* A fit's uncertainty is that of the linearised network. Adding a draw to the hidden weights themselves would
 * give a network that fits nothing, since large changes cancel on the data only to first order. */
#include "posterior/moved_network.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/rows.h"
#include "model/uncertainty.h"
#include "network/network_weights.h"

/* Of the finite difference. Its error is about this, and its rounding 1e-12. */
static const double STEP = 1e-4;

double network_change_unit(const Network *network, int index) {
    const int width = network_width(network), offset = index - network_linear_count(network);
    return network->layer_count > 0 ? 1
           : offset >= 0            ? given_at(network->output_scale, offset, 1)
                                    : given_at(network->output_scale, index / width, 1) /
                               given_at(network->input_scale, index % width, 1);
}

static Network moved_linear(Arena *arena, const Network *network, const double *change) {
    const int count = network_linear_count(network);
    Network moved = network_copy(arena, network);
    moved.output_offset = COPY(arena, double, network->output_offset, network_height(network));
    for (int i = 0; i < count; i++)
        moved.linear[i] += change[i] / network_change_unit(network, i);
    cblas_daxpy(network_height(network), 1, change + count, 1, moved.output_offset, 1);
    return moved;
}

/* The layer's units, and then those of its twin. In the first layer both have the same inputs. */
static Layer twinned(Arena *arena, const Layer *layer, const double *change, bool first) {
    const size_t rows = (size_t)layer->outputs, columns = (size_t)layer->inputs,
                 wide = first ? columns : 2 * columns;
    const Layer both = {2 * layer->outputs, (int)wide, NEW(arena, double, 2 * rows * wide),
                        NEW(arena, double, 2 * rows), layer->activation};
    for (size_t i = 0; i < rows; i++) {
        double *twin = both.weights + (rows + i + 1) * wide - columns;
        row_copy(both.weights + i * wide, layer->weights + i * columns, columns);
        for (size_t j = 0; j < columns; j++)
            twin[j] = layer->weights[i * columns + j] + STEP * change[i * columns + j];
        both.bias[i] = layer->bias[i];
        both.bias[rows + i] = layer->bias[i] + STEP * change[rows * columns + i];
    }
    return both;
}

/* The last layer, which adds its unmoved weights times the twins' difference quotient. */
static Layer differenced(Arena *arena, const Layer *unmoved, Layer moved) {
    const size_t rows = (size_t)moved.outputs, columns = (size_t)moved.inputs;
    double *weights = RESERVE(arena, double, 2 * rows * columns);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++) {
            const double large = weights[(2 * i + 1) * columns + j] =
                unmoved->weights[i * columns + j] / STEP;
            weights[2 * i * columns + j] = moved.weights[i * columns + j] - large;
        }
    moved.weights = weights;
    moved.inputs *= 2;
    return moved;
}

Network network_moved(Arena *arena, const Network *network, const double *change, int count) {
    if (network->layer_count == 0)
        return moved_linear(arena, network, change);
    const int hidden = count - network_last_weights(network), depth = network->layer_count - 1;
    Network moved = network_copy(arena, network);
    Layer *last = &moved.layers[depth];
    const int own = last->outputs * last->inputs;
    cblas_daxpy(own, 1, change + hidden, 1, last->weights, 1);
    cblas_daxpy(last->outputs, 1, change + hidden + own, 1, last->bias, 1);
    cblas_daxpy(network_linear_count(network), 1, change + hidden + own + last->outputs, 1, moved.linear, 1);
    if (hidden == 0)
        return moved;
    *last = differenced(arena, &network->layers[depth], *last);
    for (int i = 0; i < depth; i++) {
        moved.layers[i] = twinned(arena, &network->layers[i], change, i == 0);
        change += (size_t)network->layers[i].outputs * (network->layers[i].inputs + 1);
    }
    return moved;
}
