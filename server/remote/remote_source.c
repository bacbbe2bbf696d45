#include "remote/remote_source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "bounds.h"
#include "common/json_write.h"
#include "jobs/worker_protocol.h"

/* Trades how soon a cancellation is noticed against the daemon's load, which docs/scaling.md measures. */
static const double REPORT_SECONDS = 0.25;
/* After this many pulls without a job, the stream is opened afresh: NATS may have lost it, or the daemon have
 * another database. */
enum { MAX_EMPTY_PULLS = 5 };
/* Time-outs. A call that stores may queue for the daemon's disk, and giving up on a lease that was granted
 * leaves its job idle until that expires. Inputs can be large, so fetching gets the longest. */
enum { CALL_MS = 3000, STORING_MS = 30000, FETCHING_MS = 600000 };
enum { HANDSHAKE_BYTES = 1 << 20 }; /* the arena's budget for one short reply */

typedef struct {
    CostateClient *client;
    JobStream stream;
    int empty_pulls;
    CostateError failure; /* of its last call that failed */
} RemoteSlot;

struct RemoteSource {
    const char *nats_url;
    int slot_count;
    RemoteSlot slots[];
};

static bool is_transient(const CostateError *failure) {
    return failure->kind == COSTATE_ERROR_REFUSED ? failure->http_status == 429 || failure->http_status >= 500
                                                  : failure->kind != COSTATE_ERROR_ARGUMENT;
}

/* Closes the body's object and posts it, or gets the path if the body is NULL. The answer's JSON is NULL
 * after a failure, and an empty object if the daemon had nothing to say. */
