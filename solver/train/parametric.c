#include "train/parametric.h"

#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "calibrate/dead_time_scan.h"
#include "calibrate/multistart.h"
#include "calibrate/per_trajectory.h"
#include "calibrate/random_starts.h"
#include "calibrate/start_choice.h"
#include "hybrid/fold.h"
#include "kinks/switching.h"
#include "learner/fitted_events.h"
#include "learner/line_start.h"

/* On each length of window: enough to tell one dead time's basin from another's. */
enum { SCAN_ITERATIONS = 20 };
/* The first fit of functions is rough: so many times the shortest windows, and this tolerance. */
enum { LINE_GROWTH = 4, FOLLOWING_SUBSTEPS = 8 };
static const double LINE_TOLERANCE = 1;

static bool check_parameter(const TrainRequest *request, const Records *records, int index, Error *error) {
    const System *system = request->system;
    const FittedParameter *fit = &request->fit[index];
    const int setting = names_require(system_given_settings(system), fit->name, "parameter", error);
    if (setting < 0)
        return false;
    if (names_find(NAMES(request->fit, index), fit->name) >= 0)
        return error_set(error, ERROR_INVALID, "'%s' is listed twice", fit->name);
    for (int i = 0; i < records->forcing_count; i++)
        if (records->forcing_symbols[i] == system->first_setting + setting)
            return error_set(error, ERROR_INVALID,
                             "the data has a column for the input '%s', so it cannot be fitted", fit->name);
    for (int i = 0; i < system->delays.count; i++)
        if (system->delays.items[i].input == setting)
            return error_set(error, ERROR_INVALID,
                             "the input '%s' is delayed, so it cannot be fitted; make it a parameter",
                             fit->name);
    if (system->spec.discrete && delays_use_parameter(&system->delays, setting))
        return error_set(error, ERROR_INVALID,
                         "'%s' sets the time of a delay(), which in a discrete system is a whole number and "
                         "cannot be fitted",
                         fit->name);
    if (fit->per_trajectory && delays_use_parameter(&system->delays, setting))
        return error_invalid(error, "per_trajectory",
                             "'%s' sets the time of a delay(), which is the same in every trajectory",
                             fit->name);
    if (!(fit->min < fit->max))
        return error_invalid(error, "min", "the min of '%s' (%g) must be below its max (%g)", fit->name,
                             fit->min, fit->max);
    if (fit->guess < fit->min || fit->guess > fit->max)
        return error_invalid(error, "guess", "the guess for '%s' (%g) is outside its bounds, %g to %g",
                             fit->name, fit->guess, fit->min, fit->max);
    return true;
}

static bool check_fit(const TrainRequest *request, const Records *records, Error *error) {
    if (request->fit_count < 1)
        return error_set(error, ERROR_INVALID, "name at least one parameter to fit");
    int count = 0;
    for (int i = 0; i < request->fit_count; i++) {
        count += !request->fit[i].weight;
        if (!request->fit[i].weight && !check_parameter(request, records, i, error))
            return error_in_field(error, request->fit[i].name);
    }
    return count <= MAX_FITTED_PARAMETERS ||
           error_set(error, ERROR_TOO_LARGE, "there are %d parameters to fit, and the limit is %d", count,
                     MAX_FITTED_PARAMETERS);
}

static bool check(Arena *arena, const TrainRequest *request, const Records *records, Error *error) {
    if (!request->start_from && !model_check(NULL, request->system, error))
        return false;
    if (check_fit(request, records, error) &&
        fitted_events_place(arena, request, COPY(arena, Records, records, 1), error))
        return true;
    error_in_field(error, "fit");
    return error_in_field(error, "model");
}

static bool is_dead_time(const System *system, int setting) {
    for (int i = 0; i < system->delays.count; i++) {
        const Operation time = graph_at(system->delays.times, system->delays.items[i].time);
        if (time.op == OP_INPUT && time.first_input == setting)
            return true;
    }
    return false;
}

/* A fit of the request, from one time at which its trajectories begin. */
struct ParametricFit {
    const TrainRequest *request; /* with the parameters that trajectories share first */
    Calibration calibration;
    Multistart search;
    bool added_rows;
};

