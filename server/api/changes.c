#include "api/changes.h"

#include <string.h>

#include "api/limits.h"
#include "api/scenario.h"
#include "api/vectors.h"
#include "base/numbers.h"
#include "common/json_write.h"

typedef struct {
    Signal signal; /* count 0 if it was never changed */
    double since;
    double *room;
    int capacity;
} SettingChange;

struct ChangeSet {
    Arena *arena;
    const System *system;
    SettingChange *settings;
    double *min, *max, *final; /* as in ControllerChanges */
};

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
    }
    return read_vector_by_name(request, &FINAL, system_states(system), "state", (double **)&changes->final);
}

bool read_change_set(Reading in, const System *system, ControllerChanges *changes) {
    static const Field CHANGE_SET[] = {CHANGE_FIELDS, {.name = "since"}};
    static const Field SINCE = {"since", read_number, .item_size = sizeof(double)};
    return read_fields(in, FIELDS(CHANGE_SET), NULL) && read_changes(in, system, changes) &&
           read_vector_by_name(in, &SINCE, system_settings(system), "parameter", (double **)&changes->since);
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

void changes_apply(const ControllerChanges *changes, Scenario *scenario) {
    const System *system = scenario->system;
    for (int i = 0; changes->settings && i < system->setting_count; i++)
        if (changes->settings[i].count)
            scenario->settings[i] = changes->settings[i];
    overwrite(scenario->min, changes->min, system->first_setting);
    overwrite(scenario->max, changes->max, system->first_setting);
    overwrite(scenario->final, changes->final, system->spec.state_count);
    for (int i = 0; i < system->spec.state_count; i++)
        if (isinf(scenario->final[i]))
            scenario->final[i] = NAN;
}

ChangeSet *change_set_create(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    ChangeSet *set = NEW(arena, ChangeSet, 1);
    *set = (ChangeSet){arena,
                       system,
                       NEW(arena, SettingChange, system->setting_count),
                       .min = unstated(arena, system->first_setting),
                       .max = unstated(arena, system->first_setting),
                       .final = unstated(arena, system->spec.state_count)};
    for (int i = 0; i < system->setting_count; i++)
        if (scenario->settings[i].count > 1)
            set->settings[i] = (SettingChange){scenario->settings[i], .since = NAN};
    return set;
}

void change_set_reserve(ChangeSet *set, const ControllerChanges *changes) {
    for (int i = 0; changes->settings && i < set->system->setting_count; i++) {
        SettingChange *setting = &set->settings[i];
        if (changes->settings[i].count > setting->capacity) {
            const int capacity = max_int(changes->settings[i].count, 2 * setting->capacity);
            setting->room = RESERVE(set->arena, double, capacity);
            setting->capacity = capacity;
        }
    }
}

static bool add_setting(SettingChange *setting, Signal signal, double since) {
    if (signal.count == 1 && setting->signal.count == 1 && *signal.values == *setting->signal.values)
        return false; /* a client may well send its set point with every step */
    memcpy(setting->room, signal.values, (size_t)signal.count * sizeof(double));
    setting->signal = (Signal){setting->room, .count = signal.count};
    setting->since = since;
    return true;
}

bool change_set_add(ChangeSet *set, const ControllerChanges *changes, double time) {
    const System *system = set->system;
    bool changed = overwrite(set->min, changes->min, system->first_setting);
    changed |= overwrite(set->max, changes->max, system->first_setting);
    changed |= overwrite(set->final, changes->final, system->spec.state_count);
    for (int i = 0; i < system->setting_count; i++) {
        SettingChange *setting = &set->settings[i];
        if (changes->settings && changes->settings[i].count)
            changed |= add_setting(setting, changes->settings[i], changes->since ? changes->since[i] : NAN);
        /* As in the solver, a series starts at the next step, and again if the clock goes back past that. */
        if (setting->signal.count > 1 && (isnan(setting->since) || time < setting->since)) {
            setting->since = time;
            changed = true;
        }
    }
    return changed;
}

static void write_settings(Text *out, const ChangeSet *set) {
    const Names names = system_settings(set->system);
    json_begin_object(out, "parameters");
    for (int i = 0; i < names.count; i++) {
        const Signal signal = set->settings[i].signal;
        if (signal.count == 1)
            json_number(out, names_at(names, i), *signal.values);
        else if (signal.count)
            json_numbers(out, names_at(names, i), signal.values, signal.count);
    }
    json_end_object(out);
    json_begin_object(out, "since");
    for (int i = 0; i < names.count; i++)
        if (set->settings[i].signal.count > 1 && !isnan(set->settings[i].since))
            json_number(out, names_at(names, i), set->settings[i].since);
    json_end_object(out);
}

/* A bound or target that was removed is infinite, and so comes out as null. */
void change_set_write(Text *out, const char *name, const ChangeSet *set) {
    static const char *const SIDES[] = {"min", "max"};
    const System *system = set->system;
    json_begin_object(out, name);
    write_settings(out, set);
    json_begin_object(out, "bounds");
    for (int i = 0; i < system->first_setting; i++)
        if (!isnan(set->min[i]) || !isnan(set->max[i]))
            write_vector_by_name(out, system_variable(system, i)->name, NAMES(SIDES, COUNT_OF(SIDES)),
                                 (double[]){set->min[i], set->max[i]});
    json_end_object(out);
    write_vector_by_name(out, "final", system_states(system), set->final);
    json_end_object(out);
}
