/* A batch: one request, and the variants of it that each become a job. */
#pragma once

#include "api/task.h"
#include "store/batch_table.h"

/* Decodes and validates every job of a batch, and copies once what they need. The monitor bounds that work.
 * The batch starts with only its id. */
bool batch_prepare(Reading in, const Library *library, const Monitor *monitor, NewBatch *batch);