static const TrainRequest *shared_first(Arena *arena, const TrainRequest *request) {
    TrainRequest *sorted = COPY(arena, TrainRequest, request, 1);
    FittedParameter *next = sorted->fit = RESERVE(arena, FittedParameter, request->fit_count);
    for (int own = 0; own < 2; own++)
        for (int i = 0; i < request->fit_count; i++)
            if (request->fit[i].per_trajectory == own)
                *next++ = request->fit[i];
    return sorted;
}

/* Without `values`, from the request's guesses. */
static ParametricFit create_fit(Arena *arena, const TrainRequest *request, Records records,
                                const double *values, const Monitor *monitor) {
    const System *system = request->system;
    const int count = request->fit_count;
    const double *settings = model_settings(arena, request->start_from, system);
    int *fitted = NEW(arena, int, count), shared = 0;
    double *guess = NEW(arena, double, 3 * count), *lower = guess + count, *upper = lower + count;
    bool *logarithmic = NEW(arena, bool, count);
    Variable *variables = RESERVE(arena, Variable, count);
    for (int i = 0; i < count; i++) {
        const FittedParameter *parameter = &request->fit[i];
        fitted[i] = names_find(system_settings(system), parameter->name);
        variables[i] = variable_named(parameter->name);
        variables[i].min = lower[i] =
            is_dead_time(system, fitted[i]) ? clamp(0, parameter->min, parameter->max) : parameter->min;
        variables[i].max = upper[i] = parameter->max;
        variables[i].guess[0] = guess[i] = values ? values[i] : parametric_guess(request, settings, i);
        logarithmic[i] = lower[i] > 0 && upper[i] >= LOGARITHMIC_RANGE * lower[i];
        shared += !parameter->per_trajectory;
    }
    fitted_events_place(arena, request, &records, &(Error){0});
    records = per_trajectory_records(arena, &records, variables + shared, count - shared);
    const bool jumps = !system->spec.discrete && system_may_jump(arena, system, true);
    const Calibration like = {
        .fitter = {.integrator = request->integrator,
                   .lower = lower,
                   .upper = upper,
                   .logarithmic = logarithmic,
                   .monitor = monitor,
                   .discount = request->discount,
                   .curve = NEW(arena, LossCurve, 1),
                   .phase = "training"},
        .model = request->start_from,
        .learned = {fitted, shared, .blur = jumps ? FLOW_MOST_BLUR : 0,
                    .prior = request->function_prior ? &request->function_prior->gaussian : NULL}};
    ParametricFit fit = {request, .calibration = calibration_create(arena, &like, &records)};
    start_choice_assume(arena, &fit.calibration);
    fit.search = multistart_create(arena, &fit.calibration, guess);
    return fit;
}

typedef struct {
    Arena *arena;
    ParametricFit *fit;
    double *values;
} DeadTimeSearch;

static bool try_dead_times(void *context, const double *start) {
    const DeadTimeSearch *scan = context;
    ParametricFit *fit = scan->fit;
    const Flow *flow = fit->calibration.fitter.flow;
    Schedule schedule = calibration_schedule(flow->records);
    schedule.first_iterations = schedule.iterations = schedule.last_iterations = SCAN_ITERATIONS;
    row_copy(scan->values, start, flow->parameters);
    multistart_try(scan->arena, &fit->calibration, &fit->search, schedule, scan->values);
    return multistart_is_done(&fit->calibration, &fit->search);
}

/* The best dead times become the guess. */
static void scan_dead_times(Arena *arena, ParametricFit *fit) {
    Multistart *search = &fit->search;
    const Estimate *best = &search->best.estimate;
    double *values = COPY(arena, double, search->guess, fit->request->fit_count);
    dead_time_scan(arena, &fit->calibration.fitter, search->guess,
                   (StartTrial){try_dead_times, &(DeadTimeSearch){arena, fit, values}, best});
    per_trajectory_typical(arena, fit->calibration.fitter.flow, best, values);
    search->guess = values;
    if (best->status != FIT_CONVERGED) /* it was cut short */
        search->best = candidate_create(arena, &fit->calibration, values);
}

/* Functions that fit decently are fitted no better by starting them again. */
static void try_guess(Arena *arena, ParametricFit *fit) {
    if (!fit->request->function_prior || !multistart_is_decent(&fit->calibration, &fit->search))
        multistart_from_guess(arena, &fit->calibration, &fit->search);
}

