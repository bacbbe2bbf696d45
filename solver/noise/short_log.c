#include "noise/short_log.h"

#include "base/blas.h"
#include "base/dense_matrix.h"
#include "noise/constant_states.h"
#include "noise/marginal.h"
#include "noise/residuals.h"

/* Multiples of the guessed levels, beside white noise, and each mix's probability before the data is seen.
 * With less for white noise, a gain's error on white noise is twice the real one; with more, too few
 * intervals hold in `make bench BENCH=intervals`. */
static const struct {
    double process, coloured, probability;
} MIXES[] = {{0, 0, 0.7}, {1, 0, 0.1}, {10, 0, 0.1}, {100, 0, 0.05}, {0, 3, 0.05}};
static const double COLOUR_ROWS = 3; /* the time constant of the coloured noise */
static const double HELD = 1e100;    /* added to the diagonal, this fixes an unknown */
static const double RIDGE = 1e-8;    /* of the diagonal, for parameters that the data cannot tell apart */

typedef struct {
    ShortLog data;
    Linearized model;
    InnovationFilter *filter;
    Information information;
    FilterOutputs outputs;
    double *ridge; /* per unknown; the first run sets it, so that it is the same for every mix */
    double *alone; /* per parameter: its variance if it were the only one, under the latest levels */
    double *shift; /* from the estimate to the best parameters under the latest levels */
} MixSearch;

/* Of Student's t. It diverges at two degrees of freedom, so fewer than three count as three. */
static double student_variance(double freedom) {
    return freedom / greater(freedom - 2, freedom / 3);
}

/* Sets `shift` and the information. Returns the cost there, and gives its squared innovations. */
static double solve(Arena *arena, const MixSearch *search, Levels levels, const Monitor *monitor,
                    double *squares) {
    const Flow *flow = search->data.flow;
    NormalEquations *normal = search->information.normal;
    const int size = search->information.structure.shared;
    const double cost = innovations_run(search->filter, levels, search->outputs);
    if (!isfinite(cost))
        return NAN;
    double *diagonal = RESERVE(arena, double, size);
    normal_diagonal(normal, diagonal);
    for (int i = 0; i < size; i++) {
        if (search->ridge[i] == 0)
            search->ridge[i] = i < flow->parameters && diagonal[i] > 0 ? RIDGE * diagonal[i] : HELD;
        search->shift[i] = -normal_gradient(normal)[i];
    }
    if (!normal_factor(normal, search->ridge, monitor))
        return NAN;
    normal_solve(normal, search->shift);
    const double gain = -cblas_ddot(size, search->shift, 1, normal_gradient(normal), 1) / 2;
    *squares = 2 * (prior_cost(flow->prior, search->model.parameters) - gain);
    for (size_t i = 0; i < (size_t)flow->records->rows * flow->records->channel_count; i++)
        *squares += given_or(square(search->outputs.residuals[i]), 0);
    return *squares > 0 ? cost - gain : NAN;
}

/* Of the inverse of the equations as they were last factored. */
static double log_volume(Arena *arena, Information information) {
    const int size = information.structure.shared;
    const DenseMatrix inverse = matrix_identity(arena, size);
    for (int i = 0; i < size; i++)
        normal_solve(information.normal, matrix_row(inverse, i));
    return marginal_log_volume(arena, inverse.at, size);
}

