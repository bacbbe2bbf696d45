/* Kinks in a cost, as soft constraints. */
#include <math.h>

#include "model/kinks.h"

enum { MOST_TERMS = 10000 }; /* shared sums can have exponentially many */

typedef struct {
    Node factor, node;
} CostTerm;

typedef struct {
    Arena *arena;
    const Scenario *scenario;
    System *system;
    LIST(Constraint) constraints;
} Lifting;

static bool uses(const Lifting *lifting, Node node, int first, int count) {
    return graph_depends(lifting->arena, lifting->system->graph, node, first, count);
}

static bool is_setting(const Lifting *lifting, Node node) {
    return graph_at(lifting->system->graph, node).first_input >= lifting->system->first_setting;
}

/* Whether `sign` times a function of the settings is never negative. */
static bool has_sign(const Lifting *lifting, Node factor, double sign) {
    const Scenario *scenario = lifting->scenario;
    int nodes = 1;
    for (int i = 0; i < scenario->system->setting_count; i++)
        if (scenario->settings[i].count > nodes &&
            uses(lifting, factor, scenario->system->first_setting + i, 1))
            nodes = scenario->settings[i].count;
    bool holds = !uses(lifting, factor, scenario->system->time_symbol, 1);
    for (int k = 0; k < nodes && holds; k++) {
        const ArenaMark mark = arena_mark(lifting->arena);
        double *point = NEW(lifting->arena, double, scenario->system->symbol_count);
        scenario_point(scenario, k, 0, point);
        holds = sign * graph_evaluate(lifting->arena, lifting->system->graph, point)[factor] >= 0;
        arena_rewind(lifting->arena, mark);
    }
    return holds;
}

/* Returns what is left of the term: of max(a, b) = b + max(a - b, 0), that is b. */
static Node lift_term(Lifting *lifting, CostTerm term, bool terminal) {
    Graph *graph = lifting->system->graph;
    const Operation at = graph_at(graph, term.node);
    const bool kink =
        (at.op == OP_ABS || at.op == OP_MIN || at.op == OP_MAX) && !is_setting(lifting, term.node);
    if (!kink || !has_sign(lifting, term.factor, at.op == OP_MIN ? -1 : 1) ||
        (!terminal && (at.first_input < lifting->system->first_control ||
                       uses(lifting, term.node, lifting->system->time_symbol, 1))))
        return graph_multiply(graph, term.factor, term.node);
    const Node other = at.op == OP_ABS ? NODE_ZERO : at.b;
    const Node value = graph_multiply(graph, term.factor, graph_subtract(graph, at.a, other));
    *PUSH(lifting->arena, lifting->constraints) =
        (Constraint){NULL, value, at.op == OP_ABS ? 0 : -INFINITY, 0, 1};
    return graph_multiply(graph, term.factor, other);
}

static void lift_cost(Lifting *lifting, Node *cost, Constraint **constraints, int *count, bool terminal) {
    Arena *arena = lifting->arena;
    Graph *graph = lifting->system->graph;
    lifting->constraints.count = 0;
    for (int i = 0; i < *count; i++)
        *PUSH(arena, lifting->constraints) = (*constraints)[i];
    LIST(CostTerm) pending = {0};
    *PUSH(arena, pending) = (CostTerm){NODE_ONE, *cost};
    Node rest = NODE_ZERO;
    for (int visited = 0; pending.count > 0; visited++) {
        if (visited == MOST_TERMS)
            return;
        const CostTerm term = pending.items[--pending.count];
        const Operation at = graph_at(graph, term.node);
        const bool varies = !is_setting(lifting, term.node);
        if (varies && at.op == OP_ADD) {
            *PUSH(arena, pending) = (CostTerm){term.factor, at.a};
            *PUSH(arena, pending) = (CostTerm){term.factor, at.b};
        } else if (varies && (at.op == OP_MUL || at.op == OP_DIV) && is_setting(lifting, at.b)) {
            const Node factor = graph_apply(graph, at.op, term.factor, at.b);
            *PUSH(arena, pending) = (CostTerm){factor, at.a};
        } else if (varies && at.op == OP_MUL && is_setting(lifting, at.a)) {
            const Node factor = graph_multiply(graph, term.factor, at.a);
            *PUSH(arena, pending) = (CostTerm){factor, at.b};
        } else {
            rest = graph_add(graph, rest, lift_term(lifting, term, terminal));
        }
    }
    if (lifting->constraints.count == *count)
        return;
    *cost = rest;
    *count = lifting->constraints.count;
    *constraints = COPY(arena, Constraint, lifting->constraints.items, *count);
}

const System *system_lift_kinks(Arena *arena, const Scenario *scenario, bool held) {
    if (!system_has_kinks(scenario->system))
        return scenario->system;
    System *system = system_smoothed(arena, scenario->system, NULL, 0);
    Lifting lifting = {arena, scenario, .system = system};
    if (held && scenario->horizon.min == scenario->horizon.max)
        lift_cost(&lifting, &system->running_cost, &system->constraints, &system->spec.constraint_count,
                  false);
    lift_cost(&lifting, &system->terminal_cost, &system->terminal_constraints,
              &system->spec.terminal_constraint_count, true);
    return system_smoothed(arena, system, NULL, 0); /* which drops the kinks that are no longer used */
}
