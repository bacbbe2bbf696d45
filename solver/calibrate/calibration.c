#include "calibrate/calibration.h"

#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "data/logged_delays.h"

enum { HIDDEN_WINDOW = 32 }; /* rows: a hidden state needs some time to show in the measurements */
/* The shortest windows with a constant state. That is one of their unknowns, and single steps have none. */
enum { PAIR = 2 };
/* A diverging fit often turns fast, and so slow to integrate. Only the best fit gets more work than this. */
enum { SEARCH_SUBSTEPS = 32 };

Calibration calibration_create(Arena *arena, const Calibration *like, const Records *records) {
    Records *own = COPY(arena, Records, records, 1);
    if (records->delays) { /* whose dead times a fit writes */
        LoggedDelays *delays = COPY(arena, LoggedDelays, records->delays, 1);
        delays->times = COPY(arena, double, delays->times, delays->count);
        own->delays = delays;
    }
    Calibration calibration = *like;
    calibration.learned.known_starts = calibration.known =
        NEW(arena, bool, (size_t)records->run_count * records->system->spec.state_count);
    calibration.fitter.flow = flow_create(arena, own, like->model, calibration.learned);
    return calibration;
}

void calibration_assume(const Calibration *calibration, const bool *known) {
    memcpy(calibration->known, known, calibration_starts(calibration) * sizeof *known);
}

int calibration_values(const Calibration *calibration) {
    const Flow *flow = calibration->fitter.flow;
    return flow->parameters + records_constant_states(flow->records);
}

size_t calibration_starts(const Calibration *calibration) {
    const Flow *flow = calibration->fitter.flow;
    return (size_t)flow->records->run_count * flow->states;
}

CandidateFit candidate_create(Arena *arena, const Calibration *calibration, const double *values) {
    const Flow *flow = calibration->fitter.flow;
    const size_t n = (size_t)flow->states, constants = (size_t)records_constant_states(flow->records);
    const CandidateFit candidate = {estimate_create(arena, flow, values),
                                    COPY(arena, bool, calibration->known, calibration_starts(calibration)),
                                    1};
    for (int row = 0; constants > 0 && row < flow->records->rows; row++)
        row_copy(candidate.estimate.path + (row + 1) * n - constants, values + flow->parameters, constants);
    return candidate;
}

CandidateFit candidate_clone(Arena *arena, const Calibration *calibration, const CandidateFit *from) {
    CandidateFit clone = {estimate_create(arena, calibration->fitter.flow, from->estimate.parameters),
                          RESERVE(arena, bool, calibration_starts(calibration)), 1};
    candidate_copy(calibration, from, &clone);
    return clone;
}

void candidate_copy(const Calibration *calibration, const CandidateFit *from, CandidateFit *to) {
    estimate_copy(calibration->fitter.flow, &from->estimate, &to->estimate);
    memcpy(to->known, from->known, calibration_starts(calibration) * sizeof *to->known);
    to->penalty = from->penalty;
}

/* Errors grow with the windows, so a fit on longer ones wins unless it is poor. */
bool candidate_is_better(const CandidateFit *a, const CandidateFit *b) {
    const Estimate *longer = a->estimate.window > b->estimate.window ? &a->estimate : &b->estimate;
    if (a->estimate.window != b->estimate.window && longer->loss < POOR_LOSS)
        return longer == &a->estimate;
    return a->estimate.loss * a->penalty < b->estimate.loss * b->penalty;
}

bool candidate_fit(Arena *arena, Calibration *calibration, Schedule schedule, CandidateFit *candidate) {
    calibration_assume(calibration, candidate->known);
    return schedule_run(arena, &calibration->fitter, schedule, &candidate->estimate);
}

/* With few unknowns iterations are cheap, so the limits are generous. */
Schedule calibration_schedule(const Records *records) {
    const int shortest = records_constant_states(records) > 0 ? PAIR : ONE_STEP;
    return (Schedule){.shortest = records->hidden_count > 0 ? HIDDEN_WINDOW : shortest,
                      .longest = INT_MAX,
                      .first_iterations = 60,
                      .iterations = 40,
                      .last_iterations = 300,
                      .tolerance = 1e-4,
                      .accuracy = {0.01, SEARCH_SUBSTEPS}};
}

Schedule calibration_resume(const Records *records, const Estimate *estimate) {
    Schedule schedule = calibration_schedule(records);
    schedule.shortest = max_int(ONE_STEP, estimate->window);
    return schedule;
}
