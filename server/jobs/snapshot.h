/* A job's own copy of all that it needs, so that nothing changed or deleted later can alter it. */
#pragma once

#include "api/task.h"
#include "store/job_table.h"

/* Decodes and validates a request, and collects its text and every document that it names. */
bool snapshot_take(Arena *arena, Document request, const Library *library, Task *task, JobInputs *inputs,
                   Error *error);

/* Decodes a stored job's request again, from its copies alone. */
bool snapshot_restore(Arena *arena, JobInputs inputs, Task *task, Error *error);
