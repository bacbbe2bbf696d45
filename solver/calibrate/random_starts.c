#include "calibrate/random_starts.h"

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/random.h"

enum {
    BATCH = 4,         /* starts side by side. It is fixed, so that no result depends on the cores */
    RESCUE_STARTS = 8, /* more would find more minima, but fail later */
    SURVEY_STARTS = 8, /* that look for a rival minimum, */
    MOST_STARTS =
        40, /* and if there is one: a basin that draws a fifth of them is missed once in 7,500 fits */
    ROUGH_ITERATIONS = 60,
    FEWEST_POSITIVE = 3, /* parameters: fewer seldom make a rate too fast or slow to matter */
    CONVINCING = 40,     /* measurements per parameter, with which errors that look like noise are noise */
};
static const double FAR_FROM_GUESS = 30; /* times; a round choice */
/* In rows times states times unknowns. Up to the first, starts run side by side; larger fits use the cores
 * themselves. The second counts each substep, and is for all of a survey's starts: about two seconds. */
static const double SMALL_FIT = 1e5, MOST_WORK = 1e6;
static const double VANISHED = 1e-15; /* of its guess: a logarithm that fell so far was on its way to 0 */
static const double ROUGH_TOLERANCE = 0.01; /* in log-likelihood; the best is polished */
/* Ratios of losses: that of two rough fits in one minimum, and the most for a minimum that rivals the best.
 */
static const double SAME_MINIMUM = 1.01, RIVAL = 2;

typedef struct {
    Schedule schedule;
    const double *values;
    const bool *logarithmic, *known;
    /* Its results. */
    CandidateFit candidate;
    bool ran;
    int iterations;
    LossCurve *curve;
} RandomStart;

typedef struct {
    Arena *arena;
    Calibration *calibration;
    Multistart *search;
    Calibration rough; /* what the starts share, which report nothing */
    Random random;
    RandomStart starts[BATCH];
    int done, agreed; /* starts so far, and those that ended in the best minimum */
    bool rivalled;
} StartSearch;

static double work_of(const Flow *flow) {
    return (double)flow->records->rows * flow->states * (flow->states + flow->parameters);
}

/* Rates whose sizes are unknown have minima wherever one is too fast or too slow to matter, and with little
 * data the errors there look like noise too. The signs are a wide range, or a value that ended far from its
 * guess; but with plenty of data, one that ended at 0 is a term that the plant lacks. */
static bool needs_survey(const Calibration *calibration, const Multistart *search) {
    const Fitter *fitter = &calibration->fitter;
    const Records *records = fitter->flow->records;
    const Estimate *best = &search->best.estimate;
    int positive = 0;
    bool uncertain = false, vanished = false;
    for (int i = 0; i < fitter->flow->parameters; i++) {
        const double value = best->parameters[i], guess = search->guess[i];
        if (guess <= 0 || value < 0 || prior_covers(fitter->flow->prior, i))
            continue;
        positive++;
        const bool unneeded = fitter->lower[i] == 0 && value < VANISHED * guess;
        vanished |= unneeded;
        uncertain |= fitter->logarithmic[i] || value > FAR_FROM_GUESS * guess ||
                     (FAR_FROM_GUESS * value < guess && !unneeded);
    }
    const bool plenty =
        (double)windows_measured_rows(records) * records->channel_count >= CONVINCING * positive;
    return (uncertain || (vanished && !plenty)) && positive >= FEWEST_POSITIVE && best->loss > EXACT_LOSS &&
           !(plenty && multistart_is_done(calibration, search));
}

static bool needs_rescue(const StartSearch *task) {
    return task->done < RESCUE_STARTS && !multistart_is_decent(task->calibration, task->search);
}

static bool wants_more(const StartSearch *task) {
    const Fitter *fitter = &task->calibration->fitter;
    const int limit = task->rivalled ? MOST_STARTS : task->agreed == task->done ? BATCH : SURVEY_STARTS;
    const double work = work_of(fitter->flow) * task->search->best.estimate.substeps;
    return !monitor_stopped(fitter->monitor) &&
           (needs_rescue(task) || (task->done < limit && (task->done + 1) * work <= MOST_WORK &&
                                   needs_survey(task->calibration, task->search)));
}

/* Each guess times a random factor. A rescue leans to small ones, which seldom blow up: from 0.1 to 3 at
 * first, and from 1e-4 to 100 in the end. A survey goes two or three decades either way; on STAT5, one in
 * four or five of those finds the optimum, and one in forty from anywhere in its ten decades.
 *
 * What cannot be negative is fitted in its logarithm, and in every second start so is what is guessed
 * positive. */
