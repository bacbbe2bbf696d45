#include "train/train.h"

#include <string.h>

#include "base/numbers.h"
#include "data/reading.h"
#include "data/selection.h"
#include "fit/schedule.h"
#include "hybrid/fold.h"
#include "laplace/parameter_spread.h"
#include "laplace/weight_spread.h"
#include "model/undefined.h"
#include "report/poor_fit.h"
#include "train/linear.h"
#include "train/minibatch.h"
#include "train/neural.h"
#include "train/parametric.h"
#include "train/reviewed_fit.h"

/* Seconds past the deadline in which the model may still be scored. Longer scores more rows, but is later. */
static const double GRACE = 0.4;

/* Matrices over all weights that are held at once, in finding a covariance and folding it into the functions.
 */
enum { COVARIANCE_COPIES = 12 };

static const Learner *learner_for(const TrainRequest *request) {
    static const Learner *const LEARNERS[MODEL_KIND_COUNT] = {&PARAMETRIC_LEARNER, &NEURAL_LEARNER,
                                                              &LINEAR_LEARNER};
    return LEARNERS[request->kind];
}

/* A network takes too long to be fitted more than once. A small one is quick only if no state is hidden. */
static const Learner *pilot_for(const TrainRequest *request, const Records *records) {
    return request->kind != MODEL_NEURAL ? NULL
           : records->hidden_count > 0   ? &LINEAR_LEARNER
                                         : &NEURAL_LEARNER;
}

static bool check_start(const TrainRequest *request, Error *error) {
    if (!request->start_from)
        return true;
    if (request->start_from->kind != request->kind)
        return error_invalid(error, "start_from", "start_from must be a %s model, like the one to train",
                             MODEL_KIND_NAMES[request->kind]);
    Error cause;
    return model_check(request->start_from, request->system, &cause) ||
           error_invalid(error, "start_from", "start_from does not fit the system: %.400s", cause.message);
}

static bool check_options(const TrainRequest *request, Error *error) {
    if (request->start == START_INITIAL && (request->kind == MODEL_LINEAR || request->free_order))
        return error_invalid(error, "start",
                             "a black box chooses its own states, so its starts are fitted; leave start out");
    const char *option = minibatch_option_given(request->minibatch);
    if (option && request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT)
        return error_invalid(error, option, "%s is for the optimizers that use minibatches, such as adam",
                             option);
    if (request->optimizer > OPTIMIZER_LEVENBERG_MARQUARDT)
        option = "optimizer";
    if (request->validation)
        option = "validation";
    return !option || request->kind == MODEL_NEURAL ||
           error_invalid(error, option,
                         "parameters are fitted by Levenberg-Marquardt to all the data; leave %s out",
                         option);
}

static bool check_informative(const Records *records, Error *error) {
    if (records->channel_count == 0)
        return error_invalid(error, "dataset",
                             "no column measures a state or an output, or any that does is empty; name one "
                             "after a state such as '%s', or "
                             "match it with \"columns\"",
                             records->hidden[0]);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row < run->end; row++)
            if (records->time[row] > records->time[run->first] &&
                records_measured_count(records, row, false) > 0)
                return true;
    return error_invalid(
        error, "dataset",
        "no trajectory has a measurement after its start, so there is no motion to learn from");
}

/* Continuing a network on several data sets is taken for a round of the best-guess loop. */
static bool keeps_to_bounds(const TrainRequest *request) {
    return request->focus == FOCUS_AUTO ? model_network(request->start_from) && request->data.table_count > 1
                                        : request->focus == FOCUS_BOUNDS;
}

static bool set_known_noise(const TrainRequest *request, Records *records, Error *error) {
    for (int i = 0; i < request->noise_count; i++) {
        const NamedValue noise = request->noise[i];
        const int channel = names_require(NAMES(records->channels, records->channel_count), noise.name,
                                          "measured name", error);
        if (channel < 0) {
            error_in_field(error, noise.name);
            return error_in_field(error, "noise");
        }
        records->channels[channel].noise = noise.value;
    }
    return true;
}

bool train_read_data(Arena *arena, const TrainRequest *request, Records *records, Error *error) {
    return check_start(request, error) &&
           records_read(arena, request->system, request->start_from, &request->data, records, error) &&
           learner_for(request)->check(arena, request, records, error);
}

