#include "remote/agency.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "bounds.h"
#include "common/json_write.h"
#include "jobs/wire.h"

static const double REPORT_SECONDS = 0.25;
/* A silent stream is opened afresh this often: NATS may have lost it, or the daemon have another database. */
enum { QUIET_PULLS = 5 };
/* Writes wait their turn at the daemon's disk. To give up on a lease too soon would strand its job. */
enum { CALL_MS = 3000, STORING_MS = 30000, FETCHING_MS = 600000 };
enum { INTRODUCTION_BYTES = 1 << 20 };

typedef struct {
    CostateClient *client;
    Stream stream;
    int quiet_pulls;
    CostateError failure; /* of its last call that failed */
} Desk;

struct Agency {
    const char *nats_url;
    int desk_count;
    Desk desks[];
};

static bool is_passing(const CostateError *failure) {
    return failure->kind == COSTATE_ERROR_REFUSED ? failure->http_status == 429 || failure->http_status >= 500
                                                  : failure->kind != COSTATE_ERROR_ARGUMENT;
}

/* Closes the body's object and posts it, or gets the path if the body is NULL. The answer's JSON is NULL
 * after a failure, and an empty object if the daemon had nothing to say. */
static Reading call(Desk *desk, Arena *arena, const char *path, Text *body, int timeout_ms, Error *error) {
    static const cJSON NOTHING = {.type = cJSON_Object};
    if (body)
        json_end_object(body);
    const CostateRequest request = {
        .path = path, .body = body ? text_string(body) : NULL, .timeout_ms = timeout_ms};
    CostateReply reply;
    Reading answer = {arena, .error = error};
    json_allocate_in(arena); /* the client parses a refusal with cJSON */
    if (costate_call(desk->client, &request, &reply, &desk->failure))
        answer.json = reply.size ? json_parse(arena, reply.body, reply.size, error) : &NOTHING;
    else
        error_set(error, is_passing(&desk->failure) ? ERROR_RESOURCE : ERROR_INVALID, "%s",
                  desk->failure.message);
    return answer;
}

static const char *path_of(Arena *arena, const Lease *lease, const char *part) {
    return arena_printf(arena, "/v1/jobs/%s/%s", lease->job, part);
}

static Text begin_body(Arena *arena, const Lease *lease) {
    Text body = {.arena = arena};
    json_begin_object(&body, NULL);
    json_string(&body, "lease", lease->token);
    return body;
}

static bool ask_for_stream(Desk *desk, Arena *arena, const char **name, Error *error) {
    static const Field STREAM = {"stream", read_text, .required = true};
    const Reading answer = call(desk, arena, "/v1/queue?version=" COSTATE_VERSION, NULL, CALL_MS, error);
    return answer.json && read_field(answer, &STREAM, name);
}

/* Leaves the lease empty if the job is not queued, or the message is no id at all. */
static bool apply_for(Desk *desk, Arena *arena, const natsMsg *message, Lease *lease, Error *error) {
    Lease wanted = {0};
    snprintf(wanted.job, sizeof wanted.job, "%.*s", natsMsg_GetDataLength(message), natsMsg_GetData(message));
    if (!*wanted.job || wanted.job[strspn(wanted.job, "job_0123456789abcdef")])
        return true;
    const char *path = arena_printf(arena, "%s?version=" COSTATE_VERSION, path_of(arena, &wanted, "lease"));
    Text body = {.arena = arena};
    json_begin_object(&body, NULL);
    const Reading answer = call(desk, arena, path, &body, STORING_MS, error);
    if (!answer.json)
        return false;
    const char *token = cJSON_GetStringValue(json_member(answer.json, "lease"));
    if (token) {
        snprintf(wanted.token, sizeof wanted.token, "%s", token);
        *lease = wanted;
    }
    return true;
}

static void free_message(void *message) {
    natsMsg_Destroy(message);
}

