/* A neural network that stands for a system's dynamics, or adds to them, and may supply its outputs too.
 * Without layers, it is a linear state-space model.
 *
 * With z = ([states, controls, inputs] - input_offset) / input_scale, [the states' rates, the outputs] is
 * output_offset + output_scale * (layers(z) + linear z). A state x with an asinh scale c enters z as
 * asinh(x/c), and its rate is multiplied by sqrt(x^2 + c^2). */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_TANH,
    ACTIVATION_SIGMOID,
    ACTIVATION_SOFTPLUS,
    ACTIVATION_SILU,
    ACTIVATION_GELU,
    ACTIVATION_ELU,
    ACTIVATION_RELU,
    ACTIVATION_COUNT
} Activation;

extern const char *const ACTIVATION_NAMES[ACTIVATION_COUNT];

typedef struct {
    int outputs, inputs;
    double *weights; /* a row per output */
    double *bias;
    Activation activation;
} Layer;

/* How the first weights were drawn. They are the centre of the prior, in any further training too. */
typedef struct {
    bool known;
    uint64_t seed;
    double gain; /* of the first layer */
} WeightPrior;

typedef struct Network {
    const char **states, **controls, **inputs, **outputs;
    int state_count, control_count, input_count, output_count;
    bool residual;
    Layer *layers;
    int layer_count;
    /* Each of these may be NULL. */
    double *linear;                       /* network_height() rows of network_width() */
    double *input_offset, *input_scale;   /* network_width() each */
    double *output_offset, *output_scale; /* network_height() each */
    double *asinh_scale;                  /* one per state, NAN for none */
    double *dead_times;                   /* per control and then input: z has it as it was so long ago */
    /* The range of the data that it was fitted to, in the variables' own units: network_width() each. Plans
     * keep near it. It never changes the derivative. */
    double *data_min, *data_max;
    /* NULL, or a plan to start searches from: a row of nodes per state and control. */
    double *guess;
    int guess_nodes;
    WeightPrior prior;
    const struct Network
        *next; /* NULL, or among stacked scenarios another's, which adds to the dynamics too */
} Network;

/* The length of z. */
static inline int network_width(const Network *network) {
    return network->state_count + network->control_count + network->input_count;
}

/* How many numbers it computes. */
static inline int network_height(const Network *network) {
    return network->state_count + network->output_count;
}

/* Of an item of z. */
static inline const char *network_input_name(const Network *network, int input) {
    const int control = input - network->state_count, other = control - network->control_count;
    return control < 0 ? network->states[input]
           : other < 0 ? network->controls[control]
                       : network->inputs[other];
}

static inline double network_dead_time(const Network *network, int input) {
    return network->dead_times && input >= network->state_count
               ? network->dead_times[input - network->state_count]
               : 0;
}

/* The value of an input at which its item of z is 0. */
double network_operating_point(const Network *network, int input);

/* Checks names, limits, scales, and that each layer fits the next. Errors' paths start inside the model. */
bool network_check(const Network *network, Error *error);
/* The part of that which needs no names and no states. */
bool network_check_numbers(const Network *network, Error *error);
