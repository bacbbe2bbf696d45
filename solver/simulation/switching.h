/* What the initial value solver does about switches. Error control finds a crossing, and sliding is blended
 * with a time that follows the step's length. So the field is never stiff, a step is short until the motion
 * is on the switch, and from there on the motion is Filippov's, in long steps. */
#pragma once

#include "simulation/ivp.h"
#include "simulation/method.h"

/* If its system has switches, gives the problem a binding with further inputs. The functions below write
 * those. */
void switching_prepare(Arena *arena, IvpProblem *problem);

void switching_start(double *inputs, double start, double end);
void switching_attempt(double *inputs, IvpStep *step, bool chattered);