static ParametricFit fit_from_guess(Arena *arena, const TrainRequest *request, Records records,
                                    const Monitor *monitor) {
    ParametricFit fit = create_fit(arena, request, records, NULL, monitor);
    if (fit.calibration.fitter.flow->edges)
        scan_dead_times(arena, &fit);
    if (request->function_prior)
        function_prior_search(arena, request->function_prior, &fit.calibration, &fit.search);
    try_guess(arena, &fit);
    return fit;
}

/* Whether a start is an expression of a fitted parameter, or that of a hidden state: the system then
 * describes an experiment that begins at time 0. */
static bool describes_experiment(Arena *arena, const TrainRequest *request, const Records *records) {
    const System *system = request->system;
    bool *symbols = NEW(arena, bool, system->symbol_count);
    for (int i = 0; i < request->fit_count; i++)
        symbols[system->first_setting + names_find(system_settings(system), request->fit[i].name)] = true;
    const bool *depends = system->starts ? graph_dependents(arena, system->graph, symbols) : NULL;
    for (int i = 0; depends && i < system->spec.state_count; i++) {
        const Variable *state = &system->spec.states[i];
        if (state->start && (depends[system->starts[i]] ||
                             names_find(NAMES(records->hidden, records->hidden_count), state->name) >= 0))
            return true;
    }
    return false;
}

static bool declares_starts(const Records *records) {
    bool any = false;
    for (int i = 0; i < records->system->spec.state_count; i++)
        any |= start_is_declared(&records->system->spec.states[i]);
    return any && records->start != START_FREE;
}

static int given_up(const ParametricFit *fit) {
    return start_choice_given_up(&fit->calibration, fit->search.best.known);
}

/* Where first rows come soon after time 0, the declared starts may be at either, so both are tried. */
static ParametricFit choose_opening(Arena *arena, const TrainRequest *request, const Records *records,
                                    const Monitor *monitor) {
    Records early = *records;
    if (!declares_starts(records) || !known_starts_add_rows(arena, &early))
        return fit_from_guess(arena, request, *records, monitor);
    ParametricFit plain = {0};
    if (!describes_experiment(arena, request, records)) {
        plain = fit_from_guess(arena, request, *records, monitor);
        if (given_up(&plain) == 0 && plain.search.best.estimate.loss <= EXACT_LOSS)
            return plain;
    }
    ParametricFit from_zero = fit_from_guess(arena, request, early, monitor);
    from_zero.added_rows = true;
    if (!plain.request)
        return from_zero;
    const bool explains = given_up(&from_zero) == 0 || given_up(&from_zero) < given_up(&plain);
    const bool exact = given_up(&from_zero) == 0 && from_zero.search.best.estimate.loss <= EXACT_LOSS;
    return exact || (explains && candidate_is_better(&from_zero.search.best, &plain.search.best)) ? from_zero
                                                                                                  : plain;
}

/* The search sees jumps in the equations widely blended, since sticking hides the way to better parameters.
 */
static void sharpen(Arena *arena, Calibration *calibration, CandidateFit *best) {
    Fitter *fitter = &calibration->fitter;
    Estimate *estimate = &best->estimate;
    while (calibration->learned.blur > 0 && estimate->window > 0 && !monitor_stopped(fitter->monitor)) {
        if (calibration->learned.blur-- <
            FLOW_MOST_BLUR) /* the widest blend's errors may have swayed the test */
            start_choice_settle(arena, calibration, best);
        *calibration = calibration_create(arena, calibration, fitter->flow->records);
        Schedule fine = calibration_resume(fitter->flow->records, estimate);
        fine.accuracy.max_substeps = MAX_SUBSTEPS;
        fine.progress[0] = fine.progress[1] = 1;
        /* Sticking is stiff, and more so at each stage. */
        estimate->integration = substeps_may_use_radau(fitter)
                                    ? substeps_first_radau(MAX_SUBSTEPS)
                                    : integration_by_rk4(min_int(4 * estimate->substeps, MAX_SUBSTEPS));
        if (!candidate_fit(arena, calibration, fine, best))
            estimate->status = FIT_INACCURATE;
    }
    if (monitor_stopped(fitter->monitor))
        estimate->status = FIT_TIME_LIMIT;
}

