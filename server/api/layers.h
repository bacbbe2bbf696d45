/* The layers of a network, as JSON. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "network/network.h"

FieldReader read_layer; /* Layer */

/* Adds the member "layers". */
void write_layers(Text *out, const Network *network);
