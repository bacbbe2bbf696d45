#include "compile/relations.h"

static Constraint compare(Graph *graph, const char *text, const Node *sides, Relation relation) {
    return (Constraint){text, graph_subtract(graph, sides[0], sides[1]),
                        relation == RELATION_AT_MOST ? -INFINITY : 0,
                        .max = relation == RELATION_AT_LEAST ? INFINITY : 0};
}

/* Returns how many constraints it wrote, or 0 with an error. */
static int parse_one(const Scope *scope, const char *text, Constraint *parsed, Error *error) {
    Graph *graph = scope->graph;
    Comparisons chain;
    if (!parse_chain(scope, text, &chain, error))
        return 0;
    parsed[0] = compare(graph, text, chain.sides, chain.relation);
    if (chain.sides[2] == NO_NODE)
        return 1;
    const bool rising = chain.relation == RELATION_AT_MOST;
    const Operation low = graph_at(graph, chain.sides[rising ? 0 : 2]),
                    high = graph_at(graph, chain.sides[rising ? 2 : 0]);
    if (low.op == OP_CONSTANT && high.op == OP_CONSTANT) {
        parsed[0] = (Constraint){text, chain.sides[1], low.value, .max = high.value};
        return low.value <= high.value ||
               error_set(error, ERROR_INVALID, "nothing is at least %g and at most %g", low.value,
                         high.value);
    }
    int length = (int)(chain.middle_end - text);
    while (text[length - 1] == ' ')
        length--;
    parsed[0].text = arena_printf(graph->arena, "%.*s", length, text);
    parsed[1] = compare(graph, chain.middle + strspn(chain.middle, " "), chain.sides + 1, chain.relation);
    return 2;
}

bool relations_parse(const System *system, const Scope *scope, const char **texts, const double *penalties,
                     int *count, bool terminal, Constraint **parsed, Error *error) {
    Arena *arena = scope->graph->arena;
    Constraint *all = *parsed = NEW(arena, Constraint, 2 * *count);
    int *items = RESERVE(arena, int, 2 * *count), total = 0;
    for (int i = 0; i < *count; i++) {
        const int added = parse_one(scope, texts[i], all + total, error);
        if (added == 0)
            return error_in_item(error, i);
        for (const int end = total + added; total < end; total++) {
            all[total].penalty = penalties ? penalties[i] : 0;
            items[total] = i;
        }
    }
    *count = total;
    const bool *controlled = terminal && total > 0 && !system_has_learned_outputs(system)
                                 ? system_controlled(arena, system)
                                 : NULL;
    for (int i = 0; controlled && i < total; i++)
        if (controlled[all[i].value]) {
            error_set(error, ERROR_INVALID,
                      "there is no control at the final time: use states, parameters and t here");
            return error_in_item(error, items[i]);
        }
    return true;
}
