/* The document of a linear model, which is a network without layers. */
#pragma once

#include "api/model_fields.h"

/* The network has its names already. */
bool read_linear_model(Reading in, Network *network);
/* All but those, in the variables' own units. */
void write_linear_model(Text *out, const Network *network);
/* Of that, "A", "B", "C" and "D". */
void write_state_space(Text *out, const Network *network);
