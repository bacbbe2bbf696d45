/* Running a job to its end, and cancelling it on Ctrl-C. */
#pragma once

#include "session.h"

/* From now on, the first SIGINT or SIGTERM is only noted, so that there is time to clean up. */
void catch_interruptions(void);
/* That signal, or 0. */
int interruption(void);

/* These give a job as the daemon's JSON. */
const char *job_submit(Session *session, const char *request);
const char *job_cancel(Session *session, const char *collection, const char *id);
/* Once it has ended. `job` may be NULL, from a failed call. An interruption cancels a job that is `own`. */
const char *job_await(Session *session, const char *job, bool own);

/* Prints the result of a job that has ended, or fails with the reason why it has none. */
bool job_report(Session *session, const char *job);
