#include "network/network_gradient.h"

#include "network/network_pass.h"
#include "network/network_weights.h"

struct WeightGradient {
    NetworkWork *work;
    int parts, lanes;
    double *ones; /* what a bias multiplies */
};

WeightGradient *weight_gradient_create(Arena *arena, const Network *network, int parts, int most_lanes) {
    const int width = parts * most_lanes;
    WeightGradient *gradient = NEW(arena, WeightGradient, 1);
    *gradient = (WeightGradient){.work = network_work(arena, network, 0, width, true),
                                 .parts = parts,
                                 .ones = RESERVE(arena, double, width)};
    row_fill(gradient->ones, width, 1);
    return gradient;
}

static Tile whole_tile(const WeightGradient *gradient) {
    const int lanes = gradient->parts * gradient->lanes;
    return (Tile){.lanes = lanes, .stride = (size_t)lanes, .sloped = true};
}

void weight_gradient_load(WeightGradient *gradient, Rows inputs, int lanes) {
    gradient->lanes = lanes;
    network_run_layers(gradient->work, inputs, whole_tile(gradient));
}

void weight_gradient_pull_back(const WeightGradient *gradient, Rows adjoints, double *result, size_t stride) {
    const NetworkWork *work = gradient->work;
    const Network *network = work->network;
    const int last = network->layer_count - 1, parts = gradient->parts, lanes = gradient->lanes;
    network_seed_adjoint(work, adjoints, whole_tile(gradient));
    result += network_weight_count(network) - network_linear_count(network);
    if (network->linear)
        work->kernels->outer_products(work->adjoint[last % 2], network->state_count, work->z,
                                      network_width(network), parts, lanes, result, stride);
    for (int i = last; i >= 0; i--) {
        const Layer *layer = &network->layers[i];
        const double *adjoint = work->adjoint[i % 2], *input = i ? work->layers[i - 1].after : work->z;
        network_step_back(work, i, whole_tile(gradient));
        result -= layer->outputs;
        work->kernels->outer_products(adjoint, layer->outputs, gradient->ones, 1, parts, lanes, result,
                                      stride);
        result -= (size_t)layer->outputs * layer->inputs;
        work->kernels->outer_products(adjoint, layer->outputs, input, layer->inputs, parts, lanes, result,
                                      stride);
    }
}
