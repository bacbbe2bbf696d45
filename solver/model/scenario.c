#include "model/scenario.h"

#include <math.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "base/rows.h"
#include "model/ends.h"

Scenario scenario_create(Arena *arena, const System *system, const double *settings) {
    const int n = system->spec.state_count;
    Scenario scenario = {.system = system,
                         .horizon = system->spec.horizon,
                         .initial = NEW(arena, double, n),
                         .final = NEW(arena, double, n),
                         .settings = NEW(arena, Signal, system->setting_count)};
    scenario.final_penalty = NEW(arena, double, n);
    scenario.min = NEW(arena, double, system->first_setting);
    scenario.max = NEW(arena, double, system->first_setting);
    scenario.applied = NEW(arena, double, system->spec.control_count);
    row_fill(scenario.applied, system->spec.control_count, NAN);
    for (int i = 0; i < system->first_setting; i++) {
        scenario.min[i] = system_variable(system, i)->min;
        scenario.max[i] = system_variable(system, i)->max;
    }
    for (int i = 0; i < n; i++) {
        scenario.final_penalty[i] = system->spec.states[i].final_penalty;
        scenario.initial[i] = system->spec.states[i].initial;
        scenario.final[i] = system->spec.states[i].final;
    }
    for (int i = 0; i < system->setting_count; i++)
        scenario.settings[i] = (Signal){&settings[i], .count = 1};
    scenario.derived = system->starts ? NEW(arena, bool, n) : NULL;
    for (int i = 0; system->starts && i < n; i++)
        scenario.derived[i] = system->spec.states[i].start != NULL;
    scenario_derive_starts(arena, &scenario);
    return scenario;
}

bool scenario_init(Arena *arena, const System *system, const Model *model, Scenario *scenario, Error *error) {
    if (!model_check(model, system, error))
        return false;
    *scenario = scenario_create(arena, system, model_settings(arena, model, system));
    scenario->model = model;
    const Names fixed = model ? NAMES(model->parameters, model->parameter_count) : (Names){0};
    for (int i = 0; i < system->spec.design_count; i++) {
        const Variable *parameter = &system->spec.design[i];
        scenario->settings[system_design_setting(system, i)].guessed =
            parameter->min < parameter->max && names_find(fixed, parameter->name) < 0;
    }
    return true;
}

void scenario_derive_starts(Arena *arena, Scenario *scenario) {
    const System *system = scenario->system;
    if (!scenario->derived)
        return;
    double *settings = RESERVE(arena, double, system->setting_count),
           *starts = NEW(arena, double, system->spec.state_count);
    for (int i = 0; i < system->setting_count; i++)
        settings[i] = signal_sample(scenario->settings[i], 0, 0);
    ends_evaluate_starts(arena, system, settings, starts);
    for (int i = 0; i < system->spec.state_count; i++)
        if (scenario->derived[i])
            scenario->initial[i] = starts[i];
}

void scenario_fix_design(Arena *arena, Scenario *scenario) {
    const System *system = scenario->system;
    scenario->derived = NULL;
    scenario->settings = COPY(arena, Signal, scenario->settings, system->setting_count);
    for (int i = 0; i < system->setting_count; i++)
        scenario->settings[i].guessed = false;
}

double scenario_nominal_start(const Scenario *scenario, int state) {
    return given_or(scenario->initial[state], given_or(scenario->system->spec.states[state].guess[0],
                                                       clamp(0, scenario->min[state], scenario->max[state])));
}

double scenario_usual_start(const Scenario *scenario, int state) {
    const double min = scenario->min[state], max = scenario->max[state];
    return given_or(
        scenario->initial[state],
        given_or(scenario->final[state], max - min < NO_REAL_BOUND ? min / 2 + max / 2 : clamp(0, min, max)));
}

bool scenario_check_bounds(const System *system, int variable, double min, double max, Error *error) {
    if (min <= max && min < INFINITY && max > -INFINITY)
        return true;
    const char *name = system_variable(system, variable)->name;
    error_invalid(error, name, "the min of '%s' (%g) is above its max (%g)", name, min, max);
    return error_in_field(error, "bounds");
}

