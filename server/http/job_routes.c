#include "http/job_routes.h"

#include "common/json_write.h"
#include "http/idempotency.h"
#include "http/task_routes.h"
#include "jobs/snapshot.h"
#include "jobs/worker_protocol.h"

void write_job(Text *out, const Job *job, JobProgress progress) {
    json_begin_object(out, NULL);
    json_string(out, "id", job->id);
    json_string(out, "type", job->type);
    if (job->batch) {
        json_string(out, "batch", job->batch);
        json_raw(out, "variant", job->variant);
    }
    if (job->source)
        json_raw(out, "source", job->source);
    json_string(out, "state", JOB_STATE_NAMES[job->state]);
    json_string(out, "created", job->created);
    json_string(out, "started", job->started);
    json_string(out, "ended", job->ended);
    write_progress(out, progress);
    json_string(out, "error", job->error);
    if (job->error)
        json_string(out, "error_type", PROBLEM_TYPES[job->error_type].uri);
    if (job->pointer)
        json_string(out, "pointer", job->pointer);
    json_raw(out, "result", job->result);
    json_end_object(out);
}

static void add_job(Exchange *exchange, const Job *job) {
    write_job(&exchange->reply, job, queue_progress(exchange->service->queue, job));
}

void add_jobs(Exchange *exchange, Jobs jobs) {
    for (int i = 0; i < jobs.count; i++) {
        const Job job = job_at(jobs, i);
        add_job(exchange, &job);
    }
}

bool list_jobs(Exchange *exchange, Error *error) {
    Page page = exchange_page(exchange);
    Jobs jobs;
    if (!job_list(exchange->service->store.database, exchange->arena, (JobState)exchange->query.state, &page,
                  &jobs, error))
        return false;
    exchange_begin_list(exchange);
    add_jobs(exchange, jobs);
    exchange_end_list(exchange, page);
    return true;
}

static bool await(Exchange *exchange, const char *id, Job *job, Error *error) {
    return queue_await(exchange->service->queue, exchange->arena, id, exchange_wait(exchange), job, error);
}

bool get_job(Exchange *exchange, Error *error) {
    Job job;
    if (!await(exchange, exchange->id, &job, error))
        return false;
    if (exchange_choose_csv(exchange))
        return job.result ? reply_with_csv(exchange, job.result, error)
                          : problem_set(error, PROBLEM_NO_RESULT,
                                        "the job's state is '%s', so it has no result to download",
                                        JOB_STATE_NAMES[job.state]);
    add_job(exchange, &job);
    return true;
}

static bool acknowledge(Exchange *exchange, Error *error) {
    Job job;
    if (!await(exchange, exchange->id, &job, error))
        return false;
    exchange->status = job_has_ended(&job) && exchange->query.wait > 0 ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED;
    exchange->location = arena_printf(exchange->arena, "/v1/jobs/%s", job.id);
    add_job(exchange, &job);
    return true;
}

static bool create_job(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    Arena *arena = exchange->arena;
    NewJob job = {.id = exchange->id = new_id(arena, "job")};
    const ArenaMark mark = arena_mark(arena);
    const Library library = registry_library(service->registry);
    const cJSON *json = exchange_json(exchange, error).json;
    if (!json || !snapshot_take(arena, (Document){exchange->body.bytes, json}, &library, &job, error))
        return false;
    if (!job_insert(service->store.database, arena, &job, exchange->idempotency, service->options.max_queue,
                    error))
        return false;
    arena_rewind(arena, mark); /* a long wait should not hold a data set */
    return idempotency_acknowledge(exchange, acknowledge, exchange->query.wait > 0, error);
}

bool post_job(Exchange *exchange, Error *error) {
    return idempotency_create(exchange, create_job, acknowledge, error);
}

bool cancel_job(Exchange *exchange, Error *error) {
    Job job;
    if (!queue_cancel(exchange->service->queue, exchange->arena, job_cancel, exchange->id, error) ||
        !await(exchange, exchange->id, &job, error))
        return false;
    add_job(exchange, &job);
    return true;
}

bool delete_job(Exchange *exchange, Error *error) {
    exchange->status = MHD_HTTP_NO_CONTENT;
    return queue_cancel(exchange->service->queue, exchange->arena, job_cancel, exchange->id, error) &&
           job_delete(exchange->service->store.database, exchange->arena, exchange->id, error);
}
