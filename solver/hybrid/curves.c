#include "hybrid/curves.h"

#include "base/numbers.h"
#include "function/curve.h"

/* Enough for a plot: along one axis, and in all. */
enum { AXIS_POINTS = 101, GRID_POINTS = 1000 };
enum { CHUNK_POINTS = 2048 }; /* whose derivatives are kept at once */

static Interval usual_range(const LearnedFunction *function, int argument) {
    if (function->data)
        return function->data[argument];
    if (function->table) {
        const Axis *axis = &function->table->axes[argument];
        return (Interval){axis->knots[0], axis->knots[axis->count - 1]};
    }
    const double middle = given_at(function->network.input_offset, argument, 0),
                 reach = 2 * fabs(given_at(function->network.input_scale, argument, 1));
    return (Interval){middle - reach, middle + reach};
}

FunctionCurve curves_default_grid(Arena *arena, const LearnedFunction *function) {
    const int n = learned_arguments(function),
              count = min_int(AXIS_POINTS, (int)pow(GRID_POINTS + 0.5, 1. / n));
    FunctionCurve curve = {0};
    for (int a = 0; a < n; a++) {
        const Interval range = usual_range(function, a);
        double *axis = RESERVE(arena, double, count);
        for (int i = 0; i < count; i++)
            axis[i] = range.min + (range.max - range.min) * (count > 1 ? i / (count - 1.) : 0.5);
        curve.axes[a] = axis;
        curve.counts[a] = range.min < range.max ? count : 1;
    }
    return curve;
}

double curves_point_count(const LearnedFunction *function, const FunctionCurve *curve) {
    double count = 1;
    for (int a = 0; a < learned_arguments(function); a++)
        count *= curve->counts[a];
    return count;
}

static DenseMatrix lay_points(Arena *arena, const FunctionCurve *curve, int arguments, int first, int count) {
    const DenseMatrix points = matrix_create(arena, count, arguments);
    for (int k = 0; k < count; k++)
        for (int a = arguments - 1, rest = first + k; a >= 0; rest /= curve->counts[a--])
            matrix_row(points, k)[a] = curve->axes[a][rest % curve->counts[a]];
    return points;
}

/* `weights` says which weight each of the uncertain numbers is, or has -1. */
static void find_errors(Arena *arena, const Uncertainty *uncertainty, const int *weights, DenseMatrix results,
                        double *errors) {
    const int count = uncertainty->count;
    const DenseMatrix slopes = matrix_create(arena, results.rows, count);
    for (int k = 0; k < results.rows; k++)
        for (int i = 0; i < count; i++)
            matrix_row(slopes, k)[i] = weights[i] < 0 ? 0 : matrix_row(results, k)[1 + weights[i]];
    const DenseMatrix half =
        matrix_product(arena, slopes, (DenseMatrix){count, count, uncertainty->covariance});
    for (int k = 0; k < results.rows; k++) {
        double variance = 0;
        for (int i = 0; i < count; i++)
            variance += matrix_row(half, k)[i] * matrix_row(slopes, k)[i];
        errors[k] = sqrt(variance < 0 ? 0 : variance);
    }
}

void curves_evaluate(Arena *arena, const Model *model, const LearnedFunction *function,
                     const Monitor *monitor, FunctionCurve *curve) {
    const int count = (int)curves_point_count(function, curve), all = learned_weight_count(function);
    int *weights = RESERVE(arena, int, model->uncertainty.count);
    bool uncertain = false;
    for (int i = 0; i < model->uncertainty.count; i++) {
        const int number = learned_number_named(function, model->uncertainty.parameters[i].name);
        weights[i] = number < all && all <= MAX_PARAMETERS ? number : -1;
        uncertain |= weights[i] >= 0;
    }
    curve->values = RESERVE(arena, double, count);
    curve->errors = uncertain ? RESERVE(arena, double, count) : NULL;
    for (int first = 0; first < count && (first == 0 || !monitor_stopped(monitor)); first += CHUNK_POINTS) {
        const ArenaMark mark = arena_mark(arena);
        const DenseMatrix points = lay_points(arena, curve, learned_arguments(function), first,
                                              min_int(CHUNK_POINTS, count - first)),
                          results = curve_evaluate(arena, function, points, uncertain ? all : 0, monitor);
        for (int k = 0; k < results.rows; k++)
            curve->values[first + k] = *matrix_row(results, k);
        if (uncertain)
            find_errors(arena, &model->uncertainty, weights, results, curve->errors + first);
        arena_rewind(arena, mark);
    }
}
