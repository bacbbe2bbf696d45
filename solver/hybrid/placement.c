#include "hybrid/placement.h"

#include <stdlib.h>

#include "base/blas.h"
#include "base/random.h"
#include "data/moments.h"

/* The default network's hidden units; round choices. */
enum { UNITS_PER_ARGUMENT = 8, MOST_DEFAULT_UNITS = 32 };
/* Physical laws turn sharply where an argument changes sign, as dry friction and a diode do. So where one
 * does, units with these slopes start at its zero; a smooth curve leaves them without weight. */
static const double SHARP_GAINS[] = {6, 24};
enum { UNITS_PER_SHARP = 4 };

static int default_width(int arguments) {
    return min_int(UNITS_PER_ARGUMENT * arguments, MOST_DEFAULT_UNITS);
}

static int width_of(int arguments, FunctionLayers layers, int layer) {
    return layer == (layers.hidden ? layers.hidden_count : 1) ? 1
           : layers.hidden                                    ? layers.hidden[layer]
                                                              : default_width(arguments);
}

double placement_weight_count(int arguments, FunctionLayers layers) {
    double count = arguments;
    for (int i = 0; i <= (layers.hidden ? layers.hidden_count : 1); i++)
        count +=
            (1. + (i > 0 ? width_of(arguments, layers, i - 1) : arguments)) * width_of(arguments, layers, i);
    return count;
}

LearnedFunction placement_blank(Arena *arena, UnknownFunction unknown, FunctionLayers layers, double value) {
    const int count = 1 + (layers.hidden ? layers.hidden_count : 1);
    const Network network = {.input_count = unknown.arguments,
                             .output_count = 1,
                             .layers = NEW(arena, Layer, count),
                             .layer_count = count,
                             .linear = NEW(arena, double, unknown.arguments)};
    for (int i = 0, inputs = unknown.arguments; i < count; inputs = network.layers[i++].outputs) {
        const int units = width_of(unknown.arguments, layers, i);
        network.layers[i] =
            (Layer){units, inputs, NEW(arena, double, ((size_t)units * inputs)), NEW(arena, double, units),
                    i + 1 < count ? layers.activation : ACTIVATION_NONE};
    }
    network.layers[count - 1].bias[0] = value;
    return (LearnedFunction){unknown.name, .network = network, .variable = true, .blank = true};
}

/* Sets the offsets and scales, and returns the points as z. */
static DenseMatrix standardize(Arena *arena, DenseMatrix points, Network *network) {
    const DenseMatrix z = matrix_part(arena, points, 0, points.rows, 0, points.columns);
    for (int i = 0; i < z.columns; i++) {
        const Moments moments = moments_of(z.at + i, z.rows, z.columns);
        network->input_offset[i] = moments.mean;
        network->input_scale[i] = moments_spread(moments);
        for (int k = 0; k < z.rows; k++)
            matrix_row(z, k)[i] = (matrix_row(z, k)[i] - moments.mean) / network->input_scale[i];
    }
    return z;
}

/* The unit's weights are a direction. It is centred a fraction of the way along that: between the quantile
 * and the even spacing, so that it follows the data and leaves no tail bare. */
static void centre_unit(Arena *arena, DenseMatrix z, double fraction, double units_along, const Layer *layer,
                        int unit) {
    const ArenaMark mark = arena_mark(arena);
    double *direction = layer->weights + (size_t)unit * z.columns, *along = RESERVE(arena, double, z.rows);
    for (int k = 0; k < z.rows; k++)
        along[k] = cblas_ddot(z.columns, direction, 1, matrix_row(z, k), 1);
    qsort(along, (size_t)z.rows, sizeof *along, compare_doubles);
    const double span = along[z.rows - 1] - along[0], gain = units_along / greater(span, 1);
    layer->bias[unit] = -gain * (along[(int)(fraction * z.rows)] + along[0] + fraction * span) / 2;
    cblas_dscal(z.columns, gain, direction, 1);
    arena_rewind(arena, mark);
}

/* Returns how many of the first units it took. */
static int place_sharp_units(const Interval *range, const Network *network) {
    const Layer *layer = network->layers;
    const int most = layer->outputs / UNITS_PER_SHARP;
    int unit = 0;
    for (int level = 0; level < COUNT_OF(SHARP_GAINS); level++)
        for (int i = 0; i < layer->inputs && unit < most; i++)
            if (range[i].min < 0 && range[i].max > 0) {
                layer->weights[unit * layer->inputs + i] = SHARP_GAINS[level];
                layer->bias[unit++] = SHARP_GAINS[level] * network->input_offset[i] / network->input_scale[i];
            }
    return unit;
}

static void place_first_layer(Arena *arena, DenseMatrix z, const Interval *range, const Network *network,
                              Random *random) {
    const Layer *layer = network->layers;
    const int first = place_sharp_units(range, network), count = layer->outputs - first, n = z.columns;
    for (int unit = first; unit < layer->outputs; unit++) {
        double *direction = layer->weights + (size_t)unit * n;
        for (int i = 0; i < n; i++)
            direction[i] = n > 1 ? random_normal(random) : 1;
        cblas_dscal(n, 1 / cblas_dnrm2(n, direction, 1), direction, 1);
        centre_unit(arena, z, (unit - first + 0.5) / count, pow(count, 1. / n), layer, unit);
    }
}

LearnedFunction placement_spread(Arena *arena, const LearnedFunction *blank, ArgumentSample sample,
                                 double size, uint64_t seed) {
    LearnedFunction function = learned_with_numbers(arena, blank, learned_numbers(arena, blank));
    Network *network = &function.network;
    const int n = network->input_count;
    if (sample.points.rows == 0) /* nothing tells of it */
        sample = (ArgumentSample){matrix_create(arena, 1, n), NEW(arena, Interval, n)};
    Random random = {seed};
    const DenseMatrix z = standardize(arena, sample.points, network);
    if (network->layer_count > 1)
        place_first_layer(arena, z, sample.range, network, &random);
    const Layer *last = &network->layers[network->layer_count - 1];
    for (const Layer *layer = network->layers + 1; layer < last; layer++)
        for (int i = 0; i < layer->outputs * layer->inputs; i++)
            layer->weights[i] = random_normal(&random) / sqrt(layer->inputs);

    *network->output_offset = *last->bias + cblas_ddot(n, network->linear, 1, network->input_offset, 1);
    *last->bias = 0;
    for (int i = 0; i < n; i++)
        network->linear[i] *= network->input_scale[i];
    const double scale = greater(size, cblas_dnrm2(n, network->linear, 1));
    *network->output_scale = scale > 0 ? scale : 1;
    cblas_dscal(n, 1 / *network->output_scale, network->linear, 1);
    function.blank = false;
    return function;
}
