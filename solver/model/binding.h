/* Turns a system's expressions into maps, by saying what each of its symbols is: a constant, which is folded
 * in, or an input of the map. The planner makes controls variables; a learner, parameters. */
#pragma once

#include "expr/map.h"
#include "model/scenario.h"

typedef struct {
    const System *system;
    const Network *network; /* may be NULL */
    Graph *graph;           /* its inputs are the maps' */
    Node *symbols;          /* what each of the system's symbols is in `graph` */
    MapShape shape;
    Node rate;     /* multiplies the dynamics and the running cost, for a rescaled clock */
    Node *offsets; /* NODE_ZERO at first. Per state, added to its rate; then per control, added wherever it
                      acts */
    /* Unless that time is NODE_ZERO, the dynamics have their switches blended; see switches/switches.h. */
    Node blend_time;
    double roundness;
    int negligible;
} Binding;

/* The states are the first inputs, and variables. The settings are constants, at the model's values. The
 * caller goes on to bind every control and the time. The monitor stops the maps; see Map. */
Binding binding_create(Arena *arena, const System *system, const Model *model, int order,
                       const Monitor *monitor);

/* A copy with a graph of its own, and `added` further variables after the source's. `nodes` are of the
 * source's graph, and become the copy's. */
Binding binding_copy(Arena *arena, const Binding *source, int added, Node *nodes, int count);

/* Each adds an input and returns it as a node. Variables must come before data. */
Node binding_add_variable(Binding *binding);
Node binding_add_data(Binding *binding);

/* Binds a scenario's settings: constants, or else further data, whose rows of `lanes` are put in `rows`.
 * Returns the place in that table after them. */
double **binding_add_settings(Binding *binding, const Scenario *scenario, int lanes, double **rows);

/* Nodes of the system's graph, as nodes of the binding's. */
void binding_import(const Binding *binding, const Node *nodes, int count, Node *imported);
/* The map that computes nodes of the system's graph. */
Map *binding_compile(const Binding *binding, const Node *nodes, int count);
/* The same for states and outputs, which have these names. A learned output comes from a call of the network,
 * so it follows the weights as they change, and a pull-back reaches them. */
Map *binding_sensors(const Binding *binding, const Node *nodes, Names names);

/* The dynamics, from the equations, the network or both. The outputs are one per state of the system, then
 * `extra` nodes of the binding's graph, such as a running cost; all are multiplied by `rate`. */
Map *binding_dynamics(const Binding *binding, const Node *extra, int extra_count);

/* A generous bound on the bytes that a system's maps take, with second derivatives in so many variables.
 * `calls` is how many maps are chained in all. */
double binding_most_bytes(const System *system, const Model *model, double variables, double calls);
