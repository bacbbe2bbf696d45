#include "http/controller_routes.h"

#include "common/json_write.h"
#include "http/document_routes.h"
#include "http/idempotency.h"

static bool create_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    const Reading in = exchange_json(exchange, error);
    NewDocument document;
    if (!in.json)
        return false;
    if (!registry_add(service->registry, in, exchange->idempotency, &document))
        return service->stopping && refuse_stopping(error);
    priority_favour_steps(&service->priority);
    reply_created(exchange, &document);
    return true;
}

bool post_controller(Exchange *exchange, Error *error) {
    return idempotency_create(exchange, create_controller, recall_document, error);
}

bool get_controller(Exchange *exchange, Error *error) {
    LiveController *live = registry_find(exchange->service->registry, exchange->arena, exchange->id, error);
    const char *document = live ? live_document(live, exchange->arena, error) : NULL;
    if (!document)
        return false;
    Text *out = &exchange->reply;
    json_begin_object(out, NULL);
    json_string(out, "id", exchange->id);
    json_merge(out, document);
    if (!live_write_recent(live, out, "recent_steps", error))
        return false;
    json_end_object(out);
    return true;
}

bool exclude_steps(Exchange *exchange, bool (*body)(void *exchange, Error *error), Error *error) {
    LiveController *live = registry_find(exchange->service->registry, exchange->arena, exchange->id, error);
    return live && live_exclusively(live, exchange->arena, body, exchange, error);
}

bool delete_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    if (!registry_remove(service->registry, exchange->arena, exchange->id, error))
        return false;
    if (registry_size(service->registry) == 0)
        priority_reset(&service->priority);
    exchange->status = MHD_HTTP_NO_CONTENT;
    return true;
}

bool step_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    LiveController *live = registry_find(service->registry, exchange->arena, exchange->id, error);
    if (!live || !idempotency_read_key(exchange, error))
        return false;
    priority_favour_steps(&service->priority);
    const Reading in = exchange_json(exchange, error);
    if (!in.json || !live_step(live, in, exchange->idempotency, &exchange->reply))
        return false;
    histogram_add(&service->metrics.step_time, clock_seconds() - exchange->start);
    arena_defer(exchange->arena, live_prepare, live);
    return true;
}
