#include "http/idempotency.h"

#include <ctype.h>
#include <string.h>

#include "bounds.h"
#include "http/digest.h"

/* What the Content-Type decides, which is only how a data set is read. */
static const char *body_format(Exchange *exchange) {
    if (exchange->route->kind != DOCUMENT_DATASET)
        return "";
    const char *charset = exchange_csv_charset(exchange);
    if (!charset)
        return "json";
    char *format = arena_printf(exchange->arena, "csv;%s", charset);
    for (char *letter = format; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return format;
}

/* Every parameter counts, in the table's order, but for those that only shape the reply. */
static void add_query(const Exchange *exchange, Text *out) {
    static const char *const OF_REPLY[] = {"wait", "detail"};
    for (int i = 0; i < exchange->route->query.count; i++) {
        const Field *field = &exchange->route->query.items[i];
        const char *value =
            MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, field->name);
        if (value && names_find(NAMES(OF_REPLY, COUNT_OF(OF_REPLY)), field->name) < 0)
            text_add(out, arena_printf(out->arena, " %s=%zu:%s", field->name, strlen(value), value));
    }
}

bool idempotency_read_key(Exchange *exchange, Error *error) {
    const char *key = exchange_header(exchange, "Idempotency-Key");
    if (!key)
        return true;
    if (!*key || strlen(key) > MAX_KEY_BYTES)
        return problem_set(error, PROBLEM_BAD_HEADER,
                           "an Idempotency-Key has 1 to %d bytes; use a random UUID", MAX_KEY_BYTES);
    const char *digest = digest_of(&exchange->body);
    /* With the token's scope in it, no caller is given the reply that a stronger one got. */
    Text fingerprint = {.arena = exchange->arena};
    text_add(&fingerprint, arena_printf(exchange->arena, "%d %s %s %s", exchange->scope, digest,
                                        exchange->path, body_format(exchange)));
    add_query(exchange, &fingerprint);
    const Query *query = &exchange->query;
    const char *old = arena_printf(exchange->arena, "%s %s %d %d %s", digest, exchange->path,
                                   query->decimal_mark, query->date_order, query->name ? query->name : "");
    exchange->idempotency = (IdempotencyKey){key, text_string(&fingerprint), old};
    return true;
}

static bool look_up(Exchange *exchange, Error *error) {
    exchange->id = NULL;
    return !exchange->idempotency.key || idempotency_find(exchange->service->store.database, exchange->arena,
                                                          exchange->idempotency, &exchange->id, error);
}

bool idempotency_create(Exchange *exchange, Handler *create, Handler *recall, Error *error) {
    if (!idempotency_read_key(exchange, error) || !look_up(exchange, error))
        return false;
    if (!exchange->id) {
        if (create(exchange, error))
            return true;
        /* A concurrent request with the same key may have stored it first. */
        if (!look_up(exchange, error) || !exchange->id)
            return false;
        exchange->status = 0;
        exchange->reply.size = 0;
    }
    return recall(exchange, error) ||
           (error->kind == ERROR_NOT_FOUND &&
            problem_set(error, PROBLEM_KEY_SPENT,
                        "this Idempotency-Key created %s, which has since been deleted", exchange->id));
}

typedef struct {
    Exchange *exchange;
    Handler *handle;
} HandlerCall;

static bool call_handler(void *context, Error *error) {
    const HandlerCall *call = context;
    return call->handle(call->exchange, error);
}

bool idempotency_acknowledge(Exchange *exchange, Handler *acknowledge, bool wants_more, Error *error) {
    const Exchange asked = *exchange;
    exchange->query.wait = 0;
    exchange->query.detail = DETAIL_COUNTS;
    const bool accepted = acknowledge(exchange, error);
    queue_notify(exchange->service->queue);
    if (!accepted || !wants_more)
        return accepted;
    const Exchange brief = *exchange;
    const ArenaMark mark = arena_mark(exchange->arena);
    *exchange = asked;
    if (arena_try(exchange->arena, call_handler, &(HandlerCall){exchange, acknowledge}, error))
        return true;
    arena_rewind(exchange->arena, mark);
    *exchange = brief;
    return error->kind != ERROR_NOT_FOUND;
}
