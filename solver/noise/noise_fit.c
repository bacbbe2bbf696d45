#include "noise/noise_fit.h"

#include "base/footprint.h"
#include "data/moments.h"
#include "fit/schedule.h"
#include "fit/uncertainty.h"
#include "network/network_weights.h"
#include "noise/averaging.h"
#include "noise/innovations.h"
#include "noise/level_guess.h"
#include "noise/scoring.h"
#include "noise/short_log.h"

/* Errors, in spreads, that are put down to the integration and to rounding. */
static const double EXACT = 1e-4;
enum {
    TESTED_ROWS = 20000,
    /* Measured rows. Fewer cannot tell one kind of noise from another, so the filter only says how much
     * each kind would widen the errors. */
    FEWEST_ROWS = 40,
    MOST_SHORT_LOG_PARAMETERS = 100, /* each mix of noise inverts their information three times */
    /* The kind of noise is chosen on a sample, which tells its levels to a few per cent. */
    LEAST_SAMPLE = 400,
    MOST_SAMPLE = 4000,
    START_ITERATIONS = 30,
    POLISH_ITERATIONS = 300,
};
static const double POLISH_TOLERANCE = 1e-4; /* both as in the last stage of a parametric fit */
/* Multiplications in one run of the filter, at some 2e9 a second: on the sample, and at most. */
static const double SAMPLE_WORK = 1e7, MOST_WORK = 1e9, MOST_NUMBERS = 32 << 20;
static const double POOR = 0.3; /* a loss at which the estimate may be in the wrong basin */
/* A gain in log-likelihood by process noise that is worth a closer look. One fit in twenty to white noise has
 * it. */
static const double HINT = 0.3;
/* Round choices: a ratio of free runs' errors that a user would notice, and of two noise levels that differ.
 */
static const double NOTICEABLY_WORSE = 1.05, ANOTHER_LEVEL = 2;

typedef struct {
    Arena *arena;
    Fitter *fitter;
    const double *guess;
    Estimate *estimate;
    NoiseFit *noise;
    LevelGuess first;
    FilterFit best, trial;
    FitAverage average;
    bool may_restart, restarts; /* from a better fit by least squares */
    const double *errors;       /* of the estimate */
    double freedom;             /* that its unknowns leave them */
} NoiseSearch;

static FilterFit filter_fit_create(Arena *arena, const Flow *flow) {
    return (FilterFit){.parameters = NEW(arena, double, flow->parameters),
                       .levels = levels_create(arena, flow),
                       .cost = INFINITY,
                       .path = RESERVE(arena, double, (size_t)flow->states * flow->records->rows),
                       .residuals = residuals_create(arena, flow->records),
                       .covariance = NEW(arena, double, (flow->parameters * flow->parameters))};
}

/* How many rows the filter can take, with so much work and the memory there is. */
static int affordable_rows(const NoiseSearch *search, NoiseKind kind, double work) {
    const Flow *flow = search->fitter->flow;
    const double numbers = lesser(MOST_NUMBERS, footprint_spare_numbers(search->arena));
    /* A wide network's derivatives outweigh the filter: a multiplication per weight, stage and direction. */
    const double passes = 4. * search->estimate->substeps * (1 + flow->states);
    const double per_row = innovations_work(flow, innovations_unknowns(search->arena, flow, kind)) +
                           (flow->network ? passes * network_weight_count(flow->network) : 0);
    return clamp_to_int(lesser(work / per_row, numbers / linearized_numbers(flow, search->estimate)), 0,
                        flow->records->rows);
}

static void try_kind(NoiseSearch *search, NoiseKind kind, const Estimate *start) {
    const Flow *flow = search->fitter->flow;
    FilterFit *trial = &search->trial;
    trial->kind = kind;
    row_copy(trial->parameters, start->parameters, flow->parameters);
    row_copy(trial->path, start->path, (size_t)flow->states * flow->records->rows);
    row_copy(trial->levels.all, search->first.levels.all, search->first.levels.count);
    if (!(kind & NOISE_COLOURED))
        row_clear(trial->levels.coloured, flow->records->channel_count);
    trial->least_process = search->first.least_process;
    if (!(kind & NOISE_PROCESS))
        row_copy(trial->levels.process, search->first.least_process, flow->states);
    scoring_run(search->arena, search->fitter, start, search->noise->stretches, search->first.scales, trial);
    average_add(&search->average, trial);
    if (trial->cost + trial->free_levels < search->best.cost + search->best.free_levels) { /* Akaike's rule */
        const FilterFit beaten = search->best;
        search->best = *trial;
        *trial = beaten;
    }
}

