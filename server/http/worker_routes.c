#include "http/worker_routes.h"

#include <stdio.h>
#include <string.h>

#include "common/json_write.h"
#include "jobs/worker_protocol.h"

static bool check_may_work(const Exchange *exchange, Error *error) {
    const char *version = exchange->query.version;
    if (!exchange->service->options.nats)
        return error_set(error, ERROR_CONFLICT, "this daemon has no remote workers; start it with --nats");
    return (version && strcmp(version, COSTATE_VERSION) == 0) ||
           error_set(error, ERROR_CONFLICT,
                     "the daemon is version " COSTATE_VERSION ", and its workers must be too");
}

bool describe_queue(Exchange *exchange, Error *error) {
    const char *stream;
    if (!check_may_work(exchange, error) ||
        !job_stream_name(exchange->service->store.database, exchange->arena, &stream, error))
        return false;
    json_begin_object(&exchange->reply, NULL);
    json_string(&exchange->reply, "stream", stream);
    json_end_object(&exchange->reply);
    return true;
}

bool lease_job(Exchange *exchange, Error *error) {
    const Service *service = exchange->service;
    Lease lease = {0};
    if (!check_may_work(exchange, error) ||
        !queue_grant(service->queue, exchange->arena, exchange->id, service->options.lease, &lease, error))
        return false;
    json_begin_object(&exchange->reply, NULL);
    json_string(&exchange->reply, "lease", *lease.job ? lease.token : NULL);
    json_end_object(&exchange->reply);
    return true;
}

static WorkerMessage message_about(const Exchange *exchange) {
    WorkerMessage message = {0};
    snprintf(message.lease.job, sizeof message.lease.job, "%s", exchange->id);
    return message;
}

bool get_job_inputs(Exchange *exchange, Error *error) {
    JobInputs inputs;
    if (!job_inputs(exchange->service->store.database, exchange->arena, exchange->id, &inputs, error))
        return false;
    json_begin_object(&exchange->reply, NULL);
    write_inputs(&exchange->reply, inputs);
    json_end_object(&exchange->reply);
    return true;
}

bool report_job(Exchange *exchange, Error *error) {
    const JobSource source = queue_job_source(exchange->service->queue);
    const Reading in = exchange_json(exchange, error);
    WorkerMessage message = message_about(exchange);
    if (!in.json || !read_report(in, &message))
        return false;
    json_begin_object(&exchange->reply, NULL);
    json_bool(&exchange->reply, "wanted",
              source.report(source.context, 0, exchange->arena, &message.lease, message.progress));
    json_end_object(&exchange->reply);
    return true;
}

bool end_job(Exchange *exchange, Error *error) {
    const JobSource source = queue_job_source(exchange->service->queue);
    const Reading in = exchange_json(exchange, error);
    WorkerMessage message = message_about(exchange);
    if (!in.json || !read_completion(in, &message))
        return false;
    exchange->status = MHD_HTTP_NO_CONTENT;
    return source.finish(source.context, 0, exchange->arena, &message.lease, message.completion, error);
}