static bool prepare(Arena *arena, const TrainRequest *request, Records *records, Error *error) {
    if (!check_options(request, error) || !train_read_data(arena, request, records, error))
        return false;
    records->start = request->start;
    if (keeps_to_bounds(request))
        *records = records_near_bounds(arena, records);
    return check_informative(records, error) && set_known_noise(request, records, error);
}

bool train_validate(Arena *arena, const TrainRequest *request, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    Records records;
    const bool valid = prepare(arena, request, &records, error);
    arena_rewind(arena, mark);
    return valid;
}

/* Looks for an equation that is undefined on the data itself. */
static bool explain_blow_up(Arena *arena, const FitResult *fit, Integrator asked, const Monitor *monitor,
                            Error *error) {
    const Records *records = fit->flow->records;
    const System *system = records->system;
    const int n = system->spec.state_count, stride = 1 + records->rows / 1000;
    double *point = NEW(arena, double, system->symbol_count);
    row_copy(point + system->first_setting, model_settings(arena, &fit->model, system),
             system->setting_count);
    const ArenaMark mark = arena_mark(arena);
    const char *cause = NULL;
    const int rows = model_uses_equations(&fit->model) ? records->rows : 0;
    for (int row = 0; !cause && row < rows && !monitor_stopped(monitor); row += stride) {
        arena_rewind(arena, mark);
        row_copy(point, fit->estimate.path + (size_t)row * n, n);
        for (int i = 0; i < records->forcing_count; i++)
            point[records->forcing_symbols[i]] = records_forcing(records, row)[i];
        point[system->time_symbol] = records->time[row];
        cause = system_explain_undefined(arena, system, point, true, false);
    }
    return error_invalid(
        error, "model",
        "the model does not stay finite along the data, from any start that was tried: %.350s",
        cause ? cause
        : asked == INTEGRATOR_RK4
            ? "if it is stiff, leave the integrator at auto; or else give better guesses"
            : "give the parameters, and any hidden states, better guesses");
}

/* One that leaves at least so many seconds from now. */
static Monitor with_grace(const Monitor *monitor, double seconds) {
    Monitor lenient = monitor_silenced(monitor);
    if (lenient.deadline > 0)
        lenient.deadline = greater(lenient.deadline, clock_seconds() + seconds);
    return lenient;
}

static void assess_parameters(Arena *arena, const FitResult *fit, const Monitor *monitor,
                              TrainResult *result) {
    const int fitted = result->fitted = fit->flow->parameters;
    result->covariance = noise_covariance(arena, fit->noise, fit->flow, &fit->estimate, monitor);
    result->standard_errors = NEW(arena, double, fit->model.parameter_count);
    NameList *unidentifiable = &result->unidentifiable;
    unidentifiable->items = NEW(arena, const char *, fit->model.parameter_count);
    for (int i = 0; i < fitted; i++) {
        result->standard_errors[i] = sqrt(result->covariance[i * fitted + i]);
        if (isinf(result->standard_errors[i]))
            unidentifiable->items[unidentifiable->count++] = fit->model.parameters[i].name;
    }
}

static void add_findings(Arena *arena, const TrainRequest *request, const FitResult *fit,
                         const Monitor *monitor, TrainResult *result) {
    Findings *findings = &result->findings;
    *findings = findings_create(arena, fit->flow, &fit->estimate, fit->known_starts);
    if (request->kind != MODEL_PARAMETRIC)
        return;
    const double *settings = model_settings(arena, request->start_from, request->system);
    double *usual = RESERVE(arena, double, request->fit_count);
    for (int i = 0; i < request->fit_count; i++)
        usual[i] = settings[names_find(system_settings(request->system), fit->model.parameters[i].name)];
    findings_add_parameters(arena, fit->flow, &fit->estimate, result->standard_errors, usual, monitor,
                            findings);
    for (int i = 0; fit->noise->constant_errors && i < findings->own_count * fit->flow->records->run_count;
         i++)
        if (isfinite(findings->own_errors[i]) && fit->noise->constant_errors[i] > 0)
            findings->own_errors[i] = fit->noise->constant_errors[i];
    for (int i = 0; i < findings->own_count; i++)
        if (findings_unidentifiable(findings, i))
            result->unidentifiable.items[result->unidentifiable.count++] =
                fit->model.parameters[findings->shared_count + i].name;
}

