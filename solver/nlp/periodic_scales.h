/* Scales for the states whose starts are tied to their ends.
 *
 * Passed from each state to the next, a scale dwindles along a chain, such as the cells of a wall, far faster
 * than the motion does. A solve outgrows that harmlessly, unless equalities hold those states: then their
 * stiffnesses differ by more than a factorisation can take. */
#pragma once

#include "nlp/nlp.h"

/* Raises the scale of each state that has a frozen copy to its linear response to a slow push on any other.
 * It needs the step's Jacobian. */
void periodic_scales_raise(Arena *arena, const Nlp *nlp, double *scales);
