/* The costates of a run, and the gradient of its cost in the controls.
 *
 * With the Hamiltonian of a step, H = cost(x, u) + costate[k+1]' step(x, u), the costates go backwards by
 * costate[k] = dH/dx from the slope of the terminal cost. That is the adjoint equation, integrated by the
 * adjoint of the integrator, so that dH/du is the exact gradient. */
#pragma once

#include "nlp/solve.h"

/* Fills in the step's multipliers, given those of the path and the end. Returns a vector of variables, good
 * until the NLP is next differentiated, with the costates for states and the gradient for controls.
 * `constraints` is scratch. */
const double *adjoint_solve(Nlp *nlp, const double *w, double *multipliers, double *constraints);

/* Given the multipliers of every `length`th transition and of all other constraints, finds those between. The
 * states there have no bounds. */
void adjoint_fill_segments(Arena *arena, const Program *program, int length, NlpPoint *point);

/* At a solution, the costates of the program's first `states`: a series each, with a value per node. */
double *adjoint_read_costates(Arena *arena, const Program *program, const NlpPoint *point, int states);
