/* The costates of a run, and the gradient of its cost in the controls.
 *
 * With the Hamiltonian of a step, H = cost(x, u) + costate[k+1]' step(x, u), the costates go backwards by
 * costate[k] = dH/dx from the slope of the terminal cost. That is the adjoint equation, integrated by the
 * adjoint of the integrator, so that dH/du is the exact gradient. */
#pragma once

#include "nlp/nlp.h"

/* Fills in the step's multipliers, given those of the path and the end. Returns a vector of variables, good
 * until the NLP is next differentiated, with the costates for states and the gradient for controls.
 * `constraints` is scratch. */
const double *adjoint_solve(Nlp *nlp, const double *w, double *multipliers, double *constraints);
