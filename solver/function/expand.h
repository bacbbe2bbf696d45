/* A learned function's call, as a node of a graph. */
#pragma once

#include "expr/graph.h"
#include "function/learned.h"

typedef struct Expansion Expansion;

/* What all calls of one function share. The function must last. */
const Expansion *expansion_create(Arena *arena, const LearnedFunction *function);

/* `numbers` has a node for each of a variable function's, and is not read for any other. */
Node expansion_call(const Expansion *expansion, Graph *graph, const Node *arguments, const Node *numbers);
