/* Solves with J D^-1 J', for a positive diagonal D: the Newton system with D in place of the Hessian. It
 * keeps the Jacobian that it was factored with, so it can serve as a fixed metric while the NLP moves on. */
#pragma once

#include "linear/newton.h"

typedef struct {
    Nlp *frozen;
    Newton *newton;
    double *zeros;
    double *correction; /* the shortest step, in D's norm, that meets the latest solve's constraints */
} Gram;

Gram *gram_create(Arena *arena, const Nlp *nlp);
/* With the Jacobian at `w`. False if that is not finite. `diagonal` must last until the last solve. */
bool gram_factor(Gram *gram, const double *w, const double *diagonal, double cost_scale);
void gram_solve(Gram *gram, const double *constraints, double *result);
