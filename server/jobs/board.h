/* The leases of the running jobs, with their progress. Its lock is never held across a disk access. */
#pragma once

#include <pthread.h>

#include "jobs/employer.h"

typedef struct Posting {
    struct Posting *next;
    Lease lease;
    JobProgress progress;
    double granted, heard;
    double patience; /* how long its worker may stay silent; may be infinite */
} Posting;

typedef struct {
    pthread_mutex_t lock;
    Posting *postings;
} Board;

/* Takes over a posting from malloc(). */
void board_pin(Board *board, Posting *posting);
/* Removes a job's posting, if its lease has that token or the token is NULL. The caller frees it. */
Posting *board_unpin(Board *board, const char *job, const char *token);
/* Likewise any posting that has run out by `now`. An infinite time finds them all. */
Posting *board_unpin_expired(Board *board, double now);

/* Whether the lease still holds. If so, notes the progress, unless that is NULL. */
bool board_renew(Board *board, const Lease *lease, const JobProgress *progress);
JobProgress board_progress(Board *board, const char *job);
