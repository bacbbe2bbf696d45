#include "transcribe/constraints.h"

#include "base/numbers.h"
#include "transcribe/shooting.h"

static const double DATA_MARGIN = 0.25; /* of its range, how far beyond its data a model is trusted */

typedef struct {
    double min, max;
} Range;

/* Infinite on a side where the variable's own bound is tighter, or where there is nothing to keep to. */
static Range trusted_range(const Shooting *shooting, int variable) {
    const Scenario *scenario = shooting->scenario;
    const Network *network = model_network(scenario->model);
    const int n = scenario->system->spec.state_count;
    Range range = {-INFINITY, INFINITY};
    if (!network || !network->data_min || !network->data_max || shooting->options.extrapolate)
        return range;
    const Names names = variable < n ? NAMES(network->states, network->state_count)
                                     : NAMES(network->controls, network->control_count);
    const int found = names_find(names, system_variable(scenario->system, variable)->name);
    if (found < 0)
        return range;
    const int input = variable < n ? found : network->state_count + found;
    double low = network->data_min[input], high = network->data_max[input];
    for (int end = 0; end < 2 && variable < n && !shooting->options.live; end++) {
        const double asked =
            (end ? scenario->final : scenario->initial)[variable]; /* the user's word counts */
        low = lesser(asked, low);
        high = greater(asked, high);
    }
    const double margin = DATA_MARGIN * (high - low), min = scenario->min[variable],
                 max = scenario->max[variable];
    if (low - margin > min && low - margin <= max)
        range.min = low - margin;
    if (high + margin < max && high + margin >= min)
        range.max = high + margin;
    return range;
}

static bool is_bounded(Range range) {
    return range.min > -INFINITY || range.max < INFINITY;
}

static Range own_range(const Shooting *shooting, int variable) {
    return (Range){shooting->scenario->min[variable], shooting->scenario->max[variable]};
}

/* A state cannot be a fixed variable, so equal bounds are a constraint too. */
static bool bounds_are_constraints(const Shooting *shooting, int state) {
    const Range range = own_range(shooting, state);
    const bool soft = shooting->options.relaxed || shooting->options.segment_steps > 1 ||
                      shooting->options.live || shooting->scenario->system->spec.states[state].penalty > 0;
    return is_bounded(range) && (soft || range.min == range.max);
}

typedef struct {
    Arena *arena;
    Shooting *shooting;
    Binding binding;
    LIST(Node) nodes[TERM_COUNT];
    double duration; /* of a step, in time */
} Listing;

static void add(Listing *listing, int term, Limit limit, Node value) {
    const ShootingOptions *options = &listing->shooting->options;
    if (limit.penalty > 0 && options->relaxed)
        return;
    if (limit.penalty == 0 && options->live && limit.kind != LIMIT_RATE)
        limit.penalty = PENALTY_ELASTIC;
    *PUSH(listing->arena, listing->shooting->limits[term]) = limit;
    *PUSH(listing->arena, listing->nodes[term]) = value;
}

static void add_constraint(Listing *listing, int term, Constraint constraint, Node value, double duration) {
    add(listing, term,
        (Limit){LIMIT_CONSTRAINT, constraint.text, 0, constraint.min, constraint.max,
                constraint.penalty * duration},
        value);
}

/* An import takes a pass over the whole graph, so there is one for all of them. */
static void add_constraints(Listing *listing) {
    const System *system = listing->shooting->scenario->system;
    const int path = system->spec.constraint_count, count = path + system->spec.terminal_constraint_count;
    if (count == 0)
        return;
    Node *values = RESERVE(listing->arena, Node, count);
    for (int i = 0; i < count; i++)
        values[i] = i < path ? system->constraints[i].value : system->terminal_constraints[i - path].value;
    binding_import(&listing->binding, values, count, values);
    const bool *controlled = system_controlled(listing->arena, system);
    for (int i = 0; i < path; i++) {
        add_constraint(listing, TERM_PATH, system->constraints[i], values[i], listing->duration);
        if (listing->shooting->options.hold != HOLD_ZERO || !controlled[system->constraints[i].value])
            add_constraint(listing, TERM_END, system->constraints[i], values[i], listing->duration);
    }
    for (int i = path; i < count; i++)
        add_constraint(listing, TERM_END, system->terminal_constraints[i - path], values[i], 1);
}