static double knot_time(const Scenario *scenario, Signal signal, double since, int knot) {
    const double horizon = scenario->horizon.min;
    return signal.times
               ? signal.times[knot]
               : since + scenario_time(scenario, knot, horizon) +
                     max_int(knot - scenario->steps, 0) * scenario_step_length(scenario, knot, horizon);
}

/* Between their knots both are straight, so it is enough to look on either side of each. */
bool scenario_check_bound_series(const Scenario *scenario, int variable, const Signal sides[2],
                                 const double since[2], double from, Error *error) {
    const double instant = 1e-6 * scenario_step_length(scenario, 0, scenario->horizon.min);
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < 2 * sides[side].count; i++) {
            const double knot = greater(knot_time(scenario, sides[side], since[side], i / 2), from),
                         time = greater(knot + (i % 2 ? instant : -instant), from + instant);
            double values[2];
            for (int j = 0; j < 2; j++) {
                const double place = scenario_place(scenario, time - since[j], scenario->horizon.min);
                values[j] = signal_sample(sides[j], clamp_to_int(place, 0, sides[j].count), time);
            }
            if (values[0] <= values[1])
                continue;
            const char *name = system_variable(scenario->system, variable)->name;
            error_invalid(error, name, "at t = %g, the min of '%s' (%g) is above its max (%g)", knot, name,
                          values[0], values[1]);
            return error_in_field(error, "bounds");
        }
    return true;
}

static bool check_times(const Scenario *scenario, Error *error) {
    const double *times = scenario->times, end = times[scenario->steps];
    if (scenario->system->spec.discrete)
        return error_invalid(error, "times",
                             "a discrete system counts its steps, so it takes a horizon, not times");
    bool rising = scenario->steps > 0 && times[0] == 0 && isfinite(end);
    for (int k = 0; k < scenario->steps; k++)
        rising &= times[k + 1] > times[k];
    if (!rising || scenario->steps > MAX_STEPS)
        return error_invalid(error, "times", "there must be from 2 to %d times, rising from 0",
                             MAX_STEPS + 1);
    return scenario_has_free_time(scenario) || fabs(end - scenario->horizon.min) <= 1e-9 * end ||
           error_invalid(error, "times", "the times end at %.16g, but the horizon is %.16g", end,
                         scenario->horizon.min);
}

/* Under a free horizon, the planner's derivatives in it would miss that a jump moves against the steps. */
static bool check_setting(const Scenario *scenario, int setting, Error *error) {
    const Signal signal = scenario->settings[setting];
    const char *name = scenario->system->settings[setting].name;
    if (!signal_check(signal, scenario->steps, name, error))
        return false;
    if (!scenario_has_free_time(scenario) || !signal.times || signal.hold != HOLD_ZERO)
        return true;
    for (int i = 1; i < signal.count; i++)
        if (signal.values[i] != signal.values[i - 1] && signal.times[i] > 0 &&
            signal.times[i] < scenario->horizon.max)
            return error_invalid(
                error, name,
                "'%s' jumps at t = %g, which a free final time does not allow; give it a linear "
                "hold, or fix the horizon",
                name, signal.times[i]);
    return true;
}

static bool settle_bounds(const Scenario *scenario, int variable, Error *error) {
    double *min = &scenario->min[variable], *max = &scenario->max[variable];
    if (!scenario_bounds_are_series(scenario, variable))
        return scenario_check_bounds(scenario->system, variable, *min, *max, error);
    const char *name = system_variable(scenario->system, variable)->name;
    if (scenario_has_free_time(scenario)) {
        error_invalid(error, name,
                      "the bounds of '%s' are a series, which a free final time does not allow; "
                      "write a constraint in t, or fix the horizon",
                      name);
        return error_in_field(error, "bounds");
    }
    Signal sides[] = {scenario->min_series[variable], scenario->max_series[variable]};
    for (int i = 0; i < 2; i++)
        if (sides[i].count == 0)
            sides[i] = (Signal){i ? max : min, .count = 1};
        else if (!signal_check(sides[i], scenario->settings ? scenario->steps : sides[i].count, name, error))
            return error_in_field(error, "bounds");
    *min = signal_range(sides[0]).min;
    *max = signal_range(sides[1]).max;
    return scenario_check_bound_series(scenario, variable, sides, (double[]){0, 0}, 0, error);
}

