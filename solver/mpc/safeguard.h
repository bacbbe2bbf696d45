/* Whether a real-time step can be trusted. Gauss-Newton steps are repeated until the true equations agree
 * with their linearisation, and given up for Newton's method when they do not converge. The integration is
 * compared with a finer one. A step that hardly changes the plan needs neither test. */
#pragma once

#include "mpc/workspace.h"

static const double ERROR_AT_LIMIT = 1e-3; /* of a scale: what a step may be out by, where a limit binds */

/* From a stored plan, by a few QPs at most. NLP_STALLED if it takes exact curvature and a line search. */
NlpOutcome safeguard_iterate(Replanner *replanner, const StoredPlan *plan, Replan *replan);

/* Once for each solution: whether its integration has to be looked at. */
bool safeguard_is_due(Replanner *replanner);
/* The integration's error in the first steps of a plan, over what is allowed. */
double safeguard_shortfall(const Replanner *replanner, const double *w);
