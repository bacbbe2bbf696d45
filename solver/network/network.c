#include "network/network.h"

#include <math.h>

#include "base/capacity.h"
#include "base/names.h"
#include "base/numbers.h"

const char *const ACTIVATION_NAMES[ACTIVATION_COUNT] = {"none", "tanh", "sigmoid", "softplus",
                                                        "silu", "gelu", "elu",     "relu"};

double network_operating_point(const Network *network, int input) {
    const double offset = given_at(network->input_offset, input, 0),
                 c = input < network->state_count ? given_at(network->asinh_scale, input, NAN) : NAN;
    return isnan(c) ? offset : c * sinh(offset);
}

static bool check_names(const char **names, int count, int most, const char *field, Error *error) {
    if (count > most)
        return error_invalid(error, field, "there are %d %s, and the limit is %d", count, field, most);
    for (int i = 0; i < count; i++)
        if (names_find(NAMES(names, i), names[i]) >= 0)
            return error_invalid(error, field, "'%.64s' is listed twice", names[i]);
    return true;
}

static bool check_layer(const Layer *layer, int inputs, const char *each, Error *error) {
    if (layer->outputs < 1 || layer->outputs > MAX_LAYER_WIDTH)
        return error_invalid(error, "weights", "a layer has from 1 to %d rows of weights, not %d",
                             MAX_LAYER_WIDTH, layer->outputs);
    return layer->inputs == inputs ||
           error_invalid(error, "weights", "each row of weights needs %d numbers, one per %s, and has %d",
                         inputs, each, layer->inputs);
}

static bool check_layers(const Network *network, Error *error) {
    if (network->layer_count == 0 && network->linear)
        return true;
    if (network->layer_count < 1 || network->layer_count > MAX_LAYERS)
        return error_set(error, ERROR_INVALID, "a network has from 1 to %d layers, not %d", MAX_LAYERS,
                         network->layer_count);
    int width = network_width(network);
    long weights = 0;
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        const char *each = i > 0                      ? "row of the layer before"
                           : network->state_count > 0 ? "state, control and input"
                                                      : "argument";
        if (!check_layer(layer, width, each, error))
            return error_in_item(error, i);
        width = layer->outputs;
        weights += (long)layer->outputs * layer->inputs;
    }
    if (weights > MAX_NETWORK_WEIGHTS)
        return error_set(error, ERROR_INVALID, "the network has %ld weights, and the limit is %d", weights,
                         MAX_NETWORK_WEIGHTS);
    if (width == network_height(network))
        return true;
    error_invalid(error, "weights", "the last layer needs a row of weights per %s: %d, not %d",
                  network->state_count == 0 ? "result"
                  : network->output_count   ? "state and output"
                                            : "state",
                  network_height(network), width);
    return error_in_item(error, network->layer_count - 1);
}

bool network_check(const Network *network, Error *error) {
    if (network->state_count < 1)
        return error_invalid(error, "states", "a network needs at least one state");
    if (!check_names(network->states, network->state_count, MAX_STATES, "states", error) ||
        !check_names(network->controls, network->control_count, MAX_CONTROLS, "controls", error) ||
        !check_names(network->inputs, network->input_count, MAX_PARAMETERS, "inputs", error) ||
        !check_names(network->outputs, network->output_count, MAX_OUTPUTS, "outputs", error))
        return false;
    for (int i = 0; i < network_width(network); i++)
        if (!(network_dead_time(network, i) >= 0))
            return error_invalid(error, "dead_times", "a dead time must be 0 or more, not %g",
                                 network_dead_time(network, i));
    return network_check_numbers(network, error);
}

bool network_check_numbers(const Network *network, Error *error) {
    if (!check_layers(network, error))
        return error_in_field(error, "layers");
    for (int i = 0; network->input_scale && i < network_width(network); i++)
        if (!isfinite(1 / network->input_scale[i]))
            return error_invalid(error, "input_scale", "item %d is zero, and inputs are divided by it", i);
    for (int i = 0; network->asinh_scale && i < network->state_count; i++)
        if (network->asinh_scale[i] <= 0)
            return error_invalid(error, "asinh_scale", "item %d must be positive, or null", i);
    if (!network->data_min != !network->data_max)
        return error_invalid(error, network->data_min ? "data_min" : "data_max",
                             "give data_min and data_max together");
    for (int i = 0; network->data_min && i < network_width(network); i++)
        if (network->data_min[i] > network->data_max[i])
            return error_invalid(error, "data_min", "item %d is above that of data_max", i);
    return true;
}
