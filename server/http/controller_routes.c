/* /v1/controllers, but for the list, which is that of any documents. */
#include "http/routes.h"

bool post_controller(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    const Reading in = exchange_json(exchange, error);
    NewDocument document;
    if (!in.json)
        return false;
    if (!roster_add(service->roster, in, &document))
        return service->stopping && exchange_refuse_stopping(exchange, error);
    pool_yield(service->pool);
    write_receipt(exchange, &document);
    exchange->status = MHD_HTTP_CREATED;
    return true;
}

bool get_controller(Exchange *exchange, Error *error) {
    Live *live = roster_find(exchange->service->roster, exchange->arena, exchange->id, error);
    const char *document = live ? live_document(live, exchange->arena, error) : NULL;
    if (document)
        write_with_id(&exchange->reply, exchange->id, document);
    return document != NULL;
}

bool delete_controller(Exchange *exchange, Error *error) {
    exchange->status = MHD_HTTP_NO_CONTENT;
    return roster_remove(exchange->service->roster, exchange->arena, exchange->id, error);
}

bool step_controller(Exchange *exchange, Error *error) {
    exchange->unlogged = true;
    Live *live = roster_find(exchange->service->roster, exchange->arena, exchange->id, error);
    if (!live)
        return false;
    const Reading in = exchange_json(exchange, error);
    return in.json && live_step(live, in, &exchange->reply);
}
