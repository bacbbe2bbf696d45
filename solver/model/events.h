/* The times at which something happens abruptly in a scenario, so that no integration should step across
 * them. */
#pragma once

#include "model/scenario.h"

/* Adds those between two times to the list, and sorts it. */
void events_list(Arena *arena, const Scenario *scenario, double from, double to, Times *times);
