/* A remote worker's JobSource: job ids come from NATS, and all else from the daemon's API. */
#pragma once

#include <costate_client.h>

#include "remote/stream.h"

typedef struct RemoteSource RemoteSource;

/* Fails if the daemon turns the worker away, but not if it or NATS is absent for now. */
RemoteSource *remote_source_open(const char *nats_url, const CostateOptions *daemon, int slots, Error *error);
/* Does nothing with NULL. */
void remote_source_close(RemoteSource *remote);

JobSource remote_job_source(RemoteSource *remote);
