#include "train/neural.h"

#include "base/capacity.h"
#include "network/network_weights.h"
#include "train/black_box.h"
#include "train/from_linear.h"
#include "train/initial_network.h"
#include "train/linear.h"
#include "train/network_fit.h"

/* A step of Levenberg-Marquardt costs the cube of the weights, and one of Adam only their number. */
enum { LEVENBERG_WEIGHTS = 2500 };

static bool check_layers(const TrainRequest *request, Error *error) {
    if (request->hidden_count >= MAX_LAYERS)
        return error_invalid(error, "hidden", "a network has at most %d hidden layers", MAX_LAYERS - 1);
    const Network *earlier = model_network(request->start_from);
    bool same = earlier && earlier->layer_count == request->hidden_count + 1;
    for (int i = 0; i < request->hidden_count; i++) {
        if (request->hidden[i] < 1 || request->hidden[i] > MAX_LAYER_WIDTH)
            return error_invalid(error, "hidden", "a layer has from 1 to %d units, not %d", MAX_LAYER_WIDTH,
                                 request->hidden[i]);
        same = same && earlier->layers[i].outputs == request->hidden[i];
    }
    if (earlier && request->hidden && !same)
        return error_invalid(error, "hidden",
                             "start_from has other layers, and training keeps them; leave this out");
    if (earlier && request->residual && !earlier->residual)
        return error_invalid(error, "residual",
                             "start_from is not residual, and training keeps it so; leave this out");
    return true;
}

static Optimizer choose_optimizer(const TrainRequest *request, int weights) {
    if (request->optimizer != OPTIMIZER_AUTO)
        return request->optimizer;
    return weights > LEVENBERG_WEIGHTS || minibatch_option_given(request->minibatch)
               ? OPTIMIZER_ADAM
               : OPTIMIZER_LEVENBERG_MARQUARDT;
}

static bool check(Arena *arena, const TrainRequest *request, const Records *records, Error *error) {
    if (!check_layers(request, error))
        return error_in_field(error, "model");
    if (request->free_order && !LINEAR_LEARNER.check(arena, request, records, error))
        return false;
    const Model model = {.kind = MODEL_NEURAL, .network = initial_network_shape(arena, request, records)};
    const int weights = network_weight_count(&model.network);
    if (weights > MAX_NETWORK_WEIGHTS && !request->start_from) {
        error_invalid(error, "hidden", "the network has %d weights, and the limit is %d", weights,
                      MAX_NETWORK_WEIGHTS);
        return error_in_field(error, "model");
    }
    if (weights > MAX_LEVENBERG_WEIGHTS && request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT)
        return error_invalid(error, "optimizer",
                             "the network has %d weights, and Levenberg-Marquardt takes at most %d; use adam",
                             weights, MAX_LEVENBERG_WEIGHTS);
    return model_check(&model, request->system, error);
}

static bool fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                FitResult *result) {
    const Network shape = initial_network_shape(arena, request, records);
    TrainRequest settled = *request;
    settled.optimizer = choose_optimizer(request, network_weight_count(&shape));
    if (from_linear_applies(arena, request, records))
        return from_linear_fit(arena, &settled, records, monitor, result);
    const bool fitted = network_fit(arena, &settled, records, monitor, result);
    black_box_remember_range(arena, result->flow->records, result->estimate.path,
                             model_network(request->start_from), &result->model.network);
    return fitted || monitor_stopped(monitor);
}

const Learner NEURAL_LEARNER = {check, fit};
