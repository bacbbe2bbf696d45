/* An NLP's values and derivatives at a point. */
#pragma once

#include "nlp/products.h"

/* Moves each variable within its bounds, and so each fixed one to its value. */
void nlp_clamp(const Nlp *nlp, double *w);
/* Makes a start from the states and controls in `w`: moves them inside their bounds by a fraction of their
 * scale, and gives the constraints' variables their values, moved inside likewise. */
void nlp_start_inside(Nlp *nlp, double *w, double fraction, double *constraints);

/* Both return f(w) and write c(w), whose unused entries they leave alone. */
double nlp_evaluate(Nlp *nlp, const double *w, double *constraints);
/* Also finds both gradients, and in `work` the Jacobian and the Lagrangian's Hessian, with f weighted. */
double nlp_differentiate(Nlp *nlp, const double *w, double cost_weight, const double *multipliers,
                         double *constraints);
/* The same, but terms that can do without their Hessians keep those that they last found. */
double nlp_linearize(Nlp *nlp, const double *w, const double *multipliers, double *constraints);
/* Whether that saves much. */
bool nlp_has_costly_hessian(const Nlp *nlp);
/* As nlp_differentiate(), but of the gradients it finds only the cost's, in the program's variables. */
double nlp_expand(Nlp *nlp, const double *w, const double *multipliers, double *constraints);
