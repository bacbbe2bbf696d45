#include "train/initial_network.h"

#include <string.h>

#include "base/random.h"
#include "data/moments.h"
#include "fit/estimate.h"
#include "fit/noise.h"
#include "network/network_weights.h"
#include "train/black_box.h"

/* Some 400 weights, which Levenberg-Marquardt fits in seconds. */
static const int DEFAULT_HIDDEN[] = {16, 16};
enum { FEW_MEASUREMENTS = 4000 }; /* ten per weight; with hidden states, fewer get only the first layer */
/* A positive state that spans WIDE_RANGE is seen through asinh, as a logarithm over up to WIDEST_RANGE. */
static const double WIDE_RANGE = 20, WIDEST_RANGE = 1e4;
/* Weights have a deviation of gain / sqrt(inputs). In the first layer, 1 about halves the errors of explored
 * plans on exact data, but raises errors by 14% on noisy data; with hidden states, 0.5 is 5% better on the
 * cascaded tanks. Small last weights keep the rates near zero, so that no first window blows up. */
static const double GAIN = 0.7, EXACT_GAIN = 1, HIDDEN_GAIN = 0.5, LAST_GAIN = 0.01;
/* Rows between the measurements whose differences set the scale of a noisy state's rate. From one row to the
 * next, noise can be many times the motion, and the prior as many times too wide. */
enum { NOISY_STRIDE = 6 };
static const double COUPLING = 0.3; /* of a hidden state to the others: weak beside its own decay of 1 */

Network initial_network_shape(Arena *arena, const TrainRequest *request, const Records *records) {
    if (request->start_from)
        return request->start_from->network;
    const System *system = request->system;
    const int n = system->spec.state_count, controls = system->spec.control_count;
    const char **names = NEW(arena, const char *, n + records->forcing_count);
    for (int i = 0; i < n + records->forcing_count; i++)
        names[i] = i < n + controls
                       ? system_variable(system, i)->name
                       : system->settings[records->forcing_symbols[i - n] - system->first_setting].name;
    const bool few =
        records->hidden_count > 0 && (double)records->rows * records->channel_count < FEW_MEASUREMENTS;
    const int *hidden = request->hidden ? request->hidden : DEFAULT_HIDDEN;
    const int depth = request->hidden ? request->hidden_count : few ? 1 : COUNT_OF(DEFAULT_HIDDEN);
    const Network named = black_box_shape(arena, system, 0);
    const int height = network_height(&named);
    const Network network = {.states = names,
                             .controls = names + n,
                             .inputs = names + n + controls,
                             .outputs = named.outputs,
                             .state_count = n,
                             .control_count = controls,
                             .input_count = records->forcing_count - controls,
                             .output_count = named.output_count,
                             .residual = request->residual,
                             .layers = NEW(arena, Layer, depth + 1),
                             .layer_count = depth + 1,
                             .linear = NEW(arena, double, (size_t)height *(n + records->forcing_count))};
    for (int i = 0; i <= depth; i++)
        network.layers[i] = (Layer){.outputs = i < depth ? hidden[i] : height,
                                    .inputs = i > 0 ? hidden[i - 1] : network_width(&network),
                                    .activation = i < depth ? request->activation : ACTIVATION_NONE};
    return network;
}

/* The scale below which asinh is linear, or NAN for a state that is seen as it is. */
static double knee_for(const Records *records, const Network *network, int channel) {
    const Moments values = moments_of(records->measured + channel, records->rows, records->channel_count);
    const bool wide = values.min > 0 && values.max > WIDE_RANGE * values.min;
    return wide && !network->residual && !records->system->spec.discrete
               ? greater(values.min, values.max / WIDEST_RANGE)
               : NAN;
}

/* Statistics of a channel as the network sees it, and of its rate between measurements. */
static void describe_channel(const Records *records, int channel, double knee, int stride, Moments *values,
                             Moments *rates) {
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        double last = NAN, then = NAN;
        const int step = min_int(max_int((run->end - run->first) / NOISY_STRIDE, 1), stride);
        for (int row = run->first, seen = 0; row < run->end; row++) {
            const double measured = records_measured(records, row)[channel];
            if (isnan(measured))
                continue;
            const double value = isnan(knee) ? measured : asinh(measured / knee);
            moments_add(values, value);
            if (seen++ % step != 0)
                continue;
            moments_add(rates, (value - last) / (records->time[row] - then));
            last = value;
            then = records->time[row];
        }
    }
}

