/* An operation of a graph with many arguments and results, such as the solution of equations. It brings its
 * own code and its own rule of differentiation, so whatever is made of graphs can use it. */
#pragma once

#include "expr/graph.h"
#include "expr/tape.h"

/* The first member of the struct that describes the operation. That never changes, so any number of graphs
 * may share it. */
struct Routine {
    int arguments, results;
    int linear;          /* the results are linear in the last so many arguments */
    int work;            /* about how many operations it puts on a tape */
    const char *failure; /* why results are not finite where the arguments are */
    /* Puts its code on a tape. Any memory that this needs comes from `arena`, which must outlast the tape. A
     * kernel that it makes goes in `kernel`, and is there again if another tape makes the same call. */
    void (*lower)(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                  Value *results, Kernel *kernel);
    /* The derivative of the results' weighted sum in each argument. The results are the nodes after `call`.
     * `adjoints` are NODE_ZERO at first. It must not call graph_gradient() on this graph. */
    void (*pull_back)(const Routine *routine, Graph *graph, Node call, const Node *arguments,
                      const Node *weights, Node *adjoints);
};

/* With constant arguments, the results are constants. */
void graph_invoke(Graph *graph, const Routine *routine, const Node *arguments, Node *results);
/* Those of an OP_CALL. */
Node *graph_arguments(Arena *arena, const Graph *graph, Node call);

/* At one point. It makes a tape for that, so it is for occasional use. */
void routine_evaluate(Arena *arena, const Routine *routine, const double *arguments, double *results);
