/* Where the search for a plan starts. Each fills in the states and controls of a vector of variables. */
#pragma once

#include "base/random.h"

#include "transcribe/shooting.h"

/* The request's guess, else the system's, else straight lines from the initial to the final states, with the
 * controls in the middle of their bounds. */
void guess_lines(const Shooting *shooting, const PlanSeries *given, double *w);

double guess_horizon(const Scenario *scenario, const PlanSeries *given);
/* The guess as given or, if there is none and the model has one, that. */
PlanSeries guess_from_model(Arena *arena, const Scenario *scenario, PlanSeries given);
/* Whether there is a whole series for every state and control, as an earlier plan does. */
bool guess_is_a_plan(const Shooting *shooting, const PlanSeries *given);

/* Replaces the states with what the controls lead to, held within bounds. */
void guess_roll_out(Arena *arena, const Shooting *shooting, double *w);

/* The same, but keeps the state at every `length`th node. */
void guess_roll_out_segments(Arena *arena, const Shooting *shooting, int length, double *w);

/* Under a free horizon: stretches the guess over another. */
void guess_set_horizon(const Shooting *shooting, double horizon, double *w);

/* Replaces a guess, for which the program has been scaled, with the `index`th of a sequence of random ones
 * that explore. It depends on nothing else but the seed. */
void guess_explore(Arena *arena, const Shooting *shooting, uint64_t seed, int index, double *w);

/* Adds a smooth random curve to each row, of about `fraction` of its range or scale. */
void guess_perturb(const Shooting *shooting, double fraction, Random *random, double *w);
