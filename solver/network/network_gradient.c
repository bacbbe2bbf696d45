/* A layer's gradient is the outer product of its adjoint a and its input x. The tangent of that, da x + a dx,
 * is a sum of such products too, so rows that hold [da, a] and [x, dx] go through the same code. */
#include "network/network_gradient.h"

#include "base/numbers.h"
#include "network/network_pass.h"
#include "network/network_single.h"
#include "network/network_weights.h"

struct WeightGradient {
    NetworkWork *work;
    int parts, lanes;
    Rows tangents; /* of the inputs, or NULL */
    double *ones;  /* what a bias multiplies */
};

static WeightGradient *create(Arena *arena, const Network *network, int parts, int most_lanes, bool tangent) {
    const int width = parts * most_lanes;
    WeightGradient *gradient = NEW(arena, WeightGradient, 1);
    *gradient =
        (WeightGradient){.work = network_work(arena, network, tangent, width, true),
                         .parts = parts,
                         .tangents = tangent ? rows_create(arena, network_width(network), width) : NULL,
                         .ones = RESERVE(arena, double, (2 * width))};
    return gradient;
}

WeightGradient *weight_gradient_create(Arena *arena, const Network *network, int parts, int most_lanes) {
    return create(arena, network, parts, most_lanes, false);
}

static Tile whole_tile(const WeightGradient *gradient) {
    const int lanes = gradient->parts * gradient->lanes, directions = gradient->tangents != NULL;
    return (Tile){0, lanes, directions, (size_t)(1 + directions) * lanes, true, gradient->tangents};
}

void weight_gradient_load(WeightGradient *gradient, Rows inputs, int lanes) {
    gradient->lanes = lanes;
    const Tile tile = whole_tile(gradient);
    row_fill(gradient->ones, tile.lanes, 1);
    row_fill(gradient->ones + tile.lanes, tile.directions * tile.lanes, 0);
    network_run_layers(gradient->work, inputs, tile);
}

static void pull_back(const WeightGradient *gradient, Rows adjoints, double *result, size_t stride,
                      bool add) {
    const NetworkWork *work = gradient->work;
    const Network *network = work->network;
    const Tile tile = whole_tile(gradient);
    const int last = network->layer_count - 1, parts = (1 + tile.directions) * gradient->parts,
              lanes = gradient->lanes;
    network_seed_adjoint(work, adjoints, tile);
    result += network_weight_count(network) - network_linear_count(network);
    if (network->linear)
        work->kernels->outer_products(work->adjoint[(last + 2) % 2], network_height(network), work->z,
                                      network_width(network), parts, lanes, result, stride, add);
    for (int i = last; i >= 0; i--) {
        const Layer *layer = &network->layers[i];
        const double *adjoint = work->adjoint[i % 2], *input = i ? work->layers[i - 1].after : work->z;
        network_step_back(work, i, tile);
        result -= layer->outputs;
        work->kernels->outer_products(adjoint, layer->outputs, gradient->ones, 1, parts, lanes, result,
                                      stride, add);
        result -= (size_t)layer->outputs * layer->inputs;
        work->kernels->outer_products(adjoint, layer->outputs, input, layer->inputs, parts, lanes, result,
                                      stride, add);
    }
}

void weight_gradient_pull_back(const WeightGradient *gradient, Rows adjoints, double *result, size_t stride) {
    pull_back(gradient, adjoints, result, stride, false);
}

/* A Pullback's calls are worked on side by side, as many at a time as a step of RK4 makes. */
enum { CALLS_AT_ONCE = 4 };

typedef struct {
    WeightGradient *gradient;
    int calls;
    Rows inputs, adjoints;
} CallGradient;

static void *open_per_lane(Arena *arena, const void *owner, int order, int calls, int most_lanes) {
    const Network *network = owner;
    const int parts = min_int(calls, CALLS_AT_ONCE);
    const CallGradient work = {create(arena, network, parts, most_lanes, order == 2), calls,
                               rows_create(arena, network_width(network), parts * most_lanes),
                               rows_create(arena, network_height(network), order * parts * most_lanes)};
    return COPY(arena, CallGradient, &work, 1);
}

static void gather(Rows from, int rows, int lanes, Rows to, int part) {
    for (int i = 0; i < rows; i++)
        row_copy(to[i] + (size_t)part * lanes, from[i], lanes);
}

static void per_lane(void *context, const WeightedCall *calls, bool recorded, int lanes, double *result,
                     size_t stride) {
    const CallGradient *work = context;
    WeightGradient *gradient = work->gradient;
    const int inputs = network_width(gradient->work->network),
              outputs = network_height(gradient->work->network);
    const bool loads = recorded || gradient->tangents || work->calls > CALLS_AT_ONCE;
    for (int first = 0; first < work->calls; first += CALLS_AT_ONCE) {
        const int parts = gradient->parts = min_int(CALLS_AT_ONCE, work->calls - first);
        for (int part = 0; part < parts; part++) {
            const WeightedCall *call = &calls[first + part];
            gather(call->inputs, inputs, lanes, work->inputs, part);
            gather(call->adjoints, outputs, lanes, work->adjoints, gradient->tangents ? parts + part : part);
            if (gradient->tangents) {
                gather(call->input_tangents, inputs, lanes, gradient->tangents, part);
                gather(call->adjoint_tangents, outputs, lanes, work->adjoints, part);
            }
        }
        if (loads)
            weight_gradient_load(gradient, work->inputs, lanes);
        pull_back(gradient, work->adjoints, result, stride, first > 0);
    }
}

const WeightRules NETWORK_RULES = {open_per_lane,  per_lane,        single_open, single_reset,
                                   single_forward, single_backward, single_sum};
