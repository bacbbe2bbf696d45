#include "phases/steps.h"

#include <float.h>

#include "base/capacity.h"

enum { LEAST_DEFAULT_STEPS = 5 }; /* a round choice, with which a short phase still shows its shape */

int phases_shown_junctions(const SystemSpec *spec, Hold hold) {
    int count = 0;
    for (int i = 0; i < spec->phase_count; i++)
        count += phase_shows_junction(spec, i, hold);
    return count;
}

static double length_of(const Timeline *timeline, int phase) {
    return timeline->starts[phase + 1] - timeline->starts[phase];
}

static int own_steps(const Scenario *scenario, int phase) {
    const SystemSpec *spec = &scenario->system->spec;
    return spec->discrete ? (int)length_of(scenario->timeline, phase) : spec->phases[phase].steps;
}

/* A guessed duration says too little to share the steps by. */
static double weight_of(const Timeline *timeline, int phase) {
    return timeline->own_steps[phase] ? 0 : timeline_stretches(timeline) ? 1 : length_of(timeline, phase);
}

/* The phases without steps of their own share what the others leave of the request's, or of the default. */
static bool count_steps(const Scenario *scenario, int *counts, Error *error) {
    const Timeline *timeline = scenario->timeline;
    int taken = 0, sharing = 0;
    double weight = 0;
    for (int i = 0; i < timeline->count; i++) {
        taken += counts[i] = own_steps(scenario, i);
        sharing += !timeline->own_steps[i];
        weight += weight_of(timeline, i);
    }
    const bool stated = scenario->steps > 0;
    int left = stated ? scenario->steps - taken : SCENARIO_DEFAULT_STEPS * sharing / timeline->count;
    if (stated && (left < sharing || (sharing == 0 && left > 0)))
        return error_invalid(error, "steps", "the phases take %s%d steps in all, not %d",
                             sharing ? "at least " : "", taken + sharing, scenario->steps);
    for (int i = 0; i < timeline->count; i++) {
        if (timeline->own_steps[i])
            continue;
        const int share = --sharing == 0
                              ? left
                              : clamp_to_int(rint(left * weight_of(timeline, i) / weight), 1, left - sharing);
        counts[i] = stated ? share : max_int(share, LEAST_DEFAULT_STEPS);
        left -= share;
        weight -= weight_of(timeline, i);
    }
    return true;
}

static void end_phase(Arena *arena, const Timeline *timeline, int phase, Times *times) {
    for (int i = 0; i < 1 + (phase + 1 < timeline->count || timeline->closed); i++)
        *PUSH(arena, *times) = timeline->starts[phase + 1];
}

static bool lay_equal_steps(Arena *arena, const Scenario *scenario, Times *times, Error *error) {
    const Timeline *timeline = scenario->timeline;
    int *counts = NEW(arena, int, timeline->count);
    if (!count_steps(scenario, counts, error))
        return false;
    for (int i = 0; i < timeline->count && times->count <= MAX_STEPS + 1; i++) {
        const double start = timeline->starts[i], step = length_of(timeline, i) / counts[i];
        if (step < 4 * DBL_EPSILON * start)
            return error_invalid(error, "steps", "the steps of the phase '%s' are lost in rounding at t = %g",
                                 scenario->system->spec.phases[i].name, start);
        for (int k = 1; k < counts[i]; k++)
            *PUSH(arena, *times) = start + k * step;
        end_phase(arena, timeline, i, times);
    }
    return true;
}

/* The node nearest to a time, from `first` on. Of two at one moment it is the earlier. */
static int nearest_node(const Scenario *scenario, int first, double time) {
    int node = first;
    while (node < scenario->steps && scenario->times[node + 1] - time < time - scenario->times[node])
        node++;
    return node;
}

static bool lay_stated_times(Arena *arena, const Scenario *scenario, Times *times, Error *error) {
    static const double SAME_TIME = 1e-9; /* allows for the rounding in a client's sum of its steps */
    const Timeline *timeline = scenario->timeline;
    const double *stated = scenario->times;
    int node = 0;
    for (int i = 0; i < timeline->count; i++) {
        const double end = timeline->starts[i + 1];
        const int last = nearest_node(scenario, min_int(node + 1, scenario->steps), end);
        if (last == node || !(fabs(stated[last] - end) <= SAME_TIME * end))
            return error_invalid(error, "times",
                                 "the phase '%s' ends at %.16g, which must be among the times",
                                 scenario->system->spec.phases[i].name, end);
        for (node++; node < last; node++) {
            if (!(stated[node] > times->items[times->count - 1] && stated[node] < end))
                return error_invalid(error, "times", "only the end of a phase may come twice, not %.16g",
                                     stated[node]);
            *PUSH(arena, *times) = stated[node];
        }
        end_phase(arena, timeline, i, times);
        node += node < scenario->steps && stated[node + 1] == stated[node];
    }
    return node == scenario->steps ||
           error_invalid(error, "times", "the times must end with the last phase, at %.16g",
                         timeline->starts[timeline->count]);
}

bool phases_lay_steps(Arena *arena, Scenario *scenario, Error *error) {
    Times times = {0};
    *PUSH(arena, times) = 0;
    if (!(scenario->times ? lay_stated_times : lay_equal_steps)(arena, scenario, &times, error))
        return false;
    for (int k = 1; scenario->system->spec.discrete && k < times.count; k++)
        if (times.items[k] != times.items[k - 1] && times.items[k] != times.items[k - 1] + 1)
            return error_invalid(error, "times",
                                 "a discrete system counts its steps, so its times go up by 1");
    if (times.count > MAX_STEPS + 1)
        return error_invalid(error, "steps", "the phases' steps, and one for the end of each, may come to %d",
                             MAX_STEPS);
    scenario_set_grid(arena, scenario, times.items, times.count - 1);
    return true;
}
