#include "plan/shooting.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "integrate/stiffness.h"
#include "model/binding.h"

/* RK4 damps a decaying mode only while its rate times the step is below 2.78. */
static const double RK4_STABLE_RATE = 2;

static Binding bind(Arena *arena, Shooting *shooting, int lanes, double **data) {
    const Scenario *scenario = shooting->scenario;
    const System *system = scenario->system;
    Binding binding = binding_create(arena, system, scenario->model, 2);
    if (shooting->free_time)
        binding.rate = binding_add_variable(&binding);
    shooting->ode.states = binding.shape.variables;
    for (int i = 0; i < system->spec.control_count; i++)
        binding.symbols[system->first_control + i] = binding_add_variable(&binding);
    shooting->ode.clock = binding.shape.inputs;
    binding.symbols[system->time_symbol] =
        graph_multiply(binding.graph, binding.rate, binding_add_data(&binding));

    const double span = shooting->free_time ? 1 : scenario->horizon.min;
    shooting->duration = span / scenario->steps;
    data[0] = RESERVE(arena, double, lanes);
    for (int k = 0; k < lanes; k++)
        data[0][k] = k < scenario->steps ? span * k / scenario->steps : span;
    binding_add_settings(&binding, scenario, lanes, data + 1);
    return binding;
}

static Limit constraint_limit(Constraint constraint) {
    return (Limit){LIMIT_CONSTRAINT, constraint.text, constraint.value, constraint.min, constraint.max};
}

static void list_limits(Arena *arena, Shooting *shooting, bool soft_bounds) {
    const System *system = shooting->scenario->system;
    Limits *path = &shooting->limits[TERM_PATH], *end = &shooting->limits[TERM_END];
    for (int i = 0; i < system->spec.constraint_count; i++) {
        *PUSH(arena, *path) = constraint_limit(system->constraints[i]);
        if (!system_uses_controls(arena, system, system->constraints[i].value))
            *PUSH(arena, *end) = constraint_limit(system->constraints[i]);
    }
    for (int i = 0; i < system->spec.terminal_constraint_count; i++)
        *PUSH(arena, *end) = constraint_limit(system->terminal_constraints[i]);
    for (int i = 0; i < system->spec.state_count; i++) {
        const Variable *state = &system->spec.states[i];
        const double final = shooting->scenario->final[i];
        const Limit bounds = {LIMIT_BOUNDS, state->name, system->states[i], state->min, state->max};
        /* A state cannot be a fixed variable, so equal bounds are a constraint too. */
        const bool constrained =
            state->min == state->max || (soft_bounds && isfinite(lesser(state->max, -state->min)));
        if (constrained)
            *PUSH(arena, *path) = bounds;
        if (!isnan(final))
            *PUSH(arena, *end) = (Limit){LIMIT_FINAL, state->name, system->states[i], final, final};
        else if (constrained)
            *PUSH(arena, *end) = bounds;
    }
}

static const Map *compile_term(Arena *arena, const Binding *binding, Limits limits, Node cost) {
    if (limits.count == 0 && cost == NODE_ZERO)
        return NULL;
    Node *nodes = NEW(arena, Node, limits.count + 1);
    for (int i = 0; i < limits.count; i++)
        nodes[i] = limits.items[i].value;
    nodes[limits.count] = cost;
    return binding_compile(binding, nodes, limits.count + 1);
}

static void set_bounds(const Program *program, int first, int count, double min, double max) {
    row_fill(program->lower + first, count, min);
    row_fill(program->upper + first, count, max);
}

