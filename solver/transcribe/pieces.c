#include "transcribe/pieces.h"

#include <float.h>

/* Times that differ by less are one: a billionth of the step, or the rounding of a large clock. */
static double resolution(const Shooting *shooting, int step) {
    return 1e-9 * shooting->durations[step] + 4 * DBL_EPSILON * fabs(shooting->times[step + 1]);
}

/* Moves `next` past a step's breakpoints, and returns how many pieces they make. `ends` may be NULL. */
static int cut_step(const Shooting *shooting, int step, Times breakpoints, int *next, double *ends) {
    const double near = resolution(shooting, step), end = shooting->times[step + 1];
    double last = shooting->times[step];
    int count = 0;
    for (; *next < breakpoints.count && breakpoints.items[*next] < end - near; ++*next)
        if (breakpoints.items[*next] > last + near) {
            last = breakpoints.items[*next];
            if (ends)
                ends[count] = last;
            count++;
        }
    if (ends)
        ends[count] = end;
    return count + 1;
}

int pieces_needed(const Shooting *shooting, Times breakpoints) {
    int most = 1;
    for (int k = 0, next = 0; k < shooting->scenario->steps && next < breakpoints.count; k++)
        most = max_int(most, cut_step(shooting, k, breakpoints, &next, NULL));
    return most;
}

static void set_piece(const Shooting *shooting, const Piece *piece, int lane, double start, double duration,
                      double horizon) {
    const double unit = shooting->free_time ? horizon : 1;
    piece->times[lane] = start;
    if (shooting->piece_count > 1) /* else they are the steps' own */
        piece->durations[lane] = duration;
    if (piece->stretches)
        piece->stretches[lane] = pinning_stretch(shooting->pinning, start + duration / 2);
    if (piece->starts)
        piece->starts[lane] = unit * start;
    const bool sampled = shooting->scenario->system->spec.discrete;
    for (int i = 0; i < shooting->scenario->system->setting_count; i++) {
        const Signal signal = shooting->scenario->settings[i];
        const Line line =
            signal.times ? signal_line(signal, unit * start, sampled ? 0 : unit * duration) : (Line){0};
        if (signal.times)
            piece->values[i][lane] = line.value;
        if (piece->slopes[i])
            piece->slopes[i][lane] = line.slope;
    }
}

/* Gives the spare pieces, one at a time, to the stretch whose pieces are then the longest. */
static void share_out(const double *ends, int count, double start, int total, int *parts) {
    for (int i = 0; i < count; i++)
        parts[i] = 1;
    for (int spare = total - count; spare > 0; spare--) {
        int best = 0;
        double longest = -1;
        for (int i = 0; i < count; i++) {
            const double length = (ends[i] - (i ? ends[i - 1] : start)) / parts[i];
            best = length > longest ? i : best;
            longest = greater(length, longest);
        }
        parts[best]++;
    }
}

void pieces_fill(Arena *arena, const Shooting *shooting, Times breakpoints, double horizon) {
    const int steps = shooting->scenario->steps, total = shooting->piece_count;
    if (total == 1 && !shooting->pieces->stretches && !scenario_has_timed_settings(shooting->scenario))
        return; /* its rows are the steps' own */
    const ArenaMark mark = arena_mark(arena);
    double *ends = RESERVE(arena, double, total);
    int *parts = RESERVE(arena, int, total);
    for (int k = 0, next = 0; k < steps; k++) {
        const int count = cut_step(shooting, k, breakpoints, &next, ends);
        double start = shooting->times[k];
        share_out(ends, count, start, total, parts);
        const Piece *piece = shooting->pieces;
        for (int i = 0; i < count; i++) {
            for (int j = 0; j < parts[i]; j++) {
                const double length = total == 1 ? shooting->durations[k] : (ends[i] - start) / parts[i];
                set_piece(shooting, piece++, k, start + j * length, length, horizon);
            }
            start = ends[i];
        }
    }
    for (int k = steps; k < round_up(steps + 1, LANE_BLOCK); k++)
        for (int i = 0; i < total; i++)
            set_piece(shooting, &shooting->pieces[i], k, shooting->times[steps], 0, horizon);
    arena_rewind(arena, mark);
}
