/* The times at which something happens abruptly in a scenario, so that no integration should step across
 * them: the knots of series and of tables of t, kinks and switches in t, and the middle and edges of any
 * smooth pulse or step in t that is much shorter than the scenario's steps. */
#pragma once

#include "model/scenario.h"

/* Adds those between two times to the list, and sorts it. The scenario's steps start at the first. A discrete
 * system has none. Scratch memory is left in the arena.
 *
 * For a caller that will not check its integration, it returns how many substeps of RK4 each piece between
 * them needs to follow the pulses to about a millionth: 1 if there are none. */
int events_list(Arena *arena, const Scenario *scenario, double from, double to, Times *times);

/* Enough for that scratch, and for a few hundred events. */
size_t events_scratch_bytes(const System *system);

/* Adds the knots of further signals, which may be NULL, without sorting. */
void events_add_knots(Arena *arena, const Signal *signals, int count, double from, double to, Times *times);
