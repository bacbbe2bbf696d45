/* A demonstration's reference: the path from which its plans are first sought, and to which a new network is
 * scaled. It is what was shown, with the gaps filled. */
#pragma once

#include "base/random.h"
#include "imitate/demonstrations.h"

/* Joins the states that are known by straight lines. */
void references_join(const Demonstrations *demonstrations);

/* After that: makes each state that is never shown on the way respond to the controls in some random way, so
 * that a network fitted to it is controllable. `knees` may be NULL; see Network.asinh_scale. */
void references_invent(const Demonstrations *demonstrations, const double *knees, Random *random);

/* Fills the gaps from the references of the same demonstrations on another grid. */
void references_resample(const Demonstrations *demonstrations, const Demonstrations *source);

/* As if they had been measured. */
Records references_as_records(Arena *arena, const Demonstrations *demonstrations);
