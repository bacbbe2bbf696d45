#include "http/preconditions.h"

#include <string.h>

#include "http/routes.h"

/* What a path names at present. */
typedef struct {
    bool exists;
    const char *etag; /* NULL if it has none */
} Representation;

/* One header, which may come on several lines, against a representation. */
typedef struct {
    const char *name;
    bool compares_weakly;
    Representation current;
    bool given, matches, malformed;
} TagList;

static void read_tags(TagList *list, const char *text) {
    static const char SEPARATORS[] = ", \t";
    const char *etag = list->current.etag;
    while (*(text += strspn(text, SEPARATORS))) {
        const bool weak = strncmp(text, "W/", 2) == 0, any = *text == '*';
        const char *tag = weak ? text + 2 : text, *last = *tag == '"' ? strchr(tag + 1, '"') : NULL;
        if (any)
            last = text;
        if (!last || !strchr(SEPARATORS, last[1])) {
            list->malformed = true;
            return;
        }
        text = last + 1;
        list->matches |=
            any ? list->current.exists
                : etag && (!weak || list->compares_weakly) && strncmp(tag, etag, (size_t)(text - tag)) == 0;
    }
}

static enum MHD_Result read_line(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value) {
    (void)kind;
    TagList *list = context;
    if (strcasecmp(name, list->name) == 0) {
        list->given = true;
        read_tags(list, value ? value : "");
    }
    return MHD_YES;
}

static bool compare(const Exchange *exchange, TagList *list, Error *error) {
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, read_line, list);
    return !list->malformed ||
           problem_set(error, PROBLEM_BAD_HEADER, "%s takes * or an ETag as it was given, with its quotes",
                       list->name);
}

static bool is_reading(const Exchange *exchange) {
    return strcmp(exchange->route->method, "GET") == 0;
}

static bool evaluate(Exchange *exchange, Representation current, Error *error) {
    TagList wanted = {MHD_HTTP_HEADER_IF_MATCH, .current = current},
            unwanted = {MHD_HTTP_HEADER_IF_NONE_MATCH, .compares_weakly = true, .current = current};
    if (!compare(exchange, &wanted, error) || !compare(exchange, &unwanted, error))
        return false;
    if (wanted.given && !wanted.matches)
        return problem_set(error, PROBLEM_PRECONDITION_FAILED, "%.100s %s",
                           route_is_item(exchange->route) ? exchange->id : exchange->path,
                           current.etag                     ? "has changed since it was read; read it again"
                           : route_is_item(exchange->route) ? "has been deleted, or was never stored"
                                                            : "has no ETag; leave If-Match out");
    if (unwanted.matches && !is_reading(exchange))
        return problem_set(error, PROBLEM_PRECONDITION_FAILED,
                           "%.100s exists, and If-None-Match rules that out", exchange->path);
    if (unwanted.matches)
        exchange->status = MHD_HTTP_NOT_MODIFIED; /* libmicrohttpd leaves out the body */
    return true;
}

static bool get_tagged(Exchange *exchange, Error *error) {
    if (!exchange->route->handle(exchange, error))
        return false;
    exchange_tag_reply(exchange);
    return true;
}

/* Only a PUT goes on without the resource. Any other failure is as it would be without preconditions. */
static bool check_and_write(void *context, Error *error) {
    Exchange *exchange = context;
    const ArenaMark mark = arena_mark(exchange->arena);
    Exchange get = *exchange;
    get.route = route_sibling(exchange->route, "GET");
    const bool exists = get_tagged(&get, error);
    if (!exists && (error->kind != ERROR_NOT_FOUND || strcmp(exchange->route->method, "PUT") != 0))
        return false;
    if (!evaluate(exchange, (Representation){exists, get.etag}, error))
        return false;
    arena_rewind(exchange->arena, mark);
    return exchange->route->handle(exchange, error);
}

static bool exclude_writers(Exchange *exchange, bool (*body)(void *exchange, Error *error), Error *error) {
    return database_exclusively(exchange->service->store.database, exchange->arena, body, exchange, error);
}

bool preconditions_handle(Exchange *exchange, Error *error) {
    const Route *route = exchange->route;
    const bool conditional = exchange_header(exchange, MHD_HTTP_HEADER_IF_MATCH) ||
                             exchange_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH);
    if (route_is_item(route) && is_reading(exchange))
        return get_tagged(exchange, error) &&
               (!conditional || evaluate(exchange, (Representation){true, exchange->etag}, error));
    if (!conditional)
        return route->handle(exchange, error);
    if (route_is_item(route))
        return (route->exclude ? route->exclude : exclude_writers)(exchange, check_and_write, error);
    return evaluate(exchange, (Representation){.exists = route_sibling(route, "GET") != NULL}, error) &&
           route->handle(exchange, error);
}
