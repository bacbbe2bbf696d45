/* Deciding which of a system's declared starts the data contradicts.
 *
 * Arrays have an item per trajectory and then per state. Evidence is a statistic that is about chi-squared,
 * with one degree of freedom, where the start is true. */
#pragma once

#include "fit/estimate.h"

/* The evidence that contradicts one of the records' starts. */
double start_test_threshold(const Records *records);

/* That of a trajectory's first row alone; 0 for a state that it does not measure. `declared` is per state,
 * and `noise` is per channel, as a fraction of its spread. */
void start_test_first_row(const Records *records, int run, const double *declared, const double *noise,
                          double *evidence);

/* Clears those among the `known` that the evidence contradicts. `inflation` is what it was divided by, to
 * allow for correlated errors. */
void start_test_decide(const Records *records, const double *evidence, double threshold, double inflation,
                       bool *known);

/* Which starts are known to a network. It can bend to any later rows, so only the first are evidence. That
 * array is scratch, with room for one more trajectory. */
void start_test_network(const Records *records, const double *noise, double *evidence, bool *known);

/* The bounds of a state's fitted start: its own, unless they are soft, or a trajectory is measured to begin
 * further outside them than the estimate's noise explains. */
Interval start_bounds(const Records *records, const Estimate *estimate, int state);
