/* A state's start that is an expression of parameters, in a fit. Where a trajectory opens at time 0, it takes
 * the place of the unknown start of the first window, so that its parameters act on the errors.
 *
 * Such a system describes its experiment, so its other states begin at their `initial` too. Any start with no
 * fitted parameter gives way to a measurement of its state. */
#pragma once

#include "data/records.h"
#include "model/binding.h"

typedef struct KnownStarts KnownStarts;

/* For a flow's binding. NULL if the system has no such start, or if there is a network, which gives hidden
 * states a meaning of its own. */
KnownStarts *known_starts_create(Arena *arena, const Records *records, const Binding *binding);

/* Overwrites those that are known among the states at a row. */
void known_starts_write(const KnownStarts *known, int row, const double *parameters, double *states);

/* The states' sensitivity at a window's first row, for the latest parameters: `usual`, or a copy of it that
 * lasts until the next call. It has a row per state, and a column per parameter and then per state. */
const double *known_starts_sensitivity(const KnownStarts *known, int row, const double *usual);

/* A first sample is often taken a while after the start. If the fit needs that start, each trajectory that
 * begins soon after time 0 gets a row there, with no measurement and the controls of the next. */
void known_starts_add_rows(Arena *arena, Records *records, const int *fitted, int count);
