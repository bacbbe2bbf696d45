/* Expressions as a graph in which equal subexpressions are one node, and constants are folded. */
#pragma once

#include "base/arena.h"
#include "base/monitor.h"
#include "expr/op.h"
#include "expr/tape.h"

/* A node comes after its operands, so counting up is a valid order of evaluation. */
typedef int Node;
enum { NO_NODE = -1, NODE_ZERO = 0, NODE_ONE = 1 };

typedef struct Routine Routine;

typedef struct {
    Op op;
    Node a, b;       /* NO_NODE where there is no such operand */
    int first_input; /* the lowest input that it depends on, or INT_MAX */
    double value; /* of a constant, or the number of a result or of a call's routine; an input's is above */
} Operation;

typedef struct {
    Arena *arena;
    const Monitor *monitor; /* for the maps that are made from it; NULL at first */
    LIST(Operation) nodes;
    /* For finding a node again. Most are the first to be made with some node as their latest operand, and are
     * noted beside that. The others are in a hash table, which in a large graph costs a cache miss. */
    LIST(Node) first_users;
    Node *buckets; /* open addressing */
    int bucket_count, hashed;
    LIST(const Routine *) routines; /* that its calls name */
    LIST(Node) scratch;             /* one per node, for a pass over the graph */
} Graph;

Graph *graph_create(Arena *arena);
/* A copy whose nodes have the same numbers. */
Graph *graph_clone(Arena *arena, const Graph *source);
Node graph_constant(Graph *graph, double value);
Node graph_input(Graph *graph, int index);
/* `b` is NO_NODE for an operation with one operand. */
Node graph_apply(Graph *graph, Op op, Node a, Node b);
/* `p` where the condition is 1, and `q` where it is 0. The other may be undefined, and so may its
 * derivatives. */
Node graph_select(Graph *graph, Node condition, Node p, Node q);
/* weight * partial, for the chain rule: a weight from a branch that is not taken makes it 0. */
Node graph_weigh(Graph *graph, Node weight, Node partial);

/* Copies nodes of a graph, which may be the same, into this one, with `inputs[i]` in place of its input i. */
void graph_import(Graph *graph, const Graph *source, const Node *nodes, int count, const Node *inputs,
                  Node *copies);
/* One step of that, for any node but an input. `copies` is per node of the source, and has the operands'. */
void graph_copy_node(Graph *graph, const Graph *source, Node node, Node *copies);
/* The same for any node, with an input left as it is. With a `width`, the node is a kink or calls a routine
 * with kinks, and |a| becomes sqrt(a^2 + width^2); min and max likewise. */
void graph_copy_rounded(Graph *graph, const Graph *source, Node node, double width, Node *copies);
/* How far such a node is from its kink, given every node's value. */
double graph_kink_distance(const Graph *graph, Node node, const double *values, Arena *arena);
/* How many operations it has, with those of the routines that it calls. */
double graph_work(const Graph *graph);
/* How often `roots` and the nodes that they need use each node; 0 for one that is not needed. */
int *graph_count_uses(Arena *arena, const Graph *graph, const Node *roots, int count);
/* Per node, whether it depends on any of the inputs that are marked. */
bool *graph_dependents(Arena *arena, const Graph *graph, const bool *inputs);
/* The value of every node at one point, without any vector code. */
double *graph_evaluate(Arena *arena, const Graph *graph, const double *inputs);

/* For a routine with abs, min or max inside it. */
typedef struct {
    /* How far a call is from the furthest of them. */
    double (*distance)(const Routine *routine, Arena *arena, const double *arguments, const double *results);
    /* The same routine, with them rounded off. */
    const Routine *(*rounded)(const Routine *routine, Arena *arena, double width);
} RoutineKinks;

/* An operation with many arguments and results, such as the solution of equations. It brings its own code and
 * its own rule of differentiation. This is the first member of the struct that describes it, which never
 * changes, so any number of graphs may share it. */
struct Routine {
    int arguments, results;
    int linear;          /* the results are linear in the last so many arguments */
    int work;            /* about how many operations it stands for */
    const char *failure; /* why results are not finite where the arguments are */
    /* Puts its code on a tape. Any memory that this needs comes from `arena`, which must outlast the tape. A
     * kernel that it makes goes in `kernel`, and is there again if another tape makes the same call. Results
     * that nothing needs are VALUE_ZERO beforehand, and may be left so. */
    void (*lower)(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                  Value *results, Kernel *kernel);
    /* The derivative of the results' weighted sum in each argument. The results are the nodes after `call`.
     * `adjoints` are NODE_ZERO at first. It must not call graph_gradient() on this graph. NULL if the results
     * are constant between jumps. */
    void (*pull_back)(const Routine *routine, Graph *graph, Node call, const Node *arguments,
                      const Node *weights, Node *adjoints);
    const RoutineKinks *kinks; /* NULL if it is smooth */
};

/* With constant arguments, the results are constants. */
void graph_invoke(Graph *graph, const Routine *routine, const Node *arguments, Node *results);
/* Those of an OP_CALL. */
Node *graph_arguments(Arena *arena, const Graph *graph, Node call);

/* At one point. It makes a tape for that, so it is for occasional use. */
void routine_evaluate(Arena *arena, const Routine *routine, const double *arguments, double *results);

static inline Operation graph_at(const Graph *graph, Node node) {
    return graph->nodes.items[node];
}

static inline const Routine *graph_routine(const Graph *graph, Node call) {
    return graph->routines.items[(int)graph_at(graph, call).value];
}

static inline Node graph_call(Graph *graph, Op op, Node a) {
    return graph_apply(graph, op, a, NO_NODE);
}

static inline Node graph_add(Graph *graph, Node a, Node b) {
    return graph_apply(graph, OP_ADD, a, b);
}

static inline Node graph_subtract(Graph *graph, Node a, Node b) {
    return graph_apply(graph, OP_SUB, a, b);
}

static inline Node graph_multiply(Graph *graph, Node a, Node b) {
    return graph_apply(graph, OP_MUL, a, b);
}

static inline Node graph_scale(Graph *graph, double factor, Node a) {
    return graph_multiply(graph, graph_constant(graph, factor), a);
}

enum { DEGREE_HIGHER = 3 }; /* than 2, or not a polynomial at all */
/* Of every node, as a polynomial in the inputs from `first` up to `end`. */
void graph_find_degrees(const Graph *graph, int first, int end, int *degrees);
