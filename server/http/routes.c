#include "http/routes.h"

#include <stdio.h>
#include <string.h>

#include "bounds.h"
#include "format/cell.h"
#include "http/batch_routes.h"
#include "http/controller_routes.h"
#include "http/daemon_routes.h"
#include "http/document_routes.h"
#include "http/event_routes.h"
#include "http/job_routes.h"
#include "http/metrics_routes.h"
#include "http/page_routes.h"
#include "http/policy_routes.h"
#include "http/task_routes.h"
#include "http/worker_routes.h"

enum { DEFAULT_PAGE_ITEMS = 100 };

static const char *const FORMAT_NAMES[] = {"json", "csv"};
static const char *const DETAIL_NAMES[] = {"results", "jobs", "counts"};
static const char *const DECIMAL_MARK_NAMES[] = {"point", "comma"};
static const char *const DATE_ORDER_NAMES[] = {"day_first", "month_first", "year_first", "serial", "numbers"};
static const char *const CLOCK_FORM_NAMES[] = {"hours_minutes", "minutes_seconds"};

#define FORMAT \
    { "format", read_choice, AT(Query, format), CHOICES(FORMAT_NAMES) }
#define WAIT \
    { "wait", read_number, AT(Query, wait), .max = 1e9 }
#define LIMIT \
    { "limit", read_int, AT(Query, limit), .min = 1, .max = MAX_PAGE_ITEMS }
#define CURSOR \
    { "cursor", read_uint64, AT(Query, cursor) }

static const Field DOWNLOAD[] = {FORMAT};
static const Field NEW_JOB[] = {WAIT};
static const Field JOB[] = {WAIT, FORMAT};
static const Field BATCH[] = {WAIT, {"detail", read_choice, AT(Query, detail), CHOICES(DETAIL_NAMES)}};
static const Field WORKER[] = {{"version", read_text, AT(Query, version)}};
static const Field PAGE[] = {LIMIT, CURSOR};
static const Field JOB_PAGE[] = {
    LIMIT, CURSOR, {"state", read_choice, AT(Query, state), CHOICES(JOB_STATE_NAMES)}};
static const Field UPLOAD[] = {
    {"name", read_text, AT(Query, name), .max = MAX_LABEL_BYTES},
    {"decimal", read_choice, AT(Query, decimal_mark), CHOICES(DECIMAL_MARK_NAMES)},
    {"dates", read_choice, AT(Query, date_order), CHOICES(DATE_ORDER_NAMES)},
    {"clock", read_choice, AT(Query, clock_form), CHOICES(CLOCK_FORM_NAMES)},
};

#define QUERY(fields) .query = {(fields), COUNT_OF(fields)}

/* Only the full token may call a route, unless its row opens it to others. */
static const Route ROUTES[] = {
    {"POST", "/v1/controllers/*/step", step_controller, .open_to = STEPPERS, .is_frequent = true},
    {"GET", "/v1/controllers", list_documents, QUERY(PAGE), .kind = DOCUMENT_CONTROLLER, .open_to = READERS},
    {"POST", "/v1/controllers", post_controller, .kind = DOCUMENT_CONTROLLER},
    {"GET", "/v1/controllers/*", get_controller, .open_to = READERS},
    {"DELETE", "/v1/controllers/*", delete_controller, .exclude = exclude_steps},

    {"POST", "/v1/plan", compute, QUERY(DOWNLOAD), .task = &PLAN_TASK},
    {"POST", "/v1/simulate", compute, QUERY(DOWNLOAD), .task = &SIMULATE_TASK},
    {"POST", "/v1/curve", compute, .task = &CURVE_TASK},
    {"POST", "/v1/vector_field", compute, .task = &FIELD_TASK},

    {"GET", "/v1/jobs", list_jobs, QUERY(JOB_PAGE), .open_to = READERS},
    {"POST", "/v1/jobs", post_job, QUERY(NEW_JOB)},
    {"GET", "/v1/jobs/*", get_job, QUERY(JOB), .open_to = READERS},
    {"DELETE", "/v1/jobs/*", .handle = delete_job},
    {"POST", "/v1/jobs/*/cancel", .handle = cancel_job},
    {"GET", "/v1/jobs/*/events", stream_events, .open_to = READERS},

    {"GET", "/v1/batches", list_batches, QUERY(PAGE), .open_to = READERS},
    {"POST", "/v1/batches", post_batch, QUERY(BATCH)},
    {"GET", "/v1/batches/*", get_batch, QUERY(BATCH), .open_to = READERS},
    {"DELETE", "/v1/batches/*", .handle = delete_batch},
    {"POST", "/v1/batches/*/cancel", cancel_batch, QUERY(BATCH)},

    {"GET", "/v1/queue", describe_queue, QUERY(WORKER), .is_frequent = true},
    {"POST", "/v1/jobs/*/lease", lease_job, QUERY(WORKER), .is_frequent = true},
    {"GET", "/v1/jobs/*/inputs", get_job_inputs, .is_frequent = true},
    {"POST", "/v1/jobs/*/progress", report_job, .is_frequent = true},
    {"POST", "/v1/jobs/*/end", end_job, .is_frequent = true, .takes_results = true},

    {"GET", "/v1/systems", list_documents, QUERY(PAGE), .kind = DOCUMENT_SYSTEM, .open_to = READERS},
    {"POST", "/v1/systems", post_document, .kind = DOCUMENT_SYSTEM},
    {"GET", "/v1/systems/*", get_document, .kind = DOCUMENT_SYSTEM, .open_to = READERS},
    {"PUT", "/v1/systems/*", put_system, .kind = DOCUMENT_SYSTEM},
    {"DELETE", "/v1/systems/*", delete_document, .kind = DOCUMENT_SYSTEM},

    {"GET", "/v1/datasets", list_documents, QUERY(PAGE), .kind = DOCUMENT_DATASET, .open_to = READERS},
    {"POST", "/v1/datasets", post_document, QUERY(UPLOAD), .kind = DOCUMENT_DATASET},
    {"GET", "/v1/datasets/*", get_document, QUERY(DOWNLOAD), .kind = DOCUMENT_DATASET, .open_to = READERS},
    {"DELETE", "/v1/datasets/*", delete_document, .kind = DOCUMENT_DATASET},

    {"GET", "/v1/models", list_documents, QUERY(PAGE), .kind = DOCUMENT_MODEL, .open_to = READERS},
    {"POST", "/v1/models", post_document, .kind = DOCUMENT_MODEL},
    {"GET", "/v1/models/*", get_document, .kind = DOCUMENT_MODEL, .open_to = READERS},
    {"DELETE", "/v1/models/*", delete_document, .kind = DOCUMENT_MODEL},

    {"GET", "/v1/policies", list_documents, QUERY(PAGE), .kind = DOCUMENT_POLICY, .open_to = READERS},
    {"GET", "/v1/policies/*", get_document, .kind = DOCUMENT_POLICY, .open_to = READERS},
    {"DELETE", "/v1/policies/*", delete_document, .kind = DOCUMENT_POLICY},
    {"POST", "/v1/policies/*/control", ask_policy, .open_to = STEPPERS, .is_frequent = true},

    {"GET", "/healthz", report_health, .open_to = ANYONE},
    {"GET", "/metrics", report_metrics, .open_to = READERS},
    {"GET", "/openapi.json", describe_api, .open_to = READERS | STEPPERS},
    {"GET", "/", get_page_file, .open_to = ANYONE},
    {"GET", "/static/*", get_page_file, .open_to = ANYONE},
};

