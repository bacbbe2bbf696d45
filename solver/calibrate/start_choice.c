/* A false start makes a fit's errors large and correlated, and so hides from a test that allows for such
 * errors. Hence a lenient test frees the suspects first, and the real one is made on the errors that are then
 * left. */
#include "calibrate/start_choice.h"

#include <string.h>

#include "base/numbers.h"
#include "calibrate/start_evidence.h"
#include "fit/start_test.h"

enum { MOST_TESTS = 4 };           /* two or three do, unless a start is near the threshold */
static const double LENIENT = 0.6; /* of the threshold; a round choice */
/* A growth of the loss which shows that fixing starts cost far more than the linearised model said. */
static const double SPOILED = 3;
static const double PLAINLY_ELSEWHERE = 0.5; /* of a channel's spread. It only saves a refit */

/* In log-likelihood. With the filter's own charge for a free start, that makes about the usual threshold. */
static const double FREE_START_COST = 1;
enum { MOST_RETESTS = 16 }; /* each takes a few runs of the filter; so many false alarms are no chance */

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

/* One false start of a hidden state biases the parameters, which puts the true ones under suspicion too. If
 * all were freed, nothing might be left to tell that state's scale. So the least suspect stays for the real
 * test. */
static void keep_least_suspect(const Records *records, const double *evidence, const bool *known,
                               bool *passed) {
    const size_t n = (size_t)records->system->spec.state_count;
    for (int i = 0; records->run_count > 2 && i < records->hidden_count; i++) {
        size_t least = (size_t)names_find(system_states(records->system), records->hidden[i]);
        for (size_t at = least; at < n * records->run_count; at += n)
            if (known[at] && (!known[least] || evidence[at] < evidence[least]))
                least = at;
        passed[least] |= known[least];
    }
}

/* Writes the starts that pass the test, and sets the candidate's penalty for them. False if it could not be
 * made. */
static bool test_starts(Arena *arena, const Calibration *calibration, CandidateFit *candidate, bool lenient,
                        bool *passed) {
    const Records *records = calibration->fitter.flow->records;
    double *evidence = RESERVE(arena, double, calibration_starts(calibration));
    calibration_assume(calibration, candidate->known);
    const double inflation = start_evidence(arena, &calibration->fitter, &candidate->estimate,
                                            candidate->known, lenient, evidence);
    if (isnan(inflation))
        return false;
    mark_declared(calibration, passed);
    start_test_decide(records, evidence, (lenient ? LENIENT : 1) * start_test_threshold(records), inflation,
                      passed);
    if (lenient)
        keep_least_suspect(records, evidence, candidate->known, passed);
    candidate->penalty = penalty_of(calibration, passed, inflation);
    return true;
}

/* Leaves the candidate as it was, and is false, if that fit blows up or is spoiled. */
static bool refit_under(Arena *arena, Calibration *calibration, const bool *known, CandidateFit *candidate) {
    CandidateFit trial = candidate_clone(arena, calibration, candidate);
    memcpy(trial.known, known, calibration_starts(calibration));
    if (!candidate_fit(arena, calibration,
                       calibration_resume(calibration->fitter.flow->records, &trial.estimate), &trial) ||
        trial.estimate.loss > SPOILED * greater(candidate->estimate.loss, EXACT_LOSS))
        return false;
    candidate_copy(calibration, &trial, candidate);
    return true;
}

static void test_and_refit(Arena *arena, Calibration *calibration, CandidateFit *candidate) {
    const size_t size = calibration_starts(calibration);
    const CandidateFit first = candidate_clone(arena, calibration, candidate);
    const bool kept_all = start_choice_given_up(calibration, first.known) == 0;
    bool *passed = RESERVE(arena, bool, size), lenient = memchr(first.known, true, size);
    for (int test = 0; test < MOST_TESTS && test_starts(arena, calibration, candidate, lenient, passed);
         test++) {
        if (kept_all && memcmp(passed, first.known, size) == 0) {
            candidate_copy(calibration, &first, candidate);
            return;
        }
        if (memcmp(passed, candidate->known, size) == 0 ? !lenient
                                                        : !refit_under(arena, calibration, passed, candidate))
            return;
        lenient = false;
    }
}

void start_choice_settle(Arena *arena, Calibration *calibration, CandidateFit *candidate) {
    const Estimate *estimate = &candidate->estimate;
    const int given_up = start_choice_given_up(calibration, candidate->known);
    const bool kept_any = memchr(candidate->known, true, calibration_starts(calibration));
    if (calibration->fitter.flow->records->start != START_AUTO || estimate->window <= ONE_STEP ||
        (given_up == 0 && (!kept_any || estimate->loss <= EXACT_LOSS)))
        return;
    const ArenaMark mark = arena_mark(arena);
    test_and_refit(arena, calibration, candidate);
    arena_rewind(arena, mark);
}

static bool opens_stretch(Windows stretches, int row) {
    for (int i = 0; i < stretches.count; i++)
        if (stretches.items[i].first == row)
            return true;
    return false;
}

bool start_choice_restore(Arena *arena, Calibration *calibration, const bool *assumed, const NoiseFit *noise,
                          const Estimate *judged, CandidateFit *candidate) {
    const Records *records = calibration->fitter.flow->records;
    const int doubted =
        start_choice_given_up(calibration, candidate->known) - start_choice_given_up(calibration, assumed);
    if (!(noise->kind & NOISE_PROCESS) || doubted <= 0 || doubted > MOST_RETESTS)
        return false;
    double cost = noise_cost(arena, &calibration->fitter, judged, noise);
    bool *known = calibration->known, restores = false;
    for (size_t at = 0; isfinite(cost) && at < calibration_starts(calibration); at++) {
        if (known[at] || !assumed[at] ||
            !opens_stretch(noise->stretches, records->runs[at / records->system->spec.state_count].first))
            continue;
        known[at] = true;
        const double fixed = noise_cost(arena, &calibration->fitter, judged, noise);
        known[at] = fixed < cost + FREE_START_COST;
        cost = known[at] ? fixed : cost;
        restores |= known[at];
    }
    restores = restores && refit_under(arena, calibration,
                                       COPY(arena, bool, known, calibration_starts(calibration)), candidate);
    calibration_assume(calibration, candidate->known);
    return restores;
}
