#include "api/warnings.h"

#include "base/capacity.h"
#include "common/json_write.h"
#include "data/reading.h"
#include "format/fields.h"
#include "rewrite/delayed_signals.h"

void warn_of_unused_times(Arena *arena, const Signal *signals, Names names, double end, Warnings *warnings) {
    for (int i = 0; signals && i < names.count; i++) {
        const Signal signal = signals[i];
        if (!signal.times)
            continue;
        const double first = signal.times[0], last = signal.times[signal.count - 1];
        if (first > end || last < 0)
            *PUSH(arena, *warnings) = arena_printf(
                arena,
                "a series for '%s' has times from %.10g to %.10g, but the run is from 0 to %.10g, so only "
                "its %s value counts",
                names_at(names, i), first, last, end, first > end ? "first" : "last");
    }
}

void warn_of_long_delays(Arena *arena, const Scenario *scenario, Warnings *warnings) {
    const System *system = scenario->system;
    double times[MAX_DELAYS];
    delayed_times(system, scenario->settings, times);
    for (int i = 0; i < system->delays.count; i++)
        if (system->delays.items[i].control != NOT_DELAYED && times[i] >= scenario->horizon.max)
            *PUSH(arena, *warnings) =
                arena_printf(arena,
                             "the time of %s, %.10g, reaches past the horizon of %.10g, so it has only what "
                             "was applied before the start",
                             system->delays.items[i].name, times[i], scenario->horizon.max);
}

void warn_of_scenario(Arena *arena, const Scenario *scenario, double end, Warnings *warnings) {
    const System *system = scenario->system;
    const Names bounded = names_join(arena, system_states(system), system_controls(system));
    warn_of_unused_times(arena, scenario->settings, system_settings(system), end, warnings);
    warn_of_unused_times(arena, scenario->min_series, bounded, end, warnings);
    warn_of_unused_times(arena, scenario->max_series, bounded, end, warnings);
    warn_of_long_delays(arena, scenario, warnings);
}

void warn_of_late_starts(Arena *arena, const System *system, const DataSource *data, Warnings *warnings) {
    const LateStarts late = records_late_starts(arena, system, data);
    if (late.rows == 0)
        return;
    const char *others = late.trajectories > 1 ? arena_printf(arena, ", here and in %d more trajectories",
                                                              late.trajectories - 1)
                                               : "";
    *PUSH(arena, *warnings) = arena_printf(arena,
                                           "'%.64s' has no value until row %d, so the rows before were left "
                                           "out%s (%d in all); to use them, give it a value in the first row",
                                           late.column, late.begins, others, late.rows);
}

Warnings warn_of_unsaved(Arena *arena, const Error *failure) {
    Warnings warnings = {0};
    if (failure->kind)
        *PUSH(arena, warnings) = arena_printf(
            arena, "what steps have changed is in force, but cannot be stored, so a restart may lose it: %s",
            failure->message);
    return warnings;
}

void write_warnings(Text *out, Warnings warnings) {
    if (warnings.count)
        json_strings(out, "warnings", NAMES(warnings.items, warnings.count));
}
