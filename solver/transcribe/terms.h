/* The maps of a shooting's program, put together from its pieces and its rows. All have the same inputs. */
#pragma once

#include "transcribe/shooting.h"

/* The whole step, from a stepper's map for one piece. */
const Map *terms_step(Arena *arena, const Shooting *shooting, const Map *piece_step);
/* The path or the end, or NULL if it would be empty. `cost` is a node of the binding's graph, to add. */
const Map *terms_constraints(const Shooting *shooting, const Binding *binding, int term, Node cost);
/* Only its rows for one piece. Past the node's, that is a map of the field's inputs where the piece ends. */
const Map *terms_rows(const Shooting *shooting, const Binding *binding, int term, int piece, Node cost);
