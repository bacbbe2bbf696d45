/* The linear system of a Newton step, reduced to a linear-quadratic problem:
 *
 *   [ H + diag(curvature)   J' ] [ step            ]     [ residual    ]
 *   [ J                    -S  ] [ multiplier step ] = - [ constraints ]
 *
 * S, the dual regularisation, is a small diagonal on the path's and the end's constraints. It lets an
 * equality enter the Hessian as an inequality does, and makes constraints that repeat one another harmless.
 * It only damps the multipliers' steps, so solutions are unchanged. */
#pragma once

#include "nlp/evaluate.h"

typedef struct Newton Newton;

/* Uses whatever derivatives the NLP holds when it is factored. */
Newton *newton_create(Arena *arena, const Nlp *nlp);
/* The same, with S on the transitions too. */
Newton *newton_create_regularised(Arena *arena, const Nlp *nlp);

/* S is `regularisation` times each constraint's scale squared. False unless the system has the inertia of a
 * minimum. `curvature` must last until the last solve. */
bool newton_factor(Newton *newton, const double *curvature, double regularisation);
void newton_solve(Newton *newton, const double *residual, const double *constraints, double *step,
                  double *multiplier_step);
