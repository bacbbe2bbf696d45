#include "search/check_points.h"

#include "model/events.h"
#include "transcribe/pieces.h"

/* Each round cuts an excess by four or more, so a dozen are far more than any smooth limit needs. */
enum { MOST_ROUNDS = 12, MOST_DIVISIONS = 64 };
/* A solution tends to slip through halfway to the next point, which leaves a quarter of the excess. Past this
 * many times the tolerance, a moment therefore gets a point on either side too. */
static const double FLANKED = 8;
static const double DEEP_EXCESS = 100; /* times the tolerance, so a tenth of what matters to the limit */
/* Of the tolerance: excesses that are mended along with those that must be, to save a round. */
static const double NEARLY = 0.1;
static const double ACTIVE =
    1e-6; /* of a row's scale: a solution comes nearer than this to a limit that binds */

/* A point cuts the step of every scenario, and they tend to exceed a limit at much the same time. So each of
 * so many parts of a step gets one, at its worst excess, which mostly mends the others too. */
enum { STACKED_PARTS = 3 };

static bool is_curable(const Margin *margin) {
    return margin->penalty == 0 && !margin->equality && margin_is_broken(margin) && isfinite(margin->least);
}

/* The ends of the pieces at which a limit binds, or nearly. The rest can go without changing the solution. */
static void keep_active(Arena *arena, const Shooting *shooting, const double *w, Times *times) {
    const Program *program = shooting->program;
    const Term *path = &program->terms[TERM_PATH];
    for (int i = 0; i < path->constraints; i++) {
        const ConstraintRow *row = &shooting->constraints.rows[TERM_PATH].items[i];
        if (row->piece == 0 || row->piece == shooting->piece_count || !constraint_is_binding(row))
            continue;
        for (int k = 0, at = program_value_row(program, path, i); k < path->nodes; k++, at++)
            if (lesser(w[at] - program->lower[at], program->upper[at] - w[at]) < ACTIVE * program->scale[at])
                *PUSH(arena, *times) = shooting->pieces[row->piece].times[k];
    }
}

static void add_point(Arena *arena, const Shooting *shooting, double clock, bool flanked, Times *times) {
    const int step = shooting_step_at(shooting, clock);
    const Piece *piece = shooting_piece_at(shooting, step, clock);
    *PUSH(arena, *times) = clock;
    if (flanked) {
        *PUSH(arena, *times) = (piece->times[step] + clock) / 2;
        *PUSH(arena, *times) = (clock + piece->times[step] + piece->durations[step]) / 2;
    }
}

static int part_of(const Shooting *shooting, double clock) {
    const int step = shooting_step_at(shooting, clock);
    const double fraction = (clock - shooting->times[step]) / shooting->durations[step];
    return step * STACKED_PARTS + clamp_to_int(fraction * STACKED_PARTS, 0, STACKED_PARTS - 1);
}

/* Over its tolerance; 0 for a limit that is not enforced. */
static double excess_of(const CheckPoints *points, const Margins *margins, const Breach *breach) {
    return points->enforced[breach->limit] ? breach->amount / margins->items[breach->limit].tolerance : 0;
}

/* Per part of a step. */
static const double *worst_excesses(Arena *arena, const CheckPoints *points, const Shooting *shooting,
                                    const Margins *margins) {
    double *worst = NEW(arena, double, STACKED_PARTS * shooting->scenario->steps);
    for (int i = 0; i < margins->breaches.count; i++) {
        double *own = &worst[part_of(shooting, margins->breaches.items[i].clock)];
        *own = greater(excess_of(points, margins, &margins->breaches.items[i]), *own);
    }
    return worst;
}

static Times next_points(Arena *arena, const CheckPoints *points, const Shooting *shooting,
                         const NlpPoint *point, const Margins *margins) {
    Times times = {0};
    keep_active(arena, shooting, point->w, &times);
    const double *worst =
        shooting->scenario->stacked > 1 ? worst_excesses(arena, points, shooting, margins) : NULL;
    for (const Breach *breach = margins->breaches.items;
         breach < margins->breaches.items + margins->breaches.count; breach++) {
        const double excess = excess_of(points, margins, breach);
        if (excess > NEARLY && (!worst || excess >= worst[part_of(shooting, breach->clock)]))
            add_point(arena, shooting, breach->clock, excess > FLANKED, &times);
    }
    times_sort(times);
    return times;
}

bool check_points_update(Arena *arena, CheckPoints *points, const Shooting *shooting, const NlpPoint *point,
                         const Check *check, double accuracy) {
    const Margins *margins = &check->summary.margins;
    const bool mispriced =
        fabs(check->penalty_error) > accuracy * check->cost_magnitude && points->divisions < MOST_DIVISIONS;
    double excess = 0;
    for (int i = 0; i < margins->count; i++)
        if (is_curable(&margins->items[i]))
            excess = greater(-margins->items[i].least / margins->items[i].tolerance, excess);
    if ((excess == 0 && !mispriced) || (points->even && points->divisions == MOST_DIVISIONS) ||
        points->rounds == MOST_ROUNDS || shooting->ode.discrete)
        return false;

    bool added = false;
    if (!points->enforced)
        points->enforced = NEW(arena, bool, margins->count);
    for (int i = 0; i < margins->count; i++)
        if (is_curable(&margins->items[i]) || (mispriced && margins->items[i].excess > 0)) {
            added |= !points->enforced[i];
            points->enforced[i] = true;
        }
    /* A solution that slips between the points, wherever they are, needs them closer together everywhere. */
    if (mispriced || points->even || (!added && excess > points->excess / 2))
        points->divisions = min_int(2 * max_int(points->divisions, 1), MOST_DIVISIONS);
    if (!points->even)
        points->times = next_points(arena, points, shooting, point, margins);
    points->excess = excess;
    points->rounds++;
    return true;
}

bool check_points_passed_through(const CheckPoints *points) {
    return points->rounds > 0 && points->excess > DEEP_EXCESS;
}

Times check_points_breakpoints(Arena *arena, const CheckPoints *points, const Shooting *shooting,
                               double horizon) {
    const double unit = shooting->free_time ? horizon : 1;
    Times times = {0};
    events_list(arena, shooting->scenario, unit * *shooting->times,
                unit * shooting->times[shooting->scenario->steps], &times);
    for (int i = 0; i < times.count; i++)
        times.items[i] /= unit;
    for (int i = 0; i < points->times.count; i++)
        *PUSH(arena, times) = points->times.items[i];
    times_sort(times);
    return times;
}

int check_points_pieces(const CheckPoints *points, const Shooting *shooting, Times breakpoints) {
    return max_int(pieces_needed(shooting, breakpoints) + max_int(points->divisions - 1, 0),
                   points->least_pieces);
}
