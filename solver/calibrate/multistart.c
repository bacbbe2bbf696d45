#include "calibrate/multistart.h"

#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "calibrate/per_trajectory.h"
#include "calibrate/start_choice.h"

static const double LEAST_GAIN = 0.1; /* in log-likelihood: less is within the integration's error */
static const double WHITE = 3;        /* a correlation time: errors with a lag-one correlation under 1/2 */

Multistart multistart_create(Arena *arena, const Calibration *calibration, const double *guess) {
    return (Multistart){candidate_create(arena, calibration, guess), guess,
                        COPY(arena, bool, calibration->known, calibration_starts(calibration)), false};
}

/* Of two that fit alike, such as twins with two rates swapped, the earlier is nearer the guess. */
static bool beats(const Calibration *calibration, const CandidateFit *candidate, const CandidateFit *best) {
    const Records *records = calibration->fitter.flow->records;
    CandidateFit handicapped = *candidate;
    if (best->estimate.status == FIT_CONVERGED)
        handicapped.penalty *= exp(LEAST_GAIN / ((double)records->rows * records->channel_count));
    return candidate_is_better(&handicapped, best);
}

/* Only a fit that might be the best is worth the test of its starts. */
void multistart_consider(Arena *arena, Calibration *calibration, CandidateFit *candidate,
                         CandidateFit *best) {
    if (!beats(calibration, candidate, best))
        return;
    start_choice_settle(arena, calibration, candidate);
    if (beats(calibration, candidate, best))
        candidate_copy(calibration, candidate, best);
}

/* Under the starts that the calibration knows now. */
static bool try_start(Arena *arena, Calibration *calibration, Schedule schedule, const double *values,
                      CandidateFit *best) {
    const ArenaMark mark = arena_mark(arena);
    CandidateFit candidate = candidate_create(arena, calibration, values);
    const bool ran = candidate_fit(arena, calibration, schedule, &candidate);
    const bool fine = ran && !candidate.estimate.too_coarse;
    if (ran)
        multistart_consider(arena, calibration, &candidate, best);
    arena_rewind(arena, mark);
    return fine;
}

bool multistart_try(Arena *arena, Calibration *calibration, Multistart *search, Schedule schedule,
                    const double *values) {
    calibration_assume(calibration, search->assumed);
    return try_start(arena, calibration, schedule, values, &search->best);
}

/* Single steps do not count, since on them any model looks good. */
static bool is_fair(const Estimate *estimate) {
    return estimate->status == FIT_CONVERGED && estimate->window > ONE_STEP && estimate->loss <= POOR_LOSS;
}

/* Small independent errors are the sensors' noise, which no fit would lessen. */
bool multistart_is_done(const Calibration *calibration, const Multistart *search) {
    const Estimate *best = &search->best.estimate;
    return best->loss <= EXACT_LOSS || (is_fair(best) && best->correlation_time < WHITE) ||
           monitor_stopped(calibration->fitter.monitor);
}

bool multistart_is_decent(const Calibration *calibration, const Multistart *search) {
    bool decent = is_fair(&search->best.estimate);
    for (int i = 0; i < calibration->fitter.flow->records->channel_count; i++)
        decent &= search->best.estimate.noise[i] <= POOR_LOSS;
    return decent || multistart_is_done(calibration, search);
}

static Schedule between(Schedule schedule, double from, double to) {
    schedule.progress[0] = from;
    schedule.progress[1] = to;
    return schedule;
}

void multistart_from_guess(Arena *arena, Calibration *calibration, Multistart *search) {
    const Records *records = calibration->fitter.flow->records;
    const Estimate *best = &search->best.estimate;
    const Schedule usual = between(calibration_schedule(records), GUESS_PROGRESS, GUESS_PROGRESS);
    if (!multistart_is_done(calibration, search))
        search->guess_ran =
            multistart_try(arena, calibration, search, between(usual, 0, GUESS_PROGRESS), search->guess);
    if (!multistart_is_done(calibration, search)) { /* short windows can hide slow dynamics */
        Schedule longest = usual;
        longest.shortest = max_int(ONE_STEP, best->window);
        longest.longest = best->window > ONE_STEP ? best->window : usual.longest;
        calibration_assume(calibration, search->best.known);
        search->guess_ran |= try_start(arena, calibration, longest, search->guess, &search->best);
    }
    if (!multistart_is_done(calibration, search) && records_constant_states(records) > 0 &&
        best->window > 0) {
        double *typical = RESERVE(arena, double, calibration_values(calibration));
        per_trajectory_typical(arena, calibration->fitter.flow, best, typical);
        multistart_try(arena, calibration, search, usual, typical); /* for trajectories that lost their way */
    }
    const bool assumes = memchr(search->assumed, true, calibration_starts(calibration));
    if (!multistart_is_decent(calibration, search) && records->start == START_AUTO && assumes) {
        memset(calibration->known, 0,
               calibration_starts(calibration)); /* a false start may lead a fit astray */
        search->guess_ran |= try_start(arena, calibration, usual, search->guess, &search->best);
    }
}

void multistart_finish(Arena *arena, Calibration *calibration, Multistart *search) {
    CandidateFit *best = &search->best;
    Schedule fine = between(calibration_resume(calibration->fitter.flow->records, &best->estimate), 1, 1);
    fine.accuracy.max_substeps = MAX_SUBSTEPS;
    if (best->estimate.loss > POOR_LOSS && !search->guess_ran) {
        fine.shortest = ONE_STEP;
        multistart_try(arena, calibration, search, fine, search->guess);
    } else if (best->estimate.loss <= POOR_LOSS && best->estimate.too_coarse) {
        candidate_fit(arena, calibration, fine, best);
    }
    calibration_assume(calibration, best->known);
    if (monitor_stopped(calibration->fitter.monitor))
        best->estimate.status = FIT_TIME_LIMIT;
}
