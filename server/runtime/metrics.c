#include "runtime/metrics.h"

/* About three to a decade, from a controller's step to a long training. */
static const double BOUNDS[HISTOGRAM_BOUNDS] = {25e-6, 5e-5,  1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3,
                                                0.01,  0.025, 0.05, 0.1,   0.25, 0.5,  1,     2.5,
                                                5,     10,    30,   60,    300,  1800};

void histogram_add(Histogram *histogram, double seconds) {
    int bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && seconds > BOUNDS[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->nanoseconds += (unsigned long)(seconds * 1e9);
}

Metric metric_begin(Text *out, const char *name, const char *type, const char *help) {
    text_add(out, arena_printf(out->arena, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type));
    return (Metric){out, name};
}

static void add_sample(Metric metric, const char *suffix, const char *labels, double value) {
    text_add(metric.out, arena_printf(metric.out->arena, "%s%s%s%s%s %.15g\n", metric.name, suffix,
                                      *labels ? "{" : "", labels, *labels ? "}" : "", value));
}

void metric_add(Metric metric, const char *labels, double value) {
    add_sample(metric, "", labels, value);
}

void metric_add_histogram(Metric metric, const char *labels, const Histogram *histogram) {
    Arena *arena = metric.out->arena;
    double count = 0;
    for (int i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        const char *bound = i < HISTOGRAM_BOUNDS ? arena_printf(arena, "%g", BOUNDS[i]) : "+Inf";
        count += (double)histogram->counts[i];
        add_sample(metric, "_bucket", arena_printf(arena, "%s%sle=\"%s\"", labels, *labels ? "," : "", bound),
                   count);
    }
    add_sample(metric, "_sum", labels, (double)histogram->nanoseconds / 1e9);
    add_sample(metric, "_count", labels, count);
}
