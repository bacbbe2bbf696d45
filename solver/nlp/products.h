/* Products with an NLP's latest derivatives, straight from their rows: no matrix is assembled. */
#pragma once

#include "nlp/nlp.h"

/* With a term's Jacobian J in the states and controls: total += J'weights, and total += J step. */
void nlp_add_transposed(const Nlp *nlp, int term, const double *weights, double *total);
void nlp_add_applied(const Nlp *nlp, int term, const double *step, double *total);
/* The same with the whole Jacobian, in all variables. Unused constraints' weights must be 0. */
void nlp_add_transposed_product(const Nlp *nlp, const double *weights, double *total);
void nlp_add_jacobian_product(const Nlp *nlp, const double *step, double *total);
/* total += H step, with the Lagrangian's latest Hessian. Only the states and controls have any. */
void nlp_add_hessian_product(const Nlp *nlp, const double *step, double *total);
/* A diagonal that exceeds both H and -H, by Gershgorin's theorem in units of `scale`; 0 where that is. */
void nlp_bound_hessian(const Nlp *nlp, const double *scale, double *diagonal);
