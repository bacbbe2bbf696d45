#include "hybrid/function_prior.h"

#include "base/blas.h"
#include "fit/uncertainty.h"

/* Of estimating the prior's strength and fitting again; a round choice. */
enum { MOST_ROUNDS = 6 };
/* Weights per argument that the data is taken to settle, until it shows how many. */
enum { FIRST_FREEDOM = 12 };
/* Ratios of strengths: one that changes no curve visibly, and the most in a round. */
static const double SETTLED = 3, LARGEST_CHANGE = 1e4;
static const double TUNING_TOLERANCE = 0.05; /* of the fit that the first strengths come from */
static const double HIDDEN_DEVIATION = 1;    /* of a hidden weight, over its size or that of a usual one */
/* A curve of some size across an axis of length 1 has about so many times that curvature, if it turns twice.
 */
static const double USUAL_BEND = 50;

FunctionPrior *function_prior_find(Arena *arena, const System *system, Learned learned) {
    FunctionPrior *prior = NEW(arena, FunctionPrior, 1);
    prior->gaussian.count = learned.setting_count;
    prior->functions = NEW(arena, FittedFunction, system->function_count);
    for (const LearnedFunction *own = system->functions; own < system->functions + system->function_count;
         own++) {
        const int first = system_first_number(system, own),
                  count = own->variable ? learned_weight_count(own) : 0;
        FittedFunction fitted = {own, .weights = RESERVE(arena, int, count)};
        for (int i = 0; i < learned.setting_count; i++) {
            const int weight = learned.settings[i] - first;
            if (weight < 0 || weight >= count)
                continue;
            fitted.first = i - fitted.count;
            fitted.weights[fitted.count++] = weight;
            fitted.first_linear += weight < learned_first_linear(own);
        }
        if (fitted.count > 0)
            prior->functions[prior->count++] = fitted;
    }
    return prior;
}

/* Whether it is among the weights that raise the function everywhere, if all rise alike. */
static bool lifts(const FittedFunction *fitted, int index) {
    const LearnedFunction *function = fitted->function;
    if (function->table)
        return true;
    const Network *network = &function->network;
    return fitted->weights[index] ==
           learned_first_linear(function) + network->layers[network->layer_count - 1].inputs;
}

double *function_prior_sizes(Arena *arena, const FunctionPrior *prior, const Fitter *fitter,
                             const Estimate *estimate) {
    const System *system = fitter->flow->records->system;
    double *sizes = NEW(arena, double, system->function_count);
    const ArenaMark mark = arena_mark(arena);
    const Windows windows =
        schedule_windows(arena, fitter->flow->records, max_int(ONE_STEP, estimate->window));
    const EstimateRun run =
        estimate_run(arena, fitter->flow, estimate, windows, estimate->integration, fitter->monitor);
    const BlockStructure structure = run.rollout->structure;
    const NormalEquations *normal =
        run.finite && estimate->window > 0 ? fit_linearize(arena, estimate, run.rollout, structure) : NULL;
    for (const FittedFunction *own = prior->functions; normal && own < prior->functions + prior->count;
         own++) {
        double *lift = NEW(arena, double, structure_unknowns(structure)),
               *product = RESERVE(arena, double, structure_unknowns(structure));
        for (int i = 0; i < own->count; i++)
            lift[own->first + i] = lifts(own, i);
        normal_multiply(normal, lift, product);
        const double size =
            estimate->loss * sqrt(structure.residuals / cblas_ddot(structure.shared, lift, 1, product, 1));
        sizes[own->function - system->functions] = isfinite(size) ? size : 0;
    }
    arena_rewind(arena, mark);
    return sizes;
}

/* Adds the square of a sum of three of the table's values, times a weight. `places` is per value. */
static void add_square(DenseMatrix shape, const int *places, const int *points, const double *factors,
                       double weight) {
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            matrix_row(shape, places[points[i]])[places[points[j]]] += weight * factors[i] * factors[j];
}

