#include "indirect/perceptron.h"

#include <cblas.h>

#include "base/numbers.h"
#include "network/network_gradient.h"
#include "network/network_map.h"
#include "network/network_weights.h"
#include "optimize/levenberg.h"

/* The second is the equations that are differentiated at once: four blocks of lanes. */
enum { LAYERS = 3, BATCH = 32 };
static const double DECAY = 1e-8; /* per equation: keeps the network smooth between the points */

Network perceptron_over(Arena *arena, const Interval *box, int inputs, double offset, double scale) {
    /* A Network has an output per "state", and as many inputs as it has names of all kinds. */
    const Network network = {.state_count = 1,
                             .input_count = inputs - 1,
                             .input_offset = NEW(arena, double, inputs),
                             .input_scale = NEW(arena, double, inputs),
                             .output_offset = COPY(arena, double, &offset, 1),
                             .output_scale = COPY(arena, double, &scale, 1)};
    for (int i = 0; i < inputs; i++) {
        network.input_offset[i] = (box[i].max + box[i].min) / 2;
        network.input_scale[i] = (box[i].max - box[i].min) / 2;
    }
    return network;
}

void perceptron_add_layers(Arena *arena, Network *network, int width, Random *random) {
    network->layers = NEW(arena, Layer, network->layer_count = LAYERS);
    for (int i = 0, inputs = network_width(network); i < LAYERS; i++, inputs = width) {
        const bool hidden = i + 1 < LAYERS;
        const int outputs = hidden ? width : 1;
        const Layer layer = network->layers[i] =
            (Layer){outputs, inputs, NEW(arena, double, (outputs * inputs)), NEW(arena, double, outputs),
                    hidden ? ACTIVATION_TANH : ACTIVATION_NONE};
        for (int j = 0; hidden && j < outputs * inputs; j++)
            layer.weights[j] = random_normal(random) / sqrt(inputs);
        for (int j = 0; hidden && j < outputs; j++)
            layer.bias[j] = random_normal(random) / 2;
    }
}

struct Regression {
    const Network *network;
    Equations equations;
    const Map *map;
    WeightGradient *gradient;
    Levenberg *solver;
    int size;
    double *weights, *values, *sums, *residuals;
    Rows batch;       /* the inputs of some equations, part after part, and then their factors */
    double *jacobian; /* of those */
};

/* Whether an equation holds only because of the range. */
static bool is_clamped(const Regression *regression, int k) {
    const Interval range = regression->equations.range;
    const double sum = regression->sums[k], target = regression->equations.targets[k];
    return greater(sum, target) <= range.min || lesser(sum, target) >= range.max;
}

static bool evaluate(void *context, const double *weights, double *residuals) {
    Regression *regression = context;
    const Equations *equations = &regression->equations;
    network_set_weights(regression->network, weights);
    row_fill(regression->sums, equations->count, 0);
    for (int p = 0; p < equations->parts; p++) {
        kernel_run(regression->map->evaluate, equations->inputs[p], &regression->values,
                   round_up(equations->count, LANE_BLOCK));
        for (int k = 0; k < equations->count; k++)
            regression->sums[k] += equations->factors[p][k] * regression->values[k];
    }
    for (int k = 0; k < equations->count; k++)
        residuals[k] = regression->residuals[k] =
            is_clamped(regression, k)
                ? 0
                : (regression->sums[k] - equations->targets[k]) / *regression->network->output_scale;
    return isfinite(cblas_dasum(equations->count, residuals, 1));
}

static void differentiate_batch(const Regression *regression, int first, int lanes) {
    const Equations *equations = &regression->equations;
    const int inputs = network_width(regression->network);
    for (int p = 0; p < equations->parts; p++)
        for (int i = 0; i <= inputs; i++)
            row_copy(regression->batch[i] + (size_t)p * lanes,
                     (i < inputs ? equations->inputs[p][i] : equations->factors[p]) + first, lanes);
    cblas_dscal(equations->parts * lanes, 1 / *regression->network->output_scale, regression->batch[inputs],
                1);
    weight_gradient_load(regression->gradient, regression->batch, lanes);
    weight_gradient_pull_back(regression->gradient, regression->batch + inputs, regression->jacobian,
                              (size_t)regression->size);
}

static bool linearize(void *context, NormalEquations *normal) {
    const Regression *regression = context;
    const int count = regression->equations.count;
    for (int k = 0; k < count; k++) {
        if (k % BATCH == 0)
            differentiate_batch(regression, k, min_int(BATCH, round_up(count - k, LANE_BLOCK)));
        double *row = normal_add_row(normal, regression->residuals[k]);
        if (!is_clamped(regression, k))
            row_copy(row, regression->jacobian + (size_t)(k % BATCH) * regression->size, regression->size);
    }
    return true;
}

Regression *regression_create(Arena *arena, const Network *network, Equations equations,
                              const Monitor *monitor) {
    const int size = network_weight_count(network);
    double *prior_weight = RESERVE(arena, double, size);
    row_fill(prior_weight, size, DECAY * equations.count);
    Regression *regression = NEW(arena, Regression, 1);
    const LeastSquares problem = {{.shared = size, .residuals = equations.count},
                                  evaluate,
                                  linearize,
                                  regression,
                                  .prior_weight = prior_weight,
                                  .prior_mean = NEW(arena, double, size),
                                  .uniform_scale = true};
    *regression =
        (Regression){.network = network,
                     .equations = equations,
                     .map = network_map(arena, network, 0, 0),
                     .gradient = weight_gradient_create(arena, network, equations.parts, BATCH),
                     .solver = levenberg_create(arena, problem, monitor),
                     .size = size,
                     .weights = NEW(arena, double, size),
                     .values = NEW(arena, double, round_up(equations.count, LANE_BLOCK)),
                     .sums = NEW(arena, double, equations.count),
                     .residuals = NEW(arena, double, equations.count),
                     .batch = rows_create(arena, network_width(network) + 1, equations.parts * BATCH),
                     .jacobian = RESERVE(arena, double, (BATCH * size))};
    return regression;
}

double regression_improve(Regression *regression, int steps) {
    const int count = regression->equations.count;
    network_get_weights(regression->network, regression->weights);
    if (!evaluate(regression, regression->weights, regression->residuals))
        return NAN;
    const double error = cblas_dnrm2(count, regression->residuals, 1) / sqrt(count);
    while (steps-- > 0 && levenberg_step(regression->solver, regression->weights, 0) == STEP_TAKEN)
        continue;
    network_set_weights(regression->network, regression->weights);
    return error;
}

Equations equations_of_values(Arena *arena, Rows inputs, const double *targets, int count, Interval range) {
    Rows ones = rows_create(arena, 1, round_up(count, LANE_BLOCK));
    row_fill(*ones, count, 1);
    return (Equations){count, 1, {inputs}, ones, targets, range};
}
