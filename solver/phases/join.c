#include "phases/join.h"

#include "base/capacity.h"
#include "model/phases.h"
#include "phases/equations.h"
#include "phases/series.h"
#include "phases/steps.h"
#include "table/call.h"

/* Of its guess. A phase that shrinks away then still has nodes whose times differ. */
static const double LEAST_STRETCH = 1e-9;

static bool time_phases(Arena *arena, const Scenario *stated, Timeline *timeline, Error *error) {
    const SystemSpec *spec = &stated->system->spec;
    const int count = spec->phase_count;
    double *starts = NEW(arena, double, count + 1);
    Interval *stretches = NEW(arena, Interval, count);
    bool *own_steps = NEW(arena, bool, count);
    for (int i = 0; i < count; i++) {
        const Horizon duration = scenario_duration(stated, i);
        const double length = scenario_guessed_horizon(&(Scenario){.horizon = duration});
        starts[i + 1] = starts[i] + length;
        stretches[i] = (Interval){greater(duration.min / length, LEAST_STRETCH), duration.max / length};
        own_steps[i] = spec->phases[i].steps > 0 || spec->discrete;
        if (!(starts[i + 1] > starts[i]))
            return error_invalid(error, "system",
                                 "the phase '%s' lasts %g, which is lost in rounding at t = %g",
                                 spec->phases[i].name, length, starts[i]);
    }
    const PhaseSpec *last = &spec->phases[count - 1];
    *timeline = (Timeline){count,
                           starts,
                           stretches,
                           own_steps,
                           .closed = last->jump_count + last->terminal_constraint_count > 0,
                           .stretch = -1,
                           .real_time = -1,
                           .next_stretch = -1};
    return true;
}

/* The scenario's own become the loosest that hold anywhere. */
static PhaseBounds gather_bounds(Arena *arena, Scenario *scenario, int variable) {
    const SystemSpec *spec = &scenario->system->spec;
    const char *name = system_variable(scenario->system, variable)->name;
    PhaseBounds bounds = {.own = {scenario->min[variable], scenario->max[variable]}};
    for (int i = 0; i < spec->phase_count; i++) {
        const int at = names_find(NAMES(spec->phases[i].bounds, spec->phases[i].bound_count), name);
        if (at < 0)
            continue;
        if (!bounds.phases) {
            bounds.phases = RESERVE(arena, Interval, spec->phase_count + 1);
            for (int j = 0; j <= spec->phase_count; j++)
                bounds.phases[j] = (Interval){NAN, NAN};
        }
        const Interval range = bounds.phases[i] = spec->phases[i].bounds[at].range;
        scenario->min[variable] = lesser(range.min, scenario->min[variable]);
        scenario->max[variable] = greater(range.max, scenario->max[variable]);
    }
    return bounds;
}

static bool check_bounds(const Scenario *scenario, int variable, Error *error) {
    const Variable *own = system_variable(scenario->system, variable);
    const PhaseBounds *bounds = scenario_phase_bounds(scenario, variable);
    const bool series = scenario_bounds_are_series(scenario, variable);
    if (series && (bounds || scenario_stretches(scenario))) {
        error_invalid(error, own->name, "the bounds of '%s' are a series, which %s; write a constraint in t",
                      own->name,
                      bounds ? "a phase's own bounds cannot override" : "a free duration does not allow");
        return error_in_field(error, "bounds");
    }
    if (bounds && own->penalty > 0 && scenario_stretches(scenario))
        return error_invalid(
            error, "system",
            "'%s' has a penalty, and with a free duration a phase cannot change soft bounds; "
            "give the phase a soft constraint",
            own->name);
    for (int i = 0; bounds && i < scenario->timeline->count; i++) {
        const Interval range = phase_bounds_in(bounds, i);
        if (range.min > range.max) {
            error_invalid(error, own->name, "in this phase, the min of '%s' (%g) is above its max (%g)",
                          own->name, range.min, range.max);
            error_in_field(error, "bounds");
            error_in_phase(error, i);
            return error_in_field(error, "system");
        }
    }
    return true;
}

static bool bound_phases(Arena *arena, Scenario *scenario, Timeline *timeline, Error *error) {
    const System *system = scenario->system;
    PhaseBounds *bounds = NEW(arena, PhaseBounds, system->first_setting);
    timeline->state_bounds = bounds;
    timeline->control_bounds = bounds + system->first_control;
    timeline->state_count = system->spec.state_count;
    timeline->control_count = system->spec.control_count;
    for (int i = 0; i < system->first_setting; i++) {
        bounds[i] = gather_bounds(arena, scenario, i);
        if (!check_bounds(scenario, i, error))
            return false;
    }
    return true;
}

