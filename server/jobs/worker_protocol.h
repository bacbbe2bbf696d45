/* What a remote worker and its daemon tell each other, as JSON. Documents and results travel as strings, so
 * that they arrive as they were written. Each writer adds members to an open object. */
#pragma once

#include "jobs/job_source.h"

/* From a worker. Reading one fills in what it has, and of the lease only the token. */
typedef struct {
    Lease lease;
    JobProgress progress;
    JobCompletion completion;
    Error cause; /* for the ending to point at */
} WorkerMessage;

void write_progress(Text *out, JobProgress progress);
bool read_report(Reading in, WorkerMessage *message);

void write_inputs(Text *out, JobInputs inputs);
bool read_inputs(Reading in, JobInputs *inputs);

void write_completion(Text *out, JobCompletion completion);
/* Refuses a result or a product that is not a JSON object, which would spoil every reply that held it. */
bool read_completion(Reading in, WorkerMessage *message);
