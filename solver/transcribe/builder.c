#include "transcribe/builder.h"

#include <string.h>

#include "base/capacity.h"
#include "rewrite/delay_lines.h"
#include "transcribe/bounds.h"
#include "transcribe/delay_states.h"
#include "transcribe/junctions.h"
#include "transcribe/move_penalty.h"
#include "transcribe/pieces.h"
#include "transcribe/terms.h"

static Arena *arena_of(const Shooting *shooting) {
    return shooting->binding.graph->arena;
}

static int lanes_of(const Shooting *shooting) {
    return round_up(shooting->scenario->steps + 1, LANE_BLOCK);
}

static Node bind_row(Shooting *shooting, double *values) {
    *PUSH(arena_of(shooting), shooting->data) = values;
    return binding_add_data(&shooting->binding);
}

DataRow builder_add_data(Shooting *shooting) {
    double *values = NEW(arena_of(shooting), double, lanes_of(shooting));
    return (DataRow){bind_row(shooting, values), values};
}

double *builder_vary_setting(Shooting *shooting, int setting) {
    if (!shooting->settings[setting]) {
        const DataRow row = builder_add_data(shooting);
        shooting->binding.symbols[shooting->scenario->system->first_setting + setting] = row.node;
        signal_to_row(shooting->scenario->settings[setting], shooting->settings[setting] = row.values,
                      lanes_of(shooting));
    }
    return shooting->settings[setting];
}

double *builder_add_offset(Shooting *shooting, int variable) {
    const DataRow row = builder_add_data(shooting);
    shooting->binding.offsets[variable] = row.node;
    return row.values;
}

void builder_vary_durations(Shooting *shooting) {
    shooting->even = false;
}

void builder_add_cost(Shooting *shooting, int term, Node cost) {
    shooting->costs[term] = graph_add(shooting->binding.graph, shooting->costs[term], cost);
}

static void bind_variables(Shooting *shooting) {
    const System *system = shooting->scenario->system;
    Binding *binding = &shooting->binding;
    if (shooting->free_time)
        binding->rate = binding_add_variable(binding);
    for (int i = 0; i < system->spec.control_count; i++)
        if (variable_has_memory(&system->spec.controls[i]) || shooting->hold != HOLD_ZERO) {
            shooting->memory[i] = binding->shape.variables;
            binding_add_variable(binding);
        }
    for (int i = 0; shooting->scenario->lines && i < shooting->scenario->lines->states; i++)
        binding_add_variable(binding);
    shooting->ode.states = binding->shape.variables;
    for (int i = 0; i < system->spec.control_count; i++)
        binding->symbols[system->first_control + i] = binding_add_variable(binding);
    for (int i = 0; shooting->hold == HOLD_QUADRATIC && i < system->spec.control_count; i++)
        binding_add_variable(binding);
}

static void bind_holds(Shooting *shooting, Node clock) {
    const System *system = shooting->scenario->system;
    const int m = system->spec.control_count;
    Graph *graph = shooting->binding.graph;
    const Node elapsed = graph_subtract(graph, clock, bind_row(shooting, shooting->times));
    const Node duration = shooting->even ? graph_constant(graph, *shooting->durations)
                                         : bind_row(shooting, shooting->durations);
    const Node fraction =
        graph_multiply(graph, elapsed, graph_call(graph, OP_RECIPROCAL, duration)); /* 0 at a junction */
    for (int i = 0; i < m; i++) {
        Node *control = &shooting->binding.symbols[system->first_control + i];
        const Node middle =
            shooting->hold == HOLD_QUADRATIC ? graph_input(graph, shooting->ode.states + m + i) : NO_NODE;
        *control = hold_control(graph, shooting->hold, graph_input(graph, shooting->memory[i]), middle,
                                *control, fraction);
    }
}

