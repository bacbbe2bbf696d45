#include "runtime/event_count.h"

#include <math.h>
#include <stdint.h>
#include <time.h>

unsigned long event_count_read(const EventCount *event) {
    return event->count;
}

void event_count_advance(EventCount *event) {
    pthread_mutex_lock(&event->lock);
    event->count++;
    pthread_cond_broadcast(&event->advanced);
    pthread_mutex_unlock(&event->lock);
}

bool event_count_wait(EventCount *event, unsigned long seen, double deadline) {
    deadline = fmin(deadline, INT32_MAX);
    const struct timespec until = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    pthread_mutex_lock(&event->lock);
    for (int status = 0; status == 0 && event->count == seen;)
        status = pthread_cond_clockwait(&event->advanced, &event->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&event->lock);
    return event->count != seen;
}