static Uncertainty parameter_uncertainty(Arena *arena, const TrainRequest *request, const FitResult *fit,
                                         const TrainResult *result, const Monitor *monitor) {
    const System *system = request->system;
    Interval *bounds = RESERVE(arena, Interval, request->fit_count);
    for (int i = 0; i < request->fit_count; i++) {
        const NamedValue fitted = fit->model.parameters[i];
        const FittedParameter *asked =
            &request->fit[names_find(NAMES(request->fit, request->fit_count), fitted.name)];
        const bool delays =
            delays_use_parameter(&system->delays, names_find(system_settings(system), fitted.name));
        bounds[i] = (Interval){delays && fitted.value >= 0 ? greater(asked->min, 0) : asked->min, asked->max};
    }
    const ParameterEvidence evidence = {&fit->model,       request->start_from, fit->flow,
                                        &fit->estimate,    &result->findings,   bounds,
                                        result->covariance};
    return parameter_spread(arena, &evidence, monitor);
}

static void remove_items(void *items, size_t size, int total, int first, int count) {
    char *start = (char *)items + first * size;
    memmove(start, start + count * size, (total - first - count) * size);
}

/* From here on the weights are no parameters. They were the last of the shared ones. */
static void fold_functions(Arena *arena, const TrainRequest *request, const FitResult *fit,
                           TrainResult *result) {
    Findings *findings = &result->findings;
    result->model = fold_weights(arena, &result->model);
    fold_data(arena, fit->flow->records, fit->estimate.path, request->start_from, &result->model);
    const int weights = fit->model.parameter_count - result->model.parameter_count,
              kept = result->fitted - weights;
    remove_items(result->standard_errors, sizeof(double), fit->model.parameter_count, kept, weights);
    remove_items(findings->without_effect, sizeof(bool), result->fitted + findings->own_count, kept, weights);
    result->covariance = matrix_part(arena, (DenseMatrix){result->fitted, result->fitted, result->covariance},
                                     0, kept, 0, kept)
                             .at;
    findings->shared_count = result->fitted = kept;
}

/* A fit that was cut short says so, though it may have a reason too. The search for a bare log's black box is
 * meant to use its time. */
static void report_on(Arena *arena, const TrainRequest *request, const FitResult *fit, const Monitor *monitor,
                      TrainResult *result) {
    Monitor lenient = with_grace(monitor, GRACE / 2);
    const FreeFit free_fit = free_fit_run(arena, fit->flow, &fit->estimate, &lenient);
    result->rmse = free_fit.rmse;
    result->scored_rows = free_fit.rows;

    lenient = with_grace(&lenient, GRACE);
    const Records *records = fit->flow->records;
    Fitter fitter = {.flow = fit->noise ? fit->flow : flow_create(arena, records, &fit->model, (Learned){0}),
                     .monitor = &lenient};
    Estimate estimate = fit->estimate;
    const NoiseFit noise = fit->noise ? *fit->noise : noise_fit(arena, &fitter, NULL, &estimate);
    if (result->model.noise.measurement_count == 0)
        result->model.noise = report_noise_levels(arena, records, &noise);
    result->report = report_training(arena, fitter.flow, &estimate, &noise, free_fit, &lenient);
    if (noise.lacked_memory || result->review.lacked_memory)
        result->report.verdict =
            arena_printf(arena, "memory was too short to %s, so the fit may be biased; %s",
                         noise.lacked_memory ? "fit the noise" : "settle the log's outliers, gaps and holds",
                         result->report.verdict);
    result->report.reason = poor_fit_reason(arena, records, &result->report, fit->model.kind);
    const bool cut_short =
        estimate.status == FIT_STALLED || (estimate.status == FIT_TIME_LIMIT && !request->free_order);
    if (result->report.reason && !cut_short)
        result->status = FIT_STATUS_NAMES[FIT_POOR];
}

