#include "http/batch_routes.h"

#include "common/json_write.h"
#include "http/idempotency.h"
#include "http/job_routes.h"
#include "jobs/batch.h"

static void begin_batch(Text *out, const Batch *batch) {
    json_begin_object(out, NULL);
    json_string(out, "id", batch->id);
    json_string(out, "state", JOB_STATE_NAMES[batch_state(batch)]);
    json_string(out, "created", batch->created);
    json_integer(out, "size", batch->size);
    for (JobState state = JOB_SUCCEEDED; state < JOB_STATE_COUNT; state++)
        json_integer(out, JOB_STATE_NAMES[state], batch->ended[state]);
}

bool list_batches(Exchange *exchange, Error *error) {
    Page page = exchange_page(exchange);
    Batches batches;
    if (!batch_list(exchange->service->store.database, exchange->arena, &page, &batches, error))
        return false;
    exchange_begin_list(exchange);
    for (int i = 0; i < batches.count; i++) {
        const Batch batch = batch_at(batches, i);
        begin_batch(&exchange->reply, &batch);
        json_end_object(&exchange->reply);
    }
    exchange_end_list(exchange, page);
    return true;
}

/* Results come only once all have ended, so that polling stays cheap. */
static bool show(Exchange *exchange, Batch *batch, Error *error) {
    Service *service = exchange->service;
    const Detail detail = exchange->query.detail;
    Jobs jobs = {0};
    if (!queue_await_batch(service->queue, exchange->arena, exchange->id, exchange_wait(exchange), batch,
                           error) ||
        (detail != DETAIL_COUNTS &&
         !batch_jobs(service->store.database, exchange->arena, exchange->id,
                     detail == DETAIL_RESULTS && !batch_unfinished(batch), &jobs, error)))
        return false;
    Text *out = &exchange->reply;
    begin_batch(out, batch);
    if (detail != DETAIL_COUNTS) {
        json_begin_array(out, "jobs");
        add_jobs(exchange, jobs);
        json_end_array(out);
    }
    json_end_object(out);
    return true;
}

bool get_batch(Exchange *exchange, Error *error) {
    return show(exchange, &(Batch){0}, error);
}

static bool acknowledge(Exchange *exchange, Error *error) {
    Batch batch;
    if (!show(exchange, &batch, error))
        return false;
    exchange->status =
        !batch_unfinished(&batch) && exchange->query.wait > 0 ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED;
    exchange->location = arena_printf(exchange->arena, "/v1/batches/%s", batch.id);
    return true;
}

static bool create_batch(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    NewBatch batch = {.id = exchange->id = new_id(exchange->arena, "batch")};
    const ArenaMark mark = arena_mark(exchange->arena);
    const Library library = registry_library(service->registry);
    const Monitor monitor = {exchange->start + service->options.time_limit,
                             .cancelled = &exchange->peer->gone};
    const Reading in = exchange_json(exchange, error);
    if (!in.json || !batch_prepare(in, &library, &monitor, &batch) ||
        !batch_insert(service->store.database, exchange->arena, &batch, exchange->idempotency,
                      service->options.max_queue, error))
        return false;
    arena_rewind(exchange->arena, mark); /* a long wait should not hold a data set */
    const bool wants_more = exchange->query.wait > 0 || exchange->query.detail != DETAIL_COUNTS;
    return idempotency_acknowledge(exchange, acknowledge, wants_more, error);
}

bool post_batch(Exchange *exchange, Error *error) {
    return idempotency_create(exchange, create_batch, acknowledge, error);
}

bool cancel_batch(Exchange *exchange, Error *error) {
    return queue_cancel(exchange->service->queue, exchange->arena, batch_cancel, exchange->id, error) &&
           get_batch(exchange, error);
}

bool delete_batch(Exchange *exchange, Error *error) {
    exchange->status = MHD_HTTP_NO_CONTENT;
    return queue_cancel(exchange->service->queue, exchange->arena, batch_cancel, exchange->id, error) &&
           batch_delete(exchange->service->store.database, exchange->arena, exchange->id, error);
}
