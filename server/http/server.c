#include "http/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bounds.h"
#include "http/reply.h"
#include "http/routes.h"
#include "log.h"

/* Past its own limit libmicrohttpd just hangs up, so that lies this far above ours, which answers 429. */
enum { SPARE_CONNECTIONS = 64 };
enum { DRAIN_SECONDS = 2 };

/* An exchange, with what only this file needs. */
typedef struct {
    Exchange exchange;
    char label[128]; /* for the log: libmicrohttpd may reuse the request's memory before the call ends */
    size_t received;
    bool refused; /* the rest of the body is being discarded, so that the client can hear why */
    Error error;
} Call;

static void count_connection(void *context, struct MHD_Connection *connection, void **is_surplus,
                             enum MHD_ConnectionNotificationCode event) {
    (void)connection;
    Service *service = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED)
        service->connections--;
    else
        *is_surplus = ++service->connections > service->options.max_connections ? service : NULL;
}

static bool check_load(Exchange *exchange, Error *error) {
    const Service *service = exchange->service;
    if (service->stopping)
        return exchange_refuse_stopping(exchange, error);
    if (MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context)
        return exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS, error,
                               "%d connections are open already; close some, or raise --max-connections",
                               service->options.max_connections);
    return true;
}

/* No web page can reach a Unix socket, so any Host will do there. */
static bool came_by_unix_socket(const Exchange *exchange) {
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
               ->client_addr->sa_family == AF_UNIX;
}

static bool check_access(Exchange *exchange, Error *error) {
    const Token *token = &exchange->service->token;
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (origin && !origin_is_own(origin, host))
        return exchange_refuse(
            exchange, MHD_HTTP_FORBIDDEN, error,
            "pages from the Origin '%.100s' may not call this daemon; call it from a program", origin);
    if (!token->size && host && !host_is_loopback(host) && !came_by_unix_socket(exchange))
        return exchange_refuse(
            exchange, MHD_HTTP_FORBIDDEN, error,
            "the Host '%.100s' is not loopback; call localhost, or start with --token-file", host);
    if (token->size && !route_is_public(exchange->path) &&
        !token_matches(token, exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION)))
        return exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED, error,
                               "the token is missing or wrong; send 'Authorization: Bearer TOKEN'");
    return true;
}

static bool check_body_size(Exchange *exchange, size_t size, Error *error) {
    return size <= MAX_BODY_BYTES ||
           exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, error,
                           "the body is larger than the limit of %d MB; split it", MAX_BODY_BYTES >> 20);
}

/* What can be refused from the headers alone, before any of the body is read. */
static bool admit(void *context, Error *error) {
    Exchange *exchange = context;
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const size_t size = length ? strtoull(length, NULL, 10) : 0;
    if (!check_load(exchange, error) || !check_body_size(exchange, size, error) ||
        !check_access(exchange, error))
        return false;
    text_reserve(&exchange->body, size);
    return true;
}

/* A reply to the headers closes the connection, and a client that is still sending may miss it. So one that
 * only lacks access is heard out, unless it has asked before sending. */
static bool must_hang_up(const Exchange *exchange) {
    return (exchange->status != MHD_HTTP_UNAUTHORIZED && exchange->status != MHD_HTTP_FORBIDDEN) ||
           exchange_header(exchange, MHD_HTTP_HEADER_EXPECT);
}

static enum MHD_Result begin_call(Service *service, struct MHD_Connection *connection, const char *method,
                                  const char *path, void **state) {
    Call *call = malloc(sizeof *call);
    Arena *arena = arena_create(service->budget);
    if (!call || !arena) {
        free(call);
        arena_destroy(arena);
        return MHD_NO;
    }
    *call = (Call){.exchange = {service, connection, arena, method, path, clock_seconds(),
                                .body.arena = arena, .reply.arena = arena}};
    snprintf(call->label, sizeof call->label, "%s %s", method, path);
    *state = call;
    service->exchanges++;
    call->refused = !arena_try(arena, admit, &call->exchange, &call->error);
    return call->refused && must_hang_up(&call->exchange) ? reply_problem(&call->exchange, &call->error)
                                                          : MHD_YES;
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
static enum MHD_Result receive(Call *call, const char *bytes, size_t size) {
    Exchange *exchange = &call->exchange;
    call->refused = call->refused ||
                    !arena_try(exchange->arena, append_chunk, &(Chunk){exchange, bytes, size}, &call->error);
    call->received += size;
    return call->received <= 2 * (size_t)MAX_BODY_BYTES ? MHD_YES : MHD_NO;
}

static bool dispatch(void *context, Error *error) {
    Exchange *exchange = context;
    return route_find(exchange, error) && exchange->route->handle(exchange, error);
}

/* Called once with the headers, once for each piece of the body, and once more at its end. */
static enum MHD_Result advance_call(void *service, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *bytes, size_t *size,
                                    void **state) {
    (void)version;
    Call *call = *state;
    if (!call)
        return begin_call(service, connection, method, path, state);
    if (*size) {
        const size_t taken = *size;
        *size = 0;
        return receive(call, bytes, taken);
    }
    Exchange *exchange = &call->exchange;
    const bool handled = !call->refused && arena_try(exchange->arena, dispatch, exchange, &call->error);
    /* Restarts the idle clock, which a long handler may have run down. */
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)MAX_IDLE_SECONDS);
    return handled ? reply_send(exchange) : reply_problem(exchange, &call->error);
}

/* Runs once the reply has left, so the client waits neither for the log nor for the freeing. */
static void end_call(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode ending) {
    (void)connection;
    Service *service = context;
    Call *call = *state;
    if (!call)
        return;
    const Exchange *exchange = &call->exchange;
    if (!exchange->unlogged)
        log_line("%s %u %.3f ms%s", call->label, exchange->status, 1e3 * (clock_seconds() - exchange->start),
                 ending == MHD_REQUEST_TERMINATED_COMPLETED_OK ? "" : ", cut off");
    arena_destroy(exchange->arena);
    free(call);
    *state = NULL;
    service->exchanges--;
}

PRINTF_LIKE(2, 0) static void log_for_library(void *context, const char *format, va_list arguments) {
    (void)context;
    log_line_list(format, arguments);
}

bool server_start(Service *service, Listener *listener, Error *error) {
    const unsigned flags =
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_ERROR_LOG;
    const unsigned connections = (unsigned)service->options.max_connections + SPARE_CONNECTIONS;
    // clang-format off
    listener->server = MHD_start_daemon(flags, 0, NULL, NULL, advance_call, service,
        MHD_OPTION_EXTERNAL_LOGGER, log_for_library, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener->socket,
        MHD_OPTION_CONNECTION_LIMIT, connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)MAX_IDLE_SECONDS,
        MHD_OPTION_NOTIFY_CONNECTION, count_connection, service,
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
