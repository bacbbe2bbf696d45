#include "runtime/beacon.h"

#include <math.h>
#include <stdint.h>
#include <time.h>

unsigned long beacon_count(const Beacon *beacon) {
    return beacon->count;
}

void beacon_raise(Beacon *beacon) {
    pthread_mutex_lock(&beacon->lock);
    beacon->count++;
    pthread_cond_broadcast(&beacon->raised);
    pthread_mutex_unlock(&beacon->lock);
}

bool beacon_wait(Beacon *beacon, unsigned long seen, double deadline) {
    deadline = fmin(deadline, INT32_MAX);
    const struct timespec until = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    pthread_mutex_lock(&beacon->lock);
    for (int status = 0; status == 0 && beacon->count == seen;)
        status = pthread_cond_clockwait(&beacon->raised, &beacon->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&beacon->lock);
    return beacon->count != seen;
}
