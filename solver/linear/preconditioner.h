/* A positive definite stand-in for the Newton system, for a Krylov method. It is block diagonal: a diagonal D
 * for the variables, and for the constraints J D^-1 J' or an estimate of that.
 *
 * Its vectors hold the variables and then the constraints. */
#pragma once

#include "linear/gram.h"

/* How a state acts on a next state: their rows in a vector, and the derivative at each node. */
typedef struct {
    int from, to;
    const double *gain;
} StateCoupling;

typedef struct {
    const Nlp *nlp;
    LIST(StateCoupling) couplings;
    double *diagonal;
    double *inverse; /* of D, with 0 for a fixed variable, and then of the estimate's diagonal */
    Gram *gram;
    bool strong; /* whether `gram` is used; it is made at once, so that an estimate of memory counts it */
    bool factored;
} Preconditioner;

Preconditioner preconditioner_create(Arena *arena, const Nlp *nlp);
/* Gives up the estimate, from the next fit on. False if that has been done already. */
bool preconditioner_strengthen(Preconditioner *self);
/* Fits it to the NLP's latest derivatives, which are at the barrier's point, and this added curvature. */
void preconditioner_fit(Preconditioner *self, const Barrier *barrier, const double *curvature,
                        double cost_scale);
void preconditioner_solve(const Preconditioner *self, const double *vector, double *result);
