/* What a remote worker and its daemon tell each other, as JSON. Documents and results travel as strings, so
 * that they arrive as they were written. Each writer adds members to an open object. */
#pragma once

#include "jobs/employer.h"

/* From a worker. Reading one fills in what it has, and of the lease only the token. */
typedef struct {
    Lease lease;
    JobProgress progress;
    Ending ending;
    Error cause; /* for the ending to point at */
} Message;

void write_progress(Text *out, JobProgress progress);
bool read_report(Reading in, Message *message);

void write_inputs(Text *out, JobInputs inputs);
bool read_inputs(Reading in, JobInputs *inputs);

void write_ending(Text *out, Ending ending);
/* Refuses a result or a product that is not a JSON object, which would spoil every reply that held it. */
bool read_ending(Reading in, Message *message);
