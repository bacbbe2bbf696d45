/* Cutting each step into the same number of pieces, at breakpoints: events that the integration must not step
 * across, and moments at which limits are enforced. A step with fewer has its longest pieces halved. */
#pragma once

#include "transcribe/shooting.h"

/* Breakpoints are on the clock, and sorted. */
int pieces_needed(const Shooting *shooting, Times breakpoints);
/* Writes the pieces' times, and the values of the settings that have their own times. The shooting must have
 * enough pieces. If its final time is free, it is taken to be `horizon`. */
void pieces_fill(Arena *arena, const Shooting *shooting, Times breakpoints, double horizon);
