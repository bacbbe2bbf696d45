/* Reading values out of JSON trees. */
#pragma once

#include "common/json_read.h"

/* A member that is a string, or "". */
const char *text_of(const cJSON *object, const char *name);
/* The item of an array that has this `name`, as states and controls do; or NULL. */
cJSON *item_named(const cJSON *array, const char *name);
/* One node of series by name: {"x": 2} from {"x": [1, 2]} at 1. */
cJSON *values_at(const cJSON *series, int index);
