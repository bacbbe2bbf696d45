#include "posterior/draws.h"

#include <cblas.h>

#include "base/numbers.h"
#include "posterior/moved_network.h"
#include "posterior/normal_scores.h"

static bool require_uncertainty(const Model *model, Error *error) {
    return model_is_uncertain(model) ||
           error_set(error, ERROR_INVALID, "%s",
                     model ? "the model has no uncertainty to draw from: train it on data, or give it "
                             "an \"uncertainty\""
                           : "there is no model whose uncertainty to draw from: give one that was trained");
}

static double deviation_of(const Uncertainty *uncertainty, int index) {
    return sqrt(uncertainty->covariance[(size_t)index * uncertainty->count + index]);
}

/* Rows whose outer products add up to the correlation matrix. They are its principal axes, largest first, so
 * that the design's best rows go to those. */
static DenseMatrix correlation_root(Arena *arena, const Uncertainty *uncertainty) {
    const int count = uncertainty->count;
    const DenseMatrix root = matrix_create(arena, count, count);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++) {
            const double scale = deviation_of(uncertainty, i) * deviation_of(uncertainty, j);
            matrix_row(root, i)[j] = scale > 0 ? uncertainty->covariance[(size_t)i * count + j] / scale : 0;
        }
    double *variances = RESERVE(arena, double, count);
    if (!matrix_symmetric_eigen(arena, root, variances))
        return matrix_identity(arena, count);
    for (int i = 0; i < count; i++)
        cblas_dscal(count, sqrt(greater(variances[i], 0)), matrix_row(root, i), 1);
    return root;
}

/* An error above the value itself says little of the logarithm, whose draws would be huge. */
static double draw_parameter(UncertainParameter of, double deviation, double score) {
    if (!(deviation > 0))
        return of.value;
    const double value = clamp(of.value, of.min, of.max), relative = deviation / value;
    const double drawn = of.min > 0 && of.max >= LOGARITHMIC_RANGE * of.min && relative <= 1
                             ? value * exp(relative * normal_truncated(score, log(of.min / value) / relative,
                                                                       log(of.max / value) / relative))
                             : value + deviation * normal_truncated(score, (of.min - value) / deviation,
                                                                    (of.max - value) / deviation);
    return clamp(drawn, of.min, of.max);
}

/* The drawn parameters come first, and then the others. */
static void draw_parameters(Arena *arena, Model *draws, DenseMatrix scores) {
    const Uncertainty *uncertainty = &draws->uncertainty;
    const int count = uncertainty->count;
    NamedValue *values = NEW(arena, NamedValue, count + draws->parameter_count);
    int total = count;
    for (int i = 0; i < draws->parameter_count; i++)
        if (names_find(NAMES(uncertainty->parameters, count), draws->parameters[i].name) < 0)
            values[total++] = draws->parameters[i];
    for (int k = 1; k < scores.rows; k++) {
        draws[k].parameters = COPY(arena, NamedValue, values, total);
        draws[k].parameter_count = total;
        for (int i = 0; i < count; i++)
            draws[k].parameters[i] =
                (NamedValue){uncertainty->parameters[i].name,
                             draw_parameter(uncertainty->parameters[i], deviation_of(uncertainty, i),
                                            matrix_row(scores, k)[i])};
    }
}

static DenseMatrix directions_of(Arena *arena, const Uncertainty *uncertainty) {
    const DenseMatrix directions = matrix_create(arena, uncertainty->direction_count, uncertainty->count);
    for (size_t i = 0; i < (size_t)directions.rows * directions.columns; i++)
        directions.at[i] = uncertainty->directions[i];
    return directions;
}

const Model *model_draws(Arena *arena, const Model *model, int count, uint64_t seed, Error *error) {
    if (!require_uncertainty(model, error))
        return NULL;
    const DenseMatrix root = model_network(model) ? directions_of(arena, &model->uncertainty)
                                                  : correlation_root(arena, &model->uncertainty);
    const DenseMatrix design = normal_scores(arena, root.rows, count, &(Random){seed});
    const DenseMatrix moves = matrix_product(arena, matrix_transposed(arena, design), root);
    Model *draws = RESERVE(arena, Model, count);
    for (int k = 0; k < count; k++)
        draws[k] = *model;
    if (!model_network(model))
        draw_parameters(arena, draws, moves);
    for (int k = 1; model_network(model) && k < count; k++)
        draws[k].network = network_moved(arena, &model->network, matrix_row(moves, k), moves.columns);
    return draws;
}
