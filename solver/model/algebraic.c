#include "model/algebraic.h"

#include "algebraic/eliminate.h"
#include "base/numbers.h"

static Interval range_of(const Variable *variable) {
    return (Interval){variable->min > -NO_REAL_BOUND ? variable->min : -INFINITY,
                      variable->max < NO_REAL_BOUND ? variable->max : INFINITY};
}

/* Its guess, or else 0, if that is inside its bounds: on one, a log or a quotient is often undefined. */
static double inner_guess(const Variable *variable) {
    const Interval range = range_of(variable);
    const double guess = given_or(variable->guess[0], 0);
    if (guess > range.min && guess < range.max)
        return guess;
    if (isfinite(range.min) && isfinite(range.max))
        return range.min / 2 + range.max / 2;
    return isfinite(range.min) ? range.min + greater(1, fabs(range.min))
                               : range.max - greater(1, fabs(range.max));
}

/* The system's own start, with a value per symbol. */
static const double *find_start(Arena *arena, const System *system) {
    double *start = NEW(arena, double, system->symbol_count);
    for (int i = 0; i < system->first_setting; i++) {
        const Variable *variable = system_variable(system, i);
        start[i] = given_or(i < system->first_control ? variable->initial : NAN, inner_guess(variable));
    }
    for (int i = 0; i < system->setting_count; i++)
        start[system->first_setting + i] = system->settings[i].value;
    return start;
}

bool algebraic_solve(Arena *arena, const System *system, const Graph *source, const Node *residuals,
                     Node *solutions, Error *error) {
    const SystemSpec *spec = &system->spec;
    AlgebraicUnknown *unknowns = RESERVE(arena, AlgebraicUnknown, spec->algebraic_count);
    for (int i = 0; i < spec->algebraic_count; i++)
        unknowns[i] = (AlgebraicUnknown){inner_guess(&spec->algebraic[i]), range_of(&spec->algebraic[i])};
    const ImplicitEquations equations = {source,
                                         system->symbol_count,
                                         spec->algebraic_count,
                                         residuals,
                                         unknowns,
                                         NAMES(spec->algebraic, spec->algebraic_count),
                                         find_start(arena, system)};
    return algebraic_eliminate(&equations, system->graph, solutions, error);
}

static void *extend(Arena *arena, const void *items, int count, int added, size_t size) {
    void *longer = arena_alloc(arena, (size_t)count + (size_t)added, size);
    return count > 0 ? memcpy(longer, items, (size_t)count * size) : longer;
}

static void add_bound(Arena *arena, System *system, const Variable *variable, Node value, bool upper) {
    const double bound = upper ? range_of(variable).max : range_of(variable).min;
    if (isfinite(bound))
        system->constraints[system->spec.constraint_count++] =
            (Constraint){arena_printf(arena, "%s %s %g", variable->name, upper ? "<=" : ">=", bound),
                         graph_subtract(system->graph, value, graph_constant(system->graph, bound)),
                         upper ? -INFINITY : 0,
                         upper ? 0 : INFINITY,
                         variable->penalty,
                         .variable = variable->name};
}

/* Per node, how often the rates use it. Those that a phase overrides do not count. */
static const int *uses_in_motion(Arena *arena, const System *system) {
    const SystemSpec *spec = &system->spec;
    const int count = system->dynamics ? spec->state_count : 0;
    Node *rates = COPY(arena, Node, system->dynamics, count);
    for (int i = 0; i < spec->phase_count; i++)
        for (int j = 0; j < spec->phases[i].dynamics_count; j++)
            rates[names_find(system_states(system), spec->phases[i].dynamics[j].name)] = NODE_ZERO;
    return graph_count_uses(arena, system->graph, rates, count);
}

static void add_to_running_costs(System *system, Node term) {
    system->running_cost = graph_add(system->graph, system->running_cost, term);
    for (int i = 0; i < system->spec.phase_count; i++)
        system->phases[i].running_cost = graph_add(system->graph, system->phases[i].running_cost, term);
}

/* The equations hold at all times, also for a variable that the motion does not depend on. So the running
 * cost is made undefined wherever such a variable is. */
static void demand_solutions(Arena *arena, System *system, const Node *solutions) {
    Graph *graph = system->graph;
    const int *moving = uses_in_motion(arena, system);
    int *degrees = RESERVE(arena, int, graph->nodes.count);
    graph_find_degrees(graph, 0, system->symbol_count, degrees);
    for (int i = 0; i < system->spec.algebraic_count; i++) {
        const Operation at = graph_at(graph, solutions[i]);
        const bool follows =
            at.op == OP_CONSTANT ? isfinite(at.value) : degrees[solutions[i]] < DEGREE_HIGHER;
        if (!follows && !moving[at.op == OP_RESULT ? at.a : solutions[i]])
            add_to_running_costs(system, graph_call(graph, OP_DEFINED, solutions[i]));
    }
}

void algebraic_publish(Arena *arena, System *system, const Node *solutions) {
    SystemSpec *spec = &system->spec;
    const int count = spec->algebraic_count;
    if (count == 0)
        return;
    demand_solutions(arena, system, solutions);
    spec->outputs = extend(arena, spec->outputs, spec->output_count, count, sizeof(NamedText));
    system->outputs = extend(arena, system->outputs, spec->output_count, count, sizeof(Node));
    system->constraints =
        extend(arena, system->constraints, spec->constraint_count, 2 * count, sizeof(Constraint));
    for (int i = 0; i < count; i++) {
        const Variable *variable = &spec->algebraic[i];
        spec->outputs[spec->output_count] = (NamedText){variable->name, variable->name};
        system->outputs[spec->output_count++] = solutions[i];
        add_bound(arena, system, variable, solutions[i], false);
        add_bound(arena, system, variable, solutions[i], true);
    }
}