static void add_state_limits(Listing *listing, int state) {
    const Shooting *shooting = listing->shooting;
    const Variable *variable = &shooting->scenario->system->spec.states[state];
    const Node value = listing->binding.symbols[state];
    const Range trusted = trusted_range(shooting, state);
    for (int term = TERM_PATH; term < TERM_COUNT; term++) {
        if (bounds_are_constraints(shooting, state))
            add(listing, term,
                (Limit){LIMIT_BOUNDS, variable->name, state,
                        .penalty = variable->penalty * listing->duration},
                value);
        if (is_bounded(trusted))
            add(listing, term,
                (Limit){LIMIT_DATA, variable->name, state, trusted.min, trusted.max, PENALTY_ELASTIC}, value);
    }
    if (!isnan(shooting->scenario->final[state]))
        add(listing, TERM_END,
            (Limit){LIMIT_FINAL, variable->name, state, .penalty = shooting->scenario->final_penalty[state]},
            value);
}

static void add_rate_limit(Listing *listing, int control) {
    const Shooting *shooting = listing->shooting;
    const System *system = shooting->scenario->system;
    const Variable *variable = &system->spec.controls[control];
    Graph *graph = listing->binding.graph;
    const int symbol = system->first_control + control;
    const Node change = graph_subtract(graph, graph_input(graph, shooting_row(shooting, symbol)),
                                       graph_input(graph, shooting->memory[control]));
    const Node rate =
        graph_apply(graph, OP_DIV, change, graph_scale(graph, shooting->duration, listing->binding.rate));
    add(listing, TERM_PATH,
        (Limit){LIMIT_RATE, variable->name, symbol, -variable->max_rate, variable->max_rate, 0}, rate);
}

/* The energy of the springs on the first so many states and controls. */
static Node add_springs(const Listing *listing, int count, Node cost) {
    Graph *graph = listing->binding.graph;
    for (int i = 0; listing->shooting->options.pulled && i < count; i++) {
        const int rest = listing->binding.shape.variables + shooting_spring(listing->shooting, i);
        const Node stretch = graph_subtract(graph, listing->binding.symbols[i], graph_input(graph, rest));
        const Node force = graph_multiply(graph, graph_input(graph, rest + 1), stretch);
        cost = graph_add(graph, cost, graph_scale(graph, 0.5, graph_multiply(graph, force, stretch)));
    }
    return cost;
}

void limits_compile(Arena *arena, Shooting *shooting, const Map **maps) {
    const Scenario *scenario = shooting->scenario;
    const System *system = scenario->system;
    const Horizon horizon = scenario->horizon;
    Listing listing = {arena, shooting, shooting_bind(arena, shooting, 2),
                       .duration =
                           given_or(horizon.guess, (horizon.min + horizon.max) / 2) / scenario->steps};
    shooting->limits[TERM_PATH] = shooting->limits[TERM_END] = (Limits){0};
    add_constraints(&listing);
    for (int i = 0; i < system->spec.state_count; i++)
        add_state_limits(&listing, i);
    for (int i = 0; i < system->spec.control_count; i++)
        if (system->spec.controls[i].max_rate > 0)
            add_rate_limit(&listing, i);

    Node costs[TERM_COUNT] = {NODE_ZERO};
    binding_import(&listing.binding, &system->terminal_cost, 1, &costs[TERM_END]);
    costs[TERM_PATH] = add_springs(&listing, system->first_setting, NODE_ZERO);
    costs[TERM_END] = add_springs(&listing, system->first_control, costs[TERM_END]);
    for (int t = TERM_PATH; t < TERM_COUNT; t++) {
        const bool empty = listing.nodes[t].count == 0 && costs[t] == NODE_ZERO;
        *PUSH(arena, listing.nodes[t]) = costs[t];
        maps[t] = empty ? NULL
                        : map_from_graph(listing.binding.graph, listing.binding.shape, listing.nodes[t].items,
                                         listing.nodes[t].count);
    }
}

void limits_set_penalties(Arena *arena, const Shooting *shooting) {
    Program *program = shooting->program;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->limits[t].count; i++) {
            const double penalty = shooting->limits[t].items[i].penalty;
            if (penalty > 0 && !program->penalty)
                program->penalty = NEW(arena, double, program->constraint_count);
            if (penalty > 0)
                row_fill(program->penalty + term_row(&program->terms[t], i), program->terms[t].nodes,
                         penalty);
        }
}

bool limits_are_current(const Shooting *shooting) {
    int listed = 0, wanted = 0;
    for (int state = 0; state < shooting->scenario->system->spec.state_count; state++)
        wanted += bounds_are_constraints(shooting, state) + !isnan(shooting->scenario->final[state]) +
                  is_bounded(trusted_range(shooting, state));
    for (int i = 0; i < shooting->limits[TERM_END].count; i++) {
        const Limit *limit = &shooting->limits[TERM_END].items[i];
        if (limit->kind == LIMIT_CONSTRAINT)
            continue;
        if (limit->kind == LIMIT_FINAL    ? isnan(shooting->scenario->final[limit->variable])
            : limit->kind == LIMIT_BOUNDS ? !bounds_are_constraints(shooting, limit->variable)
                                          : !is_bounded(trusted_range(shooting, limit->variable)))
            return false;
        listed++;
    }
    return listed == wanted;
}

