/* Results and data sets as CSV. */
#pragma once

#include <cJSON.h>

#include "common/text.h"

/* A row per node, with the columns of a data set. Refuses a result that has no trajectory. */
bool export_result(Text *out, const cJSON *result, Error *error);
void export_dataset(Text *out, const cJSON *dataset);