static bool has_parameters(const Flow *flow) {
    return flow->parameters + records_constant_states(flow->records) > 0;
}

/* A controller's filter has no coloured noise, so that is tried only for the sake of parameters. */
static NoiseKind richest_kind(const Flow *flow) {
    return has_parameters(flow) ? NOISE_BOTH : NOISE_PROCESS;
}

static void choose_kind(NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    const Estimate *estimate = search->estimate;
    try_kind(search, NOISE_PROCESS, estimate);
    if (search->guess && estimate->loss > POOR) {
        Estimate afresh = estimate_create(search->arena, flow, search->guess);
        afresh.integration = estimate->integration;
        try_kind(search, NOISE_PROCESS, &afresh);
    }
    if (richest_kind(flow) == NOISE_PROCESS)
        return;
    try_kind(search, NOISE_COLOURED, estimate);
    try_kind(search, NOISE_WHITE, estimate);
    if (!isfinite(search->best.cost))
        return;
    Estimate further = *estimate;
    further.parameters = search->best.parameters;
    if (records_constant_states(flow->records) > 0)
        further.path = search->best.path;
    try_kind(search, NOISE_BOTH, &further);
}

/* One that cannot move the estimate's parameters. */
static Fitter holding(const Fitter *fitter, const Estimate *estimate) {
    return (Fitter){.flow = fitter->flow,
                    .integrator = fitter->integrator,
                    .lower = estimate->parameters,
                    .upper = estimate->parameters,
                    .monitor = fitter->monitor,
                    .phase = fitter->phase,
                    .iterations = fitter->iterations};
}

/* The filter's parameters, with the starts that suit their free runs. */
static Estimate estimate_of(const NoiseSearch *search, bool with_constants) {
    const Flow *flow = search->fitter->flow;
    const Monitor silent = monitor_silenced(search->fitter->monitor);
    Estimate found = *search->estimate;
    found.parameters = search->best.parameters;
    found.path = COPY(search->arena, double, search->best.path, (size_t)flow->states * flow->records->rows);
    found.noise = COPY(search->arena, double, found.noise, flow->records->channel_count);
    Fitter fitter = holding(search->fitter, &found);
    fitter.monitor = &silent;
    fitter.holds_constants = with_constants;
    const FitStage stage = {.windows = schedule_windows(search->arena, flow->records, found.window),
                            .iterations = START_ITERATIONS,
                            .tolerance = 0.01};
    fit_stage(search->arena, &fitter, stage, &found);
    found.status =
        found.too_coarse && search->best.status == FIT_CONVERGED ? FIT_INACCURATE : search->best.status;
    return found;
}

/* Levels that the data does not bear out were given as weights, for a fit by least squares. */
static bool has_weights(const NoiseSearch *search) {
    const Records *records = search->fitter->flow->records;
    for (int i = 0; i < records->channel_count; i++) {
        const double given = records->channels[i].noise;
        if (given > 0 && fabs(log(noise_of_channel(search->noise, records, i) / given)) > log(ANOTHER_LEVEL))
            return true;
    }
    return false;
}

/* Where the model itself is at fault, the filter's likelihood buys better single steps with worse free runs,
 * which are what a plan needs. So it must converge, and leave only noise, or cost little, unless free runs
 * are biased by feedback or impossible. */
static bool prefers_filter(const NoiseSearch *search, const Estimate *found) {
    const Records *records = search->fitter->flow->records;
    const ResidualTests *tests = &search->noise->tests;
    if (has_weights(search) || search->best.status == FIT_TIME_LIMIT)
        return false;
    bool only_noise = true, worse = false;
    for (int i = 0; i < records->channel_count; i++) {
        /* Free runs that miss anyway are no reason to heed a test that may be a false alarm. */
        only_noise &= search->estimate->noise[i] > POOR
                          ? residuals_leave_noise(tests, i, 0)
                          : !tests->own_past[i].correlated && residuals_likeliest_input(tests, i) < 0;
        worse |= found->noise[i] > NOTICEABLY_WORSE * search->estimate->noise[i];
    }
    const bool settled = search->best.status == FIT_CONVERGED;
    return (settled && (only_noise || !worse)) || residuals_show_feedback(tests) ||
           found->window < windows_longest_run(records);
}

