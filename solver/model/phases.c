#include "model/phases.h"

#include <string.h>

typedef struct {
    Arena *arena;
    const System *system;
    const Scope *scope;
    ConstraintParser *parse_constraints;
    Error *error;
} PhaseReader;

bool phases_check_duration(const SystemSpec *spec, Horizon duration, Error *error) {
    if (system_check_horizon(spec, duration, error))
        return true;
    const char *word = strstr(error->message, "horizon");
    if (word) {
        const Error said = *error;
        const int before = (int)(word - error->message);
        error_set(error, said.kind, "%.*sduration%s", before, said.message,
                  said.message + before + strlen("horizon"));
        memcpy(error->path, said.path, sizeof said.path);
    }
    return false;
}

static bool check_timing(const PhaseReader *reader, int index) {
    const SystemSpec *spec = &reader->system->spec;
    const PhaseSpec *phase = &spec->phases[index];
    if (!*phase->name || names_find(NAMES(spec->phases, index), phase->name) >= 0)
        return error_invalid(reader->error, "name", "each phase needs a name of its own, not '%s'",
                             phase->name);
    if (!phases_check_duration(spec, phase->duration, reader->error))
        return error_in_field(reader->error, "duration");
    return !spec->discrete || phase->steps == 0 ||
           error_invalid(reader->error, "steps",
                         "a discrete system's duration is its number of steps; leave the steps out");
}

static bool check_parameters(const PhaseReader *reader, const PhaseSpec *phase) {
    for (int i = 0; i < phase->parameter_count; i++) {
        const char *name = phase->parameters[i].name;
        if (names_require(system_settings(reader->system), name, "parameter", reader->error) < 0)
            return error_in_field(reader->error, name);
    }
    return true;
}

static bool check_bounds(const PhaseReader *reader, const PhaseSpec *phase) {
    const System *system = reader->system;
    const char **names = NEW(reader->arena, const char *, phase->bound_count > 0 ? system->first_setting : 0);
    for (int i = 0; phase->bound_count > 0 && i < system->first_setting; i++)
        names[i] = system_variable(system, i)->name;
    for (const NamedRange *bound = phase->bounds; bound && bound < phase->bounds + phase->bound_count;
         bound++) {
        if (names_require(NAMES(names, system->first_setting), bound->name, "state or control",
                          reader->error) < 0)
            return error_in_field(reader->error, bound->name);
        if (bound->range.min > bound->range.max)
            return error_invalid(reader->error, bound->name, "the min of '%s' (%g) is above its max (%g)",
                                 bound->name, bound->range.min, bound->range.max);
    }
    return true;
}

/* An expression for each of some states. */
static bool parse_by_state(const PhaseReader *reader, const NamedText *texts, int count, Node **nodes) {
    *nodes = NEW(reader->arena, Node, count);
    for (int i = 0; i < count; i++)
        if (names_require(system_states(reader->system), texts[i].name, "state", reader->error) < 0 ||
            ((*nodes)[i] = parse_expression(reader->scope, texts[i].text, reader->error)) == NO_NODE)
            return error_in_field(reader->error, texts[i].name);
    return true;
}

static bool parse_dynamics(const PhaseReader *reader, const PhaseSpec *spec, Phase *phase) {
    if (spec->dynamics_count > 0 && !reader->system->dynamics)
        return error_set(reader->error, ERROR_INVALID,
                         "a phase's dynamics override the system's, so the system needs dynamics too");
    return parse_by_state(reader, spec->dynamics, spec->dynamics_count, &phase->dynamics);
}

static bool parse_phase(const PhaseReader *reader, int index, Phase *phase) {
    PhaseSpec *spec = &reader->system->spec.phases[index];
    void *context = reader->scope->context;
    Error *error = reader->error;
    phase->running_cost = spec->running_cost ? parse_expression(reader->scope, spec->running_cost, error)
                                             : reader->system->running_cost;
    return (phase->running_cost != NO_NODE || error_in_field(error, "running_cost")) &&
           check_timing(reader, index) &&
           (check_parameters(reader, spec) || error_in_field(error, "parameters")) &&
           (check_bounds(reader, spec) || error_in_field(error, "bounds")) &&
           (parse_dynamics(reader, spec, phase) || error_in_field(error, "dynamics")) &&
           (parse_by_state(reader, spec->jump, spec->jump_count, &phase->jump) ||
            error_in_field(error, "jump")) &&
           (reader->parse_constraints(context, spec->constraints, spec->penalties, &spec->constraint_count,
                                      false, &phase->constraints) ||
            error_in_field(error, "constraints")) &&
           (reader->parse_constraints(context, spec->terminal_constraints, spec->terminal_penalties,
                                      &spec->terminal_constraint_count, true, &phase->terminal_constraints) ||
            error_in_field(error, "terminal_constraints"));
}

static bool check_end(const PhaseSpec *spec, const Phase *phase, const bool *controlled, Error *error) {
    static const char MESSAGE[] = "there is no control at a phase's end: use states, parameters and t here";
    for (int i = 0; i < spec->jump_count; i++)
        if (controlled[phase->jump[i]]) {
            error_invalid(error, spec->jump[i].name, MESSAGE);
            return error_in_field(error, "jump");
        }
    return true;
}

bool phases_parse(Arena *arena, System *system, const Scope *scope, ConstraintParser *parse_constraints,
                  Error *error) {
    const SystemSpec *spec = &system->spec;
    if (spec->phase_count == 0)
        return true;
    if (!isnan(spec->horizon.min) || !isnan(spec->horizon.max))
        return error_invalid(error, "horizon", "'phases' takes the place of 'horizon'; give only one");
    const PhaseReader reader = {arena, system, scope, parse_constraints, error};
    system->spec.phases = COPY(arena, PhaseSpec, spec->phases, spec->phase_count); /* their counts may grow */
    system->phases = NEW(arena, Phase, spec->phase_count);
    for (int i = 0; i < spec->phase_count; i++)
        if (!parse_phase(&reader, i, &system->phases[i]))
            return error_in_phase(error, i);
    const bool *controlled = system_controlled(arena, system);
    for (int i = 0; i < spec->phase_count; i++)
        if (!check_end(&spec->phases[i], &system->phases[i], controlled, error))
            return error_in_phase(error, i);
    return true;
}
