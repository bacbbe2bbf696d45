#include "transcribe/constraints.h"

#include <string.h>

#include "base/numbers.h"
#include "rewrite/delay_lines.h"

static const Interval UNBOUNDED = {-INFINITY, INFINITY};

static bool is_bounded(Interval range) {
    return range.min > -INFINITY || range.max < INFINITY;
}

static void add_along_path(Arena *arena, Constraints *constraints, ConstraintRow row) {
    *PUSH(arena, constraints->rows[TERM_PATH]) = row;
    *PUSH(arena, constraints->rows[TERM_END]) = row;
}

static ConstraintRow row_of(ConstraintKind kind, int index, Constraint constraint) {
    return (ConstraintRow){kind,
                           index,
                           constraint.text,
                           {constraint.min, constraint.max},
                           constraint.penalty,
                           .first_nodes = constraint.first_nodes};
}

static void list_expressions(Arena *arena, Constraints *constraints, Hold hold) {
    const System *system = constraints->scenario->system;
    const bool *controlled = system->spec.constraint_count > 0 ? system_controlled(arena, system) : NULL;
    for (int i = 0; i < system->spec.constraint_count; i++) {
        const ConstraintRow row = row_of(ROW_CONSTRAINT, i, system->constraints[i]);
        *PUSH(arena, constraints->rows[TERM_PATH]) = row;
        if (row.first_nodes == 0 && (hold != HOLD_ZERO || !controlled[system->constraints[i].value]))
            *PUSH(arena, constraints->rows[TERM_END]) = row;
    }
    for (int i = 0; i < system->spec.terminal_constraint_count; i++)
        *PUSH(arena, constraints->rows[system->terminal_constraints[i].phases ? TERM_PATH : TERM_END]) =
            row_of(ROW_TERMINAL_CONSTRAINT, i, system->terminal_constraints[i]);
}

/* Under a free horizon a soft row is weighted by the final time, which takes a row for each side. */
static void add_bounds(Arena *arena, Constraints *constraints, int variable, int piece) {
    const Scenario *scenario = constraints->scenario;
    const Variable *own = system_variable(scenario->system, variable);
    const Interval both = {scenario->min[variable], scenario->max[variable]},
                   sides[] = {{both.min, INFINITY}, {-INFINITY, both.max}};
    const bool split = own->penalty > 0 && scenario_stretches(scenario);
    for (int side = 0; side <= split; side++) {
        const ConstraintRow row = {ROW_BOUNDS,   variable,      own->name, split ? sides[side] : both,
                                   own->penalty, .piece = piece};
        const bool bounded = is_bounded(row.range) || scenario_phase_bounds(scenario, variable);
        if (bounded && piece == 0)
            add_along_path(arena, constraints, row);
        else if (bounded)
            *PUSH(arena, constraints->rows[TERM_PATH]) = row;
    }
}

bool constraints_have_row(const Constraints *constraints, int term, ConstraintKind kind, int index,
                          int piece) {
    for (int i = 0; i < constraints->rows[term].count; i++) {
        const ConstraintRow *row = &constraints->rows[term].items[i];
        if (row->kind == kind && row->index == index && row->piece == piece)
            return true;
    }
    return false;
}

static void bounds_to_row(Arena *arena, Constraints *constraints, int state) {
    if (!constraints_have_row(constraints, TERM_PATH, ROW_BOUNDS, state, 0))
        add_bounds(arena, constraints, state, 0);
    constraints->bounds[state] = UNBOUNDED;
}

static void add_rate(Arena *arena, Constraints *constraints, int variable) {
    const System *system = constraints->scenario->system;
    const Variable *control = system_variable(system, variable);
    const ConstraintRow row = {ROW_RATE, variable, control->name,
                               .range = {-control->max_rate, control->max_rate}};
    *PUSH(arena, constraints->rows[TERM_PATH]) = row;
    if (delay_line_is_closed(constraints->scenario, variable - system->first_control))
        *PUSH(arena, constraints->rows[TERM_END]) = row;
}

