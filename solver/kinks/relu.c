/* The kinks of a network's ReLUs, rounded off: relu(a) is nearly w softplus(a / w) for a small width w. */
#include "base/numbers.h"
#include "kinks/kinks.h"

bool model_has_kinks(const Model *model) {
    for (const Network *network = model_network(model); network; network = network->next)
        for (int i = 0; i < network->layer_count; i++)
            if (network->layers[i].activation == ACTIVATION_RELU)
                return true;
    return false;
}

static double *input_ranges(Arena *arena, const Network *network, const System *system,
                            const double *scales) {
    double *ranges = NEW(arena, double, network_width(network));
    for (int i = 0; i < network->state_count + network->control_count; i++) {
        const double scale = scales[network_symbol(network, system, i)],
                     knee = i < network->state_count ? given_at(network->asinh_scale, i, NAN) : NAN;
        ranges[i] = (isnan(knee) ? scale : asinh(scale / knee)) / given_at(network->input_scale, i, 1);
    }
    return ranges;
}

/* How far each unit's argument moves, if the layer's inputs move by their ranges independently. */
static double *argument_ranges(Arena *arena, const Layer *layer, const double *inputs) {
    double *ranges = NEW(arena, double, layer->outputs);
    for (int i = 0; i < layer->outputs; i++)
        for (int j = 0; j < layer->inputs; j++)
            ranges[i] = hypot(ranges[i], layer->weights[i * layer->inputs + j] * inputs[j]);
    return ranges;
}

static Layer identity_layer(Arena *arena, int width) {
    const Layer layer = {width, width, NEW(arena, double, (size_t)width *width), NEW(arena, double, width),
                         ACTIVATION_NONE};
    for (int i = 0; i < width; i++)
        layer.weights[i * width + i] = 1;
    return layer;
}

/* The next layer's weights take the factor w. */
static void round_unit(const Layer *layer, int unit, double width) {
    const Layer *next = layer + 1;
    for (int j = 0; j < layer->inputs; j++)
        layer->weights[unit * layer->inputs + j] /= width;
    layer->bias[unit] /= width;
    for (int i = 0; i < next->outputs; i++)
        next->weights[i * next->inputs + unit] *= width;
}

const Model *model_smoothed(Arena *arena, const Model *model, const System *system, const double *scales,
                            double fraction) {
    if (!model_has_kinks(model))
        return model;
    const Network *sharp = &model->network;
    Model *smooth = COPY(arena, Model, model, 1);
    *smooth = model_copy(arena, model);
    Layer *layers = RESERVE(arena, Layer, sharp->layer_count + 1);
    for (int i = 0; i < sharp->layer_count; i++)
        layers[i] = smooth->network.layers[i];
    smooth->network.layers = layers;
    if (sharp->next) {
        const Model next = {model->kind, .network = *sharp->next};
        if (model_has_kinks(&next))
            smooth->network.next = &model_smoothed(arena, &next, system, scales, fraction)->network;
    }
    if (sharp->layer_count > 0 && layers[sharp->layer_count - 1].activation == ACTIVATION_RELU)
        layers[smooth->network.layer_count++] = identity_layer(arena, network_height(sharp));

    double *ranges = input_ranges(arena, sharp, system, scales);
    for (int i = 0; i < sharp->layer_count; i++) {
        const Activation activation = layers[i].activation;
        ranges = argument_ranges(arena, &sharp->layers[i], ranges);
        for (int unit = 0; unit < layers[i].outputs; unit++)
            if (activation == ACTIVATION_RELU)
                round_unit(&layers[i], unit, fraction * (ranges[unit] > 0 ? ranges[unit] : 1));
            else if (activation == ACTIVATION_TANH || activation == ACTIVATION_SIGMOID)
                ranges[unit] = lesser(ranges[unit], 1);
        layers[i].activation = activation == ACTIVATION_RELU ? ACTIVATION_SOFTPLUS : activation;
    }
    return smooth;
}
