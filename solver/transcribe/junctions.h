/* What a timeline (model/timeline.h) changes in a program. Without one, none of this does anything.
 *
 * At a junction a held control has nothing to act on, so it is fixed; if it has a max_rate, it is the next
 * phase's first. Under the other holds a junction chooses the value at which the next phase starts. */
#pragma once

#include "transcribe/shooting.h"

/* A node of the binding's graph: 1 at a step whose choice of a control is passed over, and else 0. The
 * control's memory then keeps its value. */
Node junctions_skip(const Shooting *shooting, const Binding *binding, int control);

/* The map from a term's inputs to what a step adds to each state, besides integrating. NULL for nothing. */
const Map *junctions_compile(Arena *arena, const Shooting *shooting);

/* For Program.known_scales. A stretch is about 1, however wide its range. */
const double *junctions_scales(Arena *arena, const Shooting *shooting);

/* After the other bounds: frees each limit where it does not hold, and bounds the stretches. */
void junctions_bound(const Shooting *shooting);

/* Makes a guess keep each phase's first stretch throughout it, and has the real time agree. */
void junctions_settle_guess(const Shooting *shooting, double *w);
