#include "http/server.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bounds.h"
#include "http/caller.h"
#include "http/framing.h"
#include "http/mhd_log.h"
#include "http/preconditions.h"
#include "http/reply.h"
#include "http/routes.h"
#include "runtime/log.h"
#include "runtime/process.h"

enum { DRAIN_SECONDS = 2 }; /* for replies to leave at a stop; well within Docker's 10 s before it kills */

/* An exchange, with what only this file needs. */
typedef struct {
    Exchange exchange;
    /* For the log: libmicrohttpd may reuse the request's memory before the call ends. */
    char method[16], path[128];
    size_t received;
    bool refused; /* the rest of the body is being discarded, so that the client can hear why */
    Error error;  /* its kind is ERROR_NONE if there was none */
} HttpCall;

static void note_connection(void *context, struct MHD_Connection *connection, void **slot,
                            enum MHD_ConnectionNotificationCode event) {
    Service *service = context;
    Peer *peer = *slot;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        if ((*slot = peer = watchdog_add(&service->watchdog, socket)))
            admission_enter(&service->admission, &peer->ticket, socket, caller_address(connection));
        else
            shutdown(socket, SHUT_RDWR);
    } else if (peer) {
        admission_leave(&service->admission, &peer->ticket);
        watchdog_remove(&service->watchdog, peer);
    }
}

static bool check_body_size(const Exchange *exchange, size_t size, Error *error) {
    const size_t limit =
        exchange->route && exchange->route->takes_results ? MAX_RESULT_BYTES : MAX_BODY_BYTES;
    return size <= limit || problem_set(error, PROBLEM_BODY_TOO_LARGE,
                                        "the body is larger than the limit of %zu MB; split it", limit >> 20);
}

/* Only GET is open to anyone, so nobody can hold the requests' memory without a token. */
static bool keeps_body(const Exchange *exchange) {
    return strcmp(exchange->route->method, "GET") != 0;
}

/* What can be refused from the headers alone, before any of the body is read. */
static bool admit(void *context, Error *error) {
    Exchange *exchange = context;
    if (exchange->service->stopping)
        return refuse_stopping(error);
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const size_t size = length ? strtoull(length, NULL, 10) : 0;
    route_find(exchange);
    if (!check_body_size(exchange, size, error) || !caller_check(exchange, error) ||
        !route_read_url(exchange, error))
        return false;
    if (keeps_body(exchange))
        text_reserve(&exchange->body, size);
    return true;
}

/* A reply to the headers closes the connection, and a client that is still sending may miss it. So the body
 * is read to its end first, unless it is too large or the client has sent Expect. */
static bool must_hang_up(const HttpCall *call) {
    return problem_of(&call->error) == PROBLEM_BODY_TOO_LARGE ||
           exchange_header(&call->exchange, MHD_HTTP_HEADER_EXPECT);
}

static enum MHD_Result begin_call(Service *service, struct MHD_Connection *connection, const char *method,
                                  const char *path, void **state) {
    HttpCall *call = malloc(sizeof *call);
    Arena *arena = arena_create(service->request_memory.budget);
    Peer *peer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!call || !arena || !peer) {
        free(call);
        arena_destroy(arena);
        return MHD_NO;
    }
    arena_share(arena, &service->request_memory);
    watchdog_arm(&service->watchdog, peer, 0);
    *call = (HttpCall){.exchange = {service, connection, peer, arena, method, path, clock_seconds(),
                                    .scope = SCOPE_NONE, .body.arena = arena, .reply.arena = arena}};
    snprintf(call->method, sizeof call->method, "%s", method);
    snprintf(call->path, sizeof call->path, "%s", path);
    *state = call;
    service->exchanges++;
    if (!framing_check(&call->exchange, &call->error))
        return reply_problem(&call->exchange, &call->error);
    call->refused = !arena_try(arena, admit, &call->exchange, &call->error);
    return call->refused && must_hang_up(call) ? reply_problem(&call->exchange, &call->error) : MHD_YES;
}

typedef struct {
    Exchange *exchange;
    const char *bytes;
    size_t size;
} Chunk;

static bool append_chunk(void *context, Error *error) {
    const Chunk *chunk = context;
    Text *body = &chunk->exchange->body;
    if (!check_body_size(chunk->exchange, body->size + chunk->size, error))
        return false;
    text_append(body, chunk->bytes, chunk->size);
    return true;
}

