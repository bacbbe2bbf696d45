/* The grid of a scenario whose phases are joined. */
#pragma once

#include "model/scenario.h"

/* Replaces the `times` or `steps` that a request states, if any, with a grid that has the junctions. */
bool phases_lay_steps(Arena *arena, Scenario *scenario, Error *error);

/* How many junctions a result shows, as a moment that it has twice. */
int phases_shown_junctions(const SystemSpec *spec, Hold hold);

/* A state jumps there or, under a hold whose values lie at the nodes, a control may. */
static inline bool phase_shows_junction(const SystemSpec *spec, int phase, Hold hold) {
    return spec->phases[phase].jump_count > 0 ||
           (hold != HOLD_ZERO && spec->control_count > 0 && phase + 1 < spec->phase_count);
}
