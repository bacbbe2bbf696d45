#include "api/phases.h"

#include "api/scenario.h"
#include "api/system.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "model/phases.h"

typedef struct {
    const char *name;
    Horizon duration;
    double start, end;
} PhaseTiming;

/* A result's phases may be given as they are. */
static bool read_timing(Reading in, void *value) {
    static const Field TIMING[] = {
        {"name", read_text, AT(PhaseTiming, name), .required = true},
        {"duration", read_horizon, AT(PhaseTiming, duration)},
        {"start", read_number, AT(PhaseTiming, start)},
        {"end", read_number, AT(PhaseTiming, end)},
    };
    PhaseTiming *timing = value;
    *timing = (PhaseTiming){NULL, {NAN, NAN, NAN}, NAN, NAN};
    if (!read_fields(in, FIELDS(TIMING), timing))
        return false;
    const double length = timing->end - timing->start;
    if (isnan(timing->duration.min) == isnan(length) || isnan(timing->start) != isnan(timing->end))
        return error_set(in.error, ERROR_INVALID, "give either a duration, or a start and an end");
    if (!isnan(length))
        timing->duration = (Horizon){length, length, length};
    return true;
}

/* Changes those of the `durations` that the member "phases" names. */
static bool read_durations(Reading in, const SystemSpec *spec, Horizon *durations) {
    static const Field PHASES = {"phases", read_timing, .item_size = sizeof(PhaseTiming),
                                 .max_items = MAX_PHASES};
    int count = 0;
    const PhaseTiming *timings = read_items(reading_at(in, json_member(in.json, "phases")), &PHASES, &count);
    if (!timings)
        return error_in_field(in.error, "phases");
    for (int i = 0; i < count; i++) {
        const int phase =
            names_require(NAMES(spec->phases, spec->phase_count), timings[i].name, "phase", in.error);
        if (phase >= 0 && phases_check_duration(spec, durations[phase] = timings[i].duration, in.error))
            continue;
        error_in_field(in.error, phase < 0 ? "name" : isnan(timings[i].end) ? "duration" : "end");
        return error_in_phase(in.error, i);
    }
    return true;
}

bool read_phase_timing(Reading request, bool may_be_free, Scenario *scenario) {
    static const Field TIMES = {"times", read_node_times, .offset = 0};
    const SystemSpec *spec = &scenario->system->spec;
    Horizon *durations = RESERVE(request.arena, Horizon, spec->phase_count);
    for (int i = 0; i < spec->phase_count; i++)
        durations[i] = spec->phases[i].duration;
    if (json_member(request.json, "phases") && !read_durations(request, spec, durations))
        return false;
    if (spec->phase_count == 0)
        return read_times(request, may_be_free, scenario);
    scenario->durations = durations;
    Signal times = {0};
    return read_field(request, &TIMES, &times) && take_times(request, times, scenario);
}

bool read_guessed_durations(Reading guess, const System *system, const double **durations) {
    const int count = system->spec.phase_count;
    if (!guess.json || !json_member(guess.json, "phases"))
        return true;
    Horizon *stated = NEW(guess.arena, Horizon, count);
    if (!read_durations(guess, &system->spec, stated))
        return false;
    double *guessed = RESERVE(guess.arena, double, count);
    for (int i = 0; i < count; i++)
        guessed[i] = stated[i].max > 0 ? scenario_guessed_horizon(&(Scenario){.horizon = stated[i]}) : NAN;
    *durations = guessed;
    return true;
}

void write_phases(Text *out, const System *system, const double *starts) {
    if (!starts)
        return;
    json_begin_array(out, "phases");
    for (int i = 0; i < system->spec.phase_count; i++) {
        json_begin_object(out, NULL);
        json_string(out, "name", system->spec.phases[i].name);
        json_number(out, "start", starts[i]);
        json_number(out, "end", starts[i + 1]);
        json_end_object(out);
    }
    json_end_array(out);
}