/* A setting with times of its own has a value, and perhaps a slope, for each piece. */
static void bind_timed_setting(Shooting *shooting, int setting, Node *start) {
    Binding *binding = &shooting->binding;
    Piece *piece = shooting->pieces;
    piece->values[setting] = builder_vary_setting(shooting, setting);
    if (shooting->scenario->settings[setting].hold == HOLD_ZERO)
        return;
    if (!piece->starts) {
        const DataRow row = builder_add_data(shooting);
        piece->starts = row.values;
        *start = row.node;
    }
    const DataRow slope = builder_add_data(shooting);
    const Node elapsed =
        graph_subtract(binding->graph, binding->symbols[binding->system->time_symbol], *start);
    Node *symbol = &binding->symbols[binding->system->first_setting + setting];
    *symbol = graph_add(binding->graph, *symbol, graph_multiply(binding->graph, slope.node, elapsed));
    piece->slopes[setting] = slope.values;
}

static void bind_pinned_time(Shooting *shooting, Node clock) {
    Binding *binding = &shooting->binding;
    Graph *graph = binding->graph;
    const DataRow stretch = builder_add_data(shooting);
    const Node cut = graph_constant(graph, shooting->pinning.horizon),
               gain = graph_multiply(graph, stretch.node, graph_subtract(graph, binding->rate, cut));
    shooting->pieces->stretches = stretch.values;
    binding->rate = graph_add(graph, cut, gain);
    binding->symbols[binding->system->time_symbol] =
        graph_subtract(graph, graph_multiply(graph, binding->rate, clock),
                       graph_scale(graph, shooting->pinning.until, gain));
}

static void add_seams(Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    shooting->seams = NEW(arena_of(shooting), int, scenario->system->spec.control_count);
    for (int i = 0; i < scenario->system->spec.control_count; i++) {
        shooting->seams[i] = shooting->data.count;
        for (int row = 0; delay_line_is_closed(scenario, i) && row < SEAM_ROWS; row++)
            builder_add_data(shooting);
    }
}

static void bind_delays(Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    if (scenario->lines->states > MAX_DELAY_STATES)
        arena_raise(arena_of(shooting), ERROR_TOO_LARGE,
                    "for its delays, each step would carry %d past values of the controls, and the limit is "
                    "%d; take fewer steps",
                    scenario->lines->states, MAX_DELAY_STATES);
    delay_states_bind(shooting);
}

static void price_moves(Shooting *shooting) {
    const DataRow first = builder_add_data(shooting);
    first.values[0] = 1;
    builder_add_cost(shooting, TERM_PATH, move_penalty_cost(shooting, first.node));
    builder_add_cost(shooting, TERM_END, move_penalty_closing_cost(shooting));
}

static void bind_origins(Shooting *shooting) {
    const System *system = shooting->scenario->system;
    shooting->origins = NEW(arena_of(shooting), double *, system->initial_count);
    for (int i = 0; i < system->initial_count; i++) {
        const DataRow row = builder_add_data(shooting);
        shooting->binding.symbols[system_initial_symbol(system, i)] = row.node;
        shooting->origins[i] = row.values;
    }
}