/* No reply can be queued in mid-upload, so a refusal waits for the end, if that comes soon enough. */
static enum MHD_Result receive(HttpCall *call, const char *bytes, size_t size) {
    Exchange *exchange = &call->exchange;
    const bool kept = !call->refused && keeps_body(exchange);
    if (kept)
        call->refused =
            !arena_try(exchange->arena, append_chunk, &(Chunk){exchange, bytes, size}, &call->error);
    call->received += size;
    watchdog_extend(&exchange->service->watchdog, exchange->peer, size);
    return kept || call->received <= 2 * (size_t)MAX_BODY_BYTES ? MHD_YES : MHD_NO;
}

static bool dispatch(void *context, Error *error) {
    return preconditions_handle(context, error);
}

/* Called once with the headers, once for each piece of the body, and once more at its end. */
static enum MHD_Result advance_call(void *service, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *bytes, size_t *size,
                                    void **state) {
    (void)version;
    HttpCall *call = *state;
    if (!call)
        return begin_call(service, connection, method, path, state);
    if (*size) {
        const size_t taken = *size;
        *size = 0;
        return receive(call, bytes, taken);
    }
    Exchange *exchange = &call->exchange;
    watchdog_disarm(exchange->peer);
    const bool handled = !call->refused && arena_try(exchange->arena, dispatch, exchange, &call->error);
    if (handled)
        call->error.kind = ERROR_NONE;
    return handled ? reply_send(exchange) : reply_problem(exchange, &call->error);
}

static void record(const HttpCall *call, bool whole) {
    const Exchange *exchange = &call->exchange;
    Service *service = exchange->service;
    const bool refused = call->error.kind != ERROR_NONE,
               faulty = call->error.kind == ERROR_RESOURCE || call->error.kind == ERROR_CRASHED;
    service->metrics.replies[exchange->status]++;
    const Verbosity needed = faulty                                                        ? LOG_JOBS
                             : !refused && exchange->route && exchange->route->is_frequent ? LOG_STEPS
                                                                                           : LOG_REQUESTS;
    if (service->options.log >= needed)
        LOG("request", LOG_TEXT("method", call->method), LOG_TEXT("path", call->path),
            LOG_NUMBER("status", exchange->status),
            LOG_NUMBER("ms", 1e3 * (clock_seconds() - exchange->start)),
            LOG_NUMBER("received", (double)call->received), LOG_NUMBER("sent", (double)exchange->reply.size),
            LOG_TEXT("error", faulty  ? call->error.message
                              : whole ? NULL
                                      : "cut off"));
}

/* Runs once the reply has left, so the client waits neither for the log nor for the freeing. */
static void end_call(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode ending) {
    (void)connection;
    Service *service = context;
    HttpCall *call = *state;
    if (!call)
        return;
    const Exchange *exchange = &call->exchange;
    record(call, ending == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    watchdog_arm(&service->watchdog, exchange->peer, 0);
    arena_destroy(exchange->arena);
    free(call);
    *state = NULL;
    service->exchanges--;
}

bool server_reserve_files(int connections, Error *error) {
    return process_reserve_files(connections + SPARE_CONNECTIONS + CLOSING_CONNECTIONS, "--max-connections",
                                 error);
}

bool server_start(Service *service, Listener *listener, Error *error) {
    const Tls *tls = listener->tls;
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                           MHD_USE_ERROR_LOG | (tls ? MHD_USE_TLS : 0);
    const struct MHD_OptionItem secure[] = {
        {tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->certificate.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key.data : NULL},
        {MHD_OPTION_END, 0, NULL}};
    // clang-format off
    listener->server = MHD_start_daemon(flags, 0, NULL, NULL, advance_call, service,
        MHD_OPTION_EXTERNAL_LOGGER, mhd_log, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX, /* it would turn away callers with a token too */
        MHD_OPTION_CONNECTION_TIMEOUT, service_idle_seconds(service),
        MHD_OPTION_UNESCAPE_CALLBACK, framing_unescape, NULL,
        MHD_OPTION_ARRAY, secure,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, service,
        MHD_OPTION_NOTIFY_COMPLETED, end_call, service,
        MHD_OPTION_END);
    // clang-format on
    return listener->server || error_set(error, ERROR_RESOURCE, "libmicrohttpd did not start; see the log");
}

void server_stop(Service *service, Listener *listeners, int count) {
    for (const double deadline = clock_seconds() + DRAIN_SECONDS;
         service->exchanges && clock_seconds() < deadline;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    for (int i = 0; i < count; i++)
        if (listeners[i].server)
            MHD_stop_daemon(listeners[i].server);
}
