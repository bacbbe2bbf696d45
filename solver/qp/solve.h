/* Solving a QP that has been linearised, within the program's bounds as they are now. */
#pragma once

#include "qp/qp.h"

/* False, most of the time, while the problems keep turning out other than prepared for. */
bool qp_is_worth_preparing(Qp *qp);
/* Does ahead what it can of qp_solve() from this point, whatever the first state will be. */
void qp_prepare(Qp *qp, const NlpPoint *point);

/* The point's multipliers say which limits are likely to bind. If the QP is solved, in a bounded number of
 * iterations, the point becomes its solution. The cost is the model's. */
NlpOutcome qp_solve(Qp *qp, const Monitor *monitor, NlpPoint *point);
