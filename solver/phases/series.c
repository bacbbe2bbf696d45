#include "phases/series.h"

#include "phases/steps.h"

static bool is_shown(PhasedGrid grid, int step) {
    const Timeline *timeline = grid.scenario->timeline;
    const SystemSpec *spec = &grid.scenario->system->spec;
    const bool steered = spec->control_count > timeline_stretches(timeline);
    return !timeline_is_junction(timeline, step) ||
           phase_shows_junction(spec, (int)timeline->phase[step], steered ? grid.hold : HOLD_ZERO);
}

/* The step that a point goes with: the one that it begins, so that a node shows the phase that starts there.
 * Over a last junction it is the one that the point ends, for there is no such phase. */
static int step_of(PhasedGrid grid, Hold own, int point) {
    const int last = grid.scenario->steps - 1, degree = own == HOLD_QUADRATIC ? 2 : 1;
    const bool ends_last = own != HOLD_ZERO && point == degree * last && grid.scenario->timeline->closed;
    return ends_last ? last - 1 : min_int(point / degree, last);
}

static bool is_listed(PhasedGrid grid, Hold own, int point, bool with_junctions) {
    const int step = step_of(grid, own, point);
    return with_junctions ? is_shown(grid, step) : !timeline_is_junction(grid.scenario->timeline, step);
}

static int count_listed(PhasedGrid grid, Hold own, bool with_junctions) {
    int count = 0;
    for (int i = 0; i < hold_points(own, grid.scenario->steps); i++)
        count += is_listed(grid, own, i, with_junctions);
    return count;
}

bool phases_spread(Arena *arena, PhasedGrid grid, Hold own, const char *name, Signal *signal, Error *error) {
    if (signal->count <= 1 || signal->times)
        return true;
    const int points = hold_points(own, grid.scenario->steps), shown = count_listed(grid, own, true);
    const bool with_junctions = signal->count >= shown,
               with_end = own == HOLD_ZERO && signal->count == shown + 1;
    if (signal->count != shown + with_end && signal->count != count_listed(grid, own, false))
        return error_invalid(error, name, "'%s' has %d values; give one number, or %d for the phases' steps",
                             name, signal->count, shown);
    double *values = RESERVE(arena, double, points + 1);
    for (int i = 0, next = 0; i < points; i++) {
        const bool listed = is_listed(grid, own, i, with_junctions);
        values[i] = signal_at(*signal, next - (!listed && own == HOLD_ZERO));
        next += listed;
    }
    values[points] = signal->values[signal->count - 1];
    *signal = (Signal){values, .count = points + with_end};
    return true;
}

bool phases_spread_scenario(Arena *arena, Scenario *scenario, Hold hold, Error *error) {
    const System *system = scenario->system;
    const PhasedGrid grid = {scenario, hold};
    for (int i = 0; i < scenario->timeline->phase_setting; i++)
        if (!phases_spread(arena, grid, HOLD_ZERO, system->settings[i].name, &scenario->settings[i], error))
            return error_in_field(error, i < system->spec.parameter_count ? "parameters" : "inputs");
    for (int i = 0; scenario->min_series && i < system->first_setting; i++) {
        const char *name = system_variable(system, i)->name;
        if (!phases_spread(arena, grid, HOLD_ZERO, name, &scenario->min_series[i], error) ||
            !phases_spread(arena, grid, HOLD_ZERO, name, &scenario->max_series[i], error))
            return error_in_field(error, "bounds");
    }
    return true;
}

bool phases_spread_gradient(Arena *arena, PhasedGrid grid, bool of_control, const char *name, Signal *signal,
                            Error *error) {
    const Hold own = of_control ? grid.hold : HOLD_LINEAR;
    const int points = hold_points(own, grid.scenario->steps), shown = count_listed(grid, own, true);
    if (signal->count == 0)
        return true;
    if (signal->count > 1 && signal->count != shown)
        return error_invalid(error, name, "'%s' has %d values; give one number, or %d as the plan will have",
                             name, signal->count, shown);
    double *values = NEW(arena, double, points);
    for (int i = 0, next = 0; i < points; i++)
        if (is_listed(grid, own, i, true))
            values[of_control ? timeline_reported_point(grid.scenario->timeline, own, grid.scenario->steps, i)
                              : i] += signal_at(*signal, next++);
    *signal = (Signal){values, .count = points};
    return true;
}

int phases_gather(PhasedGrid grid, Hold own, double *values, int count) {
    const int points = hold_points(own, grid.scenario->steps);
    double *kept = values;
    for (int series = 0; values && series < count; series++)
        for (int i = 0; i < points; i++)
            if (is_listed(grid, own, i, true))
                *kept++ = values[(size_t)series * points + i];
    return count_listed(grid, own, true);
}

const double *phases_gather_trajectory(Arena *arena, PhasedGrid grid, Trajectory *trajectory) {
    const Timeline *timeline = grid.scenario->timeline;
    const SystemSpec *spec = &grid.scenario->system->spec;
    const double *clock = grid.scenario->times;
    double *starts = COPY(arena, double, timeline->starts, timeline->count + 1), stretch = 1;
    for (int k = 0; timeline_stretches(timeline) && k < grid.scenario->steps; k++) {
        const int phase = (int)timeline->phase[k];
        if (k == 0 || timeline_is_junction(timeline, k - 1))
            stretch = clamp(trajectory->states[(size_t)timeline->stretch * trajectory->nodes + k],
                            timeline->stretches[phase].min, timeline->stretches[phase].max);
        starts[phase + 1] = trajectory->time[k + 1] =
            starts[phase] + stretch * (clock[k + 1] - timeline->starts[phase]);
    }
    phases_gather(grid, HOLD_LINEAR, trajectory->states, spec->state_count);
    phases_gather(grid, HOLD_LINEAR, trajectory->outputs, spec->output_count);
    trajectory->nodes = phases_gather(grid, HOLD_LINEAR, trajectory->time, 1);
    return starts;
}