static bool check_starts(const Scenario *scenario, Error *error) {
    const SystemSpec *spec = &scenario->system->spec;
    for (int i = 0; i < spec->state_count; i++)
        if (scenario_start_is_derived(scenario, i) && !isfinite(scenario->initial[i]))
            return error_invalid(error, "parameters",
                                 "the start of '%s', %.200s, is not finite with these parameters or guesses",
                                 spec->states[i].name, spec->states[i].start);
    return true;
}

bool scenario_settle(Scenario *scenario, Error *error) {
    const System *system = scenario->system;
    if (isnan(scenario->horizon.min) && isnan(scenario->horizon.max))
        return error_invalid(error, "horizon", "the system has no horizon, so the request must give one");
    if (scenario->times && !scenario->timeline && !check_times(scenario, error))
        return false;
    if (!system_check_horizon(&system->spec, scenario->horizon, error))
        return error_in_field(error, "horizon");
    if (scenario->steps == 0)
        scenario->steps = system->spec.discrete ? (int)scenario->horizon.min : SCENARIO_DEFAULT_STEPS;
    if (scenario->steps < 1 || scenario->steps > MAX_STEPS)
        return error_invalid(error, "steps", "steps must be from 1 to %d", MAX_STEPS);
    if (system->spec.discrete && !scenario->timeline && scenario->steps != (int)scenario->horizon.min)
        return error_invalid(error, "steps",
                             "a discrete system's horizon (%g) is its number of steps; set that instead",
                             scenario->horizon.min);
    for (int i = 0; i < system->first_setting; i++)
        if (!settle_bounds(scenario, i, error))
            return false;
    for (int i = 0; scenario->settings && i < system->setting_count; i++)
        if (!check_setting(scenario, i, error))
            return error_in_field(error, i < system->spec.parameter_count ? "parameters" : "inputs");
    return check_starts(scenario, error);
}

void scenario_set_grid(Arena *arena, Scenario *scenario, const double *times, int steps) {
    scenario->times = times;
    scenario->steps = steps;
    if (!scenario->timeline)
        return;
    Timeline *timeline = COPY(arena, Timeline, scenario->timeline, 1);
    double *phase = NEW(arena, double, steps + 1), *junction = NEW(arena, double, steps + 1);
    for (int k = 0; k < steps; k++) {
        junction[k] = times[k + 1] == times[k];
        phase[k + 1] = phase[k] + junction[k];
    }
    timeline->phase = phase;
    timeline->junction = junction;
    scenario->timeline = timeline;
    scenario->settings = COPY(arena, Signal, scenario->settings, scenario->system->setting_count);
    scenario->settings[timeline->phase_setting] = (Signal){phase, .count = steps + 1};
    scenario->settings[timeline->junction_setting] = (Signal){junction, .count = steps + 1};
}

static Signal *shorten_signals(Arena *arena, const Signal *signals, int count, int steps) {
    Signal *shortened = signals ? COPY(arena, Signal, signals, count) : NULL;
    for (int i = 0; signals && i < count; i++)
        if (!signals[i].times)
            shortened[i].count = min_int(signals[i].count, steps);
    return shortened;
}

/* The steps keep their lengths, and so their pieces. */
Scenario scenario_shortened(Arena *arena, const Scenario *scenario, int steps) {
    const System *system = scenario->system;
    const Horizon whole = scenario->horizon;
    const double share = scenario_time(scenario, steps, 1);
    Scenario shortened = *scenario;
    shortened.steps = steps;
    shortened.horizon = system->spec.discrete && !scenario->timeline
                            ? (Horizon){steps, steps, steps}
                            : (Horizon){share * whole.min, share * whole.max, share * whole.guess};
    shortened.settings = shorten_signals(arena, scenario->settings, system->setting_count, steps);
    shortened.min_series = shorten_signals(arena, scenario->min_series, system->first_setting, steps);
    shortened.max_series = shorten_signals(arena, scenario->max_series, system->first_setting, steps);
    return shortened;
}

