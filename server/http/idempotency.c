#include "http/idempotency.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <string.h>

#include "bounds.h"

enum { SHA256_BYTES = 32 };

/* What the Content-Type decides, which is only how a data set is read. */
static const char *body_format(Exchange *exchange) {
    if (exchange->route->kind != DOCUMENT_DATASET)
        return "";
    const char *charset = exchange_csv_charset(exchange);
    if (!charset)
        return "json ";
    char *format = arena_printf(exchange->arena, "csv;%s ", charset);
    for (char *letter = format; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return format;
}

bool idempotency_read_key(Exchange *exchange, Error *error) {
    const char *key = exchange_header(exchange, "Idempotency-Key");
    if (!key)
        return true;
    if (!*key || strlen(key) > MAX_KEY_BYTES)
        return exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, error,
                               "an Idempotency-Key has 1 to %d bytes; use a random UUID", MAX_KEY_BYTES);
    unsigned char digest[SHA256_BYTES];
    char hex[2 * SHA256_BYTES + 1];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text_string(&exchange->body), exchange->body.size, digest) != 0 ||
        gnutls_hex_encode(&(gnutls_datum_t){digest, sizeof digest}, hex, &(size_t){sizeof hex}) != 0)
        return error_set(error, ERROR_RESOURCE, "cannot hash the request");
    const Query *query = &exchange->query;
    const char *format = body_format(exchange);
    const char *fingerprint =
        arena_printf(exchange->arena, "%s%s %s %d %d %s", format, hex, exchange->path, query->decimal_mark,
                     query->date_order, query->name ? query->name : "");
    exchange->idempotency = (IdempotencyKey){key, fingerprint, fingerprint + strlen(format)};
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
            error_set(error, ERROR_CONFLICT, "this Idempotency-Key created %s, which has since been deleted",
                      exchange->id));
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