/* Once the lease is granted, the daemon answers for the job, and the stream can forget it. */
static bool pull(Agency *agency, Desk *desk, Arena *arena, Lease *lease, Error *error) {
    const char *name = NULL;
    natsMsg *message;
    if ((!desk->stream.jetstream && !(ask_for_stream(desk, arena, &name, error) &&
                                      stream_open(&desk->stream, agency->nats_url, name, error))) ||
        !stream_pull(&desk->stream, &message, error))
        return false;
    desk->quiet_pulls = message ? 0 : (desk->quiet_pulls + 1);
    if (!message)
        return true;
    arena_defer(arena, free_message, message);
    const bool answered = apply_for(desk, arena, message, lease, error);
    answered ? natsMsg_Ack(message, NULL) : natsMsg_Nak(message, NULL);
    return answered;
}

static bool take(void *context, int number, Arena *arena, Lease *lease, Error *error) {
    Agency *agency = context;
    Desk *desk = &agency->desks[number];
    const bool pulled = pull(agency, desk, arena, lease, error);
    if (!pulled || desk->quiet_pulls == QUIET_PULLS) {
        stream_close(&desk->stream);
        desk->quiet_pulls = 0;
    }
    return pulled;
}

static bool fetch(void *context, int desk, Arena *arena, const Lease *lease, JobInputs *inputs,
                  Error *error) {
    Agency *agency = context;
    const Reading answer =
        call(&agency->desks[desk], arena, path_of(arena, lease, "inputs"), NULL, FETCHING_MS, error);
    return answer.json && read_inputs(answer, inputs);
}

/* Out of touch, a worker carries on: it could do nothing else, and may be back in time. */
static bool report(void *context, int desk, Arena *arena, const Lease *lease, JobProgress progress) {
    Agency *agency = context;
    Text body = begin_body(arena, lease);
    write_progress(&body, progress);
    Error error;
    const Reading answer =
        call(&agency->desks[desk], arena, path_of(arena, lease, "progress"), &body, CALL_MS, &error);
    return !answer.json || cJSON_IsTrue(json_member(answer.json, "wanted"));
}

static bool finish(void *context, int desk, Arena *arena, const Lease *lease, Ending ending, Error *error) {
    Agency *agency = context;
    Text body = begin_body(arena, lease);
    write_ending(&body, ending);
    const int timeout_ms =
        ending.result ? STORING_MS + (int)(1000 * body.size / SLOWEST_BYTES_PER_SECOND) : CALL_MS;
    return call(&agency->desks[desk], arena, path_of(arena, lease, "end"), &body, timeout_ms, error).json !=
           NULL;
}

Employer agency_employer(Agency *agency) {
    return (Employer){agency, REPORT_SECONDS, take, fetch, report, finish};
}

typedef struct {
    Desk *desk;
    Arena *arena;
} Introduction;

static bool introduce(void *context, Error *error) {
    const Introduction *introduction = context;
    return ask_for_stream(introduction->desk, introduction->arena, &(const char *){NULL}, error) ||
           (error->kind == ERROR_RESOURCE && introduction->desk->failure.kind != COSTATE_ERROR_TLS);
}

static bool furnish(Agency *agency, const CostateOptions *daemon, Arena *arena, Error *error) {
    CostateError failure;
    for (Desk *desk = agency->desks; desk < agency->desks + agency->desk_count; desk++)
        if (!(desk->client = costate_open(daemon, &failure)))
            return error_set(error, ERROR_INVALID, "%s", failure.message);
    return arena_try(arena, introduce, &(Introduction){agency->desks, arena}, error);
}

Agency *agency_open(const char *nats_url, const CostateOptions *daemon, int desks, Error *error) {
    Agency *agency = calloc(1, sizeof *agency + (size_t)desks * sizeof(Desk));
    Arena *arena = arena_create(INTRODUCTION_BYTES);
    if (agency)
        *agency = (Agency){nats_url, desks};
    const bool opened = agency && arena ? streams_start(error) && furnish(agency, daemon, arena, error)
                                        : error_set(error, ERROR_RESOURCE, "out of memory");
    arena_destroy(arena);
    if (!opened)
        agency_close(agency);
    return opened ? agency : NULL;
}

void agency_close(Agency *agency) {
    if (!agency)
        return;
    for (Desk *desk = agency->desks; desk < agency->desks + agency->desk_count; desk++) {
        stream_close(&desk->stream);
        costate_close(desk->client);
    }
    streams_stop();
    free(agency);
}
