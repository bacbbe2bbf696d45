/* A job's own copy of all that it needs, so that nothing changed or deleted later can alter it. */
#pragma once

#include "api/task_types.h"
#include "store/job_table.h"

/* The kind of the input that is the request itself. */
#define REQUEST_INPUT "request"

/* -1 if there is none. */
int inputs_find(JobInputs inputs, const char *kind, const char *id);

/* Decodes and validates a request, and gives the job its type, its source, and as inputs its text and every
 * document that it names. The job's variant, if any, is merged into it first. */
bool snapshot_take(Arena *arena, Document request, const Library *library, NewJob *job, Error *error);

/* Decodes a stored job's request again, from its copies alone. */
bool snapshot_restore(Arena *arena, JobInputs inputs, Task *task, Error *error);
