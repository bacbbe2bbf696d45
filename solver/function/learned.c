#include "function/learned.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/rows.h"
#include "network/network_weights.h"

int learned_weight_count(const LearnedFunction *function) {
    return function->table ? table_point_count(function->table) : network_weight_count(&function->network);
}

int learned_number_count(const LearnedFunction *function) {
    return learned_weight_count(function) + (function->table ? 0 : 2 * learned_arguments(function) + 2);
}

double *learned_numbers(Arena *arena, const LearnedFunction *function) {
    const int weights = learned_weight_count(function), n = learned_arguments(function);
    double *numbers = RESERVE(arena, double, learned_number_count(function)), *scales = numbers + weights;
    if (function->table) {
        for (int i = 0; i < weights; i++)
            numbers[i] = table_value(function->table, i);
        return numbers;
    }
    const Network *network = &function->network;
    network_get_weights(network, numbers);
    for (int i = 0; i < n; i++) {
        scales[i] = given_at(network->input_offset, i, 0);
        scales[n + i] = given_at(network->input_scale, i, 1);
    }
    scales[n + n] = given_at(network->output_offset, 0, 0);
    scales[n + n + 1] = given_at(network->output_scale, 0, 1);
    return numbers;
}

LearnedFunction learned_with_numbers(Arena *arena, const LearnedFunction *function, const double *numbers) {
    const int weights = learned_weight_count(function), n = learned_arguments(function);
    double *own = COPY(arena, double, numbers, learned_number_count(function));
    LearnedFunction copy = *function;
    copy.data = copy.data ? COPY(arena, Interval, copy.data, n) : NULL;
    if (function->table) {
        TableSpec spec = table_grid(function->table);
        for (int i = 0; i < weights; i++)
            own[i] = numbers[learned_weight_source(function, i)];
        spec.values = own;
        copy.table = table_build(arena, &spec, &(Error){0});
        return copy;
    }
    Network *network = &copy.network;
    *network = network_copy(arena, network);
    network_set_weights(network, own);
    network->input_offset = own + weights;
    network->input_scale = network->input_offset + n;
    network->output_offset = network->input_scale + n;
    network->output_scale = network->output_offset + 1;
    return copy;
}

const char *learned_number_name(Arena *arena, const LearnedFunction *function, int index) {
    return arena_printf(arena, "%s[%d]", function->name, index);
}

int learned_weight_source(const LearnedFunction *function, int weight) {
    const LookupTable *table = function->table;
    for (int a = table ? table->dimensions - 1 : -1, stride = 1; a >= 0; stride *= table->axes[a--].count) {
        const int last = table->axes[a].count - 1;
        if (table->axes[a].periodic && weight / stride % (last + 1) == last)
            weight -= last * stride;
    }
    return weight;
}

int learned_first_linear(const LearnedFunction *function) {
    if (function->table)
        return 0;
    const Network *network = &function->network;
    const Layer *last = &network->layers[network->layer_count - 1];
    return network_weight_count(network) - network_linear_count(network) - last->inputs - 1;
}

static bool same_grid(const LookupTable *a, const LookupTable *b) {
    bool same = a->interpolation == b->interpolation;
    for (int i = 0; same && i < a->dimensions; i++)
        same = a->axes[i].count == b->axes[i].count && a->axes[i].periodic == b->axes[i].periodic &&
               memcmp(a->axes[i].knots, b->axes[i].knots, (size_t)a->axes[i].count * sizeof(double)) == 0;
    return same;
}

bool learned_same_shape(const LearnedFunction *a, const LearnedFunction *b) {
    if (!a->table != !b->table || learned_arguments(a) != learned_arguments(b))
        return false;
    if (a->table)
        return same_grid(a->table, b->table);
    bool same = a->network.layer_count == b->network.layer_count && !a->network.linear == !b->network.linear;
    for (int i = 0; same && i < a->network.layer_count; i++)
        same = a->network.layers[i].outputs == b->network.layers[i].outputs &&
               a->network.layers[i].activation == b->network.layers[i].activation;
    return same;
}

int learned_number_named(const LearnedFunction *function, const char *name) {
    const size_t length = strlen(function->name);
    if (strncmp(name, function->name, length) != 0 || name[length] != '[')
        return -1;
    const long index = strtol(name + length + 1, NULL, 10);
    char expected[32];
    snprintf(expected, sizeof expected, "[%ld]", index);
    return index >= 0 && index < learned_number_count(function) && strcmp(name + length, expected) == 0
               ? (int)index
               : -1;
}