Constraints constraints_list(Arena *arena, const Scenario *scenario, Hold hold) {
    const System *system = scenario->system;
    Constraints constraints = {scenario, .bounds = RESERVE(arena, Interval, system->first_setting),
                               .trusted = RESERVE(arena, Interval, system->first_setting)};
    list_expressions(arena, &constraints, hold);
    for (int i = 0; i < system->first_setting; i++) {
        const Variable *variable = system_variable(system, i);
        const bool is_state = i < system->first_control;
        constraints.bounds[i] = (Interval){scenario->min[i], scenario->max[i]};
        constraints.trusted[i] = UNBOUNDED;
        /* A program cannot fix a state after the start, so equal bounds are a row too. */
        if (is_state && (variable->penalty > 0 || scenario->min[i] == scenario->max[i] ||
                         timeline_fixes(scenario->timeline, scenario_phase_bounds(scenario, i))))
            bounds_to_row(arena, &constraints, i);
        if (is_state && !isnan(scenario->final[i]))
            *PUSH(arena, constraints.rows[TERM_END]) =
                (ConstraintRow){ROW_FINAL,
                                i,
                                variable->name,
                                {scenario->final[i], scenario->final[i]},
                                .penalty = scenario->final_penalty[i]};
        if (!is_state && variable->max_rate > 0)
            add_rate(arena, &constraints, i);
    }
    return constraints;
}

void constraints_bounds_to_rows(Arena *arena, Constraints *constraints) {
    const System *system = constraints->scenario->system;
    for (int i = 0; i < system->first_control; i++)
        if (!system->spec.states[i].constant)
            bounds_to_row(arena, constraints, i);
}

static Interval trusted_range(const Scenario *scenario, int variable, Interval data, bool to_ends) {
    for (int end = 0; end < 2 && to_ends; end++) {
        const double asked = (end ? scenario->final : scenario->initial)[variable];
        data = (Interval){lesser(asked, data.min), greater(asked, data.max)};
    }
    const double low = model_trusted_range(data).min, high = model_trusted_range(data).max;
    const double min = scenario->min[variable], max = scenario->max[variable];
    return (Interval){low > min && low <= max ? low : -INFINITY, high < max && high >= min ? high : INFINITY};
}

static void keep_variable(Arena *arena, Constraints *constraints, int variable, Interval data, bool to_ends) {
    const System *system = constraints->scenario->system;
    const bool is_state = variable < system->first_control;
    const Interval trusted = constraints->trusted[variable] =
        trusted_range(constraints->scenario, variable, data, to_ends && is_state);
    Interval *bounds = &constraints->bounds[variable];
    if (!is_state)
        *bounds = (Interval){greater(bounds->min, trusted.min), lesser(bounds->max, trusted.max)};
    else if (is_bounded(trusted))
        add_along_path(arena, constraints,
                       (ConstraintRow){ROW_DATA_RANGE, variable, system->spec.states[variable].name, trusted,
                                       .penalty = PENALTY_ELASTIC});
}

static void keep_network(Arena *arena, Constraints *constraints, const Network *network, bool to_ends) {
    for (int input = 0; input < network->state_count + network->control_count; input++)
        keep_variable(arena, constraints, network_symbol(network, constraints->scenario->system, input),
                      (Interval){network->data_min[input], network->data_max[input]}, to_ends);
}

/* An argument that is a state or a control is kept as a network's is, within the ranges of all its calls. */
static void keep_arguments(Arena *arena, Constraints *constraints, bool to_ends) {
    const System *system = constraints->scenario->system;
    const bool *moves = system_dependents(arena, system, 0, system->first_setting),
               *controlled = system_controlled(arena, system);
    Interval *ranges = RESERVE(arena, Interval, system->first_setting);
    for (int i = 0; i < system->first_setting; i++)
        ranges[i] = UNBOUNDED;
    for (int i = 0; i < system->argument_count; i++) {
        const CallArgument *argument = &system->arguments[i];
        const Interval data = model_argument_data(constraints->scenario->model, argument);
        const Operation at = graph_at(system->graph, argument->value);
        if (!(data.min < data.max) || !moves[argument->value])
            continue;
        if (at.op == OP_INPUT && !argument->phases) {
            Interval *range = &ranges[at.first_input];
            *range = (Interval){greater(range->min, data.min), lesser(range->max, data.max)};
            continue;
        }
        const ConstraintRow row = {ROW_ARGUMENT_RANGE, i, argument->function, model_trusted_range(data),
                                   .penalty = PENALTY_ELASTIC};
        *PUSH(arena, constraints->rows[TERM_PATH]) = row;
        if (!controlled[argument->value])
            *PUSH(arena, constraints->rows[TERM_END]) = row;
    }
    for (int i = 0; i < system->first_setting; i++)
        if (is_bounded(ranges[i]) && ranges[i].min < ranges[i].max)
            keep_variable(arena, constraints, i, ranges[i], to_ends);
}