static void take_filter(const NoiseSearch *search) {
    NoiseFit *noise = search->noise;
    noise->tests = residuals_test(search->arena, search->fitter->flow->records, search->best.residuals,
                                  search->fitter->monitor);
    noise->kind = search->best.kind;
    noise->levels = search->best.levels;
    noise->path = search->best.path;
    noise->scales = search->first.scales;
}

/* The levels and tests are to be those of the estimate's own parameters. */
static void keep_estimate(NoiseSearch *search) {
    Fitter fitter = holding(search->fitter, search->estimate);
    row_copy(search->best.parameters, search->estimate->parameters, fitter.flow->parameters);
    scoring_run(search->arena, &fitter, search->estimate, search->noise->stretches, search->first.scales,
                &search->best);
    take_filter(search);
}

/* Goes on from the sample to as much of the data as it can. So much leaves no doubt of the kind of noise. */
static void fit_all_rows(NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    const Windows stretches = residuals_sample(search->arena, windows_whole(flow->records),
                                               affordable_rows(search, search->best.kind, MOST_WORK));
    if (windows_rows(stretches) <= windows_rows(search->noise->stretches))
        return;
    scoring_run(search->arena, search->fitter, search->estimate, stretches, search->first.scales,
                &search->best);
    if (!isfinite(search->best.cost))
        return;
    search->average = average_create(search->arena, flow->parameters);
    average_add(&search->average, &search->best);
}

/* The filter's own estimates of the constant states, per trajectory and then per state, with their variances
 * in `best`. NULL unless there are some, and it can follow whole trajectories. */
static const double *filter_constants(NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, count = (size_t)records_constant_states(records);
    if (count == 0 || affordable_rows(search, search->best.kind, MOST_WORK) < records->rows)
        return NULL;
    search->best.constant_variances = NEW(search->arena, double, (count * records->run_count));
    scoring_run(search->arena, search->fitter, search->estimate, windows_whole(records), search->first.scales,
                &search->best);
    double *values = RESERVE(search->arena, double, (count * records->run_count));
    for (int run = 0; run < records->run_count; run++)
        row_copy(values + run * count, search->best.path + records->runs[run].end * n - count, count);
    return isfinite(search->best.cost) ? values : NULL;
}

/* Where the estimate's values come from free runs, their errors include the distance to the filter's. */
static double *constant_errors(const NoiseSearch *search, const double *values, const double *variances) {
    const Flow *flow = search->fitter->flow;
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, count = (size_t)records_constant_states(records);
    double *errors = RESERVE(search->arena, double, (count * records->run_count));
    for (size_t at = 0; at < count * records->run_count; at++) {
        const size_t run = at / count, i = at % count;
        const double fitted = search->estimate->path[(records->runs[run].first + 1) * n - count + i];
        errors[i * records->run_count + run] = sqrt(variances[at] + square(fitted - values[at]));
    }
    return errors;
}

/* The filter's likelihood has fewer local minima, so it may show that least squares had stopped at one. */
static bool escapes_minimum(NoiseSearch *search, Estimate found) {
    if (!search->may_restart || !(NOTICEABLY_WORSE * found.loss < search->estimate->loss))
        return false;
    const Flow *flow = search->fitter->flow;
    const FitStage stage = {schedule_windows(search->arena, flow->records, found.window),
                            POLISH_ITERATIONS,
                            POLISH_TOLERANCE,
                            {1, 1}};
    fit_stage(search->arena, search->fitter, stage, &found);
    estimate_copy(flow, &found, search->estimate);
    return search->restarts = true;
}

static void take_covariance(const NoiseSearch *search) {
    const int count = search->fitter->flow->parameters;
    search->noise->covariance = RESERVE(search->arena, double, (count * count));
    average_covariance(&search->average, search->best.kind, search->estimate->parameters,
                       search->noise->covariance);
}

