#include "http/reply.h"

#include <string.h>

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
    if (status != MHD_HTTP_NO_CONTENT && status != MHD_HTTP_NOT_MODIFIED)
        add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                   exchange->content_type ? exchange->content_type : "application/json");
    add_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    add_header(response, MHD_HTTP_HEADER_LOCATION, exchange->location);
    add_header(response, MHD_HTTP_HEADER_ETAG, exchange->etag);
    if (exchange->etag)
        add_header(response, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT);
    add_header(response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, exchange->security_policy);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        add_header(response, MHD_HTTP_HEADER_ALLOW, exchange->allowed);
    if (status == MHD_HTTP_UNAUTHORIZED)
        add_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_FORBIDDEN && (exchange->scope == SCOPE_READ || exchange->scope == SCOPE_STEP))
        add_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer error=\"insufficient_scope\"");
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
    const bool named_by_body = error->kind == ERROR_NOT_FOUND && *error->path; /* and not by the URL */
    return named_by_body ? MHD_HTTP_UNPROCESSABLE_CONTENT : PROBLEM_TYPES[problem_of(error)].status;
}

typedef LIST(const char *) SettingChoices;

static SettingChoices choices_of(Arena *arena, const Error *error) {
    SettingChoices choices = {0};
    for (char *rest = error->setting ? arena_printf(arena, "%s", error->choices) : NULL; rest;)
        *PUSH(arena, choices) = strsep(&rest, " ");
    return choices;
}

/* Every setting is a query parameter, but for the charset. */
static const char *spell_choice(Arena *arena, const char *setting, const char *choice) {
    return strcmp(setting, "charset") == 0
               ? arena_printf(arena, "'Content-Type: text/csv; charset=%s'", choice)
               : arena_printf(arena, "?%s=%s", setting, choice);
}

static const char *with_advice(Arena *arena, const Error *error, const char *advice, SettingChoices choices) {
    const char *message = error->message;
    const bool asks = *message && message[strlen(message) - 1] == '?';
    const char *detail = arena_printf(arena, "%s%s %s", message, asks ? "" : ";", advice);
    for (int i = 0; i < choices.count; i++)
        detail = arena_printf(arena, "%s%s %s", detail, i ? " or" : "",
                              spell_choice(arena, error->setting, choices.items[i]));
    return detail;
}

typedef struct {
    Exchange *exchange;
    const Error *cause;
} ProblemReply;

static bool write_problem(void *context, Error *error) {
    (void)error;
    const ProblemReply *problem = context;
    const Error *cause = problem->cause;
    const ProblemType *type = &PROBLEM_TYPES[problem_of(cause)];
    Text *out = &problem->exchange->reply;
    const SettingChoices choices = choices_of(out->arena, cause);
    const char *detail =
        type->advice ? with_advice(out->arena, cause, type->advice, choices) : cause->message;
    json_begin_object(out, NULL);
    json_string(out, "type", type->uri);
    json_integer(out, "status", (int)problem->exchange->status);
    json_string(out, "title", type->title);
    json_string(out, "detail", detail);
    json_string(out, "pointer", cause->path);
    if (type->advice)
        json_string(out, "cause", cause->message);
    if (cause->column)
        json_integer(out, "column", cause->column);
    if (cause->setting) {
        json_string(out, "setting", cause->setting);
        json_strings(out, "choices", NAMES(choices.items, choices.count));
    }
    json_end_object(out);
    return true;
}

enum MHD_Result reply_problem(Exchange *exchange, const Error *error) {
    exchange->status = status_for(error);
    arena_rewind(exchange->arena, (ArenaMark){0});
    exchange->reply = (Text){.arena = exchange->arena};
    exchange->content_type = "application/problem+json";
    exchange->location = exchange->etag = NULL;
    Error unsendable;
    return arena_try(exchange->arena, write_problem, &(ProblemReply){exchange, error}, &unsendable)
               ? reply_send(exchange)
               : MHD_NO;
}
