/* How a solution moves with the unknowns, by the implicit function theorem: the matrix is that of the
 * interior-point method's last step. An active bound holds its variable through the barrier's curvature. */
#pragma once

#include "nlp/solve.h"
#include "sensitivity/kkt_derivatives.h"

typedef struct {
    const KktDerivatives *kkt;
    const Nlp *nlp;
    struct Newton *newton; /* NULL where the point is no minimum */
    double softness;       /* how far the factorisation lets a constraint give, per unit of its multiplier */
    PrimalDual point;
    int states; /* the system's */
    const Monitor *monitor;
} Sensitivity;

/* Factors at a solution of the NLP, which must not change while this is in use. */
Sensitivity sensitivity_at(Arena *arena, const Shooting *shooting, const KktDerivatives *kkt, Nlp *nlp,
                           const NlpOptions *options, const NlpPoint *point);

/* Per unknown, the derivative of the variables. A free start state's is zero. `columns` are from
 * kkt_jacobian(), and are used up: their variables' parts become the answer. */
void sensitivity_solve(Arena *arena, const Sensitivity *sensitivity, PrimalDual *columns);

/* From a loss's gradient in the NLP's variables to its gradient in the unknowns, with one solve. */
double *sensitivity_pull_back(Arena *arena, const Sensitivity *sensitivity, const double *loss_gradient);
