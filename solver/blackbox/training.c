#include "blackbox/training.h"

#include "base/rows.h"
#include "blackbox/folds.h"
#include "blackbox/form.h"

enum {
    GROWTH = 4,
    MOST_ATTEMPTS = 3,
    /* Limits, which trade accuracy for time. */
    FIRST_ITERATIONS = 25,
    GROWING_ITERATIONS = 10,
    LAST_ITERATIONS = 35,
    REFINED_ITERATIONS = 6,
    /* For fits of starts alone. */
    START_WINDOW = 64,
    START_ITERATIONS = 8,
};
/* Relative gains in the cost that end a stage: on the way, and at the end. Round choices. */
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
            squares += square(step_log_trust(log, at) * (outputs[at] - candidate->outputs[at]) /
                              candidate->noise[at % log->outputs]);
    return sqrt(squares / windows_rows(windows) / log->outputs);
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
    const WindowStage stage = {spans_cut(arena, set.spans, length), iterations, tolerance,
                               set.recipe->strength};
    const bool finite = window_fit(arena, set.log, stage, set.monitor, candidate);
    candidate->window = spans_longest(stage.windows);
    arena_rewind(arena, mark);
    return finite;
}

/* Refines its steps, if halving them changes its latest run much. That falls as their fourth power. */
static bool refine_steps(Arena *arena, TrainingSet set, int length, CandidateNetwork *candidate) {
    if (set.log->discrete || candidate->substeps >= MOST_CANDIDATE_SUBSTEPS)
        return false;
    double difference;
    try_run(arena, set, length, 2, candidate, &difference);
    if (difference < ACCURACY || monitor_stopped(set.monitor))
        return false;
    const double factor = lesser(pow(difference / ACCURACY, 0.25), 3);
    candidate->substeps = clamp_to_int(ceil(factor * candidate->substeps), 1, MOST_CANDIDATE_SUBSTEPS);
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
    return !set.log->discrete && candidate->substeps < MOST_CANDIDATE_SUBSTEPS &&
           try_run(arena, set, length, 2, candidate, &unused) > SLIGHT_RISE * sqrt(linear * candidate->loss);
}

static int longest_window(TrainingSet set) {
    return min_int(set.recipe->longest_window, spans_longest(set.spans));
}

/* From windows of `*length` to the longest. False, with the length at which that happened, if it blows up or
 * falls behind its start. */
static bool grow(Arena *arena, TrainingSet set, int *length, CandidateNetwork *candidate) {
    const double linear = candidate->loss;
    if (!fit_length(arena, set, *length, FIRST_ITERATIONS, ROUGH_TOLERANCE, candidate))
        return false;
    if (leans_on_steps(arena, set, *length, linear, candidate)) {
        candidate->substeps *= 2;
        if (!fit_length(arena, set, *length, GROWING_ITERATIONS, ROUGH_TOLERANCE, candidate))
            return false;
    }
    while (*length < longest_window(set)) {
        double unused;
        *length = min_int(GROWTH * *length, longest_window(set));
        if (try_run(arena, set, *length, 1, candidate, &unused) >= SLIGHT_RISE * candidate->loss &&
            !(fit_length(arena, set, *length, GROWING_ITERATIONS, ROUGH_TOLERANCE, candidate) &&
              candidate->loss < linear))
            return false;
    }
    return candidate_refine(arena, set, *length, LAST_ITERATIONS, candidate);
}

/* Short windows let an unstable mode fit the data from their starts, and coarse steps may hide one. So after
 * a failure it starts again with the windows and the steps that showed it; and after ending with an unstable
 * linear part, with that part held. */
bool candidate_train(Arena *arena, const BlackBoxProblem *problem, TrainingSet set,
                     CandidateNetwork *candidate) {
    *candidate = candidate_start(arena, problem, set.recipe->start, set.recipe->hidden);
    if (!set.recipe->feedthrough)
        candidate_remove_feedthrough(candidate);
    if (set.recipe->integrator)
        candidate_isolate_integrator(candidate);
    const CandidateNetwork start = candidate_with_room(arena, candidate, set.log->rows, set.log);
    int first = set.recipe->first_window;
    for (int attempt = 1;; attempt++) {
        int length = first;
        const bool grown = grow(arena, set, &length, candidate);
        if (grown && candidate_is_stable(arena, set.log, candidate))
            return true;
        if (attempt == MOST_ATTEMPTS || monitor_stopped(set.monitor))
            return false;
        row_copy(candidate->weights, start.weights, (size_t)start.shape.weights);
        row_copy(candidate->path, start.path, (size_t)set.log->rows * start.shape.states);
        candidate->loss = start.loss;
        if (grown || attempt + 1 == MOST_ATTEMPTS)
            candidate_hold_modes(candidate);
        first = grown ? first : length;
    }
}

static bool fit_starts(Arena *arena, TrainingSet set, Windows windows, CandidateNetwork *candidate) {
    const WindowStage stage = {windows, START_ITERATIONS, ROUGH_TOLERANCE, .strength = 0};
    return window_fit(arena, set.log, stage, set.monitor, candidate);
}

bool candidate_run_from(Arena *arena, TrainingSet set, const double *state, CandidateNetwork *candidate) {
    const size_t n = (size_t)candidate->shape.states;
    const Windows heads = {COPY(arena, Span, set.spans.items, set.spans.count), set.spans.count, false};
    for (Span *head = heads.items; head < heads.items + heads.count; head++) {
        head->end = min_int(head->end, head->first + START_WINDOW * set.log->sparsity);
        row_copy(candidate->path + head->first * n, state, n);
    }
    return fit_starts(arena, set, heads, candidate) &&
           window_run(arena, set.log, set.spans, set.monitor, candidate);
}

void candidate_finish(Arena *arena, TrainingSet set, int length, int iterations,
                      CandidateNetwork *candidate) {
    candidate_hold_modes(candidate);
    CandidateNetwork next = candidate_with_room(arena, candidate, set.log->rows, set.log);
    double unused;
    if (fit_starts(arena, set, spans_cut(arena, set.spans, length), &next) &&
        candidate_refine(arena, set, length, iterations, &next) &&
        (length >= longest_window(set) || monitor_stopped(set.monitor) ||
         try_run(arena, set, longest_window(set), 1, &next, &unused) < SLIGHT_RISE * next.loss ||
         candidate_refine(arena, set, longest_window(set), iterations, &next)))
        *candidate = next;
}