static void set_bounds(const Program *program, int first, int count, Range range) {
    row_fill(program->lower + first, count, range.min);
    row_fill(program->upper + first, count, range.max);
}

static void set_start(const Program *program, int row, double value) {
    if (!isnan(value))
        set_bounds(program, row * program->stride, 1, (Range){value, value});
}

static Range limit_range(const Shooting *shooting, const Limit *limit) {
    if (limit->kind == LIMIT_FINAL)
        return (Range){shooting->scenario->final[limit->variable],
                       shooting->scenario->final[limit->variable]};
    return limit->kind == LIMIT_BOUNDS ? own_range(shooting, limit->variable)
           : limit->kind == LIMIT_DATA ? trusted_range(shooting, limit->variable)
                                       : (Range){limit->min, limit->max};
}

static void bound_control(const Shooting *shooting, int control) {
    const Program *program = shooting->program;
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const Range own = own_range(shooting, spec->state_count + control),
                trusted = trusted_range(shooting, spec->state_count + control);
    const Range range = {greater(own.min, trusted.min), lesser(own.max, trusted.max)};
    for (int i = control; i < program->controls; i += spec->control_count)
        set_bounds(program, (program->states + i) * program->stride, program->stages, range);
    const int memory = shooting->memory[control];
    if (memory)
        set_bounds(program, memory * program->stride, 1,
                   shooting->options.hold == HOLD_ZERO ? (Range){-INFINITY, INFINITY} : range);
    if (spec->controls[control].max_rate > 0)
        set_start(program, memory, shooting->scenario->applied[control]);
}

void limits_set_bounds(const Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    const int n = scenario->system->spec.state_count;
    const Program *program = shooting->program;
    const int stride = program->stride, steps = program->stages;
    for (int i = 0; i < n; i++) {
        const bool pinned = !isnan(scenario->final[i]) && scenario->final_penalty[i] == 0;
        if (!bounds_are_constraints(shooting, i))
            set_bounds(program, i * stride, pinned ? steps : steps + 1, own_range(shooting, i));
        set_start(program, i, scenario->initial[i]);
    }
    if (shooting->free_time)
        set_bounds(program, n * stride, 1, (Range){scenario->horizon.min, scenario->horizon.max});
    for (int i = 0; i < scenario->system->spec.control_count; i++)
        bound_control(shooting, i);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->limits[t].count; i++) {
            Limit *limit = &shooting->limits[t].items[i];
            const Range range = limit_range(shooting, limit);
            limit->min = range.min;
            limit->max = range.max;
            set_bounds(program, program_value_row(program, &program->terms[t], i), program->terms[t].nodes,
                       range);
        }
}

void limits_set_first_gap(const Shooting *shooting, double gap) {
    const Program *program = shooting->program;
    const double share = gap < INFINITY ? gap / shooting->duration : 1;
    for (int i = 0; i < shooting->limits[TERM_PATH].count; i++) {
        const Limit *limit = &shooting->limits[TERM_PATH].items[i];
        if (limit->kind == LIMIT_RATE)
            set_bounds(program, program_value_row(program, &program->terms[TERM_PATH], i), 1,
                       (Range){share * limit->min, share * limit->max});
    }
}

void limits_set_idle_steps(const Shooting *shooting, int first, const double *near) {
    const Program *program = shooting->program;
    for (int i = 0; i < program->controls && first < program->stages; i++) {
        const int at = (program->states + i) * program->stride + first;
        const double min = program->lower[at], max = program->upper[at], centre = clamp(near[i], min, max);
        const double room = 10 * greater(program->scale[at], fabs(centre));
        set_bounds(program, at, program->stages - first,
                   (Range){greater(min, centre - room), lesser(max, centre + room)});
    }
}

bool limits_held_by_data(const Shooting *shooting, const double *w, int variable) {
    const Program *program = shooting->program;
    const Range trusted = trusted_range(shooting, variable);
    const int row = shooting_row(shooting, variable);
    const double *values = program_row(program, w, row),
                 near = 1e-5 * *program_row(program, program->scale, row);
    for (int k = 0; k < program_row_nodes(program, row); k++)
        if (values[k] <= trusted.min + near || values[k] >= trusted.max - near)
            return true;
    return false;
}
