/* A client of the costate daemon: any call, and a typed step for controller loops.
 *
 * A client keeps one connection open, and serves one thread at a time. Nothing here prints, exits or handles
 * signals. A function that fails returns false or NULL, and fills in `error`. In every struct, a member that
 * is left zero takes its default. */
#ifndef COSTATE_CLIENT_H
#define COSTATE_CLIENT_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { COSTATE_ID_SIZE = 72, COSTATE_ETAG_SIZE = 72, COSTATE_MESSAGE_SIZE = 640, COSTATE_NO_TIMEOUT = -1 };

typedef enum {
    COSTATE_ERROR_ARGUMENT = 1, /* nothing was sent */
    COSTATE_ERROR_UNREACHABLE,  /* nothing was sent */
    COSTATE_ERROR_TLS,          /* nothing was sent */
    COSTATE_ERROR_REFUSED,      /* the daemon answered with an error */
    COSTATE_ERROR_TIMEOUT,      /* from here on, the daemon may have acted */
    COSTATE_ERROR_DROPPED,
    COSTATE_ERROR_STOPPED,
    COSTATE_ERROR_REPLY, /* the reply lacks what was asked for */
    COSTATE_ERROR_MEMORY,
} CostateErrorKind;

typedef struct {
    CostateErrorKind kind;
    int http_status; /* of a refusal */
    char message[COSTATE_MESSAGE_SIZE];
    char pointer[256]; /* the field at fault, such as "/state/x"; may be empty */
    char type[64]; /* of a refusal, such as "costate:name_taken": decide by this, and not by the message */
} CostateError;

/* Clients */

typedef struct CostateClient CostateClient;

typedef struct {
    const char *url;     /* http://, https:// or unix:FILE; default $COSTATE_URL, or http://127.0.0.1:8080 */
    const char *token;   /* default $COSTATE_TOKEN */
    const char *ca_file; /* the only certificates to trust; default $COSTATE_CA_FILE, or the system's */
    int timeout_ms;      /* for a whole call; default 30,000, or COSTATE_NO_TIMEOUT */
    int connect_timeout_ms; /* default 3,000 */
} CostateOptions;

/* Copies the options, which may be NULL. The first call connects, and so does any after a lost connection. */
CostateClient *costate_open(const CostateOptions *options, CostateError *error);
void costate_close(CostateClient *client);

/* Calls */

typedef struct {
    const char *method; /* default POST with a body, and GET without */
    const char *path;   /* with any query, percent-encoded: "/v1/jobs?wait=5" */
    const char *body;
    size_t body_size;         /* default strlen(body) */
    const char *content_type; /* default application/json */
    int timeout_ms;           /* default the client's */
    /* The call gives up within a second of this becoming nonzero, as by a signal handler. */
    const volatile sig_atomic_t *stop;
    /* Is given the data of each server-sent event as it arrives. The reply's body is then empty. */
    void (*on_event)(const char *data, void *context);
    void *context;
    /* A reply's `etag`, or "*". The daemon refuses the request unless what it holds matches, or does not. */
    const char *if_match, *if_none_match;
} CostateRequest;

typedef struct {
    int http_status;
    const char *body; /* ends in a NUL, and lasts until the client's next call */
    size_t size;
    char etag[COSTATE_ETAG_SIZE]; /* may be empty */
} CostateReply;

/* Succeeds on a status of 2xx, or 304. If the connection drops, a GET is sent again, and so is a POST that
 * creates something, under one Idempotency-Key. No other request is ever sent twice. */
bool costate_call(CostateClient *client, const CostateRequest *request, CostateReply *reply,
                  CostateError *error);

/* Posts a JSON document to a path such as "/v1/controllers", and gives the new id. */
bool costate_create(CostateClient *client, const char *path, const char *json, char id[COSTATE_ID_SIZE],
                    CostateError *error);

/* Steps */

/* Values by name. It is absent while `names` is NULL. */
typedef struct {
    const char *const *names;
    double *values;
    int count;
    int length; /* for parameters and inputs: if not 0, `values` holds a series this long for each name */
    const double *times; /* NULL for a value per step; else `length` rising times, on the steps' clock */
    bool linear;         /* between those times; else each value holds until the next */
} CostateVector;

/* Pairs an array of names with their values. */
#define COSTATE_VECTOR(names, values) \
    { (names), (values), (int)(sizeof(names) / sizeof *(names)), 0, NULL, false }

typedef struct {
    /* Sent. All must be finite, but NAN is a missing measurement, or removes a final target. */
    CostateVector state, measurements, applied, parameters, inputs, final;
    const double *time; /* default: one step of the plan after the last */
    double deadline_ms; /* for the solver; default the controller's */
    const char *more;   /* a JSON object of any other fields: "{\"prediction\": true}" */
    int timeout_ms;     /* for the round trip; default the client's */

    /* Filled in, and left alone by a step that fails. */
    CostateVector control, estimate, disturbances;
} CostateStep;

typedef enum {
    COSTATE_OPTIMAL,
    COSTATE_APPROXIMATE,
    COSTATE_INACCURATE,
    COSTATE_INFEASIBLE,
    COSTATE_ITERATION_LIMIT,
    COSTATE_TIME_LIMIT,
    COSTATE_DIVERGED,
    COSTATE_FINISHED,
    COSTATE_UNKNOWN_STATUS, /* from a newer daemon */
} CostateStatus;

typedef struct {
    CostateStatus status;
    char reason[COSTATE_MESSAGE_SIZE];  /* may be empty */
    char warning[COSTATE_MESSAGE_SIZE]; /* the first, such as that its changes cannot be stored; mostly empty
                                         */
    double step_time;
    double solve_ms, wait_ms; /* all of the work, and the part that came after the state */
    int iterations;
    bool cold;
    bool limited_by_data; /* a model's range held the plan back; `json` says in which variables */
    const char *json;     /* the whole reply, until the client's next call */
} CostateOutcome;

/* Takes one step of a controller. Success means that there is a control to apply, whatever the status. */
bool costate_step(CostateClient *client, const char *controller_id, const CostateStep *step,
                  CostateOutcome *outcome, CostateError *error);

/* As the daemon spells it: "optimal", "time_limit" and so on. */
const char *costate_status_name(CostateStatus status);

#ifdef __cplusplus
}
#endif

#endif
