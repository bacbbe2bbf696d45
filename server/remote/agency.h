/* A remote worker's Employer: job ids come from NATS, and all else from the daemon's API. */
#pragma once

#include <costate_client.h>

#include "remote/stream.h"

typedef struct Agency Agency;

/* Fails if the daemon turns the worker away, but not if it or NATS is absent for now. */
Agency *agency_open(const char *nats_url, const CostateOptions *daemon, int desks, Error *error);
/* The agency may be NULL. */
void agency_close(Agency *agency);

Employer agency_employer(Agency *agency);
