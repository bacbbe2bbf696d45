/* The curves of a model's functions and tables. */
#pragma once

#include "common/text.h"
#include "model/model.h"

/* Adds the member "functions", over the range of their data, if the model has any. */
void write_curves(Text *out, const Model *model);
