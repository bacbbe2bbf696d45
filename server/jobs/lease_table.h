/* The leases of the running jobs, with their progress. Its lock is never held across a disk access. */
#pragma once

#include <pthread.h>

#include "jobs/job_source.h"

typedef struct LeaseEntry {
    struct LeaseEntry *next;
    Lease lease;
    JobProgress progress;
    double granted, renewed;
    double timeout; /* how long its worker may stay silent; may be infinite */
} LeaseEntry;

typedef struct {
    pthread_mutex_t lock;
    LeaseEntry *entries;
} LeaseTable;

/* Takes over an entry from malloc(). */
void lease_table_add(LeaseTable *leases, LeaseEntry *entry);
/* Removes a job's entry, if its lease has that token or the token is NULL. The caller frees it. */
LeaseEntry *lease_table_remove(LeaseTable *leases, const char *job, const char *token);
/* Likewise any entry that has run out by `now`. An infinite time finds them all. */
LeaseEntry *lease_table_remove_expired(LeaseTable *leases, double now);

/* Whether the lease still holds. If so, notes the progress, unless that is NULL. */
bool lease_table_renew(LeaseTable *leases, const Lease *lease, const JobProgress *progress);
JobProgress lease_table_progress(LeaseTable *leases, const char *job);
