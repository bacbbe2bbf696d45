#include "imitate/weight_prior.h"

#include <cblas.h>

#include "base/numbers.h"

/* A parameter with little effect would leap to 0 or infinity, where it has none. So it is charged this share
 * of the cost for a factor of e. From controls alone, that saves a third of the benchmarks' iterations. */
static const double LOGARITHM_SHARE = 0.01;
/* In most plants each rate depends on few variables, and some are linear. So each linear weight is charged
 * for log(weight^2 + SMALL^2), and so is the norm of the weights from the hidden layer to each rate. On two
 * benchmarks that have targets, this raises the unseen starts that are planned within 1% from 63% to 84%.
 * The other weights are only kept from drifting. */
static const double LINEAR_SHARE = 0.03, NONLINEAR_SHARE = 0.09, SMALL = 0.1, DRIFT_SHARE = 0.003;
static const double FROZEN = 1e20;

static void draw_to_zero(const double *x, int first, int count, double charge, double *weights,
                         double *means) {
    const double squares = cblas_ddot(count, x + first, 1, x + first, 1);
    row_fill(weights + first, count, 2 * charge / (squares + square(SMALL)));
    row_fill(means + first, count, 0);
}

static void sparse_prior(const LearnedModel *learned, double cost, double *weights, double *means) {
    const Network *network = &learned->model.network;
    const Layer *first = network->layers, *last = first + network->layer_count - 1;
    const int linear_count = network_height(network) * network_width(network);
    const int linear = network->linear ? learned->count - linear_count : 0;
    row_fill(weights, learned->count, 2 * DRIFT_SHARE * cost);
    for (int i = linear; i < linear + linear_count; i++)
        draw_to_zero(learned->x, i, 1, LINEAR_SHARE * cost, weights, means);
    if (first == last)
        return;
    for (int i = 0, at = linear - last->outputs * (last->inputs + 1); i < last->outputs;
         i++, at += last->inputs)
        draw_to_zero(learned->x, at, last->inputs, NONLINEAR_SHARE * cost, weights, means);
    for (int i = 0; learned->control_affine && i < first->outputs; i++)
        row_fill(weights + i * first->inputs + network->state_count, network->control_count, FROZEN);
}

void weight_prior(const LearnedModel *learned, const double *start, double cost, double *weights,
                  double *means) {
    row_copy(means, start, learned->count);
    if (learned->sparse)
        sparse_prior(learned, cost, weights, means);
    for (int i = 0; learned->logarithmic && i < learned->count; i++)
        weights[i] = learned->logarithmic[i] * 2 * LOGARITHM_SHARE * cost;
}
