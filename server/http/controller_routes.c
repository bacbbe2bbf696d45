#include "http/controller_routes.h"

#include "http/document_routes.h"
#include "http/once.h"

static bool create_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    const Reading in = exchange_json(exchange, error);
    NewDocument document;
    if (!in.json)
        return false;
    if (!roster_add(service->roster, in, exchange->receipt, &document))
        return service->stopping && exchange_refuse_stopping(exchange, error);
    priority_urge(&service->priority);
    reply_created(exchange, &document);
    return true;
}

bool post_controller(Exchange *exchange, Error *error) {
    return once_create(exchange, create_controller, recall_document, error);
}

bool get_controller(Exchange *exchange, Error *error) {
    Live *live = roster_find(exchange->service->roster, exchange->arena, exchange->id, error);
    const char *document = live ? live_document(live, exchange->arena, error) : NULL;
    if (document)
        write_with_id(&exchange->reply, exchange->id, document);
    return document != NULL;
}

bool delete_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    if (!roster_remove(service->roster, exchange->arena, exchange->id, error))
        return false;
    if (roster_size(service->roster) == 0)
        priority_relax(&service->priority);
    exchange->status = MHD_HTTP_NO_CONTENT;
    return true;
}

bool step_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    Live *live = roster_find(service->roster, exchange->arena, exchange->id, error);
    if (!live || !once_read_key(exchange, error))
        return false;
    priority_urge(&service->priority);
    const Reading in = exchange_json(exchange, error);
    if (!in.json || !live_step(live, in, exchange->receipt, &exchange->reply))
        return false;
    histogram_add(&service->figures.step_time, clock_seconds() - exchange->start);
    return true;
}
