/* The quadratic program at a point, for a step of sequential quadratic programming.
 *
 * An NLP that has one runs its maps once, at the first nlp_differentiate(). From then on its constraints are
 * linear and its cost is quadratic, so any solver solves the QP. */
#pragma once

#include "nlp/products.h"

typedef struct Quadratic {
    bool ready; /* clear it to linearise anew */
    /* Of the states and controls. */
    double *origin, *gradient;       /* where it was made, and the cost's gradient there */
    double *offset, *hessian_offset; /* of the latest point from the origin, and that times the Hessian */
} Quadratic;

Quadratic *quadratic_create(Arena *arena, const Program *program);

static inline bool quadratic_is_ready(const Quadratic *qp) {
    return qp && qp->ready;
}

/* How far the latest point is from the origin: the largest change of a state, over its scale. */
double quadratic_step_norm(const Nlp *nlp);

/* For evaluate.c. */
void quadratic_record(const Nlp *nlp, const double *w);
/* Adds how the constraints change from the origin to `w`, and returns how the cost does. */
double quadratic_extrapolate(const Nlp *nlp, const double *w, double *constraints);
