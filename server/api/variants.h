/* The request for a batch: a job's request, and a sweep or a list of cases that vary it. */
#pragma once

#include "api/library.h"

typedef struct {
    Document request;
    const char **patches; /* JSON, for variant_apply() */
    int count;
} Variants;

bool read_variants(Reading in, Variants *variants);

/* Objects merge, and anything else replaces; a null too, since the API gives it meanings. The result shares
 * what did not change. */
const cJSON *variant_apply(Arena *arena, const cJSON *request, const cJSON *variant);
