#include "transcribe/shooting.h"

#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "expr/compose.h"
#include "integrate/stiffness.h"

/* RK4 damps a decaying mode only while its rate times the step is below 2.78; the other explicit methods, 2.
 */
static const double RK4_STABLE_RATE = 2, STABLE_RATE = 1.4;

static bool is_data(const Shooting *shooting, int setting) {
    return shooting->options.live || shooting->options.pulled ||
           shooting->scenario->settings[setting].count > 1;
}

static void bind_holds(const Shooting *shooting, Binding *binding, Node clock) {
    const System *system = shooting->scenario->system;
    const int m = system->spec.control_count;
    Graph *graph = binding->graph;
    const Node share =
        graph_scale(graph, 1 / shooting->duration, graph_subtract(graph, clock, binding_add_data(binding)));
    for (int i = 0; i < m; i++) {
        Node *control = &binding->symbols[system->first_control + i];
        const Node middle = shooting->options.hold == HOLD_QUADRATIC
                                ? graph_input(graph, shooting->ode.states + m + i)
                                : NO_NODE;
        *control = hold_control(graph, shooting->options.hold, graph_input(graph, shooting->memory[i]),
                                middle, *control, share);
    }
}

Binding shooting_bind(Arena *arena, const Shooting *shooting, int order) {
    const Scenario *scenario = shooting->scenario;
    const System *system = scenario->system;
    Binding binding = binding_create(arena, system, scenario->model, order, shooting->options.monitor);
    if (shooting->free_time)
        binding.rate = binding_add_variable(&binding);
    while (binding.shape.variables < shooting->ode.states)
        binding_add_variable(&binding);
    for (int i = 0; i < system->spec.control_count; i++)
        binding.symbols[system->first_control + i] = binding_add_variable(&binding);
    for (int i = 0; shooting->options.hold == HOLD_QUADRATIC && i < system->spec.control_count; i++)
        binding_add_variable(&binding);
    const int first_nudge = binding.shape.variables;
    for (int i = 0; i < shooting->nudged_count; i++)
        binding_add_variable(&binding);
    const Node clock = binding_add_data(&binding);
    binding.symbols[system->time_symbol] = graph_multiply(binding.graph, binding.rate, clock);
    for (int i = 0; i < system->setting_count; i++)
        binding.symbols[system->first_setting + i] =
            is_data(shooting, i) ? binding_add_data(&binding)
                                 : graph_constant(binding.graph, scenario->settings[i].values[0]);
    for (int i = 0; i < shooting->nudged_count; i++) {
        Node *setting = &binding.symbols[system->first_setting + shooting->nudged[i]];
        *setting = graph_add(binding.graph, *setting, graph_input(binding.graph, first_nudge + i));
    }
    for (int i = 0; shooting->options.pulled && i < 2 * system->first_setting; i++)
        binding_add_data(&binding);
    for (int i = 0; shooting->options.offsets && i < system->spec.state_count; i++)
        binding.offsets[i] = binding_add_data(&binding);
    if (shooting->options.hold != HOLD_ZERO)
        bind_holds(shooting, &binding, clock);
    return binding;
}

Ode shooting_ode(Arena *arena, const Shooting *shooting, int order) {
    const System *system = shooting->scenario->system;
    const Binding binding = shooting_bind(arena, shooting, order);
    const int further = shooting->ode.states - system->spec.state_count;
    Node *extra = NEW(arena, Node, further + 1); /* the further states stand still; then comes the cost */
    binding_import(&binding, &system->running_cost, 1, &extra[further]);
    const Map *field = binding_dynamics(&binding, extra, further + 1);
    return (Ode){field, shooting->ode.states, field->shape.variables};
}

