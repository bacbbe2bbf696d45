#include "http/exchange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "bounds.h"
#include "common/json_write.h"
#include "http/digest.h"

const char *exchange_header(const Exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

Reading exchange_json(Exchange *exchange, Error *error) {
    const cJSON *json = json_parse(exchange->arena, text_string(&exchange->body), exchange->body.size, error);
    if (!json) {
        error_prefix(error, "the body is ");
        problem_mark(error, PROBLEM_MALFORMED_JSON);
    }
    return (Reading){exchange->arena, json, .error = error};
}

/* CSV may come without its Content-Type, as from plain `curl --data-binary`. */
static bool body_is_csv(Exchange *exchange, const char *content_type) {
    const char *body = skip_byte_order_mark(text_string(&exchange->body)),
               *first = body + strspn(body, " \t\r\n");
    return strcasestr(content_type, "csv") || !(*first == '{' || strcasestr(content_type, "json"));
}

static const char *charset_in(Arena *arena, const char *content_type) {
    const char *charset = strcasestr(content_type, "charset=");
    if (!charset)
        return "UTF-8";
    charset += strlen("charset=");
    charset += *charset == '"';
    return arena_printf(arena, "%.*s", (int)strcspn(charset, "\"; /"), charset);
}

const char *exchange_csv_charset(Exchange *exchange) {
    const char *header = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    const char *content_type = header ? header : "";
    return body_is_csv(exchange, content_type) ? charset_in(exchange->arena, content_type) : NULL;
}

bool refuse_stopping(Error *error) {
    return problem_set(error, PROBLEM_STOPPING, "the daemon is stopping; try again once it is back");
}

void exchange_tag_reply(Exchange *exchange) {
    exchange->etag = arena_printf(exchange->arena, "\"%.32s\"", digest_of(&exchange->reply));
}

unsigned service_idle_seconds(const Service *service) {
    return (unsigned)ceil(service->options.client_timeout);
}

void exchange_await_client(const Exchange *exchange, size_t bytes) {
    watchdog_arm(&exchange->service->watchdog, exchange->peer, bytes);
    /* Only a change from none restarts libmicrohttpd's clock. */
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              service_idle_seconds(exchange->service));
}

Wait exchange_wait(const Exchange *exchange) {
    return (Wait){clock_seconds() + fmin(exchange->query.wait, MAX_WAIT_SECONDS), &exchange->peer->gone};
}

bool exchange_choose_csv(Exchange *exchange) {
    const char *accept = exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT);
    const bool csv = exchange->query.format == FORMAT_UNSTATED
                         ? accept && strncasecmp(accept, "text/csv", strlen("text/csv")) == 0
                         : exchange->query.format == FORMAT_CSV;
    if (csv)
        exchange->content_type = "text/csv; charset=utf-8";
    return csv;
}

Page exchange_page(Exchange *exchange) {
    const Query *query = &exchange->query;
    return (Page){query->limit,
                  query->cursor ? arena_printf(exchange->arena, "%" PRIu64, query->cursor) : NULL};
}

void exchange_begin_list(Exchange *exchange) {
    json_begin_object(&exchange->reply, NULL);
    json_begin_array(&exchange->reply, "items");
}

void exchange_end_list(Exchange *exchange, Page page) {
    json_end_array(&exchange->reply);
    json_string(&exchange->reply, "next", page.cursor);
    json_end_object(&exchange->reply);
}
