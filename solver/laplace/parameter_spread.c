/* Its covariance has three blocks: the shared parameters, those with a value for each trajectory, and those
 * that an earlier model had and that were not fitted again. */
#include "laplace/parameter_spread.h"

#include "base/dense_matrix.h"
#include "base/numbers.h"
#include "laplace/identifiable.h"

/* That of a further trajectory's values about the median. Where trajectories are too few to show it, each
 * variance is at least that of one trajectory's estimate. */
static void add_own(const Findings *findings, const Model *model, DenseMatrix covariance) {
    const int runs = findings->trajectories, first = findings->shared_count;
    for (int i = 0; i < findings->own_count; i++) {
        double *row = matrix_row(covariance, first + i) + first, error = 0;
        int told = 0;
        for (int run = 0; run < runs; run++) {
            if (!isfinite(findings->own_errors[i * runs + run]))
                continue;
            told++;
            error += square(findings->own_errors[i * runs + run]);
            for (int j = 0; runs > 1 && j < findings->own_count; j++)
                if (isfinite(findings->own_errors[j * runs + run]))
                    row[j] += (findings->own_values[i * runs + run] - model->parameters[first + i].value) *
                              (findings->own_values[j * runs + run] - model->parameters[first + j].value) /
                              (runs - 1);
        }
        row[i] = greater(row[i], error / max_int(told, 1));
    }
}

static void add_earlier(const Uncertainty *earlier, Names names, int fitted, DenseMatrix covariance) {
    for (int i = 0; i < earlier->count; i++) {
        const int row = names_find(names, earlier->parameters[i].name);
        for (int j = 0; row >= fitted && j < earlier->count; j++) {
            const int column = names_find(names, earlier->parameters[j].name);
            if (column >= fitted)
                matrix_row(covariance, row)[column] = earlier->covariance[i * earlier->count + j];
        }
    }
}

static UncertainParameter bounded(const ParameterEvidence *fit, int index) {
    const NamedValue parameter = fit->model->parameters[index];
    if (index < fit->findings->shared_count + fit->findings->own_count)
        return (UncertainParameter){parameter.name, parameter.value, fit->bounds[index].min,
                                    fit->bounds[index].max};
    const Uncertainty *earlier = &fit->earlier->uncertainty;
    return earlier->parameters[names_find(NAMES(earlier->parameters, earlier->count), parameter.name)];
}

Uncertainty parameter_spread(Arena *arena, const ParameterEvidence *fit, const Monitor *monitor) {
    const Model *model = fit->model;
    const Findings *findings = fit->findings;
    const int shared = findings->shared_count, fitted = shared + findings->own_count;
    const DenseMatrix all = matrix_create(arena, model->parameter_count, model->parameter_count);
    const double *finite = identifiable_covariance(arena, fit->flow, fit->estimate, fit->covariance, monitor);
    if (!finite)
        return (Uncertainty){0};
    for (int i = 0; i < shared; i++)
        row_copy(matrix_row(all, i), finite + (size_t)i * shared, shared);
    add_own(findings, model, all);
    if (fit->earlier)
        add_earlier(&fit->earlier->uncertainty, NAMES(model->parameters, all.rows), fitted, all);

    int *kept = RESERVE(arena, int, all.rows), count = 0;
    for (int i = 0; i < all.rows; i++)
        if (isfinite(matrix_row(all, i)[i]) &&
            (i < fitted ? !findings->without_effect[i] : fit->earlier && matrix_row(all, i)[i] > 0))
            kept[count++] = i;
    const Uncertainty uncertainty = {count, RESERVE(arena, UncertainParameter, count),
                                     .covariance = RESERVE(arena, double, (count * count))};
    for (int i = 0; i < count; i++) {
        uncertainty.parameters[i] = bounded(fit, kept[i]);
        for (int j = 0; j < count; j++)
            uncertainty.covariance[i * count + j] = matrix_row(all, kept[i])[kept[j]];
    }
    return uncertainty;
}