void constraints_keep_to_data(Arena *arena, Constraints *constraints, bool to_ends) {
    const Model *model = constraints->scenario->model;
    for (const Network *network = model_network(model); network; network = network->next)
        if (model->kind == MODEL_NEURAL && network->data_min)
            keep_network(arena, constraints, network, to_ends);
    if (constraints->scenario->system->argument_count > 0)
        keep_arguments(arena, constraints, to_ends);
}

/* Per node of the system's graph: whether it can jump from one step to the next. */
static const bool *find_jumps(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    bool *symbols = NEW(arena, bool, system->symbol_count);
    for (int i = system->first_control; i < system->time_symbol; i++)
        symbols[i] = i < system->first_setting || scenario->settings[i - system->first_setting].count > 1;
    return graph_dependents(arena, system->graph, symbols);
}

/* At a step's end, the next node's row serves for a hard limit that cannot jump. */
void constraints_add_inner_rows(Arena *arena, Constraints *constraints, const bool *enforced, int pieces) {
    if (!enforced)
        return;
    const System *system = constraints->scenario->system;
    const bool *jumps = find_jumps(arena, constraints->scenario);
    for (int piece = 1; piece <= pieces; piece++) {
        for (int i = 0; i < system->first_setting; i++)
            if (enforced[i] && (piece < pieces || system_variable(system, i)->penalty > 0))
                add_bounds(arena, constraints, i, piece);
        for (int i = 0; i < system->spec.constraint_count; i++) {
            ConstraintRow row = row_of(ROW_CONSTRAINT, i, system->constraints[i]);
            row.piece = piece;
            if (enforced[system->first_setting + i] &&
                (piece < pieces || row.penalty > 0 || jumps[system->constraints[i].value]))
                *PUSH(arena, constraints->rows[TERM_PATH]) = row;
        }
    }
}

void constraints_make_elastic(Constraints *constraints) {
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < constraints->rows[t].count; i++) {
            ConstraintRow *row = &constraints->rows[t].items[i];
            if (row->penalty == 0 && row->kind != ROW_RATE && row->first_nodes == 0)
                row->penalty = PENALTY_ELASTIC;
        }
}

Constraints constraints_hard_rows(Arena *arena, const Constraints *constraints) {
    const Scenario *scenario = constraints->scenario;
    Constraints hard = {scenario,
                        .bounds = COPY(arena, Interval, constraints->bounds, scenario->system->first_setting),
                        .trusted = constraints->trusted};
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < constraints->rows[t].count; i++)
            if (constraints->rows[t].items[i].penalty == 0)
                *PUSH(arena, hard.rows[t]) = constraints->rows[t].items[i];
    constraints_bounds_to_rows(arena, &hard);
    return hard;
}

bool constraints_update(Constraints *constraints, const Constraints *source) {
    for (int t = TERM_PATH; t < TERM_COUNT; t++) {
        if (constraints->rows[t].count != source->rows[t].count)
            return false;
        for (int i = 0; i < source->rows[t].count; i++) {
            ConstraintRow *row = &constraints->rows[t].items[i];
            const ConstraintRow *other = &source->rows[t].items[i];
            if (row->kind != other->kind || row->index != other->index || row->piece != other->piece)
                return false;
            *row = *other;
        }
    }
    const size_t bytes = (size_t)source->scenario->system->first_setting * sizeof(Interval);
    memcpy(constraints->bounds, source->bounds, bytes);
    memcpy(constraints->trusted, source->trusted, bytes);
    return true;
}