/* Has the step remember controls, and has a discrete one of duration 0 do nothing. */
static const Map *complete_step(Arena *arena, const Shooting *shooting, const Map *step, bool may_skip) {
    const MapShape shape = {step->shape.inputs + may_skip, step->shape.variables, step->shape.order};
    const int n = shooting->ode.states;
    Composer *composer = composer_create(arena, shape);
    Wire *inputs = NEW(arena, Wire, shape.inputs), *outputs = NEW(arena, Wire, n + 1);
    for (int i = 0; i < shape.inputs; i++)
        inputs[i] = i;
    const Wire first = composer_call(composer, step, inputs), taken = shape.inputs - 1;
    for (int i = 0; i <= n; i++)
        outputs[i] = first + i;
    if (may_skip) {
        const Wire one = composer_constant(composer, 1);
        const Wire skipped =
            composer_sum(composer, (WeightedWire[]){{one, one}, {composer_constant(composer, -1), taken}}, 2);
        for (int i = 0; i <= n; i++)
            outputs[i] =
                composer_sum(composer, (WeightedWire[]){{taken, first + i}, {skipped, i}}, i < n ? 2 : 1);
    }
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++)
        if (shooting->memory[i])
            outputs[shooting->memory[i]] = n + i;
    return composer_finish(composer, outputs, n + 1);
}

static const Map *make_step(Arena *arena, const Shooting *shooting, Ode ode) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const ShootingOptions *options = &shooting->options;
    const Map *step = spec->discrete ? ode.field
                                     : integrator_map(arena, ode, options->integrator, options->substeps,
                                                      options->uneven ? NAN : shooting->duration);
    const bool remembers = ode.states > spec->state_count + shooting->free_time,
               may_skip = spec->discrete && options->uneven;
    return remembers || may_skip ? complete_step(arena, shooting, step, may_skip) : step;
}

const Map *shooting_gauss_newton_step(Arena *arena, const Shooting *shooting) {
    Binding binding = shooting_bind(arena, shooting, 2);
    const Node duration = shooting->options.uneven ? binding_add_data(&binding)
                                                   : graph_constant(binding.graph, shooting->duration);
    Node cost;
    binding_import(&binding, &shooting->scenario->system->running_cost, 1, &cost);
    cost = graph_multiply(binding.graph, graph_multiply(binding.graph, duration, binding.rate), cost);
    return map_with_curvature(arena, make_step(arena, shooting, shooting_ode(arena, shooting, 1)),
                              map_from_graph(binding.graph, binding.shape, &cost, 1));
}

static void fill_data(Arena *arena, Shooting *shooting, double span) {
    const Scenario *scenario = shooting->scenario;
    const MapShape shape = shooting->ode.field->shape;
    const int lanes = round_up(scenario->steps + 1, LANE_BLOCK), count = shape.inputs - shape.variables;
    double **row = shooting->data = rows_create(arena, count + 1, lanes);
    for (int k = 0; k < lanes; k++)
        (*row)[k] = k < scenario->steps ? span * k / scenario->steps : span;
    for (int i = 0; i < scenario->system->setting_count; i++)
        if (is_data(shooting, i))
            signal_to_row(scenario->settings[i], *++row, lanes);
    if (shooting->options.hold != HOLD_ZERO)
        shooting->data[count - 1] = shooting->data[0];
    row_fill(shooting->durations = shooting->data[count], lanes, shooting->duration);
}

Shooting *shooting_create_dynamics(Arena *arena, const Scenario *scenario, ShootingOptions options) {
    const SystemSpec *spec = &scenario->system->spec;
    const bool free_time = scenario->horizon.min < scenario->horizon.max;
    const double span = free_time ? 1 : scenario->horizon.min;
    Shooting *shooting = NEW(arena, Shooting, 1);
    *shooting = (Shooting){.scenario = scenario,
                           .options = options,
                           .free_time = free_time,
                           .memory = NEW(arena, int, spec->control_count),
                           .ode.states = spec->state_count + free_time,
                           .duration = span / scenario->steps};
    for (int i = 0; i < spec->control_count; i++)
        if (spec->controls[i].max_rate > 0 || options.hold != HOLD_ZERO)
            shooting->memory[i] = shooting->ode.states++;
    shooting->ode = shooting_ode(arena, shooting, 2);
    shooting->step = make_step(arena, shooting, shooting->ode);
    fill_data(arena, shooting, span);
    return shooting;
}

void shooting_lay_out(Arena *arena, Shooting *shooting) {
    const Map *maps[TERM_COUNT];
    limits_compile(arena, shooting, maps);
    shooting->program = program_create(arena, shooting->ode.states, shooting->scenario->steps, shooting->step,
                                       maps[TERM_PATH], maps[TERM_END], shooting->data);
    limits_set_penalties(arena, shooting);
    limits_set_bounds(shooting);
}

