/* One request and its reply, as the handlers see them. */
#pragma once

#include <microhttpd.h>
#include <stdint.h>

#include "common/problem.h"
#include "control/registry.h"
#include "http/access.h"
#include "http/watchdog.h"
#include "jobs/queue.h"
#include "options.h"
#include "runtime/priority.h"

typedef struct {
    atomic_ulong replies[600]; /* by status */
    Histogram solve_time[TASK_TYPE_COUNT], step_time;
} RequestMetrics;

/* What all requests share. */
typedef struct {
    Options options;
    SharedBudget request_memory;
    Tokens tokens;
    Store store;
    Queue *queue;
    ControllerRegistry *registry;
    Priority priority;
    Admission admission;
    Watchdog watchdog;
    RequestMetrics metrics;
    atomic_bool stopping;
    atomic_int exchanges, computations; /* in progress */
} Service;

typedef enum { FORMAT_UNSTATED = -1, FORMAT_JSON, FORMAT_CSV } Format;

typedef enum { DETAIL_RESULTS, DETAIL_JOBS, DETAIL_COUNTS } Detail; /* of a batch */

/* Every query parameter that some route takes. */
typedef struct {
    double wait;
    int format; /* a Format */
    int limit;
    uint64_t cursor;
    int state; /* a JobState */
    const char *name, *version;
    int detail; /* a Detail */
    int decimal_mark, date_order, clock_form;
} Query;

typedef struct Route Route;

typedef struct {
    Service *service;
    struct MHD_Connection *connection;
    Peer *peer;
    Arena *arena; /* lasts until the reply has been sent */
    const char *method, *path;
    double start;

    TokenScope scope;
    const Route *route; /* NULL if there is none */
    const char *id;     /* from the path */
    Query query;
    Text body;
    IdempotencyKey idempotency;

    unsigned status;             /* 0 until it is decided */
    const char *content_type;    /* NULL for JSON */
    const char *location;        /* may be NULL */
    const char *etag;            /* may be NULL */
    const char *security_policy; /* may be NULL */
    char allowed[32];            /* for a 405 */
    bool closes;                 /* the connection, after the reply */
    Text reply;
    struct MHD_Response *stream; /* in place of `reply` */
} Exchange;

/* Fills in the reply, or returns false for a problem reply. Runs under arena_try(). */
typedef bool Handler(Exchange *exchange, Error *error);

/* Runs `body` under arena_try(), while nothing else can change what the exchange's path names. */
typedef bool Exclusion(Exchange *exchange, bool (*body)(void *exchange, Error *error), Error *error);

/* Who may call a route, besides the bearer of the full token. */
enum { READERS = 1 << SCOPE_READ, STEPPERS = 1 << SCOPE_STEP, ANYONE = READERS | STEPPERS | 1 << SCOPE_NONE };

/* A row of the table in routes.c. */
struct Route {
    const char *method;
    const char *pattern; /* '*' stands for an id */
    Handler *handle;
    Fields query;
    const TaskType *task; /* for compute() */
    DocumentKind kind;    /* for the handlers of documents */
    unsigned open_to;
    Exclusion *exclude; /* for a conditional write, if more than the database can change it */
    bool is_frequent;   /* so that it is logged only when it is refused */
    bool takes_results; /* which may be far larger than requests */
};

/* NULL when absent. */
const char *exchange_header(const Exchange *exchange, const char *name);
/* Parses the body. The reading's JSON is NULL on error. */
Reading exchange_json(Exchange *exchange, Error *error);
/* For a body that may be CSV or JSON: its character set if it is CSV, and else NULL. */
const char *exchange_csv_charset(Exchange *exchange);
/* Returns false. */
bool refuse_stopping(Error *error);

/* For a reply that is the resource just as GET gives it. */
void exchange_tag_reply(Exchange *exchange);

/* For libmicrohttpd's time-out, which ends a reply that has stalled. */
unsigned service_idle_seconds(const Service *service);
/* Starts the time-outs within which the client must read a reply of so many bytes. */
void exchange_await_client(const Exchange *exchange, size_t bytes);

/* The wait that the query asks for. */
Wait exchange_wait(const Exchange *exchange);

/* Whether the client asked for CSV, and if so, marks the reply as such. */
bool exchange_choose_csv(Exchange *exchange);

/* A list is `{"items": [...], "next": cursor}`. Write the items between these two. */
Page exchange_page(Exchange *exchange);
void exchange_begin_list(Exchange *exchange);
void exchange_end_list(Exchange *exchange, Page page);
