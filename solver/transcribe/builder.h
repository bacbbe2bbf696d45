/* Building a Shooting, in three steps:
 *
 *   builder_begin(), and then any rows of data and terms of the cost that the caller wants;
 *   builder_compile_step(), with so many pieces to a step, and then pieces_fill();
 *   builder_lay_out(), with a list of constraints, as often as that list changes.
 *
 * The caller may rewrite its rows between solves. */
#pragma once

#include "transcribe/shooting.h"

/* Zero is RK4 with one substep and held controls. */
typedef struct {
    const IntegratorType *integrator;
    int substeps;
    Hold hold;
    Pinning pinning;
} Discretization;

typedef struct {
    Node node;      /* in the graph of the shooting's binding */
    double *values; /* a lane per node, zero at first */
} DataRow;

Shooting *builder_begin(Arena *arena, const Scenario *scenario, Discretization discretization,
                        const Monitor *monitor);
DataRow builder_add_data(Shooting *shooting);
/* The row that holds a setting, which is then no constant. */
double *builder_vary_setting(Shooting *shooting, int setting);
/* A row that is added to a state's rate or, past the states, to a control wherever it acts. */
double *builder_add_offset(Shooting *shooting, int variable);
/* Lets the caller rewrite the durations, even to 0. */
void builder_vary_durations(Shooting *shooting);
/* Adds a node of the binding's graph to the cost of each stage (TERM_PATH) or of the end. */
void builder_add_cost(Shooting *shooting, int term, Node cost);

void builder_compile_step(Shooting *shooting, int pieces);
void builder_lay_out(Arena *arena, Shooting *shooting, Constraints constraints);

/* All three steps, with one piece, nothing added, and the constraints as they are listed. */
Shooting *builder_create(Arena *arena, const Scenario *scenario, Discretization discretization,
                         const Monitor *monitor);

/* Changes the program's step. Its vectors keep their layout. */
void builder_set_substeps(Arena *arena, Shooting *shooting, int substeps);

/* A copy with the maps of another scenario that has the same symbols and constraints. It shares the bounds,
 * the scales and the data. */
Shooting *builder_with_scenario(Arena *arena, const Shooting *shooting, const Scenario *scenario);
/* A copy, only for pulling back through its maps, which have a further variable after the controls added to
 * each of these settings.
 */
Shooting *builder_with_variable_settings(Arena *arena, const Shooting *shooting, const int *settings,
                                         int count);
/* The map from the field's inputs to nodes of the system's graph, without derivatives. */
const Map *builder_compile(Arena *arena, const Shooting *shooting, const Node *nodes, int count);
/* The field again, but with each control being the variable that its stage chooses, whatever the hold. */
const Map *builder_unheld_field(Arena *arena, const Shooting *shooting);
/* The field again, with derivatives up to an order. */
Ode builder_ode(Arena *arena, const Shooting *shooting, int order);
/* The step again, but with only the running cost's curvature, taken at the node: far less work. */
const Map *builder_gauss_newton_step(Arena *arena, const Shooting *shooting);
/* The path's rows for one piece alone, as terms_rows() has them. */
const Map *builder_path_rows(Arena *arena, const Shooting *shooting, int piece);
