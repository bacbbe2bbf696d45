#include "hybrid/fold.h"

#include "base/rows.h"
#include "function/curve.h"
#include "hybrid/arguments.h"

/* Of the mean diagonal. It leaves out combinations of units that hardly show on the data. */
static const double PROJECTION_RIDGE = 1e-8;

Model fold_weights(Arena *arena, const Model *model) {
    Model folded = *model;
    folded.functions = COPY(arena, LearnedFunction, model->functions, model->function_count);
    bool *taken = NEW(arena, bool, model->parameter_count);
    for (LearnedFunction *own = folded.functions; own < folded.functions + folded.function_count; own++) {
        if (!own->variable)
            continue;
        double *numbers = learned_numbers(arena, own);
        for (int i = 0; i < model->parameter_count; i++) {
            const int number = learned_number_named(own, model->parameters[i].name);
            taken[i] |= number >= 0;
            if (number >= 0)
                numbers[number] = model->parameters[i].value;
        }
        *own = learned_with_numbers(arena, own, numbers);
    }
    folded.parameters = RESERVE(arena, NamedValue, model->parameter_count);
    folded.parameter_count = 0;
    for (int i = 0; i < model->parameter_count; i++)
        if (!taken[i])
            folded.parameters[folded.parameter_count++] = model->parameters[i];
    return folded;
}

static void widen_range(LearnedFunction *function, Interval *range) {
    for (int i = 0; range && function->data && i < learned_arguments(function); i++)
        range[i] = (Interval){lesser(range[i].min, function->data[i].min),
                              greater(range[i].max, function->data[i].max)};
    function->data = range ? range : function->data;
}

/* A row per linear weight, and a column per weight: the change of the first that does most nearly what a
 * change of the second does, at those points. It has no rows if there is none. */
static DenseMatrix project_on_linear(Arena *arena, const LearnedFunction *function, DenseMatrix points) {
    const int count = learned_weight_count(function), first = learned_first_linear(function),
              linear = count - first;
    const DenseMatrix slopes = curve_evaluate(arena, function, points, count, NULL),
                      basis = matrix_part(arena, slopes, 0, slopes.rows, 1 + first, linear),
                      gram = matrix_gram(arena, basis);
    DenseMatrix projection = matrix_product(arena, matrix_transposed(arena, basis),
                                            matrix_part(arena, slopes, 0, slopes.rows, 1, count));
    double trace = 0;
    for (int i = 0; i < linear; i++)
        trace += matrix_row(gram, i)[i];
    for (int i = 0; i < linear; i++) {
        matrix_row(gram, i)[i] += PROJECTION_RIDGE * trace / linear;
        matrix_row(projection, i)[first + i] += PROJECTION_RIDGE * trace / linear;
    }
    return matrix_solve(arena, gram, &projection) ? projection : (DenseMatrix){0};
}

/* Hidden weights are so uncertain that a draw of them would leave the curve, whereas the linear ones can be
 * drawn exactly. So they take over what the hidden ones do to it, to first order. */
static Uncertainty without_hidden(Arena *arena, const Uncertainty *all, const LearnedFunction *function,
                                  DenseMatrix points) {
    const int first = learned_first_linear(function);
    const DenseMatrix projection =
        points.rows > 0 ? project_on_linear(arena, function, points) : (DenseMatrix){0};
    int *weights = RESERVE(arena, int, all->count);
    for (int i = 0; i < all->count; i++)
        weights[i] = learned_number_named(function, all->parameters[i].name);
    Uncertainty rest = {.parameters = RESERVE(arena, UncertainParameter, all->count)};
    for (int i = 0; i < all->count; i++)
        rest.count += weights[i] < 0 || weights[i] >= first;
    const DenseMatrix map = matrix_create(arena, rest.count, all->count);
    for (int i = 0, row = 0; i < all->count; i++) {
        if (weights[i] >= 0 && weights[i] < first)
            continue;
        matrix_row(map, row)[i] = 1;
        for (int j = 0; projection.rows > 0 && weights[i] >= 0 && j < all->count; j++)
            matrix_row(map, row)[j] =
                weights[j] < 0 ? 0 : matrix_row(projection, weights[i] - first)[weights[j]];
        rest.parameters[row++] = all->parameters[i];
    }
    const DenseMatrix half =
        matrix_product(arena, map, (DenseMatrix){all->count, all->count, all->covariance});
    rest.covariance = matrix_product(arena, half, matrix_transposed(arena, map)).at;
    for (int i = 0; i < rest.count; i++)
        for (int j = 0; j < i; j++)
            rest.covariance[j * rest.count + i] = rest.covariance[i * rest.count + j];
    return rest;
}

static bool is_held_weight(const Model *model, const char *name) {
    for (int i = 0; i < model->function_count; i++)
        if (learned_number_named(&model->functions[i], name) >= 0)
            return !model->functions[i].variable;
    return false;
}

static Uncertainty with_held(Arena *arena, const Model *model, const Uncertainty *earlier) {
    const Uncertainty *own = &model->uncertainty;
    int *held = RESERVE(arena, int, earlier->count), count = 0;
    for (int i = 0; i < earlier->count; i++)
        if (is_held_weight(model, earlier->parameters[i].name))
            held[count++] = i;
    const size_t size = (size_t)own->count + count;
    const Uncertainty both = {(int)size, RESERVE(arena, UncertainParameter, size),
                              .covariance = NEW(arena, double, (size * size))};
    for (int i = 0; i < own->count; i++) {
        both.parameters[i] = own->parameters[i];
        row_copy(both.covariance + i * size, own->covariance + (size_t)i * own->count, own->count);
    }
    for (int i = 0; i < count; i++) {
        both.parameters[own->count + i] = earlier->parameters[held[i]];
        for (int j = 0; j < count; j++)
            both.covariance[(own->count + i) * size + own->count + j] =
                earlier->covariance[held[i] * earlier->count + held[j]];
    }
    return both;
}

void fold_data(Arena *arena, const Records *records, const double *path, const Model *earlier, Model *model) {
    for (LearnedFunction *own = model->functions; own < model->functions + model->function_count; own++) {
        if (!own->variable)
            continue;
        const ArgumentSample sample = arguments_sample(arena, records, model, path, own->name);
        widen_range(own, sample.range);
        if (learned_first_linear(own) > 0 && model->uncertainty.count > 0)
            model->uncertainty = without_hidden(arena, &model->uncertainty, own, sample.points);
    }
    if (earlier && model->uncertainty.count > 0)
        model->uncertainty = with_held(arena, model, &earlier->uncertainty);
}
