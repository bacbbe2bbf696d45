/* Telling the sensors' noise from a model's own errors. */
#pragma once

#include "fit/estimate.h"

typedef enum {
    NOISE_NONE,
    NOISE_POSSIBLE, /* the errors are large, or there are no single steps to judge by */
    NOISE_CERTAIN,
} NoiseVerdict;

/* Whether an estimate's one-step errors come from the measurements, and so would bias a fit to them. */
NoiseVerdict noise_test(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor);

/* Whether the measurements are so jagged that no model is needed to suspect noise. */
bool noise_is_evident(const Records *records);

/* Whether that is so, and no state is hidden. */
static inline bool noise_on_all_states(const Records *records) {
    return records->hidden_count == 0 && noise_is_evident(records);
}
