/* The problem of riccati.h, where most states only take over another variable's value, as in a delay line.
 *
 * Such a step permutes the cost to go, so one matrix serves every stage, in place, and all that touches the
 * whole of it is the elimination of each control. It is never stored: memory is linear in the states, and so
 * is the work of a solve. */
#pragma once

#include "expr/map.h"
#include "linear/riccati.h"

enum { NOT_A_COPY = -1 };

/* Per state, the variable that this step copies to it, or NOT_A_COPY; no variable is there twice. NULL if the
 * ordinary recursion would be faster. */
const int *shift_riccati_find_copies(Arena *arena, const Map *step, int states);

typedef struct ShiftRiccati ShiftRiccati;

/* The problem is from riccati_create_problem(), and its matrices' rows are set. */
ShiftRiccati *shift_riccati_create(Arena *arena, const Riccati *problem, const int *copies);

/* As riccati_factor() and riccati_solve(). */
bool shift_riccati_factor(ShiftRiccati *riccati);
void shift_riccati_solve(const ShiftRiccati *riccati);
