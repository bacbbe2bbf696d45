/* The result of a training that was end-to-end. */
#pragma once

#include "common/text.h"
#include "imitate/imitate.h"

/* Adds its members to the open object. */
void write_imitation(Text *out, const System *system, const Imitation *imitation);
