/* An event count: lets threads sleep until something has happened, without a lock round what they check:
 *
 *     do seen = event_count_read(event); while (!ready() && event_count_wait(event, seen, deadline)); */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    atomic_ulong count;
} EventCount;

#define EVENT_COUNT_INITIALIZER \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .advanced = PTHREAD_COND_INITIALIZER }

unsigned long event_count_read(const EventCount *event);
void event_count_advance(EventCount *event);
/* Sleeps until the count differs from `seen`, and says whether it does. The deadline is on clock_seconds(),
 * and may be infinite. */
bool event_count_wait(EventCount *event, unsigned long seen, double deadline);
