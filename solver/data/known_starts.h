/* The starts that a system declares, as numbers or as expressions of parameters, in a fit. One that is known
 * takes the place of the unknown start of its trajectory's first window, so its parameters act on the errors.
 */
#pragma once

#include "data/records.h"
#include "model/binding.h"

typedef struct KnownStarts KnownStarts;

static inline bool start_is_declared(const Variable *state) {
    return state->start || !isnan(state->initial);
}

/* For a flow's binding. `known` says which are, per trajectory and then per state, and may change between
 * runs.
 *
 * Without it, a system whose starts are expressions is taken to describe its experiment: at time 0 its states
 * are known, unless they are measured there. The result is NULL for any other system, and under a network,
 * which gives hidden states a meaning of its own. */
KnownStarts *known_starts_create(Arena *arena, const Records *records, const Binding *binding,
                                 const bool *known);

/* The declared starts of a trajectory, known or not; NAN for a state that has none. They last until the next
 * call. Of `states`, only the constant ones are read. */
const double *known_starts_declared(const KnownStarts *known, int run, const double *parameters,
                                    const double *states);
/* The derivatives of those, laid out as a sensitivity: see below. */
void known_starts_slopes(const KnownStarts *known, int run, double *slopes);

/* How many are known at a row. */
int known_starts_count(const KnownStarts *known, int row);

/* Overwrites those that are known among the states at a row. */
void known_starts_write(const KnownStarts *known, int row, const double *parameters, double *states);

/* The states' sensitivity at a window's first row, as that was last written: `usual`, or a copy of it that
 * lasts until the next call. It has a row per state, and a column per parameter and then per state. */
const double *known_starts_sensitivity(const KnownStarts *known, int row, const double *usual);

/* A first sample is often taken a while after the start. Each trajectory that begins soon after time 0 gets a
 * row there, with no measurement and the controls of the next. False if none does. */
bool known_starts_add_rows(Arena *arena, Records *records);
