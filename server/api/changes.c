#include "api/changes.h"

#include <string.h>

#include "api/limits.h"
#include "api/scenario.h"
#include "api/vectors.h"
#include "base/numbers.h"
#include "common/json_write.h"

/* The latest value of a setting, or of one side of a variable's bounds. */
typedef struct {
    Signal signal; /* count 0 if it was never changed */
    double since;  /* when a series with a value per step began */
    double *room;  /* for its values, then any times */
    int capacity;
} SignalChange;

struct ChangeSet {
    Arena *arena;
    const System *system;
    SignalChange *signals; /* in the order of signal_names() */
    double *final;         /* as in ControllerChanges */
};

static const char *const SIDES[] = {"min", "max"};

static int signal_count(const System *system) {
    return system->setting_count + 2 * system->first_setting;
}

/* The settings, then "x.min" for each state and control, then "x.max". */
static Names signal_names(Arena *arena, const System *system) {
    const int n = system->first_setting;
    const char **sides = RESERVE(arena, const char *, 2 * n);
    for (int i = 0; i < 2 * n; i++)
        sides[i] = arena_printf(arena, "%s.%s", system_variable(system, i % n)->name, SIDES[i / n]);
    return names_join(arena, system_settings(system), NAMES(sides, 2 * n));
}

/* By its place in that order. The count is 0 if it does not change. */
static Signal changed_signal(const System *system, const ControllerChanges *changes, int index) {
    const int side = index - system->setting_count, variable = side % system->first_setting;
    if (side < 0)
        return changes->settings ? changes->settings[index] : (Signal){0};
    const bool upper = side >= system->first_setting;
    return controller_changed_bound(changes, variable, upper);
}

static bool has_value_per_step(Signal signal) {
    return signal.count > 1 && !signal.times;
}

static bool read_target(Reading in, void *value) {
    *(double *)value = INFINITY;
    return cJSON_IsNull(in.json) || read_number(in, value);
}

bool read_changes(Reading request, const System *system, ControllerChanges *changes) {
    static const Field FINAL = {"final", read_target, .item_size = sizeof(double)};
    Arena *arena = request.arena;
    if (json_member(request.json, "parameters") || json_member(request.json, "inputs")) {
        Signal *settings = NEW(arena, Signal, system->setting_count);
        changes->settings = settings;
        if (!read_settings(request, system, settings))
            return false;
    }
    if (json_member(request.json, "bounds")) {
        StatedBounds bounds = {.min = unstated(arena, system->first_setting),
                               .max = unstated(arena, system->first_setting)};
        if (!read_bounds(request, system, &bounds))
            return false;
        changes->min = bounds.min;
        changes->max = bounds.max;
        changes->min_series = bounds.min_series;
        changes->max_series = bounds.max_series;
    }
    return read_vector_by_name(request, &FINAL, system_states(system), "state", (double **)&changes->final);
}

bool read_change_set(Reading in, const System *system, ControllerChanges *changes) {
    static const Field CHANGE_SET[] = {CHANGE_FIELDS, {.name = "since"}};
    static const Field SINCE = {"since", read_number, .item_size = sizeof(double)};
    return read_fields(in, FIELDS(CHANGE_SET), NULL) && read_changes(in, system, changes) &&
           read_vector_by_name(in, &SINCE, signal_names(in.arena, system), "series",
                               (double **)&changes->since);
}

/* Says whether any value changed. */
static bool overwrite(double *values, const double *changes, int count) {
    bool changed = false;
    for (int i = 0; changes && i < count; i++) {
        changed |= !isnan(changes[i]) && changes[i] != values[i];
        values[i] = given_or(changes[i], values[i]);
    }
    return changed;
}

static void apply_series(Signal *series, const double *constants, const Signal *changed, int count) {
    for (int i = 0; constants && i < count; i++)
        if (!isnan(constants[i]))
            series[i] = changed ? changed[i] : (Signal){0};
}

void changes_apply(Arena *arena, const ControllerChanges *changes, Scenario *scenario) {
    const System *system = scenario->system;
    const int n = system->first_setting;
    for (int i = 0; changes->settings && i < system->setting_count; i++)
        if (changes->settings[i].count)
            scenario->settings[i] = changes->settings[i];
    overwrite(scenario->min, changes->min, n);
    overwrite(scenario->max, changes->max, n);
    if (changes->min_series && !scenario->min_series) {
        scenario->min_series = NEW(arena, Signal, n);
        scenario->max_series = NEW(arena, Signal, n);
    }
    if (scenario->min_series) {
        apply_series(scenario->min_series, changes->min, changes->min_series, n);
        apply_series(scenario->max_series, changes->max, changes->max_series, n);
    }
    overwrite(scenario->final, changes->final, system->spec.state_count);
    for (int i = 0; i < system->spec.state_count; i++)
        if (isinf(scenario->final[i]))
            scenario->final[i] = NAN;
}

