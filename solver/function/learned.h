/* A function that a model gives to a system's expressions: a network for an unknown one, or a fitted table.
 */
#pragma once

#include "expr/interval.h"
#include "network/network.h"
#include "table/table.h"

typedef struct {
    const char *name;
    const LookupTable *table; /* NULL for a network, */
    Network network;          /* which has an input per argument, one output, and no names */
    Interval *data;           /* NULL, or per argument: the range that it was fitted on. Plans keep near it */
    bool variable;            /* a system that is compiled with it takes its numbers as settings */
    bool blank;               /* it has only its shape, and is yet to be scaled to any data */
} LearnedFunction;

static inline int learned_arguments(const LearnedFunction *function) {
    return function->table ? function->table->dimensions : function->network.input_count;
}

/* Its *weights* are a table's values, or a network's weights in the order of network_get_weights(). Its
 * *numbers* are those, and then a network's input offsets, input scales, output offset and output scale. */
int learned_weight_count(const LearnedFunction *function);
int learned_number_count(const LearnedFunction *function);
double *learned_numbers(Arena *arena, const LearnedFunction *function);
/* A function of the same shape, which shares nothing with this one but its name and its knots. */
LearnedFunction learned_with_numbers(Arena *arena, const LearnedFunction *function, const double *numbers);
/* Such as "friction[3]", which no expression can name. */
const char *learned_number_name(Arena *arena, const LearnedFunction *function, int index);

/* The weight that stands for one: on a periodic axis, the last knot's value is the first's. */
int learned_weight_source(const LearnedFunction *function, int weight);
/* The value is linear in the weights from this one on: all of a table's, or the last layer's and the linear
 * part's. */
int learned_first_linear(const LearnedFunction *function);

/* Whether the same expression computes both from their numbers. */
bool learned_same_shape(const LearnedFunction *a, const LearnedFunction *b);

/* Which of its numbers a name stands for, or -1. */
int learned_number_named(const LearnedFunction *function, const char *name);
