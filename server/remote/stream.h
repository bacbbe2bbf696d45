/* A JetStream work queue of job ids. It is only a way to share out work: the database can always fill it
 * again.
 *
 * Nothing here reconnects. After any failure, close the stream and open it afresh. */
#pragma once

#include "jobs/job_source.h"
#include "remote/nats_link.h"

/* Starts out zeroed, which is closed. */
typedef struct {
    char name[ID_SIZE]; /* also its subject */
    NatsLink link;
    jsCtx *jetstream;
    natsSubscription *subscription; /* a worker's */
} JobStream;

/* Makes TLS trust that file's certificates alone, unless it is NULL. Call before any thread starts. */
bool streams_trust(const char *ca_file, Error *error);
/* Call once before any stream is opened, with the same file, and the other after the last is closed. */
bool streams_start(const char *ca_file, Error *error);
void streams_stop(void);

bool stream_open(JobStream *stream, const char *url, const char *name, Error *error);
void stream_close(JobStream *stream);

/* For the daemon */

/* Makes the stream and its consumer if they are missing, and empties it. */
bool stream_reset(JobStream *stream, Error *error);
bool stream_publish(JobStream *stream, Names jobs, Error *error);
/* The ids that no worker has acknowledged. */
bool stream_depth(JobStream *stream, int *depth, Error *error);

/* For workers */

/* Waits a moment for an id; `*message` is NULL if none came. Acknowledge it, and destroy it. */
bool stream_pull(JobStream *stream, natsMsg **message, Error *error);