/* Returns how many spreads a channel typically moves in unit time, to scale the rates of hidden states. */
static double scale_measured(const Records *records, const Network *earlier, Network *network) {
    Moments paces = {0};
    const int stride = !records->system->spec.discrete && noise_on_all_states(records) ? NOISY_STRIDE : 1;
    for (int i = 0; i < records->channel_count; i++) {
        const int state = records->channels[i].state;
        const double knee = state == NOT_A_STATE ? NAN
                            : earlier            ? given_at(earlier->asinh_scale, state, NAN)
                                                 : knee_for(records, network, i);
        Moments values = {0}, rates = {0};
        describe_channel(records, i, knee, stride, &values, &rates);
        const double rate = sqrt(square(rates.mean) + rates.squares / max_int(1, rates.count));
        moments_add(&paces, log(rate / moments_spread(values)));
        if (state == NOT_A_STATE)
            continue;
        network->asinh_scale[state] = knee;
        network->input_offset[state] = values.mean;
        network->input_scale[state] = moments_spread(values);
        network->output_scale[state] = rate;
    }
    return exp(paces.mean);
}

static void scale_outputs(const Records *records, const Network *network) {
    for (int i = 0; i < network->output_count; i++) {
        const int channel = names_find(NAMES(records->channels, records->channel_count), network->outputs[i]);
        const Moments values = moments_of(records->measured + max_int(channel, 0),
                                          channel < 0 ? 0 : records->rows, records->channel_count);
        network->output_offset[network->state_count + i] = values.mean;
        network->output_scale[network->state_count + i] = moments_spread(values);
    }
}

/* An `earlier` network, which may be NULL, settles which states are seen through asinh. */
static void scale_network(Arena *arena, const Records *records, const Network *earlier, Network *network) {
    const int n = network->state_count, width = network_width(network);
    network->input_offset = NEW(arena, double, width);
    network->input_scale = NEW(arena, double, width);
    network->output_offset = NEW(arena, double, network_height(network));
    network->output_scale = NEW(arena, double, network_height(network));
    network->asinh_scale = NEW(arena, double, n);
    for (int i = 0; i < n; i++) { /* as for a hidden state */
        const Variable *state = &records->system->spec.states[i];
        const double range = state->max - state->min, centre = estimate_default_state(state);
        network->input_offset[i] = centre;
        network->input_scale[i] = isfinite(range) && range > 0 ? range / 4
                                  : centre != 0                ? fabs(centre) / 2
                                                               : 1;
        network->asinh_scale[i] = NAN;
    }
    scale_outputs(records, network);
    const double pace = scale_measured(records, earlier, network);
    bool logarithmic = false;
    for (int i = 0; i < n; i++) {
        if (network->output_scale[i] == 0)
            network->output_scale[i] = pace * network->input_scale[i];
        logarithmic |= !isnan(network->asinh_scale[i]);
    }
    if (!logarithmic)
        network->asinh_scale = NULL;
    for (int i = n; i < width; i++) {
        const Moments values = moments_of(records->forcing + i - n, records->rows, records->forcing_count);
        network->input_offset[i] = values.mean;
        network->input_scale[i] = moments_spread(values);
    }
}

static void randomize_layers(const Network *network, Random *random) {
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        /* As sigmoid(2a) = (1 + tanh(a)) / 2, these factors let it start as tanh does. */
        const double flatness = layer->activation != ACTIVATION_SIGMOID ? 1 : i > 0 ? 4 : 2;
        const double gain =
            i + 1 == network->layer_count ? LAST_GAIN : flatness * (i > 0 ? GAIN : network->prior.gain);
        for (int j = 0; j < layer->outputs * layer->inputs; j++)
            layer->weights[j] = gain / sqrt(layer->inputs) * random_normal(random);
        for (int j = 0; j < layer->outputs; j++)
            layer->bias[j] = gain / 2 * random_normal(random);
    }
}