static bool has_free_duration(const Timeline *timeline) {
    for (int i = 0; i < timeline->count; i++)
        if (timeline->stretches[i].min < timeline->stretches[i].max)
            return true;
    return false;
}

static bool uses_time(Arena *arena, const System *system) {
    const bool *timed = system_dependents(arena, system, system->time_symbol, system->time_symbol + 1);
    const NodePlaces places = system_own_expressions(arena, COPY(arena, System, system, 1));
    for (int i = 0; i < places.count; i++)
        if (timed[*places.items[i]])
            return true;
    return false;
}

static void add_stretch(Rewrite *rewrite, Timeline *timeline, bool timed) {
    Variable stretch = variable_named("duration"), time = variable_named("t");
    stretch.guess[0] = stretch.guess[1] = 1;
    timeline->stretch = rewrite_add_state(rewrite, stretch);
    timeline->next_stretch = rewrite_add_control(rewrite, stretch);
    if (!timed)
        return;
    time.initial = 0;
    timeline->real_time = rewrite_add_state(rewrite, time);
    rewrite_replace_symbol(rewrite, rewrite->source->system->time_symbol,
                           rewrite->system->states[timeline->real_time]);
}

static const LookupTable *table_of(Arena *arena, Signal signal, Error *error) {
    const TableSpec spec = {
        1, {signal.times}, {signal.count}, .values = signal.values, .interpolation = INTERPOLATION_LINEAR};
    return table_build(arena, &spec, error);
}

/* The clock no longer shows the real time, so a series with times of its own becomes a table of that. */
static const Node *tabulate_settings(Rewrite *rewrite, Node time) {
    Graph *graph = rewrite->system->graph;
    const int count = rewrite->source->system->setting_count;
    Node *settings = NEW(rewrite->arena, Node, count);
    for (int i = 0; i < count; i++) {
        Signal *signal = &rewrite->scenario.settings[i];
        settings[i] = rewrite_setting(rewrite, i);
        if (!signal->times)
            continue;
        const Node late = graph_apply(graph, OP_MAX, time, graph_constant(graph, signal->times[0])),
                   within = graph_apply(graph, OP_MIN, late,
                                        graph_constant(graph, signal->times[signal->count - 1]));
        settings[i] = table_call(graph, table_of(rewrite->arena, *signal, &(Error){0}), &within);
        *signal = (Signal){signal->values, .count = 1};
    }
    return settings;
}

static void merge_equations(Rewrite *rewrite, const Timeline *timeline) {
    System *system = rewrite->system;
    Graph *graph = system->graph;
    const Node phase = rewrite_setting(rewrite, timeline->phase_setting),
               junction = rewrite_setting(rewrite, timeline->junction_setting);
    Node *begun = NEW(rewrite->arena, Node, timeline->count);
    for (int i = 0; i < timeline->count; i++)
        begun[i] = i == 0 ? NODE_ONE : graph_apply(graph, OP_GREATER, phase, graph_constant(graph, i - 0.5));
    const PhaseSwitch phases = {
        rewrite, begun,
        timeline->real_time < 0 ? NULL : tabulate_settings(rewrite, system->states[timeline->real_time])};
    phases_import(phases);
    phases_add_constraints(phases);
    phases_add_jumps(phases, junction);
    system->phases = NULL;
    if (timeline->real_time >= 0)
        system->dynamics[timeline->real_time] = NODE_ONE;
    if (timeline->stretch >= 0)
        system->jumps[timeline->stretch] =
            graph_multiply(graph, junction,
                           graph_subtract(graph, system->controls[timeline->next_stretch],
                                          system->states[timeline->stretch]));
}

static Scenario rewrite_phases(Arena *arena, const Scenario *stated, Timeline *timeline) {
    static const double ZERO = 0;
    const bool stretches = has_free_duration(timeline),
               timed = stretches && (uses_time(arena, stated->system) || scenario_has_timed_settings(stated));
    Rewrite rewrite = rewrite_begin(
        arena, stated, (Additions){.states = stretches + timed, .controls = stretches, .inputs = 2});
    timeline->phase_setting = rewrite_add_input(&rewrite, "the phase", (Signal){&ZERO, .count = 1});
    timeline->junction_setting = rewrite_add_input(&rewrite, "a phase's end", (Signal){&ZERO, .count = 1});
    if (stretches)
        add_stretch(&rewrite, timeline, timed);
    merge_equations(&rewrite, timeline);
    const double end = timeline->starts[timeline->count];
    rewrite.scenario.horizon = (Horizon){end, end, end};
    rewrite.scenario.timeline = timeline;
    return rewrite.scenario;
}