static void settle_parameters(NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    NoiseFit *noise = search->noise;
    if (noise->kind != NOISE_WHITE) {
        const double *constants = filter_constants(search), *variances = search->best.constant_variances;
        search->best.constant_variances = NULL;
        const Estimate found = estimate_of(search, constants != NULL);
        if (escapes_minimum(search, found))
            return;
        noise->refitted = prefers_filter(search, &found);
        if (noise->refitted)
            estimate_copy(flow, &found, search->estimate);
        else
            keep_estimate(search);
        noise->constant_errors = constants ? constant_errors(search, constants, variances) : NULL;
    }
    take_covariance(search);
}

/* The estimate's path is a run of the model only within its own windows, so the probe keeps to those. */
static bool needs_filter(const NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    if (!residuals_are_white(search->arena, flow->records, search->errors))
        return true;
    if (!has_parameters(flow) || search->estimate->window <= ONE_STEP)
        return false;
    const Windows windows = residuals_sample(
        search->arena, schedule_windows(search->arena, flow->records, search->estimate->window),
        windows_rows(search->noise->stretches));
    return scoring_probe(search->arena, search->fitter, search->estimate, windows, search->first.scales,
                         search->first.levels) > HINT;
}

/* On which the kind of noise is chosen; 0 if the filter cannot take enough. */
static int sample_rows(const NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    const NoiseKind richest = richest_kind(flow);
    const int least = min_int(LEAST_SAMPLE, flow->records->rows);
    if (affordable_rows(search, richest, MOST_WORK) < least)
        return 0;
    return max_int(least, min_int(MOST_SAMPLE, affordable_rows(search, richest, SAMPLE_WORK)));
}

/* The errors' own correlations mean little there, so the estimate gets the correlation time that would widen
 * variances as much. */
static void assess_short_log(const NoiseSearch *search) {
    const Flow *flow = search->fitter->flow;
    const ShortLog data = {flow, search->estimate, search->noise->stretches, search->first, search->freedom};
    double *covariance = RESERVE(search->arena, double, (flow->parameters * flow->parameters));
    const double inflation = short_log_covariance(search->arena, data, search->fitter->monitor, covariance);
    if (!isfinite(inflation))
        return;
    search->noise->covariance = covariance;
    search->estimate->correlation_time = greater(inflation, 1);
}

static void search_noise(void *context) {
    NoiseSearch *search = context;
    const Flow *flow = search->fitter->flow;
    const int rows = sample_rows(search);
    if (rows == 0) {
        search->noise->lacked_memory = affordable_rows(search, richest_kind(flow), INFINITY) <
                                       min_int(LEAST_SAMPLE, flow->records->rows);
        return;
    }
    search->noise->stretches = residuals_sample(search->arena, windows_whole(flow->records), rows);
    search->first = level_guess_create(search->arena, flow, search->estimate, search->errors);
    if (windows_measured_rows(flow->records) < FEWEST_ROWS) {
        assess_short_log(search);
        return;
    }
    if (!needs_filter(search))
        return;
    search->best = filter_fit_create(search->arena, flow);
    search->trial = filter_fit_create(search->arena, flow);
    search->average = average_create(search->arena, flow->parameters);
    choose_kind(search);
    const bool partial = windows_rows(search->noise->stretches) < flow->records->rows;
    if (!isfinite(search->best.cost))
        return;
    const bool for_parameters = has_parameters(flow) && !(partial && search->best.kind == NOISE_WHITE);
    if (for_parameters)
        fit_all_rows(search);
    take_filter(search);
    if (for_parameters)
        settle_parameters(search);
}

/* Takes the errors of the estimate's own windows for white noise. Returns them, or NULL if it was stopped. */
static const double *take_errors(Arena *arena, const Fitter *fitter, const Estimate *estimate,
                                 NoiseFit *noise, double *freedom) {
    const Records *records = fitter->flow->records;
    double *errors = residuals_create(arena, records);
    const ArenaMark mark = arena_mark(arena);
    const Windows windows =
        estimate->window > 0 ? schedule_windows(arena, records, estimate->window) : windows_whole(records);
    const EstimateRun run =
        estimate_run(arena, fitter->flow, estimate, residuals_sample(arena, windows, TESTED_ROWS),
                     estimate->integration, fitter->monitor);
    if (run.complete)
        residuals_take(run.rollout, errors);
    *freedom = run.rollout->structure.residuals - estimate_unknowns(run.rollout) +
               (fitter->flow->prior ? fitter->flow->prior->determined : 0);
    arena_rewind(arena, mark);
    noise->exact = run.finite;
    for (int i = 0; i < records->channel_count; i++) {
        const Moments moments = moments_of(errors + i, records->rows, records->channel_count);
        noise->levels.white[i] = moments.squares / moments.count + square(moments.mean);
        noise->exact &= !(noise->levels.white[i] > square(windows.anchored ? NOISELESS : EXACT));
    }
    return run.complete ? errors : NULL;
}