Shooting *builder_begin(Arena *arena, const Scenario *scenario, Discretization discretization,
                        const Monitor *monitor) {
    const System *system = scenario->system;
    Shooting *shooting = NEW(arena, Shooting, 1);
    *shooting = (Shooting){.scenario = scenario,
                           .integrator = discretization.integrator ? discretization.integrator
                                                                   : &INTEGRATORS[INTEGRATOR_RK4],
                           .substeps = max_int(discretization.substeps, 1),
                           .hold = discretization.hold,
                           .monitor = monitor,
                           .free_time = scenario_has_free_time(scenario),
                           .pinning = discretization.pinning,
                           .memory = NEW(arena, int, system->spec.control_count),
                           .binding = binding_create(arena, system, scenario->model, 2, monitor),
                           .settings = NEW(arena, double *, system->setting_count),
                           .even = !scenario->times};
    Binding *binding = &shooting->binding;
    bind_variables(shooting);

    const DataRow clock = builder_add_data(shooting);
    const double span = shooting->free_time ? 1 : scenario->horizon.min;
    shooting->times = clock.values;
    shooting->durations = RESERVE(arena, double, lanes_of(shooting));
    for (int k = 0; k < lanes_of(shooting); k++) {
        shooting->times[k] = scenario_time(scenario, k, span);
        shooting->durations[k] = scenario_step_length(scenario, k, span);
    }
    binding->symbols[system->time_symbol] = graph_multiply(binding->graph, binding->rate, clock.node);
    if (timeline_stretches(scenario->timeline))
        binding->rate = binding->symbols[scenario->timeline->stretch];
    if (shooting->hold != HOLD_ZERO)
        bind_holds(shooting, clock.node);
    if (scenario->lines)
        add_seams(shooting);
    bind_origins(shooting);

    const Piece whole = {shooting->times, shooting->durations,
                         .values = NEW(arena, double *, system->setting_count),
                         .slopes = NEW(arena, double *, system->setting_count)};
    shooting->pieces = COPY(arena, Piece, &whole, 1);
    if (shooting->pinning.until > 0)
        bind_pinned_time(shooting, clock.node);
    Node start = NO_NODE;
    for (int i = 0; i < system->setting_count; i++)
        if (scenario->settings[i].times)
            bind_timed_setting(shooting, i, &start);
        else if (scenario->settings[i].count > 1)
            builder_vary_setting(shooting, i);
        else
            binding->symbols[system->first_setting + i] =
                graph_constant(binding->graph, scenario->settings[i].values[0]);
    if (system_has_move_penalty(system))
        price_moves(shooting);
    if (scenario->lines)
        bind_delays(shooting);
    return shooting;
}

/* Each compilation has a graph of its own, which lasts only as long as its maps. */
static Binding bind(Arena *arena, const Shooting *shooting, int order, Node *costs) {
    Binding binding = binding_copy(arena, &shooting->binding, 0, costs, costs ? TERM_COUNT : 0);
    binding.shape.order = order;
    return binding;
}

Ode builder_ode(Arena *arena, const Shooting *shooting, int order) {
    const System *system = shooting->scenario->system;
    const Binding binding = bind(arena, shooting, order, NULL);
    const int further = shooting->ode.states - system->spec.state_count;
    Node *extra = NEW(arena, Node, further + 1); /* the further states stand still; then comes the cost */
    binding_import(&binding, &system->running_cost, 1, &extra[further]);
    const Map *field = binding_dynamics(&binding, extra, further + 1);
    return (Ode){field, shooting->ode.states, field->shape.variables, system->spec.discrete};
}

const Map *builder_unheld_field(Arena *arena, const Shooting *shooting) {
    const System *system = shooting->scenario->system;
    Shooting copy = *shooting;
    copy.binding = bind(arena, shooting, 2, NULL);
    for (int i = system->first_control; i < system->first_setting; i++)
        copy.binding.symbols[i] = graph_input(copy.binding.graph, shooting_row(shooting, i));
    return builder_ode(arena, &copy, 2).field;
}

const Map *builder_compile(Arena *arena, const Shooting *shooting, const Node *nodes, int count) {
    const Binding binding = bind(arena, shooting, 0, NULL);
    return binding_compile(&binding, nodes, count);
}

/* Gives a piece a row of its own in place of one of the first piece's, if that has one. */
static double *replace_row(Shooting *shooting, const Piece *piece, const double *row) {
    int input = 0;
    while (row && shooting->data.items[input] != row)
        input++;
    if (!row)
        return NULL;
    piece->data[input] = shooting->data.count;
    return *PUSH(arena_of(shooting), shooting->data) = NEW(arena_of(shooting), double, lanes_of(shooting));
}

