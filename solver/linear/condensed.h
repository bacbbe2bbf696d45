/* An NLP's latest derivatives as a linear-quadratic problem in its states and controls. The path's and the
 * end's constraints are condensed into the Hessian, which is
 *
 *   H + diag(curvature) + J' diag(stiffness) J */
#pragma once

#include "linear/riccati.h"
#include "nlp/evaluate.h"

typedef struct Condensed Condensed;

typedef struct {
    bool free_start;
    bool elastic_steps; /* each transition gets a further control, whose curvature is its stiffness */
} CondensedForm;

/* `stiffness` is per constraint, and is read at each factorisation. */
Condensed *condensed_create(Arena *arena, const Nlp *nlp, const double *stiffness, CondensedForm form);
/* Its matrices are connected. The caller points its vectors at rows. */
Riccati *condensed_problem(const Condensed *condensed);

/* `curvature` is per variable. False unless the problem is strictly convex. */
bool condensed_factor(Condensed *condensed, const double *curvature);
void condensed_solve(const Condensed *condensed);