static NoiseFit fit_from(Arena *arena, Fitter *fitter, const double *guess, Estimate *estimate,
                         bool may_restart) {
    const Records *records = fitter->flow->records;
    NoiseFit plain = {.levels = levels_create(arena, fitter->flow),
                      .stretches = residuals_sample(arena, windows_whole(records), MOST_SAMPLE),
                      .path = estimate->path};
    double freedom;
    const double *errors = take_errors(arena, fitter, estimate, &plain, &freedom);
    if (!errors || plain.exact)
        return plain;
    const bool fitted = estimate->window > 0 || !has_parameters(fitter->flow);
    const int count = fitter->flow->parameters;
    const bool assessable = count > 0 && count <= MOST_SHORT_LOG_PARAMETERS && freedom >= 1;
    if (fitted && (windows_measured_rows(records) >= FEWEST_ROWS || assessable)) {
        NoiseFit filtered = plain;
        NoiseSearch search = {arena,
                              fitter,
                              guess,
                              estimate,
                              .noise = &filtered,
                              .errors = errors,
                              .freedom = freedom,
                              .may_restart = may_restart};
        const bool searched = footprint_attempt(arena, search_noise, &search);
        if (searched && filtered.tests.channels > 0)
            return search.restarts ? fit_from(arena, fitter, NULL, estimate, false) : filtered;
        plain.covariance = searched ? filtered.covariance : NULL;
        plain.lacked_memory = !searched || filtered.lacked_memory;
    }
    plain.tests = residuals_test(arena, records, errors, fitter->monitor);
    return plain;
}

NoiseFit noise_fit(Arena *arena, Fitter *fitter, const double *guess, Estimate *estimate) {
    return fit_from(arena, fitter, guess, estimate, true);
}

void noise_dry_run(Arena *arena, Fitter *fitter, Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Flow *flow = fitter->flow;
    NoiseSearch search = {arena, fitter, .estimate = estimate};
    const int rows = sample_rows(&search);
    if (rows > 0) {
        search.first = level_guess_create(arena, flow, estimate, residuals_create(arena, flow->records));
        search.best = filter_fit_create(arena, flow);
        search.trial = filter_fit_create(arena, flow);
        search.trial.kind = richest_kind(flow);
        scoring_run(arena, fitter, estimate, residuals_sample(arena, windows_whole(flow->records), rows),
                    search.first.scales, &search.trial);
    }
    arena_rewind(arena, mark);
}

double noise_cost(Arena *arena, const Fitter *fitter, const Estimate *estimate, const NoiseFit *noise) {
    const FilterFit fit = {noise->kind, estimate->parameters, noise->levels, .path = (double *)noise->path};
    return scoring_cost(arena, fitter, estimate, noise->stretches, noise->scales, &fit);
}

double noise_of_channel(const NoiseFit *noise, const Records *records, int channel) {
    return records->channels[channel].spread *
           sqrt(noise->levels.white[channel] + noise->levels.coloured[channel]);
}

double *noise_covariance(Arena *arena, const NoiseFit *noise, const Flow *flow, const Estimate *estimate,
                         const Monitor *monitor) {
    if (noise->covariance)
        return noise->covariance;
    const int size = flow->parameters * flow->parameters;
    double *covariance = RESERVE(arena, double, size);
    uncertainty_assess(arena, flow, estimate, monitor, covariance);
    bool correlated = noise->tests.channels == 0 && !noise->exact;
    for (int i = 0; i < noise->tests.channels; i++)
        correlated |= noise->tests.own_past[i].correlated;
    for (int i = 0; correlated && i < size; i++)
        covariance[i] *= clamp(estimate->correlation_time, 1, flow->records->rows);
    return covariance;
}