static FitResult result_of(Arena *arena, const ParametricFit *fit, const Estimate *estimate) {
    const Fitter *fitter = &fit->calibration.fitter;
    double *values = RESERVE(arena, double, fit->request->fit_count);
    per_trajectory_typical(arena, fitter->flow, estimate, values);
    return (FitResult){.model = parametric_model(arena, fit->request, values),
                       .flow = fitter->flow,
                       .estimate = *estimate,
                       .iterations = fitter->iterations,
                       .optimizer = OPTIMIZER_LEVENBERG_MARQUARDT,
                       .curve = fitter->curve,
                       .known_starts = fit->calibration.known};
}

static ParametricFit continue_fit(Arena *arena, const TrainRequest *request, Records records,
                                  const ParametricFit *earlier, const Monitor *monitor) {
    const Fitter *before = &earlier->calibration.fitter;
    double *values = RESERVE(arena, double, request->fit_count);
    per_trajectory_typical(arena, before->flow, &earlier->search.best.estimate, values);
    const bool added_rows = earlier->added_rows && known_starts_add_rows(arena, &records);
    ParametricFit fit = create_fit(arena, request, records, values, monitor);
    fit.added_rows = added_rows;
    fit.calibration.fitter.curve = COPY(arena, LossCurve, before->curve, 1);
    fit.calibration.fitter.iterations = before->iterations;
    const Records *same = before->flow->records;
    if (records.run_count == same->run_count &&
        memcmp(records.runs, same->runs, (size_t)records.run_count * sizeof *records.runs) == 0) {
        CandidateFit warm = candidate_clone(arena, &fit.calibration, &earlier->search.best);
        warm.penalty = 1;
        if (candidate_fit(arena, &fit.calibration, calibration_resume(&records, &warm.estimate), &warm)) {
            start_choice_settle(arena, &fit.calibration, &warm);
            fit.search.best = warm;
        }
    }
    if (fit.search.best.estimate.window == 0)
        multistart_try(arena, &fit.calibration, &fit.search, calibration_schedule(&records), values);
    fit.search.guess_ran = true;
    fit.search.guess = earlier->search.guess;
    return fit;
}

/* On short windows, and with each blank function a straight line that starts at `constant` unless it has a
 * guess. */
static ParametricFit fit_lines(Arena *arena, const TrainRequest *request, const Records *records,
                               double constant, const Monitor *monitor) {
    ParametricFit fit =
        create_fit(arena, request_for_lines(arena, request, constant), *records, NULL, monitor);
    Schedule schedule = calibration_schedule(fit.calibration.fitter.flow->records);
    schedule.longest = LINE_GROWTH * schedule.shortest;
    schedule.first_iterations = schedule.last_iterations = SCAN_ITERATIONS;
    schedule.tolerance = LINE_TOLERANCE;
    candidate_fit(arena, &fit.calibration, schedule, &fit.search.best);
    return fit;
}

static const double *sizes_of(Arena *arena, const ParametricFit *lines, bool *all_matter) {
    const Calibration *calibration = &lines->calibration;
    const System *system = lines->request->system;
    const FunctionPrior *found = function_prior_find(arena, system, calibration->learned);
    const double *sizes =
        function_prior_sizes(arena, found, &calibration->fitter, &lines->search.best.estimate);
    *all_matter = true;
    for (int i = 0; i < found->count; i++)
        *all_matter &= sizes[found->functions[i].function - system->functions] > 0;
    return sizes;
}

/* An expert's demonstrations may show only controls, and perhaps the states at their ends. */
static bool shows_motion(const Records *records) {
    return windows_measured_rows(records) > 2 * records->run_count;
}

/* The states along the data: as they were measured, or else as the model runs from each start. */
static const double *follow_data(Arena *arena, const Records *records, const Model *model,
                                 const Monitor *monitor) {
    const Flow *flow = flow_create(arena, records, model, (Learned){.only_runs = true});
    Estimate estimate = estimate_create(arena, flow, NULL);
    estimate.integration = integration_by_rk4(FOLLOWING_SUBSTEPS);
    if (records->hidden_count > 0 || !shows_motion(records))
        estimate_run_freely(arena, flow, &estimate, windows_whole(records), 0, monitor);
    return estimate.path;
}