/* Returns the logarithm of the mix's weight, less a constant, or NAN. */
static double try_mix(Arena *arena, const MixSearch *search, int mix, const Monitor *monitor,
                      double *covariance) {
    const ShortLog *data = &search->data;
    const Flow *flow = data->flow;
    const int count = flow->parameters;
    const Levels levels = levels_create(arena, flow), guess = data->guess.levels;
    for (int i = 0; i < flow->records->channel_count; i++) {
        levels.white[i] = guess.white[i];
        levels.coloured[i] = MIXES[mix].coloured * guess.white[i];
        levels.colour_time[i] = COLOUR_ROWS * window_grid_mean_interval(flow->records);
    }
    for (int i = 0; i < flow->states; i++)
        levels.process[i] = greater(MIXES[mix].process * guess.process[i], data->guess.least_process[i]);
    double squares = NAN;
    if (isnan(solve(arena, search, levels, monitor, &squares)))
        return NAN;
    /* The coloured levels follow the white ones. */
    cblas_dscal(2 * flow->records->channel_count, squares / data->freedom, levels.white, 1);
    cblas_dscal(flow->states, squares / data->freedom, levels.process, 1);
    const double cost = solve(arena, search, levels, monitor, &squares);
    if (isnan(cost))
        return NAN;
    const double volume = log_volume(arena, search->information);
    uncertainty_invert(arena, search->information, data->estimate->parameters, count, monitor, covariance);
    const double widening = student_variance(data->freedom);
    double *diagonal = RESERVE(arena, double, search->information.structure.shared);
    normal_diagonal(search->information.normal, diagonal);
    for (int i = 0; i < count; i++)
        search->alone[i] =
            widening / diagonal[i] + square(normal_gradient(search->information.normal)[i] / diagonal[i]);
    for (int i = 0; i < count * count; i++)
        covariance[i] = widening * covariance[i] + search->shift[i / count] * search->shift[i % count];
    return log(MIXES[mix].probability) + volume - cost;
}

/* The mean, over the parameters that have an effect. */
static double mean_ratio(const double *variances, const double *white, int count) {
    double sum = 0, terms = 0;
    for (int i = 0; i < count; i++) {
        sum += given_or(variances[i] / white[i], 0);
        terms += !isnan(variances[i] / white[i]);
    }
    return terms > 0 ? sum / terms : 1;
}

double short_log_covariance(Arena *arena, ShortLog data, const Monitor *monitor, double *covariance) {
    const Flow *flow = data.flow;
    const int size = flow->parameters * flow->parameters;
    MixSearch search = {data,
                        .model = linearized_create(arena, flow, data.estimate, data.stretches, monitor)};
    double *path = linearized_path(arena, &search.model, data.estimate->path);
    constants_adopt(&search.model, path);
    if (!linearized_update(&search.model, data.estimate->parameters, path))
        return NAN;
    LevelUnknowns unknowns = innovations_unknowns(arena, flow, NOISE_WHITE);
    unknowns.kind = NOISE_BOTH;
    const BlockStructure structure = innovations_structure(arena, &search.model, unknowns);
    double *held = NEW(arena, double, structure.shared);
    row_fill(held + flow->parameters, unknowns.count, HELD);
    search.filter = innovations_create(arena, &search.model, unknowns,
                                       constants_scales(arena, &search.model, data.guess.scales), monitor);
    search.information = (Information){normal_create(arena, structure, 0), structure, held, 1, flow->prior};
    search.outputs =
        (FilterOutputs){path, residuals_create(arena, flow->records), .normal = search.information.normal};
    search.shift = RESERVE(arena, double, structure.shared);
    search.ridge = NEW(arena, double, structure.shared);
    search.alone = NEW(arena, double, flow->parameters);

    double *other = RESERVE(arena, double, size), total = try_mix(arena, &search, 0, monitor, covariance);
    const double *white = COPY(arena, double, search.alone, flow->parameters);
    double inflation = 1;
    for (int mix = 1; mix < COUNT_OF(MIXES) && isfinite(total); mix++) {
        const double own = try_mix(arena, &search, mix, monitor, other);
        if (!isfinite(own) || !marginal_identifies_alike(covariance, other, flow->parameters))
            continue;
        total = fmax(total, own) + log1p(exp(-fabs(total - own)));
        inflation += exp(own - total) * (mean_ratio(search.alone, white, flow->parameters) - inflation);
        for (int i = 0; i < size; i++)
            covariance[i] += isfinite(other[i]) ? exp(own - total) * (other[i] - covariance[i]) : 0;
    }
    return isfinite(total) ? inflation * student_variance(data.freedom) : NAN;
}