/* The squares of the slope after a point and of the curvature at it, along an axis of length 1. */
static void add_bends(DenseMatrix shape, const int *places, const Axis *axis, int stride, int point) {
    const int knot = point / stride % axis->count, last = axis->count - 1,
              before = knot > 0 ? knot - 1 : last - 1;
    if (knot == last)
        return;
    const int points[] = {point + (before - knot) * stride, point, point + stride};
    const double left = (axis->knots[before + 1] - axis->knots[before]) / axis_length(axis),
                 right = (axis->knots[knot + 1] - axis->knots[knot]) / axis_length(axis),
                 lines = (double)shape.rows / axis->count;
    add_square(shape, places, points, (double[]){0, -1, 1}, 1 / (right * lines));
    if (knot > 0 || axis->periodic)
        add_square(shape, places, points, (double[]){1 / left, -1 / left - 1 / right, 1 / right},
                   2 / ((left + right) * lines));
}

/* The mean squares of the values, and of their slopes and curvatures along each axis. */
static DenseMatrix roughness(Arena *arena, const FittedFunction *fitted) {
    const LookupTable *table = fitted->function->table;
    const int count = table_point_count(table);
    const DenseMatrix shape = matrix_create(arena, fitted->count, fitted->count);
    int *places = NEW(arena, int, count);
    for (int i = 0; i < fitted->count; i++) {
        places[fitted->weights[i]] = i;
        matrix_row(shape, i)[i] = 1. / fitted->count;
    }
    for (int point = 0; point < count; point++)
        places[point] = places[learned_weight_source(fitted->function, point)];
    for (int a = table->dimensions - 1, stride = 1; a >= 0; stride *= table->axes[a--].count)
        for (int i = 0; i < fitted->count; i++)
            add_bends(shape, places, &table->axes[a], stride, fitted->weights[i]);
    return shape;
}

static double *precision_at(const GaussianPrior *prior, int row, int column) {
    return prior->precision + (size_t)row * prior->count + column;
}

/* As they are centred again in each round, hidden weights can grow as far as a sharp curve needs. */
static void hold_hidden(const GaussianPrior *prior, const FittedFunction *fitted, const double *parameters) {
    const Network *network = &fitted->function->network;
    for (int i = 0, at = fitted->first; i + 1 < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        for (const int end = at + layer->outputs * (layer->inputs + 1); at < end; at++) {
            prior->mean[at] = parameters[at];
            *precision_at(prior, at, at) =
                1 / (square(HIDDEN_DEVIATION) * (square(parameters[at]) + 1. / layer->inputs));
        }
    }
}

static void write_precision(const GaussianPrior *prior, const FittedFunction *fitted,
                            const double *parameters) {
    const int first = fitted->first + fitted->first_linear;
    for (int i = 0; i < fitted->shape.rows; i++)
        for (int j = 0; j < fitted->shape.columns; j++)
            *precision_at(prior, first + i, first + j) = fitted->strength * matrix_row(fitted->shape, i)[j];
    hold_hidden(prior, fitted, parameters);
}

/* The mean is the system's own table, unless the model's has other knots. */
static void start_table(Arena *arena, const GaussianPrior *prior, const System *system,
                        FittedFunction *fitted, const double *parameters, double size) {
    const SystemSpec *spec = &system->spec;
    const int index = names_find(NAMES(spec->tables, spec->table_count), fitted->function->name);
    const LearnedFunction written = {.table = spec->tables[index].table};
    const bool same = learned_same_shape(&written, fitted->function);
    double squares = 0;
    for (int i = 0, at = fitted->first; i < fitted->count; i++, at++) {
        prior->mean[at] = same ? table_value(written.table, fitted->weights[i]) : parameters[at];
        squares += square(parameters[at] - prior->mean[at]) / fitted->count;
    }
    size = greater(size, sqrt(squares));
    fitted->shape = roughness(arena, fitted);
    fitted->strength = 1 / square(USUAL_BEND * (size > 0 ? size : 1));
}

