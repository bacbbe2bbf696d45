/* Kinks in a cost, as soft constraints. */
#include <math.h>

#include "base/numbers.h"
#include "kinks/kinks.h"

enum { MOST_TERMS = 10000 };                /* shared sums can have exponentially many */
static const double MOST_EVALUATIONS = 2e7; /* of nodes, to follow factors along the settings' series */

typedef struct {
    Node factor, node;
    bool lifted;
    bool convex, concave; /* whether its factor ever makes it so */
    bool gated;           /* by a condition, against which it may be undefined */
} CostTerm;

typedef struct {
    Arena *arena;
    const Scenario *scenario;
    LiftOptions options;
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
    *PUSH(arena, pending) = (CostTerm){NODE_ONE, .node = cost};
    lifting->terms.count = 0;
    for (int visited = 0; pending.count > 0 && visited < MOST_TERMS; visited++) {
        const CostTerm term = pending.items[--pending.count];
        const Operation at = graph_at(graph, term.node);
        const bool varies = !is_setting(lifting, term.node);
        const bool gated = term.gated || at.op == OP_GATE;
        if (varies && at.op == OP_ADD) {
            *PUSH(arena, pending) = (CostTerm){term.factor, at.a, .gated = gated};
            *PUSH(arena, pending) = (CostTerm){term.factor, at.b, .gated = gated};
        } else if (varies && (at.op == OP_MUL || at.op == OP_DIV) && is_setting(lifting, at.b)) {
            const Node factor = graph_apply(graph, at.op, term.factor, at.b);
            *PUSH(arena, pending) = (CostTerm){factor, at.a, .gated = gated};
        } else if (varies && (at.op == OP_MUL || at.op == OP_GATE) && is_setting(lifting, at.a)) {
            const Node factor = graph_multiply(graph, term.factor, at.a);
            *PUSH(arena, pending) = (CostTerm){factor, at.b, .gated = gated};
        } else {
            const bool kink = varies && (at.op == OP_ABS || at.op == OP_MIN || at.op == OP_MAX);
            *PUSH(arena, lifting->terms) = (CostTerm){term.factor, term.node, .lifted = kink, .gated = gated};
        }
    }
    return pending.count == 0;
}

/* Whether a series with times of its own changes anywhere but at the nodes. */
static bool changes_within_steps(const Scenario *scenario, Signal signal) {
    const double horizon = scenario->horizon.min, same = 1e-12 * horizon;
    for (int i = 1, node = 0; i < signal.count; i++) {
        while (node < scenario->steps && scenario_time(scenario, node, horizon) < signal.times[i] - same)
            node++;
        const bool between = node > 0 && scenario_time(scenario, node, horizon) > signal.times[i] + same;
        if (signal.values[i] != signal.values[i - 1] && (between || signal.hold != HOLD_ZERO))
            return true;
    }
    return false;
}

/* Per node of the graph, whether it can change within a step although the states and controls do not. */
static const bool *find_unsteady(Arena *arena, const System *system, const Scenario *scenario,
                                 bool settings_change) {
    bool *symbols = NEW(arena, bool, system->symbol_count);
    symbols[system->time_symbol] = true;
    for (int i = 0; i < system->setting_count; i++)
        symbols[system->first_setting + i] =
            scenario->settings[i].times &&
            (settings_change || changes_within_steps(scenario, scenario->settings[i]));
    return graph_dependents(arena, system->graph, symbols);
}

/* Times this, a term's factor is positive where the term is convex. */
static double convex_sign(const Lifting *lifting, const CostTerm *term) {
    return graph_at(lifting->system->graph, term->node).op == OP_MIN ? -1 : 1;
}

static void note_signs_in(const Lifting *lifting, int step) {
    const ArenaMark mark = arena_mark(lifting->arena);
    const Scenario *scenario = lifting->scenario;
    const double horizon = scenario->horizon.min;
    double *point = NEW(lifting->arena, double, lifting->system->symbol_count);
    scenario_point(scenario, step,
                   scenario_time(scenario, step, horizon) + scenario_step_length(scenario, step, horizon) / 2,
                   point);
    const double *values = graph_evaluate(lifting->arena, lifting->system->graph, point);
    for (CostTerm *term = lifting->terms.items; term < lifting->terms.items + lifting->terms.count; term++) {
        term->convex |= convex_sign(lifting, term) * values[term->factor] >= 0;
        term->concave |= !(convex_sign(lifting, term) * values[term->factor] >= 0);
    }
    arena_rewind(lifting->arena, mark);
}

