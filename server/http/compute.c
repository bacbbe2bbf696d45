/* /v1/plan and /v1/simulate: a task that runs at once, on its connection's thread, and stores nothing. */
#include <poll.h>

#include "api/export.h"
#include "api/law.h"
#include "base/numbers.h"
#include "bounds.h"
#include "http/routes.h"

static const double WATCH_SECONDS = 0.1;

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

typedef struct {
    const Exchange *exchange;
    double next_look;
    atomic_bool abandoned;
} Watch;

static bool client_has_gone(const Exchange *exchange) {
    struct pollfd client = {
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        POLLRDHUP, 0};
    return poll(&client, 1, 0) > 0;
}

static void look_for_client(void *context, const Progress *progress) {
    (void)progress;
    Watch *watch = context;
    const double now = clock_seconds();
    if (now < watch->next_look)
        return;
    watch->next_look = now + WATCH_SECONDS;
    if (watch->exchange->service->stopping || client_has_gone(watch->exchange))
        watch->abandoned = true;
}

/* Only a plan reports often enough to be stopped through its reports. */
static bool run_watched(Exchange *exchange, const Task *task, Outcome *outcome, Error *error) {
    Watch watch = {exchange, .next_look = exchange->start + WATCH_SECONDS};
    const Monitor monitor =
        task->type == &PLAN_TASK
            ? (Monitor){.cancelled = &watch.abandoned, .report = look_for_client, .context = &watch}
            : (Monitor){.cancelled = &exchange->service->stopping};
    return task_run(exchange->arena, task, monitor, outcome, error);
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
    if (!in.json || !task_decode(in, &library, exchange->route->task, &task) ||
        !check_stores_no_policy(&task, error))
        return false;
    task.time_limit = lesser(task.time_limit, service->options.time_limit);
    Outcome outcome;
    if (!run_watched(exchange, &task, &outcome, error))
        return service->stopping && exchange_refuse_stopping(exchange, error);
    if (exchange_choose_csv(exchange))
        return reply_with_csv(exchange, text_string(&outcome.result), error);
    exchange->reply = outcome.result;
    return true;
}
