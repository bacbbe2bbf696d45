/* Back-propagation on dual numbers. A unit's row holds its values for all lanes, and then their tangents. */
#include "network/network_mixed.h"

#include "base/blas.h"
#include "network/network_pass.h"
#include "network/network_weights.h"

struct NetworkMixed {
    const NetworkWork *work;
    Tile tile;
    double *adjoint[2]; /* of the even layers' outputs, and of the odd ones' */
};

NetworkMixed *network_mixed_create(Arena *arena, const Network *network, int lanes) {
    NetworkMixed *mixed = NEW(arena, NetworkMixed, 1);
    *mixed = (NetworkMixed){.work = network_work(arena, network, 1, lanes, true),
                            .tile = {.lanes = lanes, .directions = 1, .stride = 2 * (size_t)lanes}};
    for (int i = 0; i < 2; i++)
        mixed->adjoint[i] = RESERVE(arena, double, network_widest(network) * mixed->tile.stride);
    return mixed;
}

static void load(DualRows from, int row, double offset, double gain, double *to, int lanes) {
    for (int k = 0; k < lanes; k++) {
        to[k] = (from.values[row][k] - offset) * gain;
        to[lanes + k] = from.tangents[row][k] * gain;
    }
}

/* Adds the tangents of a matrix's gradient, and returns the place after them. */
static double *add_matrix(const double *adjoint, int rows, const double *input, int columns, Tile tile,
                          double *gradient) {
    for (int i = 0; i < rows; i++, adjoint += tile.stride)
        for (int j = 0; j < columns; j++, gradient += tile.lanes) {
            const double *x = input + j * tile.stride;
            VECTORIZE()
            for (int k = 0; k < tile.lanes; k++)
                gradient[k] += adjoint[tile.lanes + k] * x[k] + adjoint[k] * x[tile.lanes + k];
        }
    return gradient;
}

static void undo_activation(const LayerWork *kept, int units, Tile tile, double *adjoint) {
    for (size_t i = 0; i < (size_t)units; i++, adjoint += tile.stride) {
        const double *slope = kept->slope + i * tile.lanes, *bend = kept->bend + i * tile.lanes;
        const double *tangent = kept->before + i * tile.stride + tile.lanes;
        VECTORIZE()
        for (int k = 0; k < tile.lanes; k++) {
            adjoint[tile.lanes + k] = adjoint[tile.lanes + k] * slope[k] + adjoint[k] * bend[k] * tangent[k];
            adjoint[k] *= slope[k];
        }
    }
}

void network_mixed_add(const NetworkMixed *mixed, DualRows inputs, DualRows adjoints, double *gradient) {
    const NetworkWork *work = mixed->work;
    const Network *network = work->network;
    const Tile tile = mixed->tile;
    const int n = network->state_count, width = network_width(network), last = network->layer_count - 1;
    for (int i = 0; i < width; i++)
        load(inputs, i, item_or(network->input_offset, i, 0), 1 / item_or(network->input_scale, i, 1),
             work->z + i * tile.stride, tile.lanes);
    for (int i = 0; i <= last; i++)
        network_run_layer(work, i, tile);
    for (int i = 0; i < n; i++)
        load(adjoints, i, 0, item_or(network->output_scale, i, 1), mixed->adjoint[last % 2] + i * tile.stride,
             tile.lanes);

    gradient += (size_t)network_weight_count(network) * tile.lanes;
    if (network->linear) {
        gradient -= (size_t)n * width * tile.lanes;
        add_matrix(mixed->adjoint[last % 2], n, work->z, width, tile, gradient);
    }
    for (int i = last; i >= 0; i--) {
        const Layer *layer = &network->layers[i];
        double *adjoint = mixed->adjoint[i % 2];
        undo_activation(&work->layers[i], layer->outputs, tile, adjoint);
        gradient -= (size_t)layer->outputs * (layer->inputs + 1) * tile.lanes;
        double *bias = add_matrix(adjoint, layer->outputs, i ? work->layers[i - 1].after : work->z,
                                  layer->inputs, tile, gradient);
        for (size_t unit = 0; unit < (size_t)layer->outputs; unit++)
            cblas_daxpy(tile.lanes, 1, adjoint + unit * tile.stride + tile.lanes, 1, bias + unit * tile.lanes,
                        1);
        if (i > 0)
            WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, layer->inputs,
                                         (int)tile.stride, layer->outputs, 1, layer->weights, layer->inputs,
                                         adjoint, (int)tile.stride, 0, mixed->adjoint[(i - 1) % 2],
                                         (int)tile.stride));
    }
}
