/* /v1/plan and /v1/simulate: a task that runs at once, on its connection's thread, and stores nothing. */
#include "api/export.h"
#include "base/numbers.h"
#include "bounds.h"
#include "http/routes.h"

bool reply_with_csv(Exchange *exchange, const char *result, Error *error) {
    Document document;
    if (!document_parse(exchange->arena, result, &document, error))
        return false;
    if (export_result(&exchange->reply, document.json, error))
        return true;
    exchange->status = MHD_HTTP_NOT_ACCEPTABLE;
    return false;
}

static void end_computation(void *service) {
    ((Service *)service)->computations--;
}

bool compute(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    const int others = service->computations++;
    arena_defer(exchange->arena, end_computation, service);
    if (others >= MAX_RUNNING_REQUESTS)
        return exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS, error,
                               "%d requests are running already; try again, or post a job",
                               MAX_RUNNING_REQUESTS);

    const Reading in = exchange_json(exchange, error);
    const Library library = store_library(&service->store);
    Task task;
    if (!in.json || !task_decode(in, &library, exchange->route->task, &task))
        return false;
    task.time_limit = lesser(task.time_limit, service->options.time_limit);
    Outcome outcome;
    if (!task_run(exchange->arena, &task, (Monitor){.cancelled = &service->stopping}, &outcome, error))
        return service->stopping && exchange_refuse_stopping(exchange, error);
    if (exchange_choose_csv(exchange))
        return reply_with_csv(exchange, text_string(&outcome.result), error);
    exchange->reply = outcome.result;
    return true;
}
