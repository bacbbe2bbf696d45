/* A system's algebraic variables. Only compile.c needs this. */
#pragma once

#include "model/system.h"

/* Each variable as a node of the system's graph. `source` has the system's symbols as inputs, then the
 * variables. An error's path is the equation's number. */
bool algebraic_solve(Arena *arena, const System *system, const Graph *source, const Node *residuals,
                     Node *solutions, Error *error);

/* Adds the variables to the outputs, and their bounds to the constraints. */
void algebraic_publish(Arena *arena, System *system, const Node *solutions);
