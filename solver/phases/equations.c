#include "phases/equations.h"

static int count_of(PhaseSwitch phases) {
    return phases.rewrite->system->spec.phase_count;
}

/* 1 during the phases that are marked. The last goes on for ever. */
static Node indicator(PhaseSwitch phases, const bool *marked) {
    Graph *graph = phases.rewrite->system->graph;
    Node sum = NODE_ZERO;
    for (int i = 0; i < count_of(phases); i++)
        if (marked[i] != (i > 0 && marked[i - 1]))
            sum = graph_apply(graph, marked[i] ? OP_ADD : OP_SUB, sum, phases.begun[i]);
    return sum;
}

/* The node that is `values[i]` during phase i. It has one choice for each distinct value, however many phases
 * share that. */
static Node select_by_phase(PhaseSwitch phases, const Node *values) {
    const int count = count_of(phases);
    bool *done = NEW(phases.rewrite->arena, bool, 2 * count), *same = done + count;
    Node selected = values[0];
    for (int i = 1; i < count; i++) {
        if (done[i] || values[i] == values[0])
            continue;
        for (int j = 0; j < count; j++)
            done[j] |= same[j] = values[j] == values[i];
        selected = graph_select(phases.rewrite->system->graph, indicator(phases, same), values[i], selected);
    }
    return selected;
}

static void merge_parameters(PhaseSwitch phases, Node *values) {
    const System *source = phases.rewrite->source->system;
    for (int setting = 0; setting < source->setting_count; setting++) {
        const Node own = rewrite_setting(phases.rewrite, setting),
                   usual = phases.settings ? phases.settings[setting] : own;
        bool overridden = usual != own;
        for (int i = 0; i < count_of(phases); i++) {
            const PhaseSpec *spec = &source->spec.phases[i];
            const int at =
                names_find(NAMES(spec->parameters, spec->parameter_count), source->settings[setting].name);
            overridden |= at >= 0;
            values[i] =
                at < 0 ? usual : graph_constant(phases.rewrite->system->graph, spec->parameters[at].value);
        }
        if (overridden)
            rewrite_replace_symbol(phases.rewrite, source->first_setting + setting,
                                   select_by_phase(phases, values));
    }
}

static Node of_state(const NamedText *texts, int count, const Node *nodes, const char *state, Node usual) {
    const int at = names_find(NAMES(texts, count), state);
    return at < 0 ? usual : nodes[at];
}

void phases_import(PhaseSwitch phases) {
    System *system = phases.rewrite->system;
    Node *values = NEW(phases.rewrite->arena, Node, count_of(phases));
    merge_parameters(phases, values);
    rewrite_import(phases.rewrite);
    for (int state = 0; system->dynamics && state < system->spec.state_count; state++) {
        for (int i = 0; i < count_of(phases); i++)
            values[i] = of_state(system->spec.phases[i].dynamics, system->spec.phases[i].dynamics_count,
                                 system->phases[i].dynamics, system->spec.states[state].name,
                                 system->dynamics[state]);
        system->dynamics[state] = select_by_phase(phases, values);
    }
    for (int i = 0; i < count_of(phases); i++)
        values[i] = system->phases[i].running_cost;
    system->running_cost = select_by_phase(phases, values);
}

void phases_add_jumps(PhaseSwitch phases, Node junction) {
    System *system = phases.rewrite->system;
    Node *changes = NEW(phases.rewrite->arena, Node, count_of(phases));
    system->jumps = NEW(phases.rewrite->arena, Node, system->spec.state_count);
    for (int state = 0; state < system->spec.state_count; state++) {
        const Node before = system->states[state];
        for (int i = 0; i < count_of(phases); i++) {
            const Node after = of_state(system->spec.phases[i].jump, system->spec.phases[i].jump_count,
                                        system->phases[i].jump, system->spec.states[state].name, before);
            changes[i] = after == before ? NODE_ZERO : graph_subtract(system->graph, after, before);
        }
        system->jumps[state] =
            graph_select(system->graph, junction, select_by_phase(phases, changes), NODE_ZERO);
    }
}

typedef struct {
    Constraint constraint;
    bool *phases;
} SharedConstraint;

typedef LIST(SharedConstraint) SharedConstraints;

static bool is_same(const Constraint *a, const Constraint *b) {
    return a->value == b->value && a->min == b->min && a->max == b->max && a->penalty == b->penalty;
}

static void share(PhaseSwitch phases, int phase, const Constraint *own, int count,
                  SharedConstraints *shared) {
    Arena *arena = phases.rewrite->arena;
    for (int i = 0; i < count; i++) {
        int at = 0;
        while (at < shared->count && !is_same(&shared->items[at].constraint, &own[i]))
            at++;
        if (at == shared->count)
            *PUSH(arena, *shared) = (SharedConstraint){own[i], NEW(arena, bool, count_of(phases) + 1)};
        shared->items[at].phases[phase] = true;
    }
}

/* In other phases its expression may be undefined, so its value there is 0. */
static Constraint confined(PhaseSwitch phases, SharedConstraint shared) {
    Constraint constraint = shared.constraint;
    constraint.phases = shared.phases;
    constraint.value = graph_select(phases.rewrite->system->graph, indicator(phases, shared.phases),
                                    constraint.value, NODE_ZERO);
    return constraint;
}

void phases_add_constraints(PhaseSwitch phases) {
    const System *system = phases.rewrite->system;
    SharedConstraints path = {0}, ends = {0};
    for (int i = 0; i < count_of(phases); i++) {
        const PhaseSpec *spec = &system->spec.phases[i];
        share(phases, i, system->phases[i].constraints, spec->constraint_count, &path);
        share(phases, i, system->phases[i].terminal_constraints, spec->terminal_constraint_count, &ends);
    }
    for (int i = 0; i < path.count; i++)
        rewrite_add_constraint(phases.rewrite, confined(phases, path.items[i]));
    for (int i = 0; i < ends.count; i++)
        rewrite_add_terminal_constraint(phases.rewrite, confined(phases, ends.items[i]));
}
