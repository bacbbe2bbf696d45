/* A false start makes a fit's errors large and correlated, and so hides from a test that allows for such
 * errors. Hence a lenient test frees the suspects first, and the real one is made on the errors that are then
 * left. */
#include "calibrate/start_choice.h"

#include <string.h>

#include "base/numbers.h"
#include "calibrate/start_evidence.h"
#include "fit/start_test.h"

enum { MOST_REFITS = 4 };          /* one or two do, unless a start is near the threshold */
static const double LENIENT = 0.6; /* of the threshold; a round choice */
static const double SPOILED =
    3; /* times the loss: fixing starts cost far more than the linearised model said */
static const double PLAINLY_ELSEWHERE = 0.5; /* of a channel's spread. It only saves a refit */

static void mark_declared(const Calibration *calibration, bool *known) {
    const Records *records = calibration->fitter.flow->records;
    const SystemSpec *spec = &records->system->spec;
    for (size_t at = 0; at < calibration_starts(calibration); at++)
        known[at] = records->start != START_FREE && start_is_declared(&spec->states[at % spec->state_count]);
}

int start_choice_given_up(const Calibration *calibration, const bool *known) {
    const SystemSpec *spec = &calibration->fitter.flow->records->system->spec;
    int count = 0;
    for (size_t at = 0; at < calibration_starts(calibration); at++)
        count += !known[at] && start_is_declared(&spec->states[at % spec->state_count]);
    return count;
}

void start_choice_assume(Arena *arena, const Calibration *calibration) {
    const Records *records = calibration->fitter.flow->records;
    const SystemSpec *spec = &records->system->spec;
    const size_t n = (size_t)spec->state_count;
    mark_declared(calibration, calibration->known);
    if (records->start != START_AUTO)
        return;
    double *numbers = RESERVE(arena, double, n), *evidence = RESERVE(arena, double, n);
    double *limits = RESERVE(arena, double, records->channel_count);
    row_fill(limits, records->channel_count, PLAINLY_ELSEWHERE);
    for (size_t i = 0; i < n; i++) /* an expression's value waits for the fit */
        numbers[i] = spec->states[i].start ? NAN : spec->states[i].initial;
    int elsewhere = 0;
    for (int run = 0; run < records->run_count; run++) {
        start_test_first_row(records, run, numbers, limits, evidence);
        bool far = false;
        for (size_t i = 0; i < n; i++)
            far |= evidence[i] > 1;
        for (size_t i = 0; far && i < n; i++)
            calibration->known[run * n + i] &= spec->states[i].start != NULL;
        elsewhere += far;
    }
    for (size_t at = 0; 2 * elsewhere > records->run_count && at < calibration_starts(calibration); at++)
        calibration->known[at] &= spec->states[at % n].start != NULL;
}

/* Each start that was given up must have earned the threshold. */
static double penalty_of(const Calibration *calibration, const bool *known, double inflation) {
    const Records *records = calibration->fitter.flow->records;
    const double evidence = start_choice_given_up(calibration, known) * start_test_threshold(records);
    const double errors = (double)windows_measured_rows(records) * records->channel_count;
    return exp(lesser(1, evidence * inflation / (2 * errors)));
}

void start_choice_settle(Arena *arena, Calibration *calibration, CandidateFit *candidate) {
    const Flow *flow = calibration->fitter.flow;
    const Records *records = flow->records;
    const size_t size = calibration_starts(calibration);
    const Estimate *estimate = &candidate->estimate;
    const ArenaMark mark = arena_mark(arena);
    bool *wanted = NEW(arena, bool, size);
    const int declared = start_choice_given_up(calibration, wanted);
    const int given_up = start_choice_given_up(calibration, candidate->known);
    if (records->start != START_AUTO || declared == 0 || estimate->window <= ONE_STEP ||
        (given_up == 0 && estimate->loss <= EXACT_LOSS)) {
        arena_rewind(arena, mark);
        return;
    }
    double *evidence = RESERVE(arena, double, size);
    const CandidateFit first = candidate_clone(arena, calibration, candidate);
    calibration_assume(calibration, candidate->known);
    for (int refits = 0; refits < MOST_REFITS; refits++) {
        const bool lenient = refits == 0 && given_up < declared;
        const double inflation =
            start_evidence(arena, &calibration->fitter, estimate, candidate->known, !lenient, evidence);
        if (isnan(inflation))
            break;
        candidate->penalty = penalty_of(calibration, candidate->known, inflation);
        mark_declared(calibration, wanted);
        start_test_decide(records, evidence, (lenient ? LENIENT : 1) * start_test_threshold(records), wanted);
        if (memcmp(wanted, candidate->known, size) == 0) {
            if (lenient && given_up > 0)
                continue;
            break;
        }
        if (memcmp(wanted, first.known, size) == 0 && given_up == 0) {
            candidate_copy(calibration, &first, candidate);
            break;
        }
        const CandidateFit before = candidate_clone(arena, calibration, candidate);
        memcpy(candidate->known, wanted, size);
        candidate->penalty = penalty_of(calibration, wanted, inflation);
        if (!candidate_fit(arena, calibration, calibration_resume(records, estimate), candidate) ||
            (!lenient && estimate->loss > SPOILED * before.estimate.loss)) {
            candidate_copy(calibration, &before, candidate);
            break;
        }
    }
    arena_rewind(arena, mark);
}