static bool path_matches(const char *pattern, const char *path) {
    for (; *pattern; pattern++) {
        const size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        path += length;
    }
    return *path == '\0';
}

const Route *route_sibling(const Route *route, const char *method) {
    for (const Route *other = ROUTES; other < ROUTES + COUNT_OF(ROUTES); other++)
        if (strcmp(other->pattern, route->pattern) == 0 && strcmp(other->method, method) == 0)
            return other;
    return NULL;
}

bool route_is_item(const Route *route) {
    return route->pattern[strlen(route->pattern) - 1] == '*';
}

static const char *id_in(Arena *arena, const char *pattern, const char *path) {
    const char *star = strchr(pattern, '*');
    if (!star)
        return NULL;
    const char *id = path + (star - pattern);
    return arena_printf(arena, "%.*s", (int)strcspn(id, "/"), id);
}

static bool refuse_route(Exchange *exchange, Error *error) {
    if (*exchange->allowed)
        return problem_set(error, PROBLEM_METHOD_NOT_ALLOWED, "%.100s takes %s, not %.20s", exchange->path,
                           exchange->allowed, exchange->method);
    const char *closest =
        names_closest((Names){&ROUTES[0].pattern, sizeof *ROUTES, COUNT_OF(ROUTES)}, exchange->path);
    if (closest && !strchr(closest, '*'))
        return error_set(error, ERROR_NOT_FOUND, "there is no %.100s; did you mean %s?", exchange->path,
                         closest);
    return error_set(error, ERROR_NOT_FOUND, "there is no %.100s; /openapi.json lists all that there is",
                     exchange->path);
}

typedef struct {
    Exchange *exchange;
    Error *error;
    unsigned seen; /* a bit per field */
    bool refused;
} QueryReading;

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value) {
    (void)kind;
    QueryReading *reading = context;
    Exchange *exchange = reading->exchange;
    const Fields fields = exchange->route->query;
    const int index =
        names_require(NAMES(fields.items, fields.count), name, "query parameter", reading->error);
    if (index >= 0 && reading->seen & 1U << index) {
        error_set(reading->error, ERROR_INVALID, "the query gives '%s' twice; keep one", name);
    } else if (index >= 0 && read_field_from_text(&fields.items[index], value ? value : "", &exchange->query,
                                                  reading->error)) {
        reading->seen |= 1U << index;
        return MHD_YES;
    }
    reading->refused = true;
    return MHD_NO;
}

static bool read_query(Exchange *exchange, Error *error) {
    exchange->query = (Query){.format = FORMAT_UNSTATED,
                              .limit = DEFAULT_PAGE_ITEMS,
                              .state = JOB_STATE_COUNT,
                              .decimal_mark = CONVENTION_UNKNOWN,
                              .date_order = CONVENTION_UNKNOWN,
                              .clock_form = CONVENTION_UNKNOWN};
    QueryReading reading = {exchange, .error = error};
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, read_parameter, &reading);
    return !reading.refused || problem_mark(error, PROBLEM_BAD_QUERY);
}

void route_find(Exchange *exchange) {
    /* libmicrohttpd answers HEAD by leaving out the body. */
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
    for (const Route *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        if (!path_matches(route->pattern, exchange->path))
            continue;
        if (strcmp(route->method, method) == 0) {
            exchange->route = route;
            return;
        }
        const size_t used = strlen(exchange->allowed);
        snprintf(exchange->allowed + used, sizeof exchange->allowed - used, "%s%s", used ? ", " : "",
                 route->method);
    }
}

bool route_read_url(Exchange *exchange, Error *error) {
    if (!exchange->route)
        return refuse_route(exchange, error);
    exchange->id = id_in(exchange->arena, exchange->route->pattern, exchange->path);
    return read_query(exchange, error);
}
