#include "blackbox/folds.h"

#include "base/rows.h"

/* Round choices. A warm-up is as long as a prediction's by default. */
enum {
    FEWEST_HELD = 12,
    SHORTEST_PIECE = 250, /* rows, unless only one is held back; shorter runs hide slow errors */
    MOST_PIECES = 2,
    WARMUP = 50,
    WARMUP_ITERATIONS = 10,
};

typedef LIST(Span) SpanList;

static Windows windows_of(SpanList list) {
    return (Windows){list.items, list.count, false};
}

Windows spans_cut(Arena *arena, Windows spans, int length) {
    SpanList cut = {0};
    for (const Span *span = spans.items; span < spans.items + spans.count; span++) {
        const long rows = span->end - span->first, pieces = (rows + length - 1) / length;
        for (long i = 0; i < pieces; i++)
            *PUSH(arena, cut) =
                (Span){span->first + (int)(i * rows / pieces), span->first + (int)((i + 1) * rows / pieces)};
    }
    return windows_of(cut);
}

int spans_longest(Windows spans) {
    int longest = 0;
    for (int i = 0; i < spans.count; i++)
        longest = max_int(longest, spans.items[i].end - spans.items[i].first);
    return longest;
}

/* The log is cut into periods, and the same part of each is held back. The first fold has their ends. */
static bool is_held(int row, int rows, double fraction, int index) {
    const int periods = clamp_to_int(fraction * rows / SHORTEST_PIECE, 1, MOST_PIECES);
    const double phase = fmod((row + 0.5) * periods / rows + 2 * index * fraction, 1);
    return phase >= 1 - fraction;
}

Fold fold_create(Arena *arena, const StepLog *log, double fraction, int index) {
    SpanList training = {0}, warmups = {0}, runs = {0}, scored = {0};
    for (const Span *run = log->runs; run < log->runs + log->run_count; run++)
        for (int first = run->first, end; first < run->end; first = end) {
            const bool held = is_held(first, log->rows, fraction, index);
            for (end = first + 1; end < run->end && is_held(end, log->rows, fraction, index) == held;)
                end++;
            const int warmup = clamp_to_int((run->end - run->first) / 4., 1, WARMUP * log->sparsity);
            const int start = max_int(run->first, first - warmup);
            if (!held || start + warmup >= end) {
                if (first > run->first && training.count > 0 &&
                    training.items[training.count - 1].end == first)
                    training.items[training.count - 1].end = end;
                else
                    *PUSH(arena, training) = (Span){first, end};
                continue;
            }
            *PUSH(arena, warmups) = (Span){start, start + warmup};
            *PUSH(arena, runs) = (Span){start, end};
            *PUSH(arena, scored) = (Span){start + warmup, end};
        }
    int measured = 0;
    for (int i = 0; i < scored.count; i++)
        for (const double *value = step_log_measured(log, scored.items[i].first);
             value < step_log_measured(log, scored.items[i].end); value++)
            measured += !isnan(*value);
    if (measured < FEWEST_HELD || training.count == 0)
        return (Fold){.training = {log->runs, log->run_count, false}};
    return (Fold){windows_of(training), windows_of(warmups), windows_of(runs), windows_of(scored)};
}

/* Rows that were not trained on have only the linear model's states, whose meaning has changed since. So a
 * warm-up there starts from a state that the candidate was in, if that ends better. */
static bool warm_up(Arena *arena, const StepLog *log, const Fold *fold, const Monitor *monitor,
                    CandidateNetwork *candidate) {
    const size_t n = (size_t)candidate->shape.states;
    const WindowStage stage = {fold->warmups, WARMUP_ITERATIONS, .tolerance = 1e-3};
    CandidateNetwork other = candidate_with_room(arena, candidate, log->rows, log);
    for (int i = 0; i < stage.windows.count; i++)
        row_copy(other.path + stage.windows.items[i].first * n, candidate->path + fold_trained_row(fold) * n,
                 n);
    const bool own = window_fit(arena, log, stage, monitor, candidate);
    if (!window_fit(arena, log, stage, monitor, &other))
        return own;
    for (Span *span = stage.windows.items; span < stage.windows.items + stage.windows.count; span++) {
        const Windows one = {span, 1, false};
        if (!own ||
            window_loss(log, other.outputs, one, NULL) < window_loss(log, candidate->outputs, one, NULL))
            row_copy(candidate->path + span->first * n, other.path + span->first * n, n);
    }
    return true;
}

double fold_score(Arena *arena, const StepLog *log, const Fold *fold, const Monitor *monitor,
                  CandidateNetwork *candidate) {
    const ArenaMark mark = arena_mark(arena);
    CandidateNetwork trial = candidate_with_room(arena, candidate, log->rows, log);
    const bool finite =
        warm_up(arena, log, fold, monitor, &trial) && window_run(arena, log, fold->runs, monitor, &trial);
    const double loss = finite ? window_loss(log, trial.outputs, fold->scored, NULL) : INFINITY;
    if (finite)
        row_copy(candidate->outputs, trial.outputs, (size_t)log->rows * log->outputs);
    candidate->work = trial.work;
    arena_rewind(arena, mark);
    return loss;
}
