#include "http/task_routes.h"

#include "base/numbers.h"
#include "bounds.h"
#include "common/csv_export.h"

bool reply_with_csv(Exchange *exchange, const char *result, Error *error) {
    Document document;
    if (!document_parse(exchange->arena, result, &document, error))
        return false;
    if (export_result(&exchange->reply, document.json, error))
        return true;
    exchange->status = MHD_HTTP_NOT_ACCEPTABLE;
    return false;
}

typedef struct {
    Exchange *exchange;
    Task task;
    Outcome outcome;
} Solve;

static bool run_task(void *context, Error *error) {
    Solve *solve = context;
    const Exchange *exchange = solve->exchange;
    return task_run(exchange->arena, &solve->task, (Monitor){.cancelled = &exchange->caller->gone},
                    &solve->outcome, error);
}

/* A thread of its own costs a small plan much of its time, so it gets one only when it is sure to yield. If
 * the connection's thread has to yield after all, it ends with this reply. */
static bool run_after_steps(Solve *solve, Error *error) {
    Exchange *exchange = solve->exchange;
    Priority *priority = &exchange->service->priority;
    const Computation computation = {exchange->arena, run_task, solve};
    return priority_is_urgent(priority) ? priority_run_apart(priority, computation, error)
                                        : priority_run_here(priority, computation, &exchange->closes, error);
}

static bool answer(void *context, Error *error) {
    Exchange *exchange = context;
    Service *service = exchange->service;
    const Reading in = exchange_json(exchange, error);
    const Library library = store_library(&service->store);
    Solve solve = {.exchange = exchange};
    Task *task = &solve.task;
    if (!in.json || !task_decode(in, &library, exchange->route->task, task) ||
        (task->type->check_direct && !task->type->check_direct(task->request, error)))
        return false;
    task->time_limit = lesser(task->time_limit, service->options.time_limit);
    if (!run_after_steps(&solve, error))
        return service->stopping && exchange_refuse_stopping(exchange, error);
    histogram_add(&service->figures.solve_time[task_type_index(task->type->name)],
                  clock_seconds() - exchange->start);
    if (exchange_choose_csv(exchange))
        return reply_with_csv(exchange, text_string(&solve.outcome.result), error);
    exchange->reply = solve.outcome.result;
    return true;
}

/* A client that is slow to read its result holds no place. */
bool compute(Exchange *exchange, Error *error) {
    Service *service = exchange->service;
    const bool answered =
        service->computations++ < MAX_RUNNING_REQUESTS
            ? arena_try(exchange->arena, answer, exchange, error)
            : error_set(error, ERROR_BUSY, "%d requests are running already; try again, or post a job",
                        MAX_RUNNING_REQUESTS);
    service->computations--;
    return answered;
}
