/* A model's errors over windows of the data, and their derivatives.
 *
 * The unknowns are the flow's parameters and then each window's start state. Windows run side by side. Once
 * their paths are known, all their steps are differentiated at once, so even one window fills the lanes.
 * Idle cores take some of the windows. */
#pragma once

#include "fit/rollout_fields.h"

/* For Radau IIA, the flow must have it; and runs may allocate from the arena. */
Rollout *rollout_create(Arena *arena, const Flow *flow, Windows windows, Integration integration,
                        const Monitor *monitor);

/* Sets `errors`. False if the model blows up in any window, or if the monitor says to stop. */
bool rollout_run(const Rollout *rollout, const double *parameters, const double *starts);

/* For other work on its windows, in `structure.parts` parts: the slots that it has for parallel_for(), and
 * the flow of each. */
int rollout_slots(const Rollout *rollout);
const Flow *rollout_flow_in(const Rollout *rollout, int slot);

static inline Span rollout_part(const Rollout *rollout, int part) {
    const long windows = rollout->windows.count, parts = rollout->structure.parts;
    return (Span){(int)(part * windows / parts), (int)((part + 1) * windows / parts)};
}

/* The rest is about the latest run. */

/* A rollout that takes two steps for each of those, whatever their errors. It is for the same parameters. */
Rollout *rollout_halve(Arena *arena, const Rollout *rollout);

WindowGrid rollout_grid(const Rollout *rollout);
/* At one of that grid's points. */
const double *rollout_states(const Rollout *rollout, int point);
/* Of a window, in that grid; of one past the last, the count of points. */
int rollout_first_point(const Rollout *rollout, int window);
bool rollout_blew_up(const Rollout *rollout, int window);

/* Adds the errors, each times a weight of its own, and their derivatives. False if stopped. */
bool rollout_linearize(const Rollout *rollout, const double *weights, NormalEquations *normal);
/* The most that a change in a start state grows within its window, whatever the states' units. */
double rollout_amplification(const Rollout *rollout);
/* Writes the states at the windows' rows. */
void rollout_get_path(const Rollout *rollout, double *path);
