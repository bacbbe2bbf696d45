#include "model/system.h"

#include <math.h>
#include <stdlib.h>

#include "base/capacity.h"
#include "base/numbers.h"

/* Far enough inside a double's range that steps, their squares and their reciprocals are numbers too. */
static bool check_span(double span, Error *error) {
    static const double SHORTEST = 1e-100, LONGEST = 1e100;
    return (span >= SHORTEST && span <= LONGEST) ||
           error_set(error, ERROR_INVALID, "the horizon must be positive, from %g to %g, not %g", SHORTEST,
                     LONGEST, span);
}

bool system_check_horizon(const SystemSpec *spec, Horizon horizon, Error *error) {
    const bool fixed = horizon.min == horizon.max;
    if (spec->discrete &&
        !(fixed && horizon.min == rint(horizon.min) && horizon.min >= 1 && horizon.min <= MAX_STEPS))
        return error_set(error, ERROR_INVALID,
                         "a discrete system's horizon counts steps: give a whole number from 1 to %d",
                         MAX_STEPS);
    if (fixed)
        return check_span(horizon.min, error);
    if (!(horizon.min >= 0 && horizon.min < horizon.max))
        return error_set(error, ERROR_INVALID, "a free horizon needs 0 <= min < max, not %g and %g",
                         horizon.min, horizon.max);
    if (isnan(horizon.guess)
            ? !isfinite(horizon.max)
            : !(horizon.guess > 0 && horizon.guess >= horizon.min && horizon.guess <= horizon.max))
        return error_invalid(error, "guess", "a free horizon needs a positive guess between its min and max");
    return check_span(isnan(horizon.guess) ? horizon.max : horizon.guess, error);
}

static bool settle_values(Arena *arena, Variable *control, Error *error) {
    const int count = control->value_count;
    if (!(control->min_dwell >= 0))
        return error_invalid(error, "min_dwell", "the min_dwell of '%.64s' is below 0", control->name);
    if (count == 0)
        return control->min_dwell == 0 ||
               error_invalid(error, "min_dwell", "'%.64s' has a min_dwell, so it needs its values too",
                             control->name);
    double *values = COPY(arena, double, control->values, count);
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    for (int i = 0; i < count; i++) {
        if (i > 0 && values[i] == values[i - 1])
            return error_invalid(error, "values", "'%.64s' has the value %g twice", control->name, values[i]);
        if (!(values[i] >= control->min && values[i] <= control->max))
            return error_invalid(error, "values", "the value %g of '%.64s' is outside its bounds, [%g, %g]",
                                 values[i], control->name, control->min, control->max);
    }
    control->values = values;
    control->min = values[0];
    control->max = values[count - 1];
    return true;
}

bool system_settle_values(Arena *arena, SystemSpec *spec, Error *error) {
    spec->controls = spec->control_count ? COPY(arena, Variable, spec->controls, spec->control_count) : NULL;
    for (int i = 0; i < spec->control_count; i++)
        if (!settle_values(arena, &spec->controls[i], error)) {
            error_in_item(error, i);
            return error_in_field(error, "controls");
        }
    return true;
}

bool *system_dependents(Arena *arena, const System *system, int first, int end) {
    bool *symbols = NEW(arena, bool, system->symbol_count);
    for (int i = first; i < end; i++)
        symbols[i] = true;
    return graph_dependents(arena, system->graph, symbols);
}

static void own_nodes(Arena *arena, Node **nodes, int count, NodePlaces *places) {
    *nodes = *nodes ? COPY(arena, Node, *nodes, count) : NULL;
    for (int i = 0; *nodes && i < count; i++)
        *PUSH(arena, *places) = &(*nodes)[i];
}

static void own_constraints(Arena *arena, Constraint **constraints, int count, NodePlaces *places) {
    *constraints = COPY(arena, Constraint, *constraints, count);
    for (int i = 0; i < count; i++)
        *PUSH(arena, *places) = &(*constraints)[i].value;
}