Shooting *shooting_create(Arena *arena, const Scenario *scenario, ShootingOptions options) {
    Shooting *shooting = shooting_create_dynamics(arena, scenario, options);
    shooting_lay_out(arena, shooting);
    return shooting;
}

void shooting_set_substeps(Arena *arena, Shooting *shooting, int substeps) {
    shooting->options.substeps = substeps;
    shooting->program->terms[TERM_STEP].map = shooting->step = make_step(arena, shooting, shooting->ode);
}

int shooting_stable_substeps(Arena *arena, const Shooting *shooting, const double *w) {
    const Integrator integrator = shooting->options.integrator;
    if (shooting->scenario->system->spec.discrete || integrator_is_implicit(integrator))
        return 1;
    double **inputs = NEW(arena, double *, shooting->ode.field->shape.inputs + 1);
    shooting_inputs(shooting, w, 0, inputs);
    const double fastest =
        stiffness_bound(arena, shooting->ode, inputs, shooting->program->stages, shooting->duration);
    return clamp_to_int(ceil(fastest / (integrator == INTEGRATOR_RK4 ? RK4_STABLE_RATE : STABLE_RATE)), 1,
                        MAX_SUBSTEPS);
}

void shooting_inputs(const Shooting *shooting, const double *w, int node, double **table) {
    const MapShape shape = shooting->ode.field->shape;
    table = rows_list(table, w + node, shape.variables, (size_t)shooting->program->stride);
    for (int i = 0; i <= shape.inputs - shape.variables; i++)
        table[i] = shooting->data[i] + node;
}

double shooting_horizon(const Shooting *shooting, const double *w) {
    const Scenario *scenario = shooting->scenario;
    return shooting->free_time ? *program_row(shooting->program, w, scenario->system->spec.state_count)
                               : scenario->horizon.min;
}

double shooting_time(const Shooting *shooting, const double *w, int node) {
    return shooting->data[0][node] * (shooting->free_time ? shooting_horizon(shooting, w) : 1);
}

void shooting_point(const Shooting *shooting, const double *w, int node, double *point) {
    const Program *program = shooting->program;
    scenario_point(shooting->scenario, node, shooting_time(shooting, w, node), point);
    for (int i = 0; i < shooting->scenario->system->first_setting; i++) {
        const int row = shooting_row(shooting, i);
        point[i] = program_row(program, w, row)[min_int(node, program_row_nodes(program, row) - 1)];
    }
}

int shooting_row(const Shooting *shooting, int variable) {
    const int n = shooting->scenario->system->spec.state_count;
    return variable < n ? variable : shooting->ode.states + variable - n;
}

double *shooting_control(const Shooting *shooting, const double *w, int control) {
    return program_row(shooting->program, w, shooting->ode.states + control);
}

double *shooting_control_point(const Shooting *shooting, const double *w, int control, int point) {
    const int degree = (int)shooting->options.hold, m = shooting->scenario->system->spec.control_count;
    if (degree == 0)
        return shooting_control(shooting, w, control) + point;
    if (point == 0)
        return program_row(shooting->program, w, shooting->memory[control]);
    return shooting_control(shooting, w, point % degree ? m + control : control) + (point - 1) / degree;
}

void shooting_read_out(const Shooting *shooting, const double *w, const Trajectory *trajectory,
                       double *controls, Signal *signals) {
    const size_t nodes = (size_t)trajectory->nodes, steps = nodes - 1;
    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
        memcpy(trajectory->states + i * nodes, program_row(shooting->program, w, i), nodes * sizeof(double));
    const int points = hold_points(shooting->options.hold, (int)steps);
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++) {
        signals[i] = shooting->options.hold == HOLD_ZERO
                         ? (Signal){shooting_control(shooting, w, i), (int)steps}
                         : (Signal){program_row(shooting->program, w, shooting->memory[i]), (int)nodes};
        for (int k = 0; k < points; k++)
            *controls++ = *shooting_control_point(shooting, w, i, k);
    }
}