/* A factor whose values cannot all be known now is taken to have both signs. */
static void choose_kinks(const Lifting *lifting, bool terminal) {
    const System *system = lifting->system;
    const Scenario *scenario = lifting->scenario;
    bool *series = NEW(lifting->arena, bool, system->symbol_count);
    for (int i = 0; i < system->setting_count; i++)
        series[system->first_setting + i] = scenario->settings[i].count > 1;
    series[system->time_symbol] = true;
    const bool *varies = graph_dependents(lifting->arena, system->graph, series),
               *unsteady = find_unsteady(lifting->arena, system, scenario, lifting->options.settings_change);
    const bool followed =
        !terminal && (double)scenario->steps * system->graph->nodes.count <= MOST_EVALUATIONS;
    int steps = 1;
    for (CostTerm *term = lifting->terms.items; term < lifting->terms.items + lifting->terms.count; term++) {
        const bool held =
            graph_at(system->graph, term->node).first_input >= system->first_control && !unsteady[term->node];
        term->lifted &= terminal || (held && !unsteady[term->factor]);
        term->convex = term->concave = lifting->options.settings_change
                                           ? graph_at(system->graph, term->factor).op != OP_CONSTANT
                                           : varies[term->factor] && !followed;
        steps = term->lifted && varies[term->factor] && !term->convex ? scenario->steps : steps;
    }
    for (int k = 0; k < steps; k++)
        note_signs_in(lifting, k);
}

/* The part of a term's factor that is lifted. */
static Node convex_factor(const Lifting *lifting, const CostTerm *term) {
    if (!term->lifted || !term->convex)
        return NODE_ZERO;
    const Op part = convex_sign(lifting, term) > 0 ? OP_MAX : OP_MIN;
    return term->concave ? graph_apply(lifting->system->graph, part, term->factor, NODE_ZERO) : term->factor;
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
        const Node lifted = convex_factor(lifting, term), left = at.op == OP_ABS ? NODE_ZERO : at.b;
        const Node kept = lifted == term->factor ? NODE_ZERO : graph_subtract(graph, term->factor, lifted);
        const Op times = term->gated ? OP_GATE : OP_MUL;
        rest = graph_add(graph, rest, graph_apply(graph, times, kept, term->node));
        if (lifted == NODE_ZERO)
            continue;
        all[total++] =
            (Constraint){NULL, graph_apply(graph, times, lifted, graph_subtract(graph, at.a, left)),
                         at.op == OP_ABS ? 0 : -INFINITY, 0, .penalty = 1};
        rest = graph_add(graph, rest, graph_apply(graph, times, lifted, left));
    }
    if (total == *count)
        return;
    for (int i = 0; i < *count; i++)
        all[i] = (*constraints)[i];
    *cost = rest;
    *count = total;
    *constraints = all;
}

const System *system_lift_kinks(Arena *arena, const Scenario *scenario, LiftOptions options) {
    if (!system_has_kinks(scenario->system))
        return scenario->system;
    System *system = system_smoothed(arena, scenario->system, NULL, 0);
    Lifting lifting = {arena, scenario, options, .system = system};
    if (options.held && scenario->horizon.min == scenario->horizon.max)
        lift_cost(&lifting, &system->running_cost, &system->constraints, &system->spec.constraint_count,
                  false);
    lift_cost(&lifting, &system->terminal_cost, &system->terminal_constraints,
              &system->spec.terminal_constraint_count, true);
    return system_smoothed(arena, system, NULL, 0); /* which drops the kinks that are no longer used */
}

bool system_lift_is_exact(Arena *arena, const System *lifted, const Scenario *scenario) {
    const bool *unsteady = find_unsteady(arena, lifted, scenario, true);
    for (int i = 0; i < lifted->spec.constraint_count; i++)
        if (!lifted->constraints[i].text && unsteady[lifted->constraints[i].value])
            return false;
    return true;
}
