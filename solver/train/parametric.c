#include "train/parametric.h"

#include <limits.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "base/random.h"
#include "fit/schedule.h"
#include "kinks/switching.h"
#include "train/dead_time_scan.h"
#include "train/fitted_events.h"

/* Two attempts start from the guess, and the rest at random. More would find more minima, but fail later. */
enum { GUESS_ATTEMPTS = 2, ATTEMPTS = 10 };
enum { HIDDEN_WINDOW = 32 }; /* rows: a hidden state needs some time to show in the measurements */
/* A diverging fit often turns fast, and so slow to integrate. Only the best fit gets more work than this. */
enum { SEARCH_SUBSTEPS = 32 };
enum {
    SCAN_ITERATIONS = 20
}; /* on each length of window: enough to tell one dead time's basin from another's */
/* Losses that end the search at once, and that call for another start. A constant has a loss of 1. */
static const double EXACT = 1e-4, POOR = 0.3;
static const double WHITE = 3; /* a correlation time: errors with a lag-one correlation under 1/2 */

/* With few unknowns iterations are cheap, so the limits are generous. */
static const Schedule SCHEDULE = {.longest = INT_MAX,
                                  .first_iterations = 60,
                                  .iterations = 40,
                                  .last_iterations = 300,
                                  .tolerance = 1e-4,
                                  .accuracy = {0.01, SEARCH_SUBSTEPS}};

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
    if (request->fit_count > MAX_FITTED_PARAMETERS)
        return error_set(error, ERROR_TOO_LARGE, "there are %d parameters to fit, and the limit is %d",
                         request->fit_count, MAX_FITTED_PARAMETERS);
    for (int i = 0; i < request->fit_count; i++)
        if (!check_parameter(request, records, i, error))
            return error_in_field(error, request->fit[i].name);
    return true;
}

static bool check(Arena *arena, const TrainRequest *request, const Records *records, Error *error) {
    if (!request->system->dynamics)
        return model_check(NULL, request->system, error);
    if (check_fit(request, records, error) &&
        fitted_events_place(arena, request, COPY(arena, Records, records, 1), error))
        return true;
    error_in_field(error, "fit");
    return error_in_field(error, "model");
}

/* Another start: each guess times a random factor, from 0.1 to 3 at first and from 1e-4 to 100 in the end. */
static void draw_start(const Fitter *fitter, const double *guess, int attempt, Random *random,
                       double *parameters) {
    const double decades = 1 + 3. * (attempt - GUESS_ATTEMPTS) / (ATTEMPTS - GUESS_ATTEMPTS - 1);
    for (int i = 0; i < fitter->flow->parameters; i++) {
        const double factor = pow(10, random_uniform(random, -decades, decades / 2));
        parameters[i] = clamp((guess[i] == 0 ? 0.01 : guess[i]) * factor, fitter->lower[i], fitter->upper[i]);
    }
}

/* Errors grow with the windows, so a fit on longer ones wins unless it is poor. */
static bool is_better(const Estimate *a, const Estimate *b) {
    if (a->window != b->window && (a->window > b->window ? a : b)->loss < POOR)
        return a->window > b->window;
    return a->loss < b->loss;
}

/* The second attempt goes straight to the longest windows, since short ones can hide slow dynamics. */
static Schedule schedule_for(const Records *records, int attempt, const Estimate *best) {
    Schedule schedule = SCHEDULE;
    schedule.shortest = records->hidden_count > 0 && attempt % 2 == 0 ? HIDDEN_WINDOW : ONE_STEP;
    if (attempt == 1 && best->window > ONE_STEP)
        schedule.shortest = schedule.longest = best->window;
    schedule.progress[0] = 1 - pow(0.4, attempt);
    schedule.progress[1] = 1 - pow(0.4, attempt + 1);
    return schedule;
}

/* Fits from `start`, and keeps the result if it is best. False on a blow-up, or at the most substeps. */
static bool try_start(Arena *arena, Fitter *fitter, Schedule schedule, const double *start, Estimate *best) {
    const ArenaMark mark = arena_mark(arena);
    Estimate estimate = estimate_create(arena, fitter->flow, start);
    const bool ran = schedule_run(arena, fitter, schedule, &estimate);
    if (ran && is_better(&estimate, best))
        estimate_copy(fitter->flow, &estimate, best);
    arena_rewind(arena, mark);
    return ran && !estimate.too_coarse;
}

/* Whether to look no further. Small independent errors are the sensors' noise, which no fit would lessen.
 * Other errors must be small in every channel, and on more than single steps, where any model looks good. */
static bool is_good_enough(const Estimate *best, int channels, int attempt) {
    if (best->loss <= EXACT)
        return true;
    if (best->status != FIT_CONVERGED || best->window <= ONE_STEP || best->loss > POOR)
        return false;
    bool decent = attempt >= GUESS_ATTEMPTS;
    for (int i = 0; i < channels; i++)
        decent &= best->noise[i] <= POOR;
    return decent || best->correlation_time < WHITE;
}

typedef struct {
    Arena *arena;
    Fitter *fitter;
    Estimate *best;
} DeadTimeSearch;

static bool try_dead_times(void *context, const double *start) {
    const DeadTimeSearch *search = context;
    const Records *records = search->fitter->flow->records;
    Schedule schedule = schedule_for(records, 0, search->best);
    schedule.first_iterations = schedule.iterations = schedule.last_iterations = SCAN_ITERATIONS;
    schedule.progress[1] = 0;
    try_start(search->arena, search->fitter, schedule, start, search->best);
    return is_good_enough(search->best, records->channel_count, 0);
}

