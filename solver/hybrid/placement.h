/* The network that the fit of an unknown function starts from. */
#pragma once

#include "function/learned.h"
#include "hybrid/arguments.h"

typedef struct {
    int *hidden; /* the widths of the hidden layers; NULL for the default */
    int hidden_count;
    Activation activation;
} FunctionLayers;

/* How many weights a function with such layers has. */
double placement_weight_count(int arguments, FunctionLayers layers);

/* A blank, variable function with one value everywhere. Only its last bias and its linear part, which are its
 * last weights, have any effect yet. */
LearnedFunction placement_blank(Arena *arena, UnknownFunction unknown, FunctionLayers layers, double value);

/* Spreads a blank function's units over a sample of its arguments, and scales its result by at least `size`.
 * It stays the same straight line. */
LearnedFunction placement_spread(Arena *arena, const LearnedFunction *blank, ArgumentSample sample,
                                 double size, uint64_t seed);