static void own_phases(Arena *arena, System *copy, NodePlaces *places) {
    copy->phases = COPY(arena, Phase, copy->phases, copy->spec.phase_count);
    for (int i = 0; i < copy->spec.phase_count; i++) {
        const PhaseSpec *spec = &copy->spec.phases[i];
        Phase *phase = &copy->phases[i];
        *PUSH(arena, *places) = &phase->running_cost;
        own_nodes(arena, &phase->dynamics, spec->dynamics_count, places);
        own_nodes(arena, &phase->jump, spec->jump_count, places);
        own_constraints(arena, &phase->constraints, spec->constraint_count, places);
        own_constraints(arena, &phase->terminal_constraints, spec->terminal_constraint_count, places);
    }
}

NodePlaces system_own_expressions(Arena *arena, System *copy) {
    const SystemSpec *spec = &copy->spec;
    NodePlaces places = {0};
    *PUSH(arena, places) = &copy->running_cost;
    *PUSH(arena, places) = &copy->terminal_cost;
    own_nodes(arena, &copy->dynamics, spec->state_count, &places);
    own_nodes(arena, &copy->starts, spec->state_count, &places);
    own_nodes(arena, &copy->outputs, spec->output_count, &places);
    own_constraints(arena, &copy->constraints, spec->constraint_count, &places);
    own_constraints(arena, &copy->terminal_constraints, spec->terminal_constraint_count, &places);
    own_nodes(arena, &copy->jumps, spec->state_count, &places);
    copy->arguments = COPY(arena, CallArgument, copy->arguments, copy->argument_count);
    for (int i = 0; i < copy->argument_count; i++) {
        *PUSH(arena, places) = &copy->arguments[i].value;
        *PUSH(arena, places) = &copy->arguments[i].result;
    }
    if (copy->phases)
        own_phases(arena, copy, &places);
    return places;
}

bool system_uses_initial(const System *system, int state) {
    for (Node node = 0; state < system->initial_count && node < system->graph->nodes.count; node++) {
        const Operation at = graph_at(system->graph, node);
        if (at.op == OP_INPUT && at.first_input == system_initial_symbol(system, state))
            return true;
    }
    return false;
}

NodePlaces system_path_places(Arena *arena, System *system) {
    NodePlaces places = {0};
    for (int i = 0; system->dynamics && i < system->spec.state_count; i++)
        *PUSH(arena, places) = &system->dynamics[i];
    *PUSH(arena, places) = &system->running_cost;
    for (int i = 0; i < system->spec.constraint_count; i++)
        *PUSH(arena, places) = &system->constraints[i].value;
    return places;
}

Node *places_read(Arena *arena, NodePlaces places) {
    Node *nodes = RESERVE(arena, Node, places.count);
    for (int i = 0; i < places.count; i++)
        nodes[i] = *places.items[i];
    return nodes;
}

bool system_has_move_penalty(const System *system) {
    for (int i = 0; i < system->spec.control_count; i++)
        if (system->spec.controls[i].move_penalty > 0)
            return true;
    return false;
}

bool system_uses_time(Arena *arena, const System *system) {
    const ArenaMark mark = arena_mark(arena);
    const bool *timed = system_dependents(arena, system, system->time_symbol, system->time_symbol + 1);
    System copy = *system;
    const NodePlaces places = system_own_expressions(arena, &copy);
    bool used = false;
    for (int i = 0; i < places.count; i++)
        used |= *places.items[i] != NO_NODE && timed[*places.items[i]];
    arena_rewind(arena, mark);
    return used;
}

int system_first_number(const System *system, const LearnedFunction *function) {
    int first = system->first_weight;
    for (const LearnedFunction *before = system->functions; before < function; before++)
        first += before->variable ? learned_number_count(before) : 0;
    return first;
}
