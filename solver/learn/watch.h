/* Monitors for the parts of a larger piece of work. */
#pragma once

#include "base/monitor.h"

/* One that stops when `monitor`, which may be NULL, does, and reports nothing. */
static inline Monitor monitor_silenced(const Monitor *monitor) {
    return monitor ? (Monitor){.deadline = monitor->deadline, .cancelled = monitor->cancelled} : (Monitor){0};
}
