/* The functions in expressions that are made of several operations. */
#pragma once

#include "expr/graph.h"

/* A function that is made of other nodes, such as a system's table. */
typedef struct Function Function;
struct Function {
    const char *name;
    int arguments;
    /* The call's node, or NO_NODE with an error. */
    Node (*build)(const Function *function, Graph *graph, const Node *arguments, Error *error);
    void *context;
};

enum { COMPOSITE_COUNT = 4 };
extern const Function COMPOSITE_FUNCTIONS[COMPOSITE_COUNT];

/* 1 where a > b, or with `or_equal` where a >= b, and else 0. Comparisons of the same two sides share one
 * operand, whichever way round they are written, and so are known to switch together. */
Node graph_compare(Graph *graph, Node a, Node b, bool or_equal);
