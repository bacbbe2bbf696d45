/* States that are amounts, and lie within their sensor's noise of zero.
 *
 * A model of such data goes below zero about as often as not, and then no plan keeps to that state's bound.
 * So its errors are made to count for more there, which leaves the fit of larger values alone. */
#pragma once

#include "data/records.h"

/* That is for each state with a `min` of 0 whose measurements go below it, but by no more than their noise
 * explains. */
Records records_keep_positive(Arena *arena, const Records *records, const NoiseLevels *noise);