void function_prior_start(Arena *arena, FunctionPrior *prior, const System *system, const double *parameters,
                          const double *sizes) {
    GaussianPrior *gaussian = &prior->gaussian;
    gaussian->mean = NEW(arena, double, gaussian->count);
    gaussian->precision = NEW(arena, double, ((size_t)gaussian->count * gaussian->count));
    for (FittedFunction *own = prior->functions; own < prior->functions + prior->count; own++) {
        if (own->function->table) {
            start_table(arena, gaussian, system, own, parameters, sizes[own->function - system->functions]);
        } else {
            own->shape = matrix_identity(arena, own->count - own->first_linear);
            own->strength = 1;
        }
        write_precision(gaussian, own, parameters);
        gaussian->determined += max_int(0, own->count - FIRST_FREEDOM * learned_arguments(own->function));
    }
}

/* The likeliest strength is the number of weights that the data determines, over their square. Returns its
 * ratio to the present one; `inflation` is what the fit multiplied that by. */
static double likeliest_change(const GaussianPrior *prior, const FittedFunction *fitted,
                               const double *parameters, const double *covariance, double inflation) {
    const int first = fitted->first + fitted->first_linear, end = fitted->first + fitted->count;
    double determined = end - first, squares = 0;
    for (int i = first; i < end; i++)
        for (int j = first; j < end; j++) {
            const double precision = *precision_at(prior, i, j);
            determined -= inflation * precision * covariance[(size_t)i * prior->count + j];
            squares += precision * (parameters[i] - prior->mean[i]) * (parameters[j] - prior->mean[j]);
        }
    const double ratio = determined / squares;
    return ratio > 0 && isfinite(ratio) ? clamp(ratio, 1 / LARGEST_CHANGE, LARGEST_CHANGE) : 1;
}

/* Whether any changed by much. */
static bool update_strengths(Arena *arena, FunctionPrior *prior, const Fitter *fitter,
                             const Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    GaussianPrior *gaussian = &prior->gaussian;
    double *covariance = RESERVE(arena, double, ((size_t)gaussian->count * gaussian->count)),
           *ratios = RESERVE(arena, double, prior->count);
    uncertainty_assess(arena, fitter->flow, estimate, fitter->monitor, covariance);
    double determined = 0;
    for (size_t i = 0; i < (size_t)gaussian->count * gaussian->count; i++)
        determined += gaussian->precision[i] != 0 ? gaussian->precision[i] * covariance[i] : 0;
    gaussian->determined = given_or(estimate_inflation(estimate) * determined, gaussian->determined);
    bool changed = false;
    for (int i = 0; i < prior->count; i++) {
        ratios[i] = likeliest_change(gaussian, &prior->functions[i], estimate->parameters, covariance,
                                     estimate_inflation(estimate));
        changed |= fabs(log(ratios[i])) > log(SETTLED);
    }
    for (int i = 0; changed && i < prior->count; i++) {
        prior->functions[i].strength *= ratios[i];
        write_precision(gaussian, &prior->functions[i], estimate->parameters);
    }
    arena_rewind(arena, mark);
    return changed;
}

void function_prior_tune(Arena *arena, FunctionPrior *prior, Calibration *calibration, CandidateFit *fit) {
    const Fitter *fitter = &calibration->fitter;
    calibration_assume(calibration, fit->known);
    for (int round = 0;
         round < MOST_ROUNDS && fit->estimate.window > 0 && !monitor_stopped(fitter->monitor) &&
         update_strengths(arena, prior, fitter, &fit->estimate);
         round++) {
        Schedule schedule = calibration_resume(fitter->flow->records, &fit->estimate);
        schedule.longest = schedule.shortest;
        candidate_fit(arena, calibration, schedule, fit);
    }
}

void function_prior_search(Arena *arena, FunctionPrior *prior, Calibration *calibration, Multistart *search) {
    const Records *records = calibration->fitter.flow->records;
    CandidateFit fit = candidate_create(arena, calibration, search->guess);
    Schedule schedule = calibration_schedule(records);
    schedule.longest = max_int(schedule.shortest, records->rows / LANE_BLOCK);
    schedule.tolerance = TUNING_TOLERANCE;
    if (!candidate_fit(arena, calibration, schedule, &fit))
        return;
    function_prior_tune(arena, prior, calibration, &fit);
    schedule = calibration_resume(records, &fit.estimate);
    schedule.progress[1] = GUESS_PROGRESS;
    candidate_fit(arena, calibration, schedule, &fit);
    multistart_consider(arena, calibration, &fit, &search->best);
    search->guess_ran = true;
}
