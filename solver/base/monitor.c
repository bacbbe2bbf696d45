#include "base/monitor.h"

#include <math.h>
#include <stdint.h>

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

struct timespec clock_timespec(double seconds) {
    seconds = fmin(seconds, INT32_MAX);
    return (struct timespec){(time_t)seconds, (long)(1e9 * (seconds - floor(seconds)))};
}

bool monitor_cancelled(const Monitor *monitor) {
    return monitor && monitor->cancelled && atomic_load(monitor->cancelled);
}

bool monitor_stopped(const Monitor *monitor) {
    return monitor_cancelled(monitor) ||
           (monitor && monitor->deadline > 0 && clock_seconds() > monitor->deadline);
}

bool monitor_explain(const Monitor *monitor, Error *error) {
    return error_set(error, ERROR_STOPPED,
                     monitor_cancelled(monitor) ? "cancelled"
                                                : "the time limit passed before there was a result");
}

void monitor_report(const Monitor *monitor, Progress progress) {
    if (monitor && monitor->report)
        monitor->report(monitor->context, &progress);
}
