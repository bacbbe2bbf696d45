#include "model/undefined.h"

#include <math.h>

enum { MOST_VALUES_SHOWN = 8 };

typedef struct {
    Arena *arena;
    const System *system;
    const double *point, *values;
} EvaluatedPoint;

static bool is_finite(const EvaluatedPoint *evaluated, Node node) {
    return node == NO_NODE || isfinite(evaluated->values[node]);
}

/* Follows the fault down to the operation that made it from finite numbers. */
static const char *cause(const EvaluatedPoint *evaluated, Node node) {
    Operation at = graph_at(evaluated->system->graph, node);
    while (!is_finite(evaluated, at.a) || !is_finite(evaluated, at.b))
        at = graph_at(evaluated->system->graph, is_finite(evaluated, at.a) ? at.b : at.a);
    const double a = at.a == NO_NODE ? NAN : evaluated->values[at.a];
    switch (at.op) {
    case OP_CONSTANT:
        return "a constant in it is undefined";
    case OP_RESULT:
        return graph_routine(evaluated->system->graph, at.a)->failure;
    case OP_LOG:
        return arena_printf(evaluated->arena, "it takes the log, or a fractional power, of %g", a);
    case OP_SQRT:
        return arena_printf(evaluated->arena, "it takes the square root of %g", a);
    case OP_POW:
        return arena_printf(evaluated->arena, "it raises %g to the power %g", a, evaluated->values[at.b]);
    case OP_ASIN:
    case OP_ACOS:
        return arena_printf(evaluated->arena, "it takes the %s of %g", at.op == OP_ASIN ? "asin" : "acos", a);
    case OP_DIV:
        return evaluated->values[at.b] == 0 ? "it divides by zero" : "it overflows";
    default:
        return "it overflows";
    }
}

/* Such as ", where x = 1, u = 0", with the variables that the node depends on. */
static const char *describe_point(const EvaluatedPoint *evaluated, Node node) {
    const System *system = evaluated->system;
    const int *uses = graph_count_uses(evaluated->arena, system->graph, &node, 1);
    bool *used = NEW(evaluated->arena, bool, system->symbol_count);
    for (Node other = 0; other <= node; other++)
        if (uses[other] && graph_at(system->graph, other).op == OP_INPUT)
            used[graph_at(system->graph, other).first_input] = true;
    const char *where = "";
    for (int i = 0, shown = 0; i < system->first_setting && shown < MOST_VALUES_SHOWN; i++)
        if (used[i]) {
            const Variable *variable = system_variable(system, i);
            where = arena_printf(evaluated->arena, "%s, %s%s = %g", where, shown++ ? "" : "where ",
                                 variable->name, evaluated->point[i]);
        }
    return where;
}

static const char *describe(const EvaluatedPoint *evaluated, Node node, const char *what, const char *name) {
    if (is_finite(evaluated, node))
        return NULL;
    return arena_printf(evaluated->arena, "%s%s is not finite at t = %g%s: %s", what,
                        name ? arena_printf(evaluated->arena, " '%.200s'", name) : "",
                        evaluated->point[evaluated->system->time_symbol], describe_point(evaluated, node),
                        cause(evaluated, node));
}

/* The first to be computed of those that are not finite, since the rest may only follow from it. */
static const char *describe_algebraic(const EvaluatedPoint *evaluated) {
    const System *system = evaluated->system;
    int first = -1;
    for (int i = 0; i < system->spec.algebraic_count; i++)
        if (!is_finite(evaluated, system_algebraic(system, i)) &&
            (first < 0 || system_algebraic(system, i) < system_algebraic(system, first)))
            first = i;
    return first < 0 ? NULL
                     : describe(evaluated, system_algebraic(system, first), "the algebraic variable",
                                system->spec.algebraic[first].name);
}

const char *system_explain_undefined(Arena *arena, const System *system, const double *point,
                                     bool with_dynamics, bool end) {
    const EvaluatedPoint evaluated = {arena, system, point, graph_evaluate(arena, system->graph, point)};
    const SystemSpec *spec = &system->spec;
    const char *found = describe_algebraic(&evaluated);
    for (int i = 0; !found && with_dynamics && !end && i < spec->state_count; i++)
        found = describe(&evaluated, system->dynamics[i], "the equation for", spec->states[i].name);
    if (!found)
        found = end ? describe(&evaluated, system->terminal_cost, "the terminal cost", NULL)
                    : describe(&evaluated, system->running_cost, "the running cost", NULL);
    for (int i = 0; !found && i < spec->constraint_count; i++)
        found = describe(&evaluated, system->constraints[i].value,
                         system->constraints[i].text ? "the constraint" : "the running cost",
                         system->constraints[i].text);
    for (int i = 0; !found && end && i < spec->terminal_constraint_count; i++)
        found =
            describe(&evaluated, system->terminal_constraints[i].value,
                     system->terminal_constraints[i].text ? "the terminal constraint" : "the terminal cost",
                     system->terminal_constraints[i].text);
    return found;
}

const char *system_explain_singular(Arena *arena, const System *system, const double *earlier,
                                    const double *point, double span) {
    /* Round choices. Adaptive steps get far nearer to a singularity than either needs. */
    static const double UNBOUNDED = 1e4, FRACTIONS[] = {1e-6, 1e-3, 1};
    if (system->spec.algebraic_count == 0 || system->spec.discrete || !system->dynamics)
        return NULL;
    const EvaluatedPoint here = {arena, system, point, graph_evaluate(arena, system->graph, point)};
    const double *before = graph_evaluate(arena, system->graph, earlier);
    for (int i = 0; i < system->spec.algebraic_count; i++) {
        const Node node = system_algebraic(system, i);
        if (before[node] != 0 && fabs(here.values[node]) > UNBOUNDED * fabs(before[node]))
            return arena_printf(arena,
                                "the algebraic variable '%s' grows without bound near t = %g%s: its "
                                "equations become singular, or a state blows up",
                                system->spec.algebraic[i].name, point[system->time_symbol],
                                describe_point(&here, node));
    }
    const char *found = describe_algebraic(&here);
    double *ahead = COPY(arena, double, point, system->symbol_count);
    for (int k = 0; !found && k < COUNT_OF(FRACTIONS); k++) {
        for (int i = 0; i < system->spec.state_count; i++)
            ahead[i] = point[i] + FRACTIONS[k] * span * here.values[system->dynamics[i]];
        ahead[system->time_symbol] = point[system->time_symbol] + FRACTIONS[k] * span;
        found = describe_algebraic(
            &(EvaluatedPoint){arena, system, ahead, graph_evaluate(arena, system->graph, ahead)});
    }
    return found;
}
