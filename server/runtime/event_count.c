#include "runtime/event_count.h"

#include "base/monitor.h"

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
    const struct timespec until = clock_timespec(deadline);
    pthread_mutex_lock(&event->lock);
    for (int status = 0; status == 0 && event->count == seen;)
        status = pthread_cond_clockwait(&event->advanced, &event->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&event->lock);
    return event->count != seen;
}
