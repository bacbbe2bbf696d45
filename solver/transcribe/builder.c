#include "transcribe/builder.h"

#include <string.h>

#include "transcribe/bounds.h"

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

double *builder_add_offset(Shooting *shooting, int state) {
    const DataRow row = builder_add_data(shooting);
    shooting->binding.offsets[state] = row.node;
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
        if (system->spec.controls[i].max_rate > 0 || shooting->hold != HOLD_ZERO) {
            shooting->memory[i] = binding->shape.variables;
            binding_add_variable(binding);
        }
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
    const Node fraction = graph_apply(graph, OP_DIV, elapsed,
                                      shooting->even ? graph_constant(graph, *shooting->durations)
                                                     : bind_row(shooting, shooting->durations));
    for (int i = 0; i < m; i++) {
        Node *control = &shooting->binding.symbols[system->first_control + i];
        const Node middle =
            shooting->hold == HOLD_QUADRATIC ? graph_input(graph, shooting->ode.states + m + i) : NO_NODE;
        *control = hold_control(graph, shooting->hold, graph_input(graph, shooting->memory[i]), middle,
                                *control, fraction);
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
    if (shooting->hold != HOLD_ZERO)
        bind_holds(shooting, clock.node);

    for (int i = 0; i < system->setting_count; i++)
        if (scenario->settings[i].count > 1)
            builder_vary_setting(shooting, i);
        else
            binding->symbols[system->first_setting + i] =
                graph_constant(binding->graph, scenario->settings[i].values[0]);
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

static const Map *remember_controls(Arena *arena, const Shooting *shooting, const Map *step) {
    const int n = shooting->ode.states;
    Composer *composer = composer_create(arena, step->shape);
    Wire *outputs = NEW(arena, Wire, n + 1);
    const Wire first = composer_call(composer, step, composer_inputs(composer));
    for (int i = 0; i <= n; i++)
        outputs[i] = first + i;
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++)
        if (shooting->memory[i])
            outputs[shooting->memory[i]] = n + i;
    return composer_finish(composer, outputs, n + 1);
}

static const Map *make_step(Arena *arena, const Shooting *shooting, Ode ode) {
    const Substep substep = {shooting->substeps, shooting->even ? *shooting->durations : NAN};
    const Map *step = stepper_create(arena, ode, shooting->integrator, substep).map;
    const bool remembers = ode.states > shooting->scenario->system->spec.state_count + shooting->free_time;
    return remembers ? remember_controls(arena, shooting, step) : step;
}

void builder_compile_step(Shooting *shooting) {
    Arena *arena = arena_of(shooting);
    *PUSH(arena, shooting->data) = shooting->durations;
    shooting->ode = builder_ode(arena, shooting, 2);
    shooting->step = make_step(arena, shooting, shooting->ode);
}

void builder_set_substeps(Arena *arena, Shooting *shooting, int substeps) {
    shooting->substeps = substeps;
    shooting->program->terms[TERM_STEP].map = shooting->step = make_step(arena, shooting, shooting->ode);
}

const Map *builder_gauss_newton_step(Arena *arena, const Shooting *shooting) {
    Binding binding = bind(arena, shooting, 2, NULL);
    const Node duration =
        shooting->even ? graph_constant(binding.graph, *shooting->durations) : binding_add_data(&binding);
    Node cost;
    binding_import(&binding, &shooting->scenario->system->running_cost, 1, &cost);
    cost = graph_multiply(binding.graph, graph_multiply(binding.graph, duration, binding.rate), cost);
    return map_with_curvature(arena, make_step(arena, shooting, builder_ode(arena, shooting, 1)),
                              map_from_graph(binding.graph, binding.shape, &cost, 1));
}

/* Over a step of the mean length; bounds.c scales its limits to each step's own. */
static Node control_rate(const Shooting *shooting, const Binding *binding, int variable) {
    Graph *graph = binding->graph;
    const int memory = shooting->memory[variable - binding->system->first_control];
    const Node change = graph_subtract(graph, graph_input(graph, shooting_row(shooting, variable)),
                                       graph_input(graph, memory));
    return graph_apply(graph, OP_DIV, change,
                       graph_scale(graph, bounds_mean_duration(shooting), binding->rate));
}

static const Map *make_term(const Shooting *shooting, const Binding *binding, int term, Node cost) {
    const System *system = binding->system;
    const ConstraintRow *rows = shooting->constraints.rows[term].items;
    const int count = shooting->constraints.rows[term].count;
    Node *nodes = NEW(binding->graph->arena, Node, count + 1);
    for (int i = 0; i < count; i++)
        nodes[i] = rows[i].kind == ROW_CONSTRAINT ? system->constraints[rows[i].index].value
                   : rows[i].kind == ROW_TERMINAL_CONSTRAINT
                       ? system->terminal_constraints[rows[i].index].value
                   : rows[i].kind == ROW_RATE ? NODE_ZERO
                                              : system->states[rows[i].index];
    nodes[count] = term == TERM_END ? system->terminal_cost : NODE_ZERO;
    binding_import(binding, nodes, count + 1, nodes);
    for (int i = 0; i < count; i++)
        if (rows[i].kind == ROW_RATE)
            nodes[i] = control_rate(shooting, binding, rows[i].index);
    nodes[count] = graph_add(binding->graph, nodes[count], cost);
    return count == 0 && nodes[0] == NODE_ZERO
               ? NULL
               : map_from_graph(binding->graph, binding->shape, nodes, count + 1);
}

static void compile_constraints(Arena *arena, const Shooting *shooting, const Map **maps) {
    Node costs[TERM_COUNT];
    memcpy(costs, shooting->costs, sizeof costs);
    Binding binding = bind(arena, shooting, 2, costs);
    binding_add_data(&binding); /* the duration, so that all terms have the same inputs */
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        maps[t] = make_term(shooting, &binding, t, costs[t]);
}

void builder_lay_out(Arena *arena, Shooting *shooting, Constraints constraints) {
    const Map *maps[TERM_COUNT];
    shooting->constraints = constraints;
    compile_constraints(arena, shooting, maps);
    Program *program = shooting->program =
        program_create(arena, shooting->ode.states, shooting->scenario->steps, shooting->step,
                       maps[TERM_PATH], maps[TERM_END], shooting->data.items);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < constraints.rows[t].count && !program->penalty; i++)
            if (constraints.rows[t].items[i].penalty > 0)
                program->penalty = NEW(arena, double, program->constraint_count);
    bounds_set(shooting);
}

Shooting *builder_create(Arena *arena, const Scenario *scenario, Discretization discretization,
                         const Monitor *monitor) {
    Shooting *shooting = builder_begin(arena, scenario, discretization, monitor);
    builder_compile_step(shooting);
    builder_lay_out(arena, shooting, constraints_list(arena, scenario, discretization.hold));
    return shooting;
}

static Shooting *recompile(Arena *arena, Shooting *copy, bool reverse_only) {
    const Map *maps[TERM_COUNT];
    copy->ode = builder_ode(arena, copy, 2);
    if (reverse_only)
        copy->ode.field = map_reverse_only(arena, copy->ode.field);
    maps[TERM_STEP] = copy->step = make_step(arena, copy, copy->ode);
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
    return recompile(arena, copy, !shooting->integrator->implicit);
}
