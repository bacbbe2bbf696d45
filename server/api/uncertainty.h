/* The "uncertainty" of a model's document. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "model/model.h"

/* From the document of a model whose other members have been read. */
bool read_model_uncertainty(Reading in, Model *model);
/* Adds nothing if it has none. */
void write_model_uncertainty(Text *out, const Model *model);