void parametric_fold_functions(Arena *arena, const Records *records, const Monitor *monitor, Model *model) {
    *model = fold_weights(arena, model);
    fold_data(arena, records, follow_data(arena, records, model, monitor), NULL, model);
}

/* A first fit shows where the functions' arguments lie, and how large their values are. At 0 a function may
 * be undefined in the equations, or have no effect, as in a product with another. */
const TrainRequest *parametric_start_functions(Arena *arena, const TrainRequest *request,
                                               const Records *records, const Monitor *monitor) {
    if (!shows_motion(records)) {
        const Model model = parametric_model(arena, request, parametric_guesses(arena, request));
        return request_after_lines(arena, request, &model, records,
                                   follow_data(arena, records, &model, monitor),
                                   NEW(arena, double, model.function_count));
    }
    const Monitor silent = monitor_silenced(monitor);
    bool all_matter;
    ParametricFit lines = fit_lines(arena, request, records, 0, &silent);
    const double *sizes = sizes_of(arena, &lines, &all_matter);
    if (!all_matter && !monitor_stopped(monitor)) {
        lines = fit_lines(arena, request, records, 1, &silent);
        sizes = sizes_of(arena, &lines, &all_matter);
    }
    const Flow *flow = lines.calibration.fitter.flow;
    double *values = RESERVE(arena, double, lines.request->fit_count);
    per_trajectory_typical(arena, flow, &lines.search.best.estimate, values);
    const Model model = parametric_model(arena, lines.request, values);
    return request_after_lines(arena, request, &model, flow->records, lines.search.best.estimate.path, sizes);
}

bool parametric_search(Arena *arena, const TrainRequest *request, const Records *records,
                       const ParametricFit *earlier, bool thorough, const Monitor *monitor,
                       ParametricFit **found, FitResult *result) {
    ParametricFit *fit = *found = NEW(arena, ParametricFit, 1);
    request = shared_first(arena, request);
    if (request_fits_functions(request))
        request = earlier ? earlier->request : parametric_start_functions(arena, request, records, monitor);
    *fit = earlier ? continue_fit(arena, request, *records, earlier, monitor)
                   : choose_opening(arena, request, records, monitor);
    if (earlier && thorough)
        try_guess(arena, fit);
    if (!earlier || (thorough && !multistart_is_decent(&fit->calibration, &fit->search)))
        random_starts_run(arena, &fit->calibration, &fit->search, request->seed);
    multistart_finish(arena, &fit->calibration, &fit->search);
    if (request->function_prior)
        function_prior_tune(arena, request->function_prior, &fit->calibration, &fit->search.best);
    sharpen(arena, &fit->calibration, &fit->search.best);
    *result = result_of(arena, fit, &fit->search.best.estimate);
    return result->estimate.window > 0 || monitor_stopped(monitor);
}

FitResult parametric_under_noise(Arena *arena, ParametricFit *fit) {
    ParametricFit own = *fit;
    Calibration *calibration = &own.calibration;
    CandidateFit plain = candidate_clone(arena, calibration, &fit->search.best);
    Estimate estimate = candidate_clone(arena, calibration, &plain).estimate;
    NoiseFit *noise = NEW(arena, NoiseFit, 1);
    *noise = noise_fit(arena, &calibration->fitter, own.search.guess, &estimate);
    if (start_choice_restore(arena, calibration, own.search.assumed, noise, &estimate, &plain)) {
        estimate = plain.estimate;
        *noise = noise_fit(arena, &calibration->fitter, own.search.guess, &estimate);
    }
    if (estimate.loss < fit->search.best.estimate.loss)
        candidate_copy(calibration, &(CandidateFit){estimate, plain.known, plain.penalty}, &fit->search.best);
    FitResult result = result_of(arena, &own, &estimate);
    result.noise = noise;
    return result;
}

static bool fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                FitResult *result) {
    ParametricFit *found;
    if (!parametric_search(arena, request, records, NULL, true, monitor, &found, result))
        return false;
    *result = parametric_under_noise(arena, found);
    return true;
}

const Learner PARAMETRIC_LEARNER = {check, fit};
