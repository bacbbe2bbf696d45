/* The lines of a summary that tell of a fit: of a training, or of a prediction. */
#pragma once

#include <stdbool.h>

#include "table.h"

/* Adds those for a member of a result. False if it is none of theirs. */
bool fit_summary_add(TextTable *table, const cJSON *result, const cJSON *member);
