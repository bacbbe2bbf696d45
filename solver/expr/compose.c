/* Recording a composition, and computing its values. */
#include "expr/compose_record.h"

#include <assert.h>

Composer *composer_create(Arena *arena, MapShape shape) {
    Composer *composer = NEW(arena, Composer, 1);
    composer->arena = arena;
    composer->shape = shape;
    for (int i = 0; i < shape.inputs; i++)
        *PUSH(arena, composer->varies) = shape.order > 0 && i < shape.variables;
    return composer;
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
    if (computed_count > 0) {
        Wire *inputs = NEW(composer->arena, Wire, composer->shape.inputs);
        for (int i = 0; i < composer->shape.inputs; i++)
            inputs[i] = i;
        next =
            composer_call(composer, map_from_graph(graph, composer->shape, computed, computed_count), inputs);
    }
    for (int i = 0; i < count; i++) {
        const Operation node = graph_at(graph, nodes[i]);
        wires[i] = node.op == OP_INPUT      ? node.first_input
                   : node.op == OP_CONSTANT ? composer_constant(composer, node.value)
                                            : next++;
    }
}

static Value emit_sum(const Link *link, TapeBuilder *builder, const Value *values) {
    tape_add_scaled(builder, link->constant, VALUE_ONE);
    for (int i = 0; i < link->term_count; i++)
        tape_add_product(builder, 1, values[link->terms[i].coefficient], values[link->terms[i].wire]);
    return tape_sum(builder);
}

Value *composer_emit_values(const Composer *composer, TapeBuilder *builder, Value *calls) {
    Value *values = NEW(composer->arena, Value, composer->varies.count);
    for (int i = 0; i < composer->shape.inputs; i++)
        values[i] = tape_input(i);
    for (int i = 0; i < composer->links.count; i++) {
        const Link *link = &composer->links.items[i];
        if (!link->map) {
            values[link->result] = emit_sum(link, builder, values);
            continue;
        }
        const Map *map = link->map;
        if (calls && calls[i] == VALUE_ZERO)
            calls[i] = tape_call(builder, map->differentiate, composer_arguments(composer, link, values),
                                 map->shape.inputs, map_derivative_outputs(map));
        const Value first =
            calls ? calls[i]
                  : tape_call(builder, map->evaluate, composer_arguments(composer, link, values),
                              map->shape.inputs, map->outputs);
        for (int j = 0; j < map->outputs; j++)
            values[link->result + j] = first + j;
    }
    return values;
}

Value *composer_arguments(const Composer *composer, const Link *link, const Value *values) {
    Value *arguments = NEW(composer->arena, Value, map_derivative_inputs(link->map));
    for (int i = 0; i < link->map->shape.inputs; i++)
        arguments[i] = values[link->arguments[i]];
    return arguments;
}

Map *composer_finish(Composer *composer, const Wire *outputs, int count) {
    TapeBuilder *builder = tape_begin(composer->arena, composer->shape.inputs, composer->monitor);
    const Value *values = composer_emit_values(composer, builder, NULL);
    Value *results = NEW(composer->arena, Value, count);
    for (int i = 0; i < count; i++)
        results[i] = values[outputs[i]];

    Map *map = NEW(composer->arena, Map, 1);
    *map = (Map){.shape = composer->shape,
                 .outputs = count,
                 .evaluate = tape_finish(builder, results, count),
                 .monitor = composer->monitor};
    if (composer->shape.order > 0)
        composer_differentiate(composer, outputs, map);
    return map;
}
