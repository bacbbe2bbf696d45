#include "blackbox/training.h"

#include "base/rows.h"
#include "blackbox/folds.h"

enum {
    MOST_SUBSTEPS = 64,
    GROWTH = 4,
    MOST_ATTEMPTS = 3,
    /* Limits, which trade accuracy for time. */
    FIRST_ITERATIONS = 25,
    GROWING_ITERATIONS = 10,
    LAST_ITERATIONS = 25,
    REFINED_ITERATIONS = 6,
    /* Where only starts are fitted, windows can grow faster. */
    PATH_WINDOW = 64,
    PATH_GROWTH = 8,
    PATH_ITERATIONS = 8,
};
static const double ROUGH_TOLERANCE = 2e-3, TOLERANCE = 5e-4;
/* Longer windows that raise the loss by less than this have little to teach. */
static const double SLIGHT_RISE = 1.1;
/* Of the integration's errors over the fit's. It adds under 5% to them. */
static const double ACCURACY = 0.3;

/* The root mean square difference of two sets of outputs, over the candidate's errors. */
static double relative_difference(const StepLog *log, Windows windows, const CandidateNetwork *candidate,
                                  const double *outputs) {
    double squares = 0;
    for (const Span *span = windows.items; span < windows.items + windows.count; span++)
        for (size_t at = (size_t)span->first * log->outputs; at < (size_t)span->end * log->outputs; at++)
            squares += square((outputs[at] - candidate->outputs[at]) / candidate->noise[at % log->outputs]);
    return sqrt(squares / spans_rows(windows) / log->outputs);
}

/* Runs a copy on windows of some length, with so many times the substeps. Returns its loss, and how much it
 * differs from the candidate's latest run; both are infinite if it blows up. */
static double try_run(Arena *arena, TrainingSet set, int length, int finer, CandidateNetwork *candidate,
                      double *difference) {
    const ArenaMark mark = arena_mark(arena);
    const Windows windows = spans_cut(arena, set.spans, length);
    CandidateNetwork copy = candidate_with_room(arena, candidate, set.log->rows, set.log);
    copy.substeps *= finer;
    const bool finite = window_run(arena, set.log, windows, set.monitor, &copy);
    const double loss = finite ? window_loss(set.log, copy.outputs, windows, NULL) : INFINITY;
    *difference = finite ? relative_difference(set.log, windows, candidate, copy.outputs) : INFINITY;
    candidate->work = copy.work;
    arena_rewind(arena, mark);
    return loss;
}

static bool fit_length(Arena *arena, TrainingSet set, int length, int iterations, double tolerance,
                       CandidateNetwork *candidate) {
    const ArenaMark mark = arena_mark(arena);
    const WindowStage stage = {spans_cut(arena, set.spans, length), iterations, tolerance, set.strength};
    const bool finite = window_fit(arena, set.log, stage, set.monitor, candidate);
    candidate->window = spans_longest(stage.windows);
    arena_rewind(arena, mark);
    return finite;
}

/* Refines its steps, if halving them changes its latest run much. That falls as their fourth power. */
static bool refine_steps(Arena *arena, TrainingSet set, int length, CandidateNetwork *candidate) {
    if (set.log->discrete || candidate->substeps >= MOST_SUBSTEPS)
        return false;
    double difference;
    try_run(arena, set, length, 2, candidate, &difference);
    if (difference < ACCURACY || monitor_stopped(set.monitor))
        return false;
    const double factor = lesser(pow(difference / ACCURACY, 0.25), 3);
    candidate->substeps = clamp_to_int(ceil(factor * candidate->substeps), 1, MOST_SUBSTEPS);
    return true;
}

/* Fits it, and refines its steps until they are accurate. */
static bool candidate_refine(Arena *arena, TrainingSet set, int length, int iterations,
                             CandidateNetwork *candidate) {
    bool finite = fit_length(arena, set, length, iterations, TOLERANCE, candidate);
    while (finite && refine_steps(arena, set, length, candidate))
        finite = fit_length(arena, set, length, REFINED_ITERATIONS, TOLERANCE, candidate);
    return finite;
}

/* Whether it owes much of its gain over the linear model to the errors of its steps. Slighter ones are left
 * until the end, since coarse steps are cheap. */