bool train(Arena *arena, const TrainRequest *asked, const Monitor *monitor, TrainResult *result,
           Error *error) {
    Records records;
    FitResult fit;
    LogReview review;
    TrainRequest *request = COPY(arena, TrainRequest, asked, 1);
    if (!prepare(arena, request, &records, error))
        return false;
    const ReviewedLearner learner = {learner_for(request), pilot_for(request, &records), prepare};
    if (!reviewed_fit(arena, learner, request, &records, monitor, &fit, &review))
        return explain_blow_up(arena, &fit, request->integrator, monitor, error);

    const Records *named = request->free_order ? fit.flow->records : &records; /* with the chosen states */
    *result = (TrainResult){.model = fit.model,
                            .rmse_count = records.channel_count,
                            .hidden = {named->hidden, named->hidden_count},
                            .ignored_columns = {records.ignored, records.ignored_count},
                            .review = review,
                            .status = FIT_STATUS_NAMES[fit.estimate.status],
                            .optimizer = fit.optimizer,
                            .selection = fit.selection,
                            .curve = fit.curve,
                            .rows = records.rows,
                            .held_back_rows = fit.held_back_rows,
                            .iterations = fit.iterations,
                            .integrator = fit.estimate.integration.integrator,
                            .substeps = fit.estimate.substeps,
                            .window = fit.estimate.window};
    const Monitor lenient = with_grace(monitor, GRACE);
    if (request->kind == MODEL_PARAMETRIC)
        assess_parameters(arena, &fit, &lenient, result);
    add_findings(arena, request, &fit, &lenient, result);
    if (request->kind == MODEL_PARAMETRIC)
        result->model.uncertainty = parameter_uncertainty(arena, request, &fit, result, &lenient);
    report_on(arena, request, &fit, &lenient, result);
    if (fit.model.function_count > 0)
        fold_functions(arena, request, &fit, result);
    const Monitor later = with_grace(monitor, GRACE);
    if (request->kind != MODEL_PARAMETRIC)
        result->model.uncertainty =
            weight_spread(arena, &fit.model, fit.flow->records, &fit.estimate, &later);
    const Monitor last = with_grace(monitor, GRACE / 4);
    result->baseline = request->with_baseline ? baseline_percent(arena, &fit, &last) : NULL;
    return !monitor_cancelled(monitor) || monitor_explain(monitor, error);
}

Model train_dry_run(Arena *arena, const TrainRequest *request) {
    Records records;
    FitResult fit;
    if (!prepare(arena, request, &records, &(Error){0}))
        return (Model){0};
    learner_for(request)->fit(arena, request, &records, &OUT_OF_TIME, &fit);
    const ArenaMark mark = arena_mark(arena);
    if (request->integrator == INTEGRATOR_RADAU && !request->system->spec.discrete)
        fit.estimate.integration = substeps_first_radau(1); /* `auto` does without it if memory is short */
    if (fit.optimizer == OPTIMIZER_LEVENBERG_MARQUARDT)
        schedule_dry_run(arena, fit.flow, &fit.estimate);
    else
        minibatch_dry_run(arena, &records, &fit.model, request->minibatch, &fit.estimate);
    arena_rewind(arena, mark);
    if (request->kind == MODEL_PARAMETRIC)
        noise_dry_run(arena, &(Fitter){.flow = fit.flow, .monitor = &OUT_OF_TIME}, &fit.estimate);
    if (request_fits_functions(request))
        arena_reserve(arena, (size_t)request->fit_count * request->fit_count,
                      COVARIANCE_COPIES * sizeof(double));
    findings_create(arena, fit.flow, &fit.estimate, NULL);
    free_fit_run(arena, fit.flow, &fit.estimate, &OUT_OF_TIME);
    fit.estimate.window = windows_longest_run(fit.flow->records);
    if (request->kind != MODEL_PARAMETRIC)
        weight_spread(arena, &fit.model, fit.flow->records, &fit.estimate, &OUT_OF_TIME);
    return fit.model;
}

static NameList copy_names(Arena *arena, NameList names) {
    return (NameList){COPY(arena, const char *, names.items, names.count), names.count};
}

TrainResult train_result_copy(Arena *arena, const TrainResult *training) {
    TrainResult copy = *training;
    copy.model = model_copy(arena, &training->model);
    copy.rmse = COPY(arena, NamedValue, copy.rmse, copy.rmse_count);
    copy.baseline = copy.baseline ? COPY(arena, NamedValue, copy.baseline, copy.rmse_count) : NULL;
    copy.hidden = copy_names(arena, copy.hidden);
    copy.ignored_columns = copy_names(arena, copy.ignored_columns);
    copy.standard_errors = COPY(arena, double, copy.standard_errors, copy.model.parameter_count);
    copy.covariance = COPY(arena, double, copy.covariance, (copy.fitted * copy.fitted));
    copy.report = report_copy(arena, &training->report);
    copy.unidentifiable = copy_names(arena, copy.unidentifiable);
    copy.review = review_copy(arena, copy.review);
    copy.findings = findings_copy(arena, &training->findings);
    copy.curve = COPY(arena, LossCurve, copy.curve, 1);
    return copy;
}
