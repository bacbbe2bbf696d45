/* Each layer is one matrix product for a whole tile. A unit's row holds its values for all lanes and then,
 * when differentiating, its derivative in each variable. The weighted Hessian is the sum over layers of
 * A' diag(adjoint * s'') A, where A is the Jacobian of the layer's pre-activations. */
#include "model/network_map.h"

#include <cblas.h>
#include <string.h>

#include "base/numbers.h"
#include "model/activation.h"

enum { NARROWEST = 16, CACHE_BYTES = 256 << 10 };

typedef struct {
    double *before;       /* the pre-activations, with their derivatives */
    double *slope, *bend; /* s' and s'' of each unit */
} LayerWork;

typedef struct {
    const Network *network;
    const ActivationKernels *kernels;
    int variables, order, width;
    double *z, *after;  /* the scaled input, and the latest layer's output, laid out as `before` */
    double *adjoint[2]; /* of one layer's output and of the next's */
    LayerWork *layers;
} NetworkWork;

/* The lanes that are being worked on. */
typedef struct {
    int first, lanes;
    int directions; /* derivatives carried along */
    size_t stride;  /* of a unit's row */
} Tile;

static double item_or(const double *items, int index, double fallback) {
    return items ? items[index] : fallback;
}

static void load_inputs(const NetworkWork *work, Rows inputs, Tile tile) {
    const Network *network = work->network;
    for (int i = 0; i < network_width(network); i++) {
        const double offset = item_or(network->input_offset, i, 0),
                     gain = 1 / item_or(network->input_scale, i, 1);
        double *row = work->z + i * tile.stride;
        for (int k = 0; k < tile.lanes; k++)
            row[k] = (inputs[i][tile.first + k] - offset) * gain;
        memset(row + tile.lanes, 0, (tile.stride - tile.lanes) * sizeof *row);
        if (i < tile.directions)
            row_fill(row + (size_t)(1 + i) * tile.lanes, tile.lanes, gain);
    }
}

static void multiply_rows(const double *matrix, int rows, int columns, const double *input, double keep,
                          double *output, Tile tile) {
    const int n = (int)tile.stride;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, n, columns, 1, matrix, columns, input, n,
                keep, output, n);
}

static void run_layer(const NetworkWork *work, int index, Tile tile) {
    const Layer *layer = &work->network->layers[index];
    const LayerWork *kept = &work->layers[index];
    multiply_rows(layer->weights, layer->outputs, layer->inputs, index ? work->after : work->z, 0,
                  kept->before, tile);
    for (int unit = 0; unit < layer->outputs; unit++)
        work->kernels->shift(kept->before + unit * tile.stride, layer->bias[unit], tile.lanes);
    if (tile.directions == 0) {
        work->kernels->activate(layer->activation, kept->before, work->after, NULL, NULL,
                                layer->outputs * tile.lanes);
        return;
    }
    for (size_t unit = 0; unit < (size_t)layer->outputs; unit++) {
        const double *before = kept->before + unit * tile.stride;
        double *after = work->after + unit * tile.stride, *slope = kept->slope + unit * tile.lanes;
        work->kernels->activate(layer->activation, before, after, slope, kept->bend + unit * tile.lanes,
                                tile.lanes);
        for (size_t at = tile.lanes; at < tile.stride; at += tile.lanes)
            work->kernels->multiply(slope, before + at, after + at, tile.lanes);
    }
}

static void run_forwards(const NetworkWork *work, Rows inputs, Rows outputs, Tile tile) {
    const Network *network = work->network;
    const int n = network->state_count;
    load_inputs(work, inputs, tile);
    for (int i = 0; i < network->layer_count; i++)
        run_layer(work, i, tile);
    if (network->linear)
        multiply_rows(network->linear, n, network_width(network), work->z, 1, work->after, tile);

    for (int i = 0; i < n; i++) {
        const double *source = work->after + i * tile.stride, scale = item_or(network->output_scale, i, 1);
        for (int part = 0; part <= tile.directions; part++, source += tile.lanes) {
            double *target = outputs[part ? n + i * tile.directions + part - 1 : i] + tile.first;
            const double offset = part ? 0 : item_or(network->output_offset, i, 0);
            for (int k = 0; k < tile.lanes; k++)
                target[k] = offset + scale * source[k];
        }
    }
}

static void add_layer_curvature(const NetworkWork *work, int index, const double *adjoint, Rows hessian,
                                Tile tile) {
    const LayerWork *kept = &work->layers[index];
    const int units = work->network->layers[index].outputs;
    const double *tangents = kept->before + tile.lanes;
    work->kernels->multiply(adjoint, kept->bend, kept->bend, units * tile.lanes);
    for (size_t a = 0; a < (size_t)tile.directions; a++)
        for (size_t b = 0; b <= a; b++)
            work->kernels->add_triple_products(kept->bend, tangents + a * tile.lanes,
                                               tangents + b * tile.lanes, tile.stride, units,
                                               *hessian++ + tile.first, tile.lanes);
}

