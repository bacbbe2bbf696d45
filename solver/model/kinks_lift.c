/* Kinks in a cost, as soft constraints. */
#include <math.h>

#include "base/numbers.h"
#include "model/kinks.h"

enum { MOST_TERMS = 10000 };                /* shared sums can have exponentially many */
static const double MOST_EVALUATIONS = 2e7; /* of nodes, to follow factors along the settings' series */

typedef struct {
    Node factor, node;
    bool lifted;
} CostTerm;

typedef struct {
    Arena *arena;
    const Scenario *scenario;
    System *system;
    LIST(CostTerm) terms;
} Lifting;

static bool is_setting(const Lifting *lifting, Node node) {
    return graph_at(lifting->system->graph, node).first_input >= lifting->system->first_setting;
}

/* Lists the cost as a sum of terms, each with a factor that depends only on the settings and the time. False
 * if there are too many. */
static bool list_terms(Lifting *lifting, Node cost) {
    Arena *arena = lifting->arena;
    Graph *graph = lifting->system->graph;
    LIST(CostTerm) pending = {0};
    *PUSH(arena, pending) = (CostTerm){NODE_ONE, cost, false};
    lifting->terms.count = 0;
    for (int visited = 0; pending.count > 0 && visited < MOST_TERMS; visited++) {
        const CostTerm term = pending.items[--pending.count];
        const Operation at = graph_at(graph, term.node);
        const bool varies = !is_setting(lifting, term.node);
        if (varies && at.op == OP_ADD) {
            *PUSH(arena, pending) = (CostTerm){term.factor, at.a, false};
            *PUSH(arena, pending) = (CostTerm){term.factor, at.b, false};
        } else if (varies && (at.op == OP_MUL || at.op == OP_DIV) && is_setting(lifting, at.b)) {
            const Node factor = graph_apply(graph, at.op, term.factor, at.b);
            *PUSH(arena, pending) = (CostTerm){factor, at.a, false};
        } else if (varies && at.op == OP_MUL && is_setting(lifting, at.a)) {
            const Node factor = graph_multiply(graph, term.factor, at.a);
            *PUSH(arena, pending) = (CostTerm){factor, at.b, false};
        } else {
            const bool kink = varies && (at.op == OP_ABS || at.op == OP_MIN || at.op == OP_MAX);
            *PUSH(arena, lifting->terms) = (CostTerm){term.factor, term.node, kink};
        }
    }
    return pending.count == 0;
}

/* A kink is convex where its factor has the right sign. */
static void keep_convex_at(const Lifting *lifting, int node) {
    const ArenaMark mark = arena_mark(lifting->arena);
    const Graph *graph = lifting->system->graph;
    double *point = NEW(lifting->arena, double, lifting->system->symbol_count);
    scenario_point(lifting->scenario, node, 0, point);
    const double *values = graph_evaluate(lifting->arena, graph, point);
    for (CostTerm *term = lifting->terms.items; term < lifting->terms.items + lifting->terms.count; term++)
        term->lifted &= (graph_at(graph, term->node).op == OP_MIN ? -1 : 1) * values[term->factor] >= 0;
    arena_rewind(lifting->arena, mark);
}

static void choose_kinks(const Lifting *lifting, bool terminal) {
    const System *system = lifting->system;
    bool *series = NEW(lifting->arena, bool, system->symbol_count);
    int longest = 1, nodes = 1;
    for (int i = 0; i < system->setting_count; i++) {
        series[system->first_setting + i] = lifting->scenario->settings[i].count > 1;
        longest = max_int(longest, lifting->scenario->settings[i].count);
    }
    const bool *varies = graph_dependents(lifting->arena, system->graph, series),
               *timed = system_dependents(lifting->arena, system, system->time_symbol, system->symbol_count);
    const bool affordable = (double)longest * system->graph->nodes.count <= MOST_EVALUATIONS;
    for (CostTerm *term = lifting->terms.items; term < lifting->terms.items + lifting->terms.count; term++) {
        const bool held =
            graph_at(system->graph, term->node).first_input >= system->first_control && !timed[term->node];
        term->lifted &= (terminal || held) && !timed[term->factor] && (affordable || !varies[term->factor]);
        nodes = term->lifted && varies[term->factor] ? longest : nodes;
    }
    for (int k = 0; k < nodes; k++)
        keep_convex_at(lifting, k);
}

/* What is left in the cost of max(a, b) = b + max(a - b, 0) is b. */
static void lift_cost(Lifting *lifting, Node *cost, Constraint **constraints, int *count, bool terminal) {
    if (!list_terms(lifting, *cost))
        return;
    choose_kinks(lifting, terminal);
    Graph *graph = lifting->system->graph;
    Constraint *all = RESERVE(lifting->arena, Constraint, *count + lifting->terms.count);
    int total = *count;
    Node rest = NODE_ZERO;
    for (const CostTerm *term = lifting->terms.items; term < lifting->terms.items + lifting->terms.count;
         term++) {
        const Operation at = graph_at(graph, term->node);
        const Node left = !term->lifted ? term->node : at.op == OP_ABS ? NODE_ZERO : at.b;
        if (term->lifted)
            all[total++] =
                (Constraint){NULL, graph_multiply(graph, term->factor, graph_subtract(graph, at.a, left)),
                             at.op == OP_ABS ? 0 : -INFINITY, 0, 1};
        rest = graph_add(graph, rest, graph_multiply(graph, term->factor, left));
    }
    if (total == *count)
        return;
    for (int i = 0; i < *count; i++)
        all[i] = (*constraints)[i];
    *cost = rest;
    *count = total;
    *constraints = all;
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
