/* The Jacobian comes from carrying derivatives forwards. The weighted Hessian is the sum over layers of
 * A' diag(adjoint * s'') A, where A is the Jacobian of the layer's pre-activations. */
#include "network/network_map.h"

#include "base/numbers.h"
#include "network/network_gradient.h"
#include "network/network_pass.h"
#include "network/network_weights.h"

/* Tiles are narrowed until their rows fit in a small second-level cache, but not so far that a call of BLAS
 * costs more than its product. Both are round choices. */
enum { CACHE_BYTES = 256 << 10, NARROWEST = 16 };

static void run_forwards(const NetworkWork *work, Rows inputs, Rows outputs, Tile tile) {
    const Network *network = work->network;
    const int n = network_height(network);
    const double *result = network_run_layers(work, inputs, tile);
    for (int i = 0; i < n; i++) {
        const double *source = result + i * tile.stride, scale = given_at(network->output_scale, i, 1);
        for (int part = 0; part <= tile.directions; part++, source += tile.lanes) {
            double *target = outputs[part ? n + i * tile.directions + part - 1 : i] + tile.first;
            const double offset = part ? 0 : given_at(network->output_offset, i, 0);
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
    work->kernels->multiply(adjoint, kept->second_derivative, kept->second_derivative, units * tile.lanes);
    for (size_t a = 0; a < (size_t)tile.directions; a++)
        for (size_t b = 0; b <= a; b++)
            work->kernels->add_triple_products(kept->second_derivative, tangents + a * tile.lanes,
                                               tangents + b * tile.lanes, tile.stride, units,
                                               *hessian++ + tile.first, tile.lanes);
}

static void run_backwards(const NetworkWork *work, Rows weights, Rows hessian, Tile tile) {
    const Network *network = work->network;
    for (int i = 0; i < tile.directions * (tile.directions + 1) / 2; i++)
        row_fill(hessian[i] + tile.first, tile.lanes, 0);
    network_seed_adjoint(work, weights, tile);
    for (int i = network->layer_count - 1; i >= 0; i--) {
        if (network->layers[i].activation != ACTIVATION_NONE)
            add_layer_curvature(work, i, work->adjoint[i % 2], hessian, tile);
        if (i > 0)
            network_step_back(work, i, tile);
    }
}

static void run(const NetworkWork *work, Rows inputs, Rows outputs, int lanes, int directions) {
    const int width = tile_width(lanes, work->width), n = network_height(work->network);
    for (int first = 0; first < lanes; first += width) {
        Tile tile = {first, min_int(width, lanes - first), directions, 0, directions > 0, NULL};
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

/* The most lanes whose rows all stay in the cache. */
static int fitting_lanes(const Network *network, int variables) {
    int units = network_widest(network);
    for (int i = 0; i < network->layer_count; i++)
        units += network->layers[i].outputs;
    const int rows = units * (3 + variables);
    const int fitting = CACHE_BYTES / (int)sizeof(double) / rows / LANE_BLOCK * LANE_BLOCK;
    return min_int(TILE, max_int(NARROWEST, fitting));
}

Map *network_map(Arena *arena, const Network *network, int variables, int order) {
    const int directions = order > 0 ? variables : 0;
    NetworkWork *work = network_work(arena, network, directions, fitting_lanes(network, directions), false);
    work->order = order;
    Map *map = NEW(arena, Map, 1);
    *map = (Map){.shape = {network_width(network), variables, order},
                 .outputs = network_height(network),
                 .evaluate = {evaluate, work},
                 .differentiate = {differentiate, work},
                 .weights = {&NETWORK_RULES, network, 0, network_weight_count(network)}};
    map_make_dense(arena, map);
    return map;
}

const Network *network_of_kernel(Kernel kernel) {
    return kernel.run == evaluate ? ((const NetworkWork *)kernel.context)->network : NULL;
}
