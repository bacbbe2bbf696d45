#include "http/task_routes.h"

#include <string.h>

#include "base/numbers.h"
#include "bounds.h"
#include "common/csv_export.h"
#include "search/check.h"

/* A table has no place for a status, so a failed plan's controls would look fit to apply. */
static bool check_solved(const cJSON *result, Error *error) {
    const char *status = cJSON_GetStringValue(json_member(result, "status"));
    if (!json_member(result, "method") || !json_member(result, "time") ||
        strcmp(status, PLAN_STATUS_NAMES[PLAN_OPTIMAL]) == 0 ||
        strcmp(status, PLAN_STATUS_NAMES[PLAN_APPROXIMATE]) == 0)
        return true;
    const char *reason = cJSON_GetStringValue(json_member(result, "reason"));
    return problem_set(error, PROBLEM_NO_CSV_FORM,
                       "the plan's status is %s, so it is given only as JSON: %.350s", status,
                       reason ? reason : "it failed");
}

bool reply_with_csv(Exchange *exchange, const char *result, Error *error) {
    Document document;
    if (!document_parse(exchange->arena, result, &document, error) || !check_solved(document.json, error))
        return false;
    return export_result(&exchange->reply, document.json, error) || problem_mark(error, PROBLEM_NO_CSV_FORM);
}

typedef struct {
    Exchange *exchange;
    Task task;
    Outcome outcome;
} DirectTask;

static bool run_task(void *context, Error *error) {
    DirectTask *direct = context;
    const Exchange *exchange = direct->exchange;
    return task_run(exchange->arena, &direct->task, (Monitor){.cancelled = &exchange->peer->gone},
                    &direct->outcome, error);
}

/* Starting a thread costs a small plan much of its time, so the task gets one only if its priority is sure to
 * be lowered. If that happens to the connection's own thread, the connection closes after this reply. */
static bool run_at_low_priority(DirectTask *direct, Error *error) {
    Exchange *exchange = direct->exchange;
    Priority *priority = &exchange->service->priority;
    const Computation computation = {exchange->arena, run_task, direct};
    return priority_favours_steps(priority)
               ? priority_run_apart(priority, computation, error)
               : priority_run_here(priority, computation, &exchange->closes, error);
}

static bool answer(void *context, Error *error) {
    Exchange *exchange = context;
    Service *service = exchange->service;
    const Reading in = exchange_json(exchange, error);
    const Library library = store_library(&service->store);
    DirectTask direct = {.exchange = exchange};
    Task *task = &direct.task;
    if (!in.json || !task_decode(in, &library, exchange->route->task, task) ||
        (task->type->check_direct && !task->type->check_direct(task->request, error)))
        return false;
    task->time_limit = lesser(task->time_limit, service->options.time_limit);
    if (!run_at_low_priority(&direct, error))
        return service->stopping && refuse_stopping(error);
    histogram_add(&service->metrics.solve_time[task_type_index(task->type->name)],
                  clock_seconds() - exchange->start);
    if (exchange_choose_csv(exchange))
        return reply_with_csv(exchange, text_string(&direct.outcome.result), error);
    exchange->reply = direct.outcome.result;
    return true;
}

/* Only the computing counts towards MAX_RUNNING_REQUESTS, not a client's slow reading of the result. */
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
