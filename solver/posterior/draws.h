/* Models that are about as likely as a fitted one, drawn from its uncertainty. */
#pragma once

#include <stdint.h>

#include "model/model.h"

/* The model may be NULL. */
static inline bool model_is_uncertain(const Model *model) {
    return model && model->uncertainty.count > 0;
}

/* An array of `count` models, or NULL if this one is not uncertain. The first is the model itself. Together
 * they have its mean and spread, but for what bounds cut off; see normal_scores.h. They share with it all
 * that was not drawn. A drawn network may be wider; see moved_network.h. */
const Model *model_draws(Arena *arena, const Model *model, int count, uint64_t seed, Error *error);