/* A hidden state that does nothing has no gradient to start from. So each begins as a stable filter of the
 * other inputs, with a slight effect on the other states. */
static void couple_hidden_states(const Records *records, const Network *network, Random *random) {
    const int n = network->state_count, width = network_width(network);
    for (int i = 0; i < records->hidden_count; i++) {
        const int hidden = names_find(NAMES(network->states, n), records->hidden[i]);
        for (int j = 0; j < width; j++)
            network->linear[hidden * width + j] = j == hidden ? -1 : COUPLING * random_normal(random);
        for (int j = 0; j < n; j++)
            if (j != hidden)
                network->linear[j * width + hidden] = COUPLING * (random_bits(random) & 1 ? 1 : -1);
    }
}

/* A discrete system's network gives the next state: the present one, plus what was so far a rate. */
static void carry_states_over(const Network *network) {
    for (int i = 0; i < network->state_count; i++) {
        const int width = network_width(network);
        const double ratio = network->output_scale[i] / network->input_scale[i];
        for (int j = 0; j < width; j++)
            network->linear[i * width + j] = (i == j) + lesser(1, ratio) * network->linear[i * width + j];
        network->output_offset[i] = network->input_offset[i];
        network->output_scale[i] = network->input_scale[i];
    }
}

static void draw_weights(const Records *records, const Network *network) {
    Random random = {network->prior.seed};
    row_fill(network->linear, network_linear_count(network), 0);
    randomize_layers(network, &random);
    if (!network->residual)
        couple_hidden_states(records, network, &random);
}

static bool same_names(const char **a, const char **b, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(a[i], b[i]) != 0)
            return false;
    return true;
}

/* Whether a network is laid out as a new one for this data would be. */
static bool same_layout(const Network *network, const Network *fresh) {
    return network->state_count == fresh->state_count && network->control_count == fresh->control_count &&
           network->input_count == fresh->input_count && network->linear && network->output_count == 0 &&
           fresh->output_count == 0 &&
           network->layers[network->layer_count - 1].activation == ACTIVATION_NONE &&
           same_names(network->states, fresh->states, fresh->state_count) &&
           same_names(network->controls, fresh->controls, fresh->control_count) &&
           same_names(network->inputs, fresh->inputs, fresh->input_count);
}

/* The scaling stays if it defines hidden states, or ties a discrete system's outputs to its states. */
static Network continue_network(Arena *arena, const TrainRequest *request, const Records *records) {
    Network network = network_copy(arena, &request->start_from->network);
    Network fresh = initial_network_shape(arena, &(TrainRequest){.system = request->system}, records);
    const bool compatible = same_layout(&network, &fresh);
    network.prior.known &= compatible && !request->system->spec.discrete;
    if (compatible && records->hidden_count == 0 && !request->system->spec.discrete) {
        scale_network(arena, records, &network, &fresh);
        network_rescale(&network, &fresh);
    }
    return network;
}

Network initial_network(Arena *arena, const TrainRequest *request, const Records *records, uint64_t seed) {
    if (request->start_from)
        return continue_network(arena, request, records);
    Network network = initial_network_shape(arena, request, records);
    const double gain = records->hidden_count > 0   ? HIDDEN_GAIN
                        : noise_is_evident(records) ? GAIN
                                                    : EXACT_GAIN;
    network.prior = (WeightPrior){.known = !request->system->spec.discrete, .seed = seed, .gain = gain};
    for (Layer *layer = network.layers; layer < network.layers + network.layer_count; layer++) {
        layer->weights = NEW(arena, double, (layer->outputs * layer->inputs));
        layer->bias = NEW(arena, double, layer->outputs);
    }
    scale_network(arena, records, NULL, &network);
    draw_weights(records, &network);
    if (!network.residual && request->system->spec.discrete)
        carry_states_over(&network);
    return network;
}

double *initial_weights(Arena *arena, const Network *network, const Records *records) {
    const Network initial = network_copy(arena, network);
    if (network->prior.known)
        draw_weights(records, &initial);
    double *weights = RESERVE(arena, double, network_weight_count(network));
    network_get_weights(&initial, weights);
    return weights;
}
