/* Figures in the text format of Prometheus. Counting takes no lock. */
#pragma once

#include "common/text.h"

enum { HISTOGRAM_BOUNDS = 22 };

/* Of durations. Starts out zeroed. */
typedef struct {
    atomic_ulong counts[HISTOGRAM_BOUNDS + 1], nanoseconds;
} Histogram;

void histogram_add(Histogram *histogram, double seconds);

/* A metric, as it is being written. */
typedef struct {
    Text *out;
    const char *name;
} Metric;

Metric metric_begin(Text *out, const char *name, const char *type, const char *help);
/* `labels` are as in `type="plan"`, or empty. */
void metric_add(Metric metric, const char *labels, double value);
void metric_add_histogram(Metric metric, const char *labels, const Histogram *histogram);