static Reading call(RemoteSlot *slot, Arena *arena, const char *path, Text *body, int timeout_ms,
                    Error *error) {
    static const cJSON NOTHING = {.type = cJSON_Object};
    if (body)
        json_end_object(body);
    const CostateRequest request = {
        .path = path, .body = body ? text_string(body) : NULL, .timeout_ms = timeout_ms};
    CostateReply reply;
    Reading answer = {arena, .error = error};
    json_allocate_in(arena); /* the client parses a refusal with cJSON */
    if (costate_call(slot->client, &request, &reply, &slot->failure))
        answer.json = reply.size ? json_parse(arena, reply.body, reply.size, error) : &NOTHING;
    else
        error_set(error, is_transient(&slot->failure) ? ERROR_RESOURCE : ERROR_INVALID, "%s",
                  slot->failure.message);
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

static bool ask_for_stream(RemoteSlot *slot, Arena *arena, const char **name, Error *error) {
    static const Field STREAM = {"stream", read_text, .required = true};
    const Reading answer = call(slot, arena, "/v1/queue?version=" COSTATE_VERSION, NULL, CALL_MS, error);
    return answer.json && read_field(answer, &STREAM, name);
}

/* Leaves the lease empty if the job is not queued, or the message is no id at all. */
static bool request_lease(RemoteSlot *slot, Arena *arena, const natsMsg *message, Lease *lease,
                          Error *error) {
    Lease wanted = {0};
    snprintf(wanted.job, sizeof wanted.job, "%.*s", natsMsg_GetDataLength(message), natsMsg_GetData(message));
    if (!*wanted.job || wanted.job[strspn(wanted.job, "job_0123456789abcdef")])
        return true;
    const char *path = arena_printf(arena, "%s?version=" COSTATE_VERSION, path_of(arena, &wanted, "lease"));
    Text body = {.arena = arena};
    json_begin_object(&body, NULL);
    const Reading answer = call(slot, arena, path, &body, STORING_MS, error);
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

/* Once the lease is granted, the daemon is responsible for the job, and the stream can forget it. */
static bool pull(RemoteSource *remote, RemoteSlot *slot, Arena *arena, Lease *lease, Error *error) {
    const char *name = NULL;
    natsMsg *message;
    if ((!slot->stream.jetstream && !(ask_for_stream(slot, arena, &name, error) &&
                                      stream_open(&slot->stream, remote->nats_url, name, error))) ||
        !stream_pull(&slot->stream, &message, error))
        return false;
    slot->empty_pulls = message ? 0 : (slot->empty_pulls + 1);
    if (!message)
        return true;
    arena_defer(arena, free_message, message);
    const bool answered = request_lease(slot, arena, message, lease, error);
    answered ? natsMsg_Ack(message, NULL) : natsMsg_Nak(message, NULL);
    return answered;
}

static bool take(void *context, int number, Arena *arena, Lease *lease, Error *error) {
    RemoteSource *remote = context;
    RemoteSlot *slot = &remote->slots[number];
    const bool pulled = pull(remote, slot, arena, lease, error);
    if (!pulled || slot->empty_pulls == MAX_EMPTY_PULLS) {
        stream_close(&slot->stream);
        slot->empty_pulls = 0;
    }
    return pulled;
}

static bool fetch(void *context, int slot, Arena *arena, const Lease *lease, JobInputs *inputs,
                  Error *error) {
    RemoteSource *remote = context;
    const Reading answer =
        call(&remote->slots[slot], arena, path_of(arena, lease, "inputs"), NULL, FETCHING_MS, error);
    return answer.json && read_inputs(answer, inputs);
}

/* If the daemon does not answer, the worker carries on: it may be back before the lease ends. */
static bool report(void *context, int slot, Arena *arena, const Lease *lease, JobProgress progress) {
    RemoteSource *remote = context;
    Text body = begin_body(arena, lease);
    write_progress(&body, progress);
    Error error;
    const Reading answer =
        call(&remote->slots[slot], arena, path_of(arena, lease, "progress"), &body, CALL_MS, &error);
    return !answer.json || cJSON_IsTrue(json_member(answer.json, "wanted"));
}

static bool finish(void *context, int slot, Arena *arena, const Lease *lease, JobCompletion completion,
                   Error *error) {
    RemoteSource *remote = context;
    Text body = begin_body(arena, lease);
    write_completion(&body, completion);
    const int timeout_ms =
        completion.result ? STORING_MS + (int)(1000 * body.size / SLOWEST_BYTES_PER_SECOND) : CALL_MS;
    return call(&remote->slots[slot], arena, path_of(arena, lease, "end"), &body, timeout_ms, error).json !=
           NULL;
}

JobSource remote_job_source(RemoteSource *remote) {
    return (JobSource){remote, REPORT_SECONDS, take, fetch, report, finish};
}

typedef struct {
    RemoteSlot *slot;
    Arena *arena;
} Handshake;

static bool shake_hands(void *context, Error *error) {
    const Handshake *handshake = context;
    return ask_for_stream(handshake->slot, handshake->arena, &(const char *){NULL}, error) ||
           (error->kind == ERROR_RESOURCE && handshake->slot->failure.kind != COSTATE_ERROR_TLS);
}

static bool open_slots(RemoteSource *remote, const CostateOptions *daemon, Arena *arena, Error *error) {
    CostateError failure;
    for (RemoteSlot *slot = remote->slots; slot < remote->slots + remote->slot_count; slot++)
        if (!(slot->client = costate_open(daemon, &failure)))
            return error_set(error, ERROR_INVALID, "%s", failure.message);
    return arena_try(arena, shake_hands, &(Handshake){remote->slots, arena}, error);
}

RemoteSource *remote_source_open(const char *nats_url, const CostateOptions *daemon, int slots,
                                 Error *error) {
    RemoteSource *remote = calloc(1, sizeof *remote + (size_t)slots * sizeof(RemoteSlot));
    Arena *arena = arena_create(HANDSHAKE_BYTES);
    if (remote)
        *remote = (RemoteSource){nats_url, slots};
    const bool opened =
        remote && arena ? streams_start(daemon->ca_file, error) && open_slots(remote, daemon, arena, error)
                        : error_set(error, ERROR_RESOURCE, "out of memory");
    arena_destroy(arena);
    if (!opened)
        remote_source_close(remote);
    return opened ? remote : NULL;
}

void remote_source_close(RemoteSource *remote) {
    if (!remote)
        return;
    for (RemoteSlot *slot = remote->slots; slot < remote->slots + remote->slot_count; slot++) {
        stream_close(&slot->stream);
        costate_close(slot->client);
    }
    streams_stop();
    free(remote);
}
