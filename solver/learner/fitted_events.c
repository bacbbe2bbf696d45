#include "learner/fitted_events.h"

#include "base/numbers.h"
#include "data/window_grid.h"

/* Round choices, between the work and how narrow a pulse may be: the cuts in the gap between two of a pulse's
 * events, and the most in an interval between rows. */
enum { CUTS_PER_GAP = 8, MOST_CUTS = 256 };
static const double NUDGE = 1e-4, SAME_TIME = 1e-9; /* of a parameter, and of an interval */

static Times events_at(Arena *arena, const TrainRequest *request, const Records *records,
                       const double *values) {
    const Model model = parametric_model(arena, request, values);
    return records_events(arena, records, model_settings(arena, &model, request->system));
}

static bool has_time(Times times, double time, double near) {
    const int last = signal_knot_before((Signal){.count = times.count, .times = times.items}, time + near);
    return last >= 0 && times.items[last] >= time - near;
}

/* Per event, a fitted parameter that moves it, or NULL. */
static const char **find_movers(Arena *arena, const TrainRequest *request, const Records *records,
                                double *guess, Times events, double near) {
    const char **movers = NEW(arena, const char *, events.count);
    for (int i = 0; i < request->fit_count && events.count > 0; i++) {
        const ArenaMark mark = arena_mark(arena);
        const double value = guess[i];
        guess[i] += NUDGE * (value == 0 ? 1 : value);
        const Times nudged = events_at(arena, request, records, guess);
        guess[i] = value;
        for (int j = 0; j < events.count; j++)
            if (!has_time(nudged, events.items[j], near))
                movers[j] = request->fit[i].name;
        arena_rewind(arena, mark);
    }
    return movers;
}

bool fitted_events_place(Arena *arena, const TrainRequest *request, Records *records, Error *error) {
    double *guess = parametric_guesses(arena, request);
    const Times events = events_at(arena, request, records, guess);
    const double interval = window_grid_mean_interval(records), near = SAME_TIME * interval;
    const char **movers = find_movers(arena, request, records, guess, events, near);
    Times cuts = {0};
    double covered = -INFINITY;
    for (int i = 0; i < events.count; i++) {
        const double time = events.items[i],
                     gap = i + 1 < events.count ? events.items[i + 1] - time : INFINITY;
        if (!movers[i])
            *PUSH(arena, cuts) = time;
        if (!movers[i] || !(gap > near && gap < interval) || movers[i + 1] == NULL)
            continue;
        const double spacing = gap / CUTS_PER_GAP;
        if (spacing < interval / MOST_CUTS)
            return error_invalid(
                error, movers[i],
                "'%s' moves a pulse at t = %g that is too short to fit on rows %g apart; give "
                "it a fixed value, or widen the pulse",
                movers[i], time, interval);
        const double start = greater(time - interval, covered);
        for (int j = 1; j <= (int)((time + interval - start) / spacing); j++)
            *PUSH(arena, cuts) = covered = start + j * spacing;
    }
    times_sort(cuts);
    records->events = cuts;
    return true;
}
