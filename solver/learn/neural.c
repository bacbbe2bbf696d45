/* Fitting a network's weights. */
#include "base/capacity.h"
#include "learn/first_network.h"
#include "learn/learner.h"
#include "learn/schedule.h"
#include "model/network_weights.h"

enum { HIDDEN_WINDOW = 16 };
/* A network can always gain a little more, so it stops at this gain in log-likelihood per measurement. */
static const double TOLERANCE = 1e-3;

static const Schedule SCHEDULE = {.longest = 2048,
                                  .first_iterations = 60,
                                  .iterations = 15,
                                  .last_iterations = 40,
                                  .accuracy = {0.3, 256},
                                  .progress = {0, 1}};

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

static bool check(Arena *arena, const TrainRequest *request, const Records *records, Error *error) {
    if (!check_layers(request, error))
        return error_in_field(error, "model");
    const Model model = {.kind = MODEL_NEURAL, .network = first_network(arena, request, records, false)};
    const int weights = network_weight_count(&model.network);
    if (weights <= MAX_TRAINED_WEIGHTS)
        return model_check(&model, request->system, error);
    error_set(
        error, ERROR_TOO_LARGE,
        "the network has %d weights, and training takes at most %d; two layers of 16 to 32 suit most systems",
        weights, MAX_TRAINED_WEIGHTS);
    if (!request->start_from)
        error_in_field(error, "hidden");
    return error_in_field(error, request->start_from ? "start_from" : "model");
}

static bool fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                Lesson *lesson) {
    Model *model = NEW(arena, Model, 1);
    *model = (Model){.kind = MODEL_NEURAL, .network = first_network(arena, request, records, true)};
    const Flow *flow = flow_create(arena, records, model, (Learned){.weights = true});
    double *weights = RESERVE(arena, double, flow->parameters);
    network_get_weights(&model->network, weights);

    Fitter fitter = {.flow = flow,
                     .network = &model->network,
                     .first_weights = weights,
                     .monitor = monitor,
                     .phase = "training"};
    Estimate estimate = estimate_create(arena, flow, weights);
    Schedule schedule = SCHEDULE;
    schedule.shortest = records->hidden_count > 0 ? HIDDEN_WINDOW : ONE_STEP;
    schedule.tolerance = TOLERANCE * records->rows * records->channel_count;
    const bool fitted = schedule_run(arena, &fitter, schedule, &estimate);
    flow_set_parameters(flow, estimate.parameters);
    *lesson = (Lesson){*model, flow, estimate, fitter.iterations};
    return fitted || monitor_stopped(monitor);
}

const Learner NEURAL_LEARNER = {check, fit};