/* As under a free horizon, the planner's derivatives would miss that a jump moves against the steps. */
static bool check_setting(Arena *arena, Signal signal, const char *name, Error *error) {
    if (!signal.times)
        return true;
    if (signal.hold != HOLD_LINEAR)
        return error_invalid(
            error, name,
            "'%s' jumps at times of its own, which a free duration does not allow; give it a linear "
            "hold, or fix the durations",
            name);
    return table_of(arena, signal, &(Error){0}) ||
           error_invalid(error, name, "the times of '%s' are too close together to compute with", name);
}

static bool check_settings(Arena *arena, const Scenario *stated, Error *error) {
    const System *system = stated->system;
    for (int i = 0; i < system->setting_count; i++)
        if (!check_setting(arena, stated->settings[i], system->settings[i].name, error))
            return error_in_field(error, i < system->spec.parameter_count ? "parameters" : "inputs");
    return true;
}

static bool check_system(const Scenario *joined, Error *error) {
    const SystemSpec *spec = &joined->system->spec;
    if (joined->system->delays.count > 0)
        return error_invalid(error, "system", "a system cannot have both phases and delay()");
    return max_int(spec->constraint_count, spec->terminal_constraint_count) <= MAX_CONSTRAINTS ||
           error_invalid(
               error, "system",
               "with its phases', the system has over %d different constraints or terminal constraints",
               MAX_CONSTRAINTS);
}

static bool check_model(const Scenario *stated, Error *error) {
    const SystemSpec *spec = &stated->system->spec;
    for (int i = 0; !model_uses_equations(stated->model) && i < spec->phase_count; i++)
        if (spec->phases[i].dynamics_count > 0)
            return error_invalid(
                error, "model",
                "this network replaces the dynamics, so the phase '%s' could not have its own; "
                "train a residual one",
                spec->phases[i].name);
    return true;
}

bool phases_join(Arena *arena, const Scenario *stated, Hold hold, Scenario *joined, Error *error) {
    Timeline *timeline = NEW(arena, Timeline, 1);
    if (!isnan(stated->horizon.min))
        return error_invalid(error, "horizon",
                             "the system has phases in place of a horizon; give their durations in 'phases'");
    if (!check_model(stated, error) || !time_phases(arena, stated, timeline, error) ||
        (has_free_duration(timeline) && !check_settings(arena, stated, error)))
        return false;
    *joined = rewrite_phases(arena, stated, timeline);
    scenario_derive_starts(arena, joined); /* with the first phase's parameters */
    return check_system(joined, error) && bound_phases(arena, joined, timeline, error) &&
           phases_lay_steps(arena, joined, error) && phases_spread_scenario(arena, joined, hold, error);
}

static bool check_timed(const PhaseSpec *phase, Error *error) {
    if (phase->duration.min < phase->duration.max)
        return error_invalid(error, "duration",
                             "only a plan or a simulation takes a phase with a free duration");
    return phase->jump_count == 0 ||
           error_invalid(error, "jump", "only a plan or a simulation takes a phase with a jump");
}

const System *phases_in_time(Arena *arena, const System *system, Error *error) {
    const SystemSpec *spec = &system->spec;
    const Scenario scenario = scenario_create(arena, system, model_settings(arena, NULL, system));
    Rewrite rewrite = rewrite_begin(arena, &scenario, (Additions){0});
    Graph *graph = rewrite.system->graph;
    const Node time = graph_input(graph, system->time_symbol);
    Node *begun = NEW(arena, Node, spec->phase_count);
    double start = 0;
    for (int i = 0; i < spec->phase_count; i++) {
        if (!check_timed(&spec->phases[i], error)) {
            error_in_phase(error, i);
            return NULL;
        }
        const Node before = graph_apply(graph, OP_GREATER, graph_constant(graph, start), time);
        begun[i] = i == 0 ? NODE_ONE : graph_subtract(graph, NODE_ONE, before);
        start += spec->phases[i].duration.min;
    }
    phases_import((PhaseSwitch){&rewrite, .begun = begun});
    rewrite.system->phases = NULL;
    rewrite.system->spec.horizon = (Horizon){start, start, start};
    return rewrite.system;
}
