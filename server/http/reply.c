#include "http/reply.h"

#include "common/json_write.h"

static void add_header(struct MHD_Response *response, const char *name, const char *value) {
    if (value && *value)
        MHD_add_response_header(response, name, value);
}

enum MHD_Result reply_send(Exchange *exchange) {
    struct MHD_Response *response = exchange->stream;
    if (!response)
        response = MHD_create_response_from_buffer(exchange->reply.size, exchange->reply.bytes,
                                                   MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    const unsigned status = exchange->status = exchange->status ? exchange->status : MHD_HTTP_OK;
    if (status != MHD_HTTP_NO_CONTENT)
        add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                   exchange->content_type ? exchange->content_type : "application/json");
    add_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    add_header(response, MHD_HTTP_HEADER_LOCATION, exchange->location);
    add_header(response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, exchange->security_policy);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        add_header(response, MHD_HTTP_HEADER_ALLOW, exchange->allowed);
    if (status == MHD_HTTP_UNAUTHORIZED)
        add_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        add_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (exchange->closes)
        add_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    exchange_await_client(exchange, exchange->reply.size);
    const enum MHD_Result result = MHD_queue_response(exchange->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static unsigned status_for(const Error *error) {
    switch (error->kind) {
    case ERROR_NOT_FOUND: /* with a path, it is the body that names what is missing, not the URL */
        return *error->path ? MHD_HTTP_UNPROCESSABLE_CONTENT : MHD_HTTP_NOT_FOUND;
    case ERROR_CONFLICT:
        return MHD_HTTP_CONFLICT;
    case ERROR_BUSY:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case ERROR_RESOURCE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_UNPROCESSABLE_CONTENT;
    }
}

typedef struct {
    Exchange *exchange;
    const Error *cause;
} ProblemReply;

static bool write_problem(void *context, Error *error) {
    (void)error;
    const ProblemReply *problem = context;
    const unsigned status = problem->exchange->status;
    Text *out = &problem->exchange->reply;
    json_begin_object(out, NULL);
    json_integer(out, "status", (int)status);
    json_string(out, "title", MHD_get_reason_phrase_for(status));
    json_string(out, "detail", problem->cause->message);
    json_string(out, "pointer", problem->cause->path);
    json_end_object(out);
    return true;
}

enum MHD_Result reply_problem(Exchange *exchange, const Error *error) {
    if (exchange->status < MHD_HTTP_BAD_REQUEST)
        exchange->status = status_for(error);
    arena_rewind(exchange->arena, (ArenaMark){0});
    exchange->reply = (Text){.arena = exchange->arena};
    exchange->content_type = "application/problem+json";
    exchange->location = NULL;
    Error unsendable;
    return arena_try(exchange->arena, write_problem, &(ProblemReply){exchange, error}, &unsendable)
               ? reply_send(exchange)
               : MHD_NO;
}