static bool leans_on_steps(Arena *arena, TrainingSet set, int length, double linear,
                           CandidateNetwork *candidate) {
    double unused;
    return !set.log->discrete && candidate->substeps < MOST_SUBSTEPS &&
           try_run(arena, set, length, 2, candidate, &unused) > SLIGHT_RISE * sqrt(linear * candidate->loss);
}

/* From windows of `*length` to free runs. False, with the length at which that happened, if it blows up or
 * falls behind its start. */
static bool grow(Arena *arena, TrainingSet set, int *length, CandidateNetwork *candidate) {
    const int longest = min_int(1e9, spans_longest(set.spans));
    const double linear = candidate->loss;
    if (!fit_length(arena, set, *length, FIRST_ITERATIONS, ROUGH_TOLERANCE, candidate))
        return false;
    if (leans_on_steps(arena, set, *length, linear, candidate)) {
        candidate->substeps *= 2;
        if (!fit_length(arena, set, *length, GROWING_ITERATIONS, ROUGH_TOLERANCE, candidate))
            return false;
    }
    while (*length < longest) {
        double unused;
        *length *= GROWTH;
        if (try_run(arena, set, *length, 1, candidate, &unused) >= SLIGHT_RISE * candidate->loss &&
            !(fit_length(arena, set, *length, GROWING_ITERATIONS, ROUGH_TOLERANCE, candidate) &&
              candidate->loss < linear))
            return false;
    }
    return candidate_refine(arena, set, *length, LAST_ITERATIONS, candidate);
}

/* Short windows let an unstable mode fit the data from their starts, and coarse steps may hide one. So after
 * a failure it starts again, with the windows and the steps that showed it. */
bool candidate_train(Arena *arena, TrainingSet set, int first, CandidateNetwork *candidate) {
    const CandidateNetwork start = candidate_with_room(arena, candidate, set.log->rows, set.log);
    for (int attempt = 1; !grow(arena, set, &first, candidate); attempt++) {
        if (attempt == MOST_ATTEMPTS || monitor_stopped(set.monitor))
            return false;
        row_copy(candidate->weights, start.weights, (size_t)start.shape.weights);
        row_copy(candidate->path, start.path, (size_t)set.log->rows * start.shape.states);
        candidate->loss = start.loss;
    }
    return true;
}

/* The states have changed their meaning in training, so the model's own free run is mostly a better guess of
 * them than the path that it has. */
static void guess_path(Arena *arena, TrainingSet set, const double *state, CandidateNetwork *candidate) {
    const ArenaMark mark = arena_mark(arena);
    CandidateNetwork own = candidate_with_room(arena, candidate, set.log->rows, set.log);
    for (int i = 0; i < set.spans.count; i++)
        row_copy(own.path + (size_t)set.spans.items[i].first * own.shape.states, state,
                 (size_t)own.shape.states);
    const bool ran = window_run(arena, set.log, set.spans, set.monitor, &own) &&
                     fit_length(arena, set, PATH_WINDOW, PATH_ITERATIONS, ROUGH_TOLERANCE, &own);
    if (ran && (own.loss < SLIGHT_RISE * candidate->loss ||
                !fit_length(arena, set, PATH_WINDOW, PATH_ITERATIONS, ROUGH_TOLERANCE, candidate) ||
                own.loss < candidate->loss))
        row_copy(candidate->path, own.path, (size_t)set.log->rows * own.shape.states);
    arena_rewind(arena, mark);
}

bool candidate_find_path(Arena *arena, TrainingSet set, int length, const double *state,
                         CandidateNetwork *candidate) {
    set.strength = 0;
    guess_path(arena, set, state, candidate);
    for (int part = PATH_GROWTH * PATH_WINDOW; part < length; part *= PATH_GROWTH)
        if (!fit_length(arena, set, part, PATH_ITERATIONS, ROUGH_TOLERANCE, candidate))
            return false;
    return fit_length(arena, set, length, PATH_ITERATIONS, ROUGH_TOLERANCE, candidate);
}

bool candidate_finish(Arena *arena, TrainingSet set, int length, int iterations,
                      CandidateNetwork *candidate) {
    const int longest = spans_longest(set.spans);
    double unused;
    if (!candidate_refine(arena, set, length, iterations, candidate))
        return false;
    return length >= longest || monitor_stopped(set.monitor) ||
           try_run(arena, set, longest, 1, candidate, &unused) < SLIGHT_RISE * candidate->loss ||
           candidate_refine(arena, set, longest, iterations, candidate);
}