static void divide_steps(Shooting *shooting, int count) {
    Arena *arena = arena_of(shooting);
    const int rows = shooting->data.count, settings = shooting->scenario->system->setting_count;
    const Piece whole = *shooting->pieces;
    shooting->pieces = RESERVE(arena, Piece, shooting->piece_count = count);
    for (Piece *piece = shooting->pieces; piece < shooting->pieces + count; piece++) {
        *piece = whole;
        piece->data = RESERVE(arena, int, rows);
        for (int i = 0; i < rows; i++)
            piece->data[i] = i;
        if (count > 1) { /* the durations may be among the field's data too, but a piece's come last */
            piece->data[rows - 1] = shooting->data.count;
            piece->durations = *PUSH(arena, shooting->data) = NEW(arena, double, lanes_of(shooting));
        }
        if (piece == shooting->pieces)
            continue;
        piece->times = replace_row(shooting, piece, whole.times);
        piece->starts = replace_row(shooting, piece, whole.starts);
        piece->stretches = replace_row(shooting, piece, whole.stretches);
        piece->values = RESERVE(arena, double *, settings);
        piece->slopes = RESERVE(arena, double *, settings);
        for (int i = 0; i < settings; i++) {
            piece->values[i] = replace_row(shooting, piece, whole.values[i]);
            piece->slopes[i] = replace_row(shooting, piece, whole.slopes[i]);
        }
    }
}

static const Map *make_piece_step(Arena *arena, const Shooting *shooting, Ode ode) {
    return stepper_create(arena, ode, shooting->integrator, shooting_substep(shooting)).map;
}

static void compile_step(Arena *arena, Shooting *shooting) {
    shooting->piece_step = make_piece_step(arena, shooting, shooting->ode);
    shooting->jump = junctions_compile(arena, shooting);
    shooting->step = terms_step(arena, shooting, shooting->piece_step);
}

void builder_compile_step(Shooting *shooting, int pieces) {
    Arena *arena = arena_of(shooting);
    if (pieces > MAX_PIECES)
        arena_raise(
            arena, ERROR_TOO_LARGE,
            "the knots of series and the events in t cut one step into %d pieces, and the limit is %d; "
            "take more steps",
            pieces, MAX_PIECES);
    *PUSH(arena, shooting->data) = shooting->durations;
    divide_steps(shooting, pieces);
    shooting->ode = builder_ode(arena, shooting, 2);
    compile_step(arena, shooting);
}

static void compile_constraints(Arena *arena, const Shooting *shooting, const Map **maps) {
    Node costs[TERM_COUNT];
    memcpy(costs, shooting->costs, sizeof costs);
    const Binding binding = bind(arena, shooting, 2, costs);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        maps[t] = terms_constraints(shooting, &binding, t, costs[t]);
}

const Map *builder_path_rows(Arena *arena, const Shooting *shooting, int piece) {
    Node costs[TERM_COUNT];
    memcpy(costs, shooting->costs, sizeof costs);
    const Binding binding = bind(arena, shooting, 2, costs);
    return terms_rows(shooting, &binding, TERM_PATH, piece, piece == 0 ? costs[TERM_PATH] : NODE_ZERO);
}

void builder_set_substeps(Arena *arena, Shooting *shooting, int substeps) {
    const Constraints *constraints = &shooting->constraints;
    const int rows = constraints->rows[TERM_PATH].count;
    shooting->substeps = substeps;
    compile_step(arena, shooting);
    shooting->program->terms[TERM_STEP].map = shooting->step;
    bool integrates = false;
    for (int i = 0; i < rows; i++)
        integrates |= constraints->rows[TERM_PATH].items[i].piece > 0;
    if (integrates) {
        const Map *maps[TERM_COUNT];
        compile_constraints(arena, shooting, maps);
        shooting->program->terms[TERM_PATH].map = maps[TERM_PATH];
    }
}

const Map *builder_gauss_newton_step(Arena *arena, const Shooting *shooting) {
    Binding binding = bind(arena, shooting, 2, NULL);
    const Node duration =
        shooting->even ? graph_constant(binding.graph, *shooting->durations) : binding_add_data(&binding);
    Node cost;
    binding_import(&binding, &shooting->scenario->system->running_cost, 1, &cost);
    cost = graph_multiply(binding.graph, graph_multiply(binding.graph, duration, binding.rate), cost);
    const Map *step =
        terms_step(arena, shooting, make_piece_step(arena, shooting, builder_ode(arena, shooting, 1)));
    return map_with_curvature(arena, step, map_from_graph(binding.graph, binding.shape, &cost, 1));
}