static Estimate search(Arena *arena, Fitter *fitter, const double *guess, uint64_t seed) {
    const Flow *flow = fitter->flow;
    Random random = {seed};
    Estimate best = estimate_create(arena, flow, guess);
    if (flow->edges) {
        dead_time_scan(arena, fitter, guess,
                       (StartTrial){try_dead_times, &(DeadTimeSearch){arena, fitter, &best}, &best});
        guess = COPY(arena, double, best.parameters, flow->parameters);
        if (best.status != FIT_CONVERGED) /* it was cut short */
            best = estimate_create(arena, flow, guess);
    }
    double *start = COPY(arena, double, guess, flow->parameters);
    bool guess_ran = false;
    int attempt = 0;
    for (; attempt < ATTEMPTS && !is_good_enough(&best, flow->records->channel_count, attempt) &&
           !monitor_stopped(fitter->monitor);
         attempt++) {
        if (attempt >= GUESS_ATTEMPTS)
            draw_start(fitter, guess, attempt, &random, start);
        guess_ran |= try_start(arena, fitter, schedule_for(flow->records, attempt, &best), start, &best) &&
                     attempt < GUESS_ATTEMPTS;
    }

    Schedule fine = schedule_for(flow->records, attempt, &best);
    fine.accuracy.max_substeps = MAX_SUBSTEPS;
    fine.shortest = max_int(ONE_STEP, best.window);
    if (best.loss > POOR && !guess_ran) {
        fine.shortest = ONE_STEP;
        try_start(arena, fitter, fine, guess, &best);
    } else if (best.loss <= POOR && best.too_coarse) {
        schedule_run(arena, fitter, fine, &best);
    }
    if (monitor_stopped(fitter->monitor))
        best.status = FIT_TIME_LIMIT;
    return best;
}

/* The search sees jumps in the equations widely blended, since sticking hides the way to better parameters.
 */
static void sharpen(Arena *arena, Fitter *fitter, const Model *model, Learned learned, Estimate *best) {
    while (learned.blur-- > 0 && best->window > 0 && !monitor_stopped(fitter->monitor)) {
        fitter->flow = flow_create(arena, fitter->flow->records, model, learned);
        Schedule fine = schedule_for(fitter->flow->records, ATTEMPTS, best);
        fine.accuracy.max_substeps = MAX_SUBSTEPS;
        fine.shortest = best->window;
        /* Sticking is stiff, and more so at each stage. */
        best->integration = substeps_may_use_radau(fitter)
                                ? substeps_first_radau(MAX_SUBSTEPS)
                                : integration_by_rk4(min_int(4 * best->substeps, MAX_SUBSTEPS));
        if (!schedule_run(arena, fitter, fine, best))
            best->status = FIT_INACCURATE;
    }
    if (monitor_stopped(fitter->monitor))
        best->status = FIT_TIME_LIMIT;
}

static bool is_dead_time(const System *system, int setting) {
    for (int i = 0; i < system->delays.count; i++) {
        const Operation time = graph_at(system->delays.times, system->delays.items[i].time);
        if (time.op == OP_INPUT && time.first_input == setting)
            return true;
    }
    return false;
}

static bool fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                FitResult *result) {
    const int count = request->fit_count;
    const double *settings = model_settings(arena, request->start_from, request->system);
    int *fitted = NEW(arena, int, count);
    double *guess = NEW(arena, double, 3 * count), *lower = guess + count, *upper = lower + count;
    for (int i = 0; i < count; i++) {
        const FittedParameter *parameter = &request->fit[i];
        fitted[i] = names_find(system_settings(request->system), parameter->name);
        lower[i] = is_dead_time(request->system, fitted[i]) ? clamp(0, parameter->min, parameter->max)
                                                            : parameter->min;
        upper[i] = parameter->max;
        guess[i] = parametric_guess(request, settings, i);
    }
    Records *own = COPY(arena, Records, records, 1);
    known_starts_add_rows(arena, own, fitted, count);
    fitted_events_place(arena, request, own, &(Error){0});
    const System *system = request->system;
    const Learned learned = {
        fitted, count,
        .blur = !system->spec.discrete && system_may_jump(arena, system, true) ? FLOW_MOST_BLUR : 0};
    Fitter fitter = {.flow = flow_create(arena, own, request->start_from, learned),
                     .integrator = request->integrator,
                     .lower = lower,
                     .upper = upper,
                     .monitor = monitor,
                     .discount = request->discount,
                     .curve = NEW(arena, LossCurve, 1),
                     .phase = "training"};
    Estimate best = search(arena, &fitter, guess, request->seed);
    sharpen(arena, &fitter, request->start_from, learned, &best);
    const NoiseFit noise = noise_fit(arena, &fitter, guess, &best);
    const Model model = parametric_model(arena, request, best.parameters);
    *result = (FitResult){model,
                          fitter.flow,
                          best,
                          fitter.iterations,
                          OPTIMIZER_LEVENBERG_MARQUARDT,
                          fitter.curve,
                          0,
                          COPY(arena, NoiseFit, &noise, 1)};
    return best.window > 0 || monitor_stopped(monitor);
}

const Learner PARAMETRIC_LEARNER = {check, fit};
