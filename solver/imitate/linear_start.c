#include "imitate/linear_start.h"

#include <cblas.h>

#include "data/moments.h"
#include "train/initial_network.h"

/* Controls say less than states do, so the network is small, and its first weights are half as large. */
static int DEFAULT_HIDDEN[] = {8};
static const double GENTLE = 0.5;
static const double KNEE = 0.05;     /* of a state's least start: below this its logarithm turns linear */
static const double DETUNING = 0.15; /* about as far as a fit over a few periods can find its way */

/* NULL if no state is positive. */
static double *find_knees(Arena *arena, const Demonstrations *demonstrations) {
    const System *system = demonstrations->records->system;
    double *knees = NEW(arena, double, system->first_control);
    bool any = false;
    for (int i = 0; i < system->first_control; i++) {
        double least = INFINITY;
        for (int j = 0; j < demonstrations->count; j++) {
            const Demonstration *item = &demonstrations->items[j];
            least = lesser(least, lesser(item->reference[i][0], item->reference[i][item->scenario.steps]));
        }
        knees[i] =
            system->spec.states[i].min >= 0 && least > 0 && !system->spec.discrete ? KNEE * least : NAN;
        any |= !isnan(knees[i]);
    }
    return any ? knees : NULL;
}

static Network rescaled(Arena *arena, const TrainRequest *request, const Records *records, Network network) {
    TrainRequest continued = *request;
    continued.start_from = &(Model){.kind = MODEL_NEURAL, .network = network};
    return initial_network(arena, &continued, records, 0);
}

/* How fast the controls swing: their rate over their deviation, which for a sine is its angular frequency. It
 * is at most a radian per step. */
static double control_frequency(const Demonstrations *demonstrations) {
    const Demonstration *first = demonstrations->items;
    const System *system = first->scenario.system;
    const int steps = first->scenario.steps;
    double changes = 0, deviations = 0;
    for (int i = system->first_control; i < system->first_setting; i++) {
        const double *row = first->reference[i], unit = demonstrations->units[i];
        deviations += moments_of(row, steps, 1).squares / square(unit);
        for (int k = 1; k < steps; k++)
            changes += square((row[k] - row[k - 1]) / unit);
    }
    return (changes < deviations ? sqrt(changes / deviations) : 1) * steps / first->scenario.horizon.min;
}

void linear_start_oscillate(const Network *network, const Demonstrations *demonstrations, Random *random) {
    const int n = network->state_count, width = network_width(network), first = random_index(random, n);
    double *weights = network->layers->weights;
    for (int pair = 0; pair < n / 2; pair++) {
        const int a = (first + 2 * pair) % n, b = (a + 1) % n;
        const double frequency = control_frequency(demonstrations) * exp(DETUNING * random_normal(random));
        weights[a * width + b] = frequency * network->input_scale[a] / network->output_scale[a];
        weights[b * width + a] = -frequency * network->input_scale[b] / network->output_scale[b];
    }
    for (int i = 0; i < n; i++)
        for (int j = n; j < n + network->control_count; j++)
            weights[i * width + j] = random_normal(random);
}

Network linear_start_create(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                            bool logarithmic, Random *random) {
    references_join(demonstrations);
    double *knees = logarithmic ? find_knees(arena, demonstrations) : NULL;
    references_invent(demonstrations, knees, random);
    const Records records = references_as_records(arena, demonstrations);
    TrainRequest shallow = *request;
    shallow.hidden = DEFAULT_HIDDEN;
    shallow.hidden_count = 0;
    Network network = initial_network(arena, &shallow, &records, 0);
    network.asinh_scale = knees;
    network = rescaled(arena, request, &records, network);
    /* Its one layer takes the place of the linear part, which carries a discrete system's states over. */
    network.layers->weights = network.linear;
    network.linear = NULL;
    row_fill(network.layers->bias, network.layers->outputs, 0);
    return network;
}

Network linear_start_grow(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                          const Network *linear, Random *random) {
    const Records records = references_as_records(arena, demonstrations);
    const int height = network_height(linear), count = height * network_width(linear);
    Network shallow = *linear;
    shallow.linear = NEW(arena, double, count);
    shallow = rescaled(arena, request, &records, shallow);
    cblas_daxpy(count, 1, shallow.layers->weights, 1, shallow.linear, 1);

    TrainRequest sized = *request;
    if (!sized.hidden) {
        sized.hidden = DEFAULT_HIDDEN;
        sized.hidden_count = COUNT_OF(DEFAULT_HIDDEN);
    }
    const Network deep = initial_network(arena, &sized, &records, random_bits(random) >> 11);
    Layer *first = deep.layers, *last = &deep.layers[deep.layer_count - 1];
    for (int i = 0; i < first->inputs * first->outputs; i++) {
        const int control = i % first->inputs - deep.state_count;
        first->weights[i] *= control >= 0 && control < deep.control_count ? 0 : GENTLE;
    }
    row_fill(last->weights, last->inputs * height, 0);
    last->bias = shallow.layers->bias;
    shallow.layers = deep.layers;
    shallow.layer_count = deep.layer_count;
    shallow.prior.known = false;
    return shallow;
}
