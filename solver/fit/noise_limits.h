/* Limits on the noise levels that a fit estimates, and weighs its channels by. */
#pragma once

/* Floors on a channel's noise, as fractions of its spread, so that exact data keeps finite weights. */
static const double MIN_NOISE = 1e-9, NETWORK_MIN_NOISE = 1e-5;
/* The largest ratio of two channels' noise, or one that happens to fit exactly would outweigh the rest. A
 * network's errors are more its own than the sensors', so they are kept more even. */
static const double NOISE_RANGE = 1000, NETWORK_NOISE_RANGE = 30;
