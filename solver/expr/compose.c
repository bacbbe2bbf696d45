/* Recording a composition. */
#include "expr/compose.h"

#include <assert.h>

#include "expr/chain_rule.h"

Composer *composer_create(Arena *arena, MapShape shape) {
    Composer *composer = NEW(arena, Composer, 1);
    composer->arena = arena;
    composer->shape = shape;
    for (int i = 0; i < shape.inputs; i++)
        *PUSH(arena, composer->varies) = shape.order > 0 && i < shape.variables;
    return composer;
}

void composer_limit_points(Composer *composer, int points) {
    composer->points = points;
}

Wire *composer_inputs(const Composer *composer) {
    Wire *inputs = RESERVE(composer->arena, Wire, composer->shape.inputs);
    for (int i = 0; i < composer->shape.inputs; i++)
        inputs[i] = i;
    return inputs;
}

bool composer_varies(const Composer *composer, Wire wire) {
    return composer->varies.items[wire];
}

static Wire add_link(Composer *composer, Link link, int results) {
    link.result = composer->varies.count;
    *PUSH(composer->arena, composer->links) = link;
    for (int i = 0; i < results; i++)
        *PUSH(composer->arena, composer->varies) = false;
    return link.result;
}

Wire composer_constant(Composer *composer, double value) {
    return add_link(composer, (Link){.constant = value}, 1);
}

Wire composer_sum(Composer *composer, const WeightedWire *terms, int count) {
    const Link link = {.terms = COPY(composer->arena, WeightedWire, terms, count), .term_count = count};
    const Wire sum = add_link(composer, link, 1);
    for (int i = 0; i < count; i++) {
        assert(!composer_varies(composer, terms[i].coefficient));
        composer->varies.items[sum] |= composer_varies(composer, terms[i].wire);
    }
    return sum;
}

Wire composer_add(Composer *composer, Wire a, Wire b) {
    const Wire one = composer_constant(composer, 1);
    return composer_sum(composer, (const WeightedWire[]){{one, a}, {one, b}}, 2);
}

Wire composer_multiply(Composer *composer, Wire a, Wire b) {
    if (!composer_varies(composer, a))
        return composer_sum(composer, &(WeightedWire){a, b}, 1);
    if (!composer_varies(composer, b))
        return composer_sum(composer, &(WeightedWire){b, a}, 1);
    if (!composer->product) {
        Graph *graph = graph_create(composer->arena);
        const Node product = graph_multiply(graph, graph_input(graph, 0), graph_input(graph, 1));
        composer->product = map_from_graph(graph, (MapShape){2, 2, composer->shape.order}, &product, 1);
    }
    return composer_call(composer, composer->product, (const Wire[]){a, b});
}

Wire composer_call(Composer *composer, const Map *map, const Wire *arguments) {
    assert(composer->shape.order == 0 || map->shape.order == composer->shape.order);
    for (int i = map->shape.variables; i < map->shape.inputs; i++)
        assert(!composer_varies(composer, arguments[i]));
    const Link link = {.map = map, .arguments = COPY(composer->arena, Wire, arguments, map->shape.inputs)};
    const Wire first = add_link(composer, link, map->outputs);
    composer->monitor = map->monitor ? map->monitor : composer->monitor;
    composer->reverse_only |= map->reverse_only;
    const Composer *inner = map->reverse_only ? map->composition : NULL; /* it has no pattern to go by */
    for (int i = 0; composer->shape.order > 0 && i < map->outputs; i++)
        composer->varies.items[first + i] =
            map->weights.rules || (inner && composer_varies(inner, inner->outputs[i]));
    for (int i = 0; i < map->jacobian.count; i++) {
        const Entry entry = map->jacobian.items[i];
        composer->varies.items[first + entry.row] |= composer_varies(composer, arguments[entry.column]);
    }
    return first;
}

void composer_express(Composer *composer, Graph *graph, const Node *nodes, int count, Wire *wires) {
    Node *computed = NEW(composer->arena, Node, count);
    int computed_count = 0;
    for (int i = 0; i < count; i++)
        if (graph_at(graph, nodes[i]).a != NO_NODE)
            computed[computed_count++] = nodes[i];

    Wire next = 0;
    composer->monitor = graph->monitor;
    if (computed_count > 0)
        next = composer_call(composer, map_from_graph(graph, composer->shape, computed, computed_count),
                             composer_inputs(composer));
    for (int i = 0; i < count; i++) {
        const Operation node = graph_at(graph, nodes[i]);
        wires[i] = node.op == OP_INPUT      ? node.first_input
                   : node.op == OP_CONSTANT ? composer_constant(composer, node.value)
                                            : next++;
    }
}

Map *composer_finish(Composer *composer, const Wire *outputs, int count) {
    composer->outputs = COPY(composer->arena, Wire, outputs, count);
    Map *map = NEW(composer->arena, Map, 1);
    *map = (Map){.shape = composer->shape,
                 .outputs = count,
                 .monitor = composer->monitor,
                 .composition = composer,
                 .reverse_only = composer->reverse_only};
    chain_compile(map);
    return map;
}