static const int *list_originals(Arena *arena, const Shooting *shooting) {
    const System *system = shooting->scenario->system;
    int *originals = RESERVE(arena, int, shooting->ode.states);
    for (int i = 0; i < shooting->ode.states; i++) {
        const char *original = i < system->first_control ? system->spec.states[i].original : NULL;
        originals[i] = original ? names_find(system_states(system), original) : i;
    }
    return originals;
}

static Ties find_ties(const Constraints *constraints) {
    Ties ties = {0};
    for (int i = 0; i < constraints->rows[TERM_PATH].count; i++) {
        const ConstraintRow *row = &constraints->rows[TERM_PATH].items[i];
        if (row->kind == ROW_CONSTRAINT && constraints->scenario->system->constraints[row->index].tie)
            ties = (Ties){i - ties.count, ties.count + 1, max_int(row->first_nodes, ties.nodes)};
    }
    ties.nodes = min_int(ties.nodes, constraints->scenario->steps);
    return ties;
}

void builder_lay_out(Arena *arena, Shooting *shooting, Constraints constraints) {
    const Map *maps[TERM_COUNT];
    shooting->constraints = constraints;
    compile_constraints(arena, shooting, maps);
    Program *program = shooting->program =
        program_create(arena, shooting->ode.states, shooting->scenario->steps, shooting->step,
                       maps[TERM_PATH], maps[TERM_END], shooting->data.items);
    program->originals = list_originals(arena, shooting);
    program->ties = find_ties(&constraints);
    program->known_scales = junctions_scales(arena, shooting);
    program->quantities = shooting->scenario->system->spec.control_count;
    shooting->program->durations = shooting->even ? NULL : shooting->durations;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < constraints.rows[t].count && !program->penalty; i++)
            if (constraints.rows[t].items[i].penalty > 0)
                program->penalty = NEW(arena, double, program->constraint_count);
    bounds_set(shooting);
}

Shooting *builder_create(Arena *arena, const Scenario *scenario, Discretization discretization,
                         const Monitor *monitor) {
    Shooting *shooting = builder_begin(arena, scenario, discretization, monitor);
    builder_compile_step(shooting, 1);
    pieces_fill(arena, shooting, (Times){0}, scenario_guessed_horizon(scenario));
    builder_lay_out(arena, shooting, constraints_list(arena, scenario, discretization.hold));
    return shooting;
}

static Shooting *recompile(Arena *arena, Shooting *copy, bool reverse_only) {
    const Map *maps[TERM_COUNT];
    copy->ode = builder_ode(arena, copy, 2);
    if (reverse_only)
        copy->ode.field = map_reverse_only(arena, copy->ode.field);
    compile_step(arena, copy);
    maps[TERM_STEP] = copy->step;
    compile_constraints(arena, copy, maps);
    copy->program = COPY(arena, Program, copy->program, 1);
    for (int t = 0; t < TERM_COUNT; t++)
        copy->program->terms[t].map = maps[t];
    return copy;
}

Shooting *builder_with_scenario(Arena *arena, const Shooting *shooting, const Scenario *scenario) {
    Shooting *copy = COPY(arena, Shooting, shooting, 1);
    copy->scenario = scenario;
    copy->binding.system = scenario->system;
    copy->binding.network = model_network(scenario->model);
    return recompile(arena, copy, false);
}

Shooting *builder_with_variable_settings(Arena *arena, const Shooting *shooting, const int *settings,
                                         int count) {
    Shooting *copy = COPY(arena, Shooting, shooting, 1);
    Binding *binding = &copy->binding;
    *binding = binding_copy(arena, &shooting->binding, count, copy->costs, TERM_COUNT);
    for (int i = 0; i < count; i++) {
        Node *setting = &binding->symbols[binding->system->first_setting + settings[i]];
        *setting = graph_add(binding->graph, *setting,
                             graph_input(binding->graph, shooting->binding.shape.variables + i));
    }
    return recompile(arena, copy, true);
}
