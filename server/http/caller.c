#include "http/caller.h"

const struct sockaddr *caller_address(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
}

static bool check_origin(const Exchange *exchange, Error *error) {
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (origin && !origin_is_own(origin, host))
        return problem_set(error, PROBLEM_FOREIGN_ORIGIN,
                           "pages from the Origin '%.100s' may not call this daemon; call it from a program",
                           origin);
    /* No web page can reach a Unix socket, so any Host will do there. */
    return tokens_are_needed(&exchange->service->tokens) || !host || host_is_loopback(host) ||
           caller_address(exchange->connection)->sa_family == AF_UNIX ||
           problem_set(error, PROBLEM_FOREIGN_ORIGIN,
                       "the Host '%.100s' is not loopback; call localhost, or start with --token-file", host);
}

static bool check_room(Exchange *exchange, Error *error) {
    Admission *admission = &exchange->service->admission;
    exchange->closes =
        exchange->scope != SCOPE_NONE && !admission_authenticate(admission, &exchange->peer->ticket);
    return !exchange->closes ||
           problem_set(error, PROBLEM_BUSY,
                       "%d connections are open already; close some, or raise --max-connections",
                       admission->max_authenticated);
}

/* Any token may learn that a route does not exist. */
static bool check_scope(const Exchange *exchange, Error *error) {
    const TokenScope scope = exchange->scope;
    const Route *route = exchange->route;
    if (scope == SCOPE_FULL || (route ? route->open_to & 1U << scope : scope != SCOPE_NONE))
        return true;
    if (scope == SCOPE_NONE)
        return problem_set(error, PROBLEM_TOKEN_NEEDED, "the token is missing or wrong");
    return problem_set(
        error, PROBLEM_INSUFFICIENT_SCOPE,
        "this token may only %s, and not %.20s %.100s; use the one in the daemon's --token-file",
        scope == SCOPE_READ ? "read" : "step controllers", exchange->method, exchange->path);
}

bool caller_check(Exchange *exchange, Error *error) {
    if (!check_origin(exchange, error))
        return false;
    exchange->scope =
        tokens_scope(&exchange->service->tokens, exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION));
    return check_room(exchange, error) && check_scope(exchange, error);
}
