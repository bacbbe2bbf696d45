/* Fits from seeded values around the guess: to rescue a poor fit, or to look for a better one where the sizes
 * of positive parameters were anyone's guess. */
#pragma once

#include <stdint.h>

#include "calibrate/multistart.h"

/* Does nothing if the best fit so far calls for neither. */
void random_starts_run(Arena *arena, Calibration *calibration, Multistart *search, uint64_t seed);