static RandomStart draw_start(StartSearch *task, int index) {
    const Calibration *calibration = task->calibration;
    const Fitter *fitter = &calibration->fitter;
    const bool rescue = needs_rescue(task), odd = index % 2;
    const double decades = rescue ? 1 + 3. * index / (RESCUE_STARTS - 1) : 2 + odd;
    double *values = RESERVE(task->arena, double, calibration_values(calibration));
    bool *logarithmic = NEW(task->arena, bool, calibration_values(calibration));
    for (int i = 0; i < calibration_values(calibration); i++) {
        const double guess = task->search->guess[i];
        const double factor =
            pow(10, random_uniform(&task->random, -decades, rescue ? decades / 2 : decades));
        const bool weight = prior_covers(fitter->flow->prior, i);
        logarithmic[i] = fitter->lower[i] >= 0 || (odd && guess > 0 && !weight);
        values[i] =
            weight ? guess : clamp((guess == 0 ? 0.01 : guess) * factor, fitter->lower[i], fitter->upper[i]);
    }
    Schedule schedule = calibration_schedule(fitter->flow->records);
    schedule.shortest = odd ? ONE_STEP : schedule.shortest;
    schedule.tolerance = ROUGH_TOLERANCE;
    schedule.last_iterations = ROUGH_ITERATIONS;
    return (RandomStart){schedule, values, logarithmic,
                         .known = odd ? task->search->best.known : task->search->assumed};
}

static void fit_start(Arena *arena, Calibration own, RandomStart *start) {
    own.fitter.curve = start->curve = NEW(arena, LossCurve, 1);
    own.fitter.logarithmic = start->logarithmic;
    calibration_assume(&own, start->known);
    start->candidate = candidate_create(arena, &own, start->values);
    start->ran = candidate_fit(arena, &own, start->schedule, &start->candidate);
    start->iterations = own.fitter.iterations;
}

static void fit_on_own_flow(Arena *arena, void *context, int item) {
    StartSearch *task = context;
    fit_start(arena, calibration_create(arena, &task->rough, task->rough.fitter.flow->records),
              &task->starts[item]);
}

static void fit_batch(void *context) {
    StartSearch *task = context;
    parallel_tasks(task->arena, BATCH, fit_on_own_flow, task);
}

/* A start that may be the best is polished first. */
static void take_result(StartSearch *task, RandomStart *start) {
    Fitter *fitter = &task->calibration->fitter;
    CandidateFit *found = &start->candidate, *best = &task->search->best;
    curve_append(fitter->curve, start->curve, fitter->iterations);
    fitter->iterations += start->iterations;
    task->done++;
    const double ratio = start->ran ? found->estimate.loss / best->estimate.loss : INFINITY;
    const bool same = ratio <= SAME_MINIMUM && ratio >= 1 / SAME_MINIMUM;
    task->agreed += same;
    task->rivalled |= !same && ratio < RIVAL && ratio > 1 / RIVAL;
    Schedule polish = calibration_resume(fitter->flow->records, &found->estimate);
    polish.progress[0] = polish.progress[1] =
        GUESS_PROGRESS + (1 - GUESS_PROGRESS) * task->done / (MOST_STARTS + BATCH);
    if (start->ran && candidate_is_better(found, best)) {
        for (int i = 0; i < fitter->flow->parameters; i++)
            if (fitter->lower[i] == 0 && found->estimate.parameters[i] < VANISHED * task->search->guess[i])
                found->estimate.parameters[i] = 0;
        candidate_fit(task->arena, task->calibration, polish, found);
        multistart_consider(task->arena, task->calibration, found, best);
    }
    monitor_report(fitter->monitor,
                   (Progress){fitter->phase, polish.progress[0], fitter->iterations, best->estimate.loss});
}

void random_starts_run(Arena *arena, Calibration *calibration, Multistart *search, uint64_t seed) {
    const Monitor silent = monitor_silenced(calibration->fitter.monitor);
    StartSearch task = {arena, calibration, search, *calibration, .random = {seed}};
    task.rough.fitter.monitor = &silent;
    task.rough.fitter.iterations = 0;
    const int count = work_of(calibration->fitter.flow) <= SMALL_FIT ? BATCH : 1;
    while (wants_more(&task)) {
        const ArenaMark mark = arena_mark(arena);
        for (int i = 0; i < count; i++)
            task.starts[i] = draw_start(&task, task.done + i);
        const bool fitted = count == BATCH && footprint_attempt(arena, fit_batch, &task);
        for (int i = 0; !fitted && i < count; i++)
            fit_start(arena, task.rough, &task.starts[i]);
        for (int i = 0; i < count; i++)
            take_result(&task, &task.starts[i]);
        arena_rewind(arena, mark);
    }
}
