/* Which handler serves which method and path, and with which query parameters. */
#pragma once

#include "api/task.h"
#include "http/exchange.h"

struct Route {
    const char *method;
    const char *pattern; /* '*' stands for an id */
    Handler *handle;
    Fields query;
    const TaskType *task; /* for compute() */
    DocumentKind kind;    /* for the handlers of documents */
    bool is_public;       /* its path is served without the token */
    bool is_frequent;     /* so that it is logged only when it is refused */
    bool takes_results;   /* which may be far larger than requests */
};

/* Sets the exchange's route, id and query. */
bool route_find(Exchange *exchange, Error *error);
/* The first route with that path, for what must be known before the body is read. Never NULL. */
const Route *route_for_path(const char *path);

/* compute.c */
Handler compute;
/* Makes the CSV form of a JSON result the reply. */
bool reply_with_csv(Exchange *exchange, const char *result, Error *error);

/* document_routes.c */
Handler list_documents, get_document, post_document, put_system, delete_document;
/* For once_create(). */
Handler recall_document;
void write_with_id(Text *out, const char *id, const char *members);
/* Makes the reply that of a new document. */
void reply_created(Exchange *exchange, const NewDocument *document);

/* controller_routes.c */
Handler post_controller, get_controller, delete_controller, step_controller;

/* policy_routes.c */
Handler ask_policy;

/* job_routes.c */
Handler list_jobs, get_job, post_job, cancel_job, delete_job;
void write_job(Text *out, const Job *job, JobProgress progress);
void add_jobs(Exchange *exchange, Jobs jobs);

/* batch_routes.c */
Handler list_batches, get_batch, post_batch, cancel_batch, delete_batch;

/* worker_routes.c */
Handler describe_queue, lease_job, get_job_inputs, report_job, end_job;

/* daemon_routes.c */
Handler report_health, describe_api;

/* metrics_routes.c */
Handler report_metrics;

/* page_routes.c */
Handler get_page_file;

/* events.c */
Handler stream_events;
