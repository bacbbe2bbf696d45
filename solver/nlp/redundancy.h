/* Targets that follow from the others, as the fourth part of a unit quaternion does. Integration error makes
 * such a target slightly inconsistent with them, so that no solver can converge with it. It is released
 * instead: it is left to follow, and the solution shows whether it did. */
#pragma once

#include "nlp/nlp.h"

/* Lets the NLP's targets be released, if it has several. */
void redundancy_allow(Arena *arena, Nlp *nlp);
/* For a solver to call at each iteration, with the largest scaled violation. Now and then, it releases the
 * targets that the controls cannot move on their own at the latest derivatives. If so it returns true, and
 * the solver should stop. */
bool redundancy_release(Nlp *nlp, int iteration, double violation);
/* The most that a released target is missed by, over its scale. */
double redundancy_miss(const Nlp *nlp, const double *w);
