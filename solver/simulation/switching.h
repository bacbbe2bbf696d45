/* What the initial value solver does about switches. Error control finds a crossing, and sliding is blended
 * with a time that follows the step's length. So the field is never stiff, a step is short until the motion
 * is on the switch, and from there on the motion is Filippov's, in long steps. */
#pragma once

#include "model/binding.h"
#include "simulation/method.h"

/* A copy with further inputs, which the functions below write; or the same binding, if there are no switches.
 * `integrands` are nodes of its graph, and are replaced by the copy's. */
const Binding *switching_bind(Arena *arena, const Binding *plain, int clock, Node *integrands, int count);

void switching_start(double *inputs, double start, double end);
void switching_attempt(double *inputs, IvpStep *step, double age, bool chattered);