ChangeSet *change_set_create(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    const ControllerChanges first = {.settings = scenario->settings,
                                     .min_series = scenario->min_series,
                                     .max_series = scenario->max_series};
    ChangeSet *set = NEW(arena, ChangeSet, 1);
    *set = (ChangeSet){arena, system, NEW(arena, SignalChange, signal_count(system)),
                       unstated(arena, system->spec.state_count)};
    for (int i = 0; i < signal_count(system); i++)
        if (has_value_per_step(changed_signal(system, &first, i)))
            set->signals[i] = (SignalChange){changed_signal(system, &first, i), .since = NAN};
    return set;
}

void change_set_reserve(ChangeSet *set, const ControllerChanges *changes) {
    for (int i = 0; i < signal_count(set->system); i++) {
        SignalChange *change = &set->signals[i];
        const Signal signal = changed_signal(set->system, changes, i);
        const int needed = signal.times ? 2 * signal.count : signal.count;
        if (needed > change->capacity) {
            const int capacity = max_int(needed, 2 * change->capacity);
            change->room = RESERVE(set->arena, double, capacity);
            change->capacity = capacity;
        }
    }
}

static bool same_signal(Signal a, Signal b) {
    const size_t bytes = (size_t)a.count * sizeof(double);
    return a.count == b.count && a.hold == b.hold && memcmp(a.values, b.values, bytes) == 0 &&
           (a.times && b.times ? memcmp(a.times, b.times, bytes) == 0 : a.times == b.times);
}

static bool add_signal(SignalChange *change, Signal signal) {
    if (same_signal(signal, change->signal))
        return false; /* a client may well send its set point, or the day's forecast, with every step */
    const size_t bytes = (size_t)signal.count * sizeof(double);
    change->signal = signal;
    change->signal.values = memcpy(change->room, signal.values, bytes);
    if (signal.times)
        change->signal.times = memcpy(change->room + signal.count, signal.times, bytes);
    return true;
}

bool change_set_add(ChangeSet *set, const ControllerChanges *changes, const Controller *controller) {
    const System *system = set->system;
    bool changed = overwrite(set->final, changes->final, system->spec.state_count);
    for (int i = 0; i < signal_count(system); i++) {
        SignalChange *change = &set->signals[i];
        const Signal signal = changed_signal(system, changes, i);
        if (signal.count)
            changed |= add_signal(change, signal);
        if (has_value_per_step(change->signal)) {
            const double since = controller_series_start(controller, i);
            changed |= since != change->since;
            change->since = since;
        }
    }
    return changed;
}

void change_set_pack(const ChangeSet *set, Packer *out) {
    pack(out, set->final, set->system->spec.state_count);
    for (int i = 0; i < signal_count(set->system); i++) {
        pack_signal(out, set->signals[i].signal);
        pack_number(out, has_value_per_step(set->signals[i].signal) ? set->signals[i].since : NAN);
    }
}

bool changes_unpack(Arena *arena, const System *system, Unpacker in, ControllerChanges *changes) {
    const double *final = unpack(&in, system->spec.state_count);
    Signal *signals = NEW(arena, Signal, signal_count(system)), *bounds = signals + system->setting_count;
    double *since = NEW(arena, double, signal_count(system));
    for (int i = 0; i < signal_count(system); i++) {
        signals[i] = unpack_signal(&in);
        since[i] = unpack_number(&in);
    }
    if (in.failed || in.count > 0)
        return false;
    double *constants = unstated(arena, 2 * system->first_setting);
    for (int i = 0; i < 2 * system->first_setting; i++)
        if (bounds[i].count == 1 && !bounds[i].times) {
            constants[i] = bounds[i].values[0];
            bounds[i] = (Signal){0};
        }
    *changes = (ControllerChanges){
        signals, since, constants, constants + system->first_setting, bounds, bounds + system->first_setting,
        final};
    return true;
}

static void write_changed(Text *out, const char *name, const SignalChange *change) {
    if (change->signal.count)
        write_signal(out, name, change->signal);
}

static void write_changed_bounds(Text *out, const ChangeSet *set) {
    const System *system = set->system;
    const SignalChange *min = set->signals + system->setting_count, *max = min + system->first_setting;
    json_begin_object(out, "bounds");
    for (int i = 0; i < system->first_setting; i++)
        if (min[i].signal.count || max[i].signal.count) {
            json_begin_object(out, system_variable(system, i)->name);
            write_changed(out, SIDES[0], &min[i]);
            write_changed(out, SIDES[1], &max[i]);
            json_end_object(out);
        }
    json_end_object(out);
}

/* A bound or target that was removed is infinite, and so comes out as null. */
void change_set_write(Text *out, const char *name, const ChangeSet *set) {
    const System *system = set->system;
    const Names names = signal_names(out->arena, system);
    json_begin_object(out, name);
    json_begin_object(out, "parameters");
    for (int i = 0; i < system->setting_count; i++)
        write_changed(out, names_at(names, i), &set->signals[i]);
    json_end_object(out);
    json_begin_object(out, "since");
    for (int i = 0; i < names.count; i++)
        if (has_value_per_step(set->signals[i].signal) && !isnan(set->signals[i].since))
            json_number(out, names_at(names, i), set->signals[i].since);
    json_end_object(out);
    write_changed_bounds(out, set);
    write_vector_by_name(out, "final", system_states(system), set->final);
    json_end_object(out);
}
