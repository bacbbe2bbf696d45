/* A fit treats weights as parameters. These put them back into their functions. */
#pragma once

#include "data/records.h"

/* A copy whose functions have the weights that its parameters named, and whose parameters are the rest. */
Model fold_weights(Arena *arena, const Model *model);

/* Widens the ranges of such a copy's variable functions to take in a path through the data. Its uncertainty
 * becomes one in only the weights that they are linear in, and gains what an earlier model had of the other
 * functions. That model may be NULL. */
void fold_data(Arena *arena, const Records *records, const double *path, const Model *earlier, Model *model);
