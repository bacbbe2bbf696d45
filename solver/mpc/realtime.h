/* The real-time iteration: one Gauss-Newton step on a controller's program. It works on the replanner's
 * point, and leaves to its caller whether the step is trusted or repeated. */
#pragma once

#include "mpc/workspace.h"

/* Between steps: shifts, linearises and factors for a step that starts so much later than the last, with
 * nothing changed but the state. This only saves that step time; its result is the same. */
void realtime_prepare(Replanner *replanner, double period);

/* Makes the point a stored plan as it stands at the step's time, and linearises there. */
void realtime_start(Replanner *replanner, const StoredPlan *plan);
/* Linearises at the point as it is now. */
void realtime_linearize(Replanner *replanner);

/* Solves the latest linearisation's QP from the step's state. The point becomes the solution. */
NlpOutcome realtime_solve(Replanner *replanner);

/* Whether the solution may be stuck on a tie or a flat point, so that it is worth testing by finite moves. */
bool realtime_may_be_stuck(const Replanner *replanner);