static void bound_variables(const Shooting *shooting, bool soft_bounds) {
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const Program *program = shooting->program;
    const int stride = program->stride, steps = program->stages;
    for (int i = 0; i < spec->state_count; i++) {
        if (!soft_bounds && spec->states[i].min < spec->states[i].max)
            set_bounds(program, i * stride, isnan(scenario->final[i]) ? steps + 1 : steps,
                       spec->states[i].min, spec->states[i].max);
        if (!isnan(scenario->initial[i]))
            set_bounds(program, i * stride, 1, scenario->initial[i], scenario->initial[i]);
    }
    if (shooting->free_time)
        set_bounds(program, spec->state_count * stride, 1, scenario->horizon.min, scenario->horizon.max);
    for (int i = 0; i < spec->control_count; i++)
        set_bounds(program, (program->states + i) * stride, steps, spec->controls[i].min,
                   spec->controls[i].max);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->limits[t].count; i++)
            set_bounds(program, program_value_row(program, &program->terms[t], i), program->terms[t].nodes,
                       shooting->limits[t].items[i].min, shooting->limits[t].items[i].max);
}

static const Map *step_map(Arena *arena, const Shooting *shooting) {
    if (shooting->scenario->system->spec.discrete)
        return shooting->ode.field;
    return runge_kutta_map(arena, shooting->ode, &RK4, shooting->substeps, shooting->duration);
}

Shooting *shooting_create(Arena *arena, const Scenario *scenario, int substeps, bool soft_bounds,
                          const Monitor *monitor) {
    const System *system = scenario->system;
    Shooting *shooting = NEW(arena, Shooting, 1);
    *shooting = (Shooting){.scenario = scenario,
                           .free_time = scenario->horizon.min < scenario->horizon.max,
                           .substeps = substeps};
    double **data = NEW(arena, double *, 1 + system->setting_count);
    const Binding binding = bind(arena, shooting, round_up(scenario->steps + 1, LANE_BLOCK), data);

    Node extra[] = {NODE_ZERO, NODE_ZERO}; /* the final time's rate, and the cost's */
    binding_import(&binding, &system->running_cost, 1, &extra[1]);
    const Map *field = binding_dynamics(&binding, extra + !shooting->free_time, 1 + shooting->free_time);
    shooting->ode.field = map_stoppable(arena, field, monitor);

    list_limits(arena, shooting, soft_bounds);
    const Map *path = compile_term(arena, &binding, shooting->limits[TERM_PATH], NODE_ZERO);
    const Map *end = compile_term(arena, &binding, shooting->limits[TERM_END], system->terminal_cost);
    shooting->program = program_create(arena, shooting->ode.states, scenario->steps,
                                       step_map(arena, shooting), path, end, data);
    bound_variables(shooting, soft_bounds);
    return shooting;
}

void shooting_set_substeps(Arena *arena, Shooting *shooting, int substeps) {
    shooting->substeps = substeps;
    shooting->program->terms[TERM_STEP].map = step_map(arena, shooting);
}

int shooting_stable_substeps(Arena *arena, const Shooting *shooting, const double *w) {
    if (shooting->scenario->system->spec.discrete)
        return 1;
    double **inputs = NEW(arena, double *, shooting->ode.field->shape.inputs);
    shooting_inputs(shooting, w, 0, inputs);
    const double fastest =
        stiffness_bound(arena, shooting->ode, inputs, shooting->program->stages, shooting->duration);
    return (int)clamp(ceil(fastest / RK4_STABLE_RATE), 1, MAX_SUBSTEPS);
}

double **shooting_inputs(const Shooting *shooting, const double *w, int node, double **table) {
    const MapShape shape = shooting->ode.field->shape;
    table = rows_list(table, w + node, shape.variables, (size_t)shooting->program->stride);
    for (int i = 0; i < shape.inputs - shape.variables; i++)
        *table++ = shooting->program->data[i] + node;
    return table;
}

double shooting_horizon(const Shooting *shooting, const double *w) {
    const Program *program = shooting->program;
    return shooting->free_time ? *program_row(program, w, program->states - 1)
                               : shooting->scenario->horizon.min;
}

double *shooting_control(const Shooting *shooting, const double *w, int control) {
    return program_row(shooting->program, w, shooting->program->states + control);
}