static void run_backwards(const NetworkWork *work, Rows weights, Rows hessian, Tile tile) {
    const Network *network = work->network;
    for (int i = 0; i < tile.directions * (tile.directions + 1) / 2; i++)
        row_fill(hessian[i] + tile.first, tile.lanes, 0);
    const int last = network->layer_count - 1;
    for (int i = 0; i < network->state_count; i++)
        for (int k = 0; k < tile.lanes; k++)
            work->adjoint[last % 2][i * tile.lanes + k] =
                item_or(network->output_scale, i, 1) * weights[i][tile.first + k];

    for (int i = last; i >= 0; i--) {
        const Layer *layer = &network->layers[i];
        double *adjoint = work->adjoint[i % 2];
        if (layer->activation != ACTIVATION_NONE)
            add_layer_curvature(work, i, adjoint, hessian, tile);
        if (i == 0)
            break;
        work->kernels->multiply(adjoint, work->layers[i].slope, adjoint, layer->outputs * tile.lanes);
        cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, layer->inputs, tile.lanes, layer->outputs, 1,
                    layer->weights, layer->inputs, adjoint, tile.lanes, 0, work->adjoint[(i - 1) % 2],
                    tile.lanes);
    }
}

static void run(const NetworkWork *work, Rows inputs, Rows outputs, int lanes, int directions) {
    const int width = tile_width(lanes, work->width), n = work->network->state_count;
    for (int first = 0; first < lanes; first += width) {
        Tile tile = {first, min_int(width, lanes - first), directions, 0};
        tile.stride = (size_t)(1 + directions) * tile.lanes;
        run_forwards(work, inputs, outputs, tile);
        if (directions > 0 && work->order == 2)
            run_backwards(work, inputs + network_width(work->network), outputs + (size_t)n * (1 + directions),
                          tile);
    }
}

static void evaluate(void *context, Rows inputs, Rows outputs, int lanes) {
    run(context, inputs, outputs, lanes, 0);
}

static void differentiate(void *context, Rows inputs, Rows outputs, int lanes) {
    run(context, inputs, outputs, lanes, ((const NetworkWork *)context)->variables);
}

static NetworkWork *create_work(Arena *arena, const Network *network, int variables, int order) {
    int widest = 0, units = 0;
    for (int i = 0; i < network->layer_count; i++) {
        widest = max_int(widest, network->layers[i].outputs);
        units += network->layers[i].outputs;
    }
    const int rows = (units + widest) * (3 + variables);
    const int fitting = CACHE_BYTES / (int)sizeof(double) / rows / LANE_BLOCK * LANE_BLOCK;
    const size_t lanes = (size_t)min_int(TILE, max_int(NARROWEST, fitting)), stride = (1 + variables) * lanes;

    NetworkWork *work = NEW(arena, NetworkWork, 1);
    *work = (NetworkWork){
        .network = network,
        .kernels = SIMD_SELECT(activation_kernels),
        .variables = variables,
        .order = order,
        .width = (int)lanes,
        .z = RESERVE(arena, double, network_width(network) * stride),
        .after = RESERVE(arena, double, widest *stride),
        .adjoint = {RESERVE(arena, double, widest *lanes), RESERVE(arena, double, widest *lanes)},
        .layers = NEW(arena, LayerWork, network->layer_count)};
    for (int i = 0; i < network->layer_count; i++) {
        const size_t count = (size_t)network->layers[i].outputs;
        work->layers[i] =
            (LayerWork){RESERVE(arena, double, count *stride), RESERVE(arena, double, count *lanes),
                        RESERVE(arena, double, count *lanes)};
    }
    return work;
}

Map *network_map(Arena *arena, const Network *network, int variables, int order) {
    const int directions = order > 0 ? variables : 0;
    NetworkWork *work = create_work(arena, network, directions, order);
    Map *map = NEW(arena, Map, 1);
    *map = (Map){.shape = {network_width(network), variables, order},
                 .outputs = network->state_count,
                 .evaluate = {evaluate, work},
                 .differentiate = {differentiate, work}};
    for (int row = 0; row < map->outputs; row++)
        for (int column = 0; column < directions; column++)
            *PUSH(arena, map->jacobian) = (Entry){row, column, NAN};
    for (int row = 0; order == 2 && row < directions; row++)
        for (int column = 0; column <= row; column++)
            *PUSH(arena, map->hessian) = (Entry){row, column, NAN};
    return map;
}
