#include "http/framing.h"

#include <string.h>

#include "bounds.h"

typedef struct {
    int lengths; /* headers that say where the body ends */
    bool has_spaced_name;
} FramingHeaders;

static enum MHD_Result note_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value) {
    (void)kind;
    (void)value;
    FramingHeaders *headers = context;
    headers->lengths += strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0 ||
                        strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0;
    headers->has_spaced_name |= strpbrk(name, " \t") != NULL;
    return MHD_YES;
}

/* A proxy that saw the body end elsewhere would pass on the rest of it as a request of its own. */
static bool has_clear_end(const Exchange *exchange) {
    FramingHeaders headers = {0};
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, note_header, &headers);
    const char *coding = exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    return headers.lengths <= 1 && !headers.has_spaced_name &&
           (!coding || strcasecmp(coding, "chunked") == 0);
}

/* The reply's headers share 32 KB with the request's. Without room, a request would take effect and get no
 * reply. */
static bool leaves_room_for_reply(const Exchange *exchange) {
    enum { RECORD_BYTES = 64 }; /* what libmicrohttpd keeps for each header, cookie and parameter */
    struct MHD_Connection *connection = exchange->connection;
    const size_t records = (size_t)MHD_get_connection_values(connection, MHD_HEADER_KIND, NULL, NULL) +
                           (size_t)MHD_get_connection_values(connection, MHD_COOKIE_KIND, NULL, NULL) +
                           (size_t)MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, NULL, NULL);
    const char *cookies = exchange_header(exchange, MHD_HTTP_HEADER_COOKIE); /* which it copies */
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size +
               records * RECORD_BYTES + (cookies ? strlen(cookies) : 0) <=
           MAX_HEADER_BYTES;
}

bool framing_check(Exchange *exchange, Error *error) {
    if (!leaves_room_for_reply(exchange))
        return problem_set(error, PROBLEM_HEADERS_TOO_LARGE,
                           "the URL and headers take more than %d KB; send fewer", MAX_HEADER_BYTES >> 10);
    return has_clear_end(exchange) ||
           problem_set(error, PROBLEM_BAD_HEADER,
                       "it is unclear where the body ends; send one Content-Length or "
                       "'Transfer-Encoding: chunked', and no space in a header's name");
}

size_t framing_unescape(void *context, struct MHD_Connection *connection, char *text) {
    (void)context;
    (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}