double scenario_time(const Scenario *scenario, int node, double horizon) {
    if (node >= scenario->steps)
        return horizon;
    return scenario->times ? scenario->times[node] * (horizon / scenario->times[scenario->steps])
                           : horizon * node / scenario->steps;
}

double scenario_step_length(const Scenario *scenario, int step, double horizon) {
    step = min_int(step, scenario->steps - 1);
    return scenario->times
               ? scenario_time(scenario, step + 1, horizon) - scenario_time(scenario, step, horizon)
               : horizon / scenario->steps;
}

double scenario_longest_step(const Scenario *scenario, double horizon) {
    double longest = 0;
    for (int k = 0; k < (scenario->times ? scenario->steps : 1); k++)
        longest = greater(scenario_step_length(scenario, k, horizon), longest);
    return longest;
}

double scenario_place(const Scenario *scenario, double time, double horizon) {
    if (!scenario->times)
        return time / (horizon / scenario->steps);
    const Signal starts = {.count = scenario->steps, .times = scenario->times};
    const int step =
        max_int(signal_knot_before(starts, time * (scenario->times[scenario->steps] / horizon)), 0);
    const double length = scenario_step_length(scenario, step, horizon);
    return step + (length > 0 ? (time - scenario_time(scenario, step, horizon)) / length : 0);
}

static int most_knots(const Signal *signals, int count, double length) {
    int total = 0;
    for (const Signal *signal = signals; signals && signal < signals + count; signal++) {
        int most = 0;
        for (int i = 0; signal->times && i < signal->count; i++)
            most += signal->times[i] - signal->times[i - most] < length;
        total += most;
    }
    return total;
}

int scenario_most_pieces(const Scenario *scenario) {
    const System *system = scenario->system;
    const double length = scenario_longest_step(scenario, scenario_guessed_horizon(scenario));
    return min_int(1 + most_knots(scenario->settings, system->setting_count, length) +
                       most_knots(scenario->min_series, system->first_setting, length) +
                       most_knots(scenario->max_series, system->first_setting, length),
                   MAX_PIECES);
}

bool scenario_has_timed_settings(const Scenario *scenario) {
    for (int i = 0; i < scenario->system->setting_count; i++)
        if (scenario->settings[i].times)
            return true;
    return false;
}

Interval scenario_bounds(const Scenario *scenario, int variable, int step, double time) {
    const PhaseBounds *phased = scenario_phase_bounds(scenario, variable);
    if (phased)
        return timeline_bounds_at(scenario->timeline, phased, step);
    Interval bounds = {scenario->min[variable], scenario->max[variable]};
    if (scenario->min_series && scenario->min_series[variable].count > 0)
        bounds.min = signal_sample(scenario->min_series[variable], step, time);
    if (scenario->max_series && scenario->max_series[variable].count > 0)
        bounds.max = signal_sample(scenario->max_series[variable], step, time);
    return bounds;
}

void scenario_point(const Scenario *scenario, int node, double time, double *point) {
    const System *system = scenario->system;
    for (int i = 0; i < system->setting_count; i++)
        point[system->first_setting + i] = signal_sample(scenario->settings[i], node, time);
    point[system->time_symbol] = time;
    for (int i = 0; i < system->initial_count; i++)
        point[system_initial_symbol(system, i)] = scenario_origin(scenario, i);
}

double scenario_resting_control(const Scenario *scenario, int control, Interval bounds) {
    const char *name = scenario->system->spec.controls[control].name;
    double usual = 0;
    for (const Network *network = scenario->system->network; network; network = network->next) {
        const int index = names_find(NAMES(network->controls, network->control_count), name);
        if (index >= 0) {
            usual = network_operating_point(network, network->state_count + index);
            break;
        }
    }
    return given_or(scenario->applied[control], clamp(usual, bounds.min, bounds.max));
}
