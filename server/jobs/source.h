/* What a job works on, by name. It is kept after the job's copies of those documents are gone. */
#pragma once

#include <cJSON.h>

#include "base/arena.h"

/* A JSON object, for a valid request. */
const char *job_source(Arena *arena, const cJSON *request);
