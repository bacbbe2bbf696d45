/* Lets threads sleep until something has happened, without a lock round what they check:
 *
 *     do seen = beacon_count(beacon); while (!ready() && beacon_wait(beacon, seen, deadline)); */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t raised;
    atomic_ulong count;
} Beacon;

#define BEACON_INITIALIZER \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .raised = PTHREAD_COND_INITIALIZER }

unsigned long beacon_count(const Beacon *beacon);
void beacon_raise(Beacon *beacon);
/* Whether it has been raised since its count was `seen`. The deadline is on clock_seconds(), and may be
 * infinite. */
bool beacon_wait(Beacon *beacon, unsigned long seen, double deadline);
