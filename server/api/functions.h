/* The functions and tables of a parametric model, as JSON. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "model/model.h"

/* Reads the members "functions" and "tables" of a model's document. */
bool read_functions(Reading in, Model *model);
/* Adds those, if it has any. */
void write_functions(Text *out, const Model *model);
/* The same with only their weights, for which `numbers` has others, function by function. */
void write_function_weights(Text *out, const Model *model, const double *numbers);
