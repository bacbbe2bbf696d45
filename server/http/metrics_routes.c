#include "http/metrics_routes.h"

#include <limits.h>

#include "runtime/log.h"

static void write_single(Text *out, const char *name, const char *type, const char *help, double value) {
    metric_add(metric_begin(out, name, type, help), "", value);
}

static void write_by_type(Text *out, const char *name, const char *help, const Histogram *histograms) {
    const Metric metric = metric_begin(out, name, "histogram", help);
    for (int i = 0; i < TASK_TYPE_COUNT; i++)
        if (histograms[i].nanoseconds || TASK_TYPES[i] == &PLAN_TASK)
            metric_add_histogram(metric, arena_printf(out->arena, "type=\"%s\"", TASK_TYPES[i]->name),
                                 &histograms[i]);
}

static bool write_jobs(Text *out, const Service *service, Error *error) {
    int queued, running;
    if (!job_count(service->store.database, out->arena, JOB_QUEUED, LLONG_MAX, &queued, error) ||
        !job_count(service->store.database, out->arena, JOB_RUNNING, LLONG_MAX, &running, error))
        return false;
    write_single(out, "costate_jobs_queued", "gauge", "Jobs that wait for a worker.", queued);
    write_single(out, "costate_jobs_running", "gauge", "Jobs that a worker holds.", running);
    const JobMetrics *metrics = queue_metrics(service->queue);
    const Metric ended = metric_begin(out, "costate_jobs_ended_total", "counter", "Jobs by how they ended.");
    for (int type = 0; type < TASK_TYPE_COUNT; type++)
        for (int state = JOB_SUCCEEDED; state < JOB_STATE_COUNT; state++)
            metric_add(ended,
                       arena_printf(out->arena, "type=\"%s\",state=\"%s\"", TASK_TYPES[type]->name,
                                    JOB_STATE_NAMES[state]),
                       (double)metrics->ended[type][state]);
    write_single(out, "costate_jobs_returned_total", "counter", "Jobs that went back to the queue.",
                 (double)metrics->returns);
    write_by_type(out, "costate_job_seconds", "From a job's start to its end.", metrics->run_time);
    return true;
}

static void write_requests(Text *out, const Service *service) {
    const RequestMetrics *metrics = &service->metrics;
    const Metric replies =
        metric_begin(out, "costate_requests_total", "counter", "Requests by their HTTP status.");
    for (int status = 0; status < COUNT_OF(metrics->replies); status++)
        if (metrics->replies[status])
            metric_add(replies, arena_printf(out->arena, "status=\"%d\"", status),
                       (double)metrics->replies[status]);
    write_by_type(out, "costate_solve_seconds", "From a direct request's arrival to its result.",
                  metrics->solve_time);
    metric_add_histogram(
        metric_begin(out, "costate_step_seconds", "histogram", "From a step's arrival to its control."), "",
        &metrics->step_time);
    write_single(out, "costate_solves_running", "gauge", "Direct requests being computed.",
                 service->computations);
    write_single(out, "costate_request_memory_bytes", "gauge", "Of the budget that requests share.",
                 (double)service->request_memory.held);
    write_single(out, "costate_connections", "gauge", "Open connections.", service->watchdog.count);
    write_single(out, "costate_connections_evicted_total", "counter",
                 "Connections without a token that were closed to make room.",
                 (double)service->admission.evictions);
}

bool report_metrics(Exchange *exchange, Error *error) {
    const Service *service = exchange->service;
    Text *out = &exchange->reply;
    exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    write_requests(out, service);
    write_single(out, "costate_controllers", "gauge", "Controllers that exist.",
                 registry_size(service->registry));
    write_single(out, "costate_log_dropped_total", "counter", "Lines lost because nobody read the log.",
                 (double)log_dropped());
    return write_jobs(out, service, error);
}
