/* How a long computation is stopped and watched. Wherever one is taken, NULL means "let it run". */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "base/error.h"

typedef struct {
    const char *phase; /* a string literal, such as "solving" */
    double fraction;   /* a rough fraction of the work done, from 0 to 1 */
    int iteration;
    double objective; /* a plan's cost or a training's loss; NAN if there is none yet */
} Progress;

typedef struct {
    double deadline;              /* on clock_seconds(); 0 for none */
    const atomic_bool *cancelled; /* may be NULL */
    /* May be NULL. Called once per iteration, so it must be quick, and must not allocate from the arena. */
    void (*report)(void *context, const Progress *progress);
    void *context;
} Monitor;

/* Monotonic time. */
double clock_seconds(void);
/* Such a time, which may be infinite, for a wait on CLOCK_MONOTONIC. */
struct timespec clock_timespec(double seconds);

/* Whether the work was cancelled or has run out of time. Ask many times a second. */
bool monitor_stopped(const Monitor *monitor);
bool monitor_cancelled(const Monitor *monitor);
/* Sets ERROR_STOPPED with the reason. Returns false. */
bool monitor_explain(const Monitor *monitor, Error *error);
void monitor_report(const Monitor *monitor, Progress progress);

/* For a part of the work: one that stops when `monitor` does, and reports nothing. */
static inline Monitor monitor_silenced(const Monitor *monitor) {
    return monitor ? (Monitor){.deadline = monitor->deadline, .cancelled = monitor->cancelled} : (Monitor){0};
}

/* One whose deadline, if it has any, is so many seconds later. */
static inline Monitor monitor_extended(const Monitor *monitor, double seconds) {
    Monitor extended = monitor ? *monitor : (Monitor){0};
    extended.deadline += extended.deadline > 0 ? seconds : 0;
    return extended;
}
