/* The daemon's side of remote work: keeps the stream equal to the queued jobs, and ends silent workers'
 * leases. */
#pragma once

#include "jobs/queue.h"
#include "remote/stream.h"

typedef struct {
    const char *url, *ca_file;
    Queue *queue;
    Database *database;

    PeriodicTask publishing, expiring;
    JobStream stream;
    long long published;   /* the number of the last job published */
    unsigned long returns; /* as the queue had counted them by then */
    double next_audit;
} Publisher;

/* The first four members must be set. It does not wait for NATS, which may come later. */
bool publisher_start(Publisher *publisher, size_t budget, Error *error);
/* Call once the queue is closed and no request runs. Returns the remote workers' jobs to the queue. */
void publisher_stop(Publisher *publisher);
