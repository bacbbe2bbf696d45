/* Demonstrations on fewer steps, on which plans and their derivatives are cheaper. */
#pragma once

#include "data/records.h"

/* Each run has even times. Its controls and inputs become their means over the longer steps. A run keeps the
 * steps that its controls need, and a discrete system's keeps all. */
Records *records_coarsened(Arena *arena, const Records *records);
