#include "session.h"

#include <curl/curl.h>
#include <string.h>

#include "common/json_scan.h"
#include "common/problem.h"

const char *option(const Session *session, OptionId id) {
    return session->arguments.options[id];
}

bool session_fail(Session *session, ExitStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&session->error, ERROR_INVALID, format, arguments);
    va_end(arguments);
    session->status = status;
    return false;
}

bool session_blame(Session *session, const char *culprit) {
    return error_prefix(&session->error, "%s: ", culprit);
}

/* In place of the daemon's advice, which is for users of HTTP. */
static const char *const HINTS[PROBLEM_COUNT] = {
    [PROBLEM_TOKEN_NEEDED] = "Set COSTATE_TOKEN to the text of the daemon's token file.",
    [PROBLEM_UNKNOWN_SYSTEM] = "'costate systems' lists them.",
    [PROBLEM_UNKNOWN_DATASET] = "'costate datasets' lists them.",
    [PROBLEM_UNKNOWN_MODEL] = "'costate models' lists them.",
    [PROBLEM_UNKNOWN_CONTROLLER] = "'costate controllers' lists them.",
    [PROBLEM_UNKNOWN_POLICY] = "'costate policies' lists them.",
    [PROBLEM_UNKNOWN_JOB] = "'costate jobs' lists them.",
    [PROBLEM_UNKNOWN_BATCH] = "'costate batches' lists them.",
    [PROBLEM_NAME_TAKEN] = "Give another with name=NAME, or add --replace.",
    [PROBLEM_UNMATCHED_COLUMN] = "On the command line, match a column with columns.NAME='HEADER'.",
};

/* Each setting of an upload is an option of the same name. */
static const char *offer_choices(Arena *arena, const cJSON *problem) {
    const cJSON *choices = json_member(problem, "choices"), *choice;
    const char *hint = NULL;
    cJSON_ArrayForEach (choice, choices)
        hint =
            arena_printf(arena, "%s%s --%s=%s", hint ? hint : "", hint ? " or" : "Say how to read it, with",
                         text_of(problem, "setting"), cJSON_IsString(choice) ? choice->valuestring : "");
    return hint;
}

static const char *hint_for(const CostateError *error) {
    if (error->kind == COSTATE_ERROR_UNREACHABLE)
        return "Start one with 'costated', or set COSTATE_URL to where yours listens.";
    if (error->kind == COSTATE_ERROR_TLS)
        return "If the daemon has a certificate of its own making, set COSTATE_CA_FILE to that file.";
    return HINTS[problem_find(error->type)];
}

static bool fail_as_client(Session *session, const CostateError *error, const char *body) {
    const ExitStatus status = error->kind == COSTATE_ERROR_ARGUMENT  ? STATUS_USAGE
                              : error->kind == COSTATE_ERROR_REFUSED ? STATUS_REFUSED
                                                                     : STATUS_UNREACHABLE;
    const cJSON *problem = cJSON_Parse(body);
    const char *offer = offer_choices(session->arena, problem);
    session->hint = offer ? offer : hint_for(error);
    const char *cause = session->hint ? cJSON_GetStringValue(json_member(problem, "cause")) : NULL;
    session_fail(session, status, "%s", cause ? cause : error->message);
    snprintf(session->error.path, sizeof session->error.path, "%s", error->pointer);
    return problem_mark(&session->error, problem_find(error->type));
}

static void close_client(void *client) {
    costate_close(client);
}

bool session_connect(Session *session) {
    const CostateOptions options = {.url = option(session, OPTION_URL), .timeout_ms = COSTATE_NO_TIMEOUT};
    CostateError error;
    session->client = costate_open(&options, &error);
    arena_defer(session->arena, close_client, session->client);
    return session->client || fail_as_client(session, &error, "");
}

const char *session_call(Session *session, CostateRequest request) {
    CostateReply reply;
    CostateError error;
    if (!costate_call(session->client, &request, &reply, &error)) {
        fail_as_client(session, &error, reply.body);
        return NULL;
    }
    session->etag = arena_printf(session->arena, "%s", reply.etag);
    return reply.body;
}

const cJSON *session_list(Session *session, const char *path, bool all_pages) {
    cJSON *items = cJSON_CreateArray();
    const char *cursor = NULL;
    do {
        const CostateRequest request = {.path = with_query(session, path, "cursor", cursor)};
        const cJSON *page = parse_reply(session, session_call(session, request)), *item;
        if (!page)
            return NULL;
        const cJSON *page_items = json_member(page, "items");
        cJSON_ArrayForEach (item, page_items)
            cJSON_AddItemToArray(items, cJSON_Duplicate(item, true));
        cursor = cJSON_GetStringValue(json_member(page, "next"));
    } while (cursor && all_pages);
    return items;
}

bool is_id(const char *word, const char *kind) {
    enum { DIGITS = 16 };
    const size_t length = strlen(kind);
    return strlen(word) == length + 1 + DIGITS && strncmp(word, kind, length) == 0 && word[length] == '_' &&
           strspn(word + length + 1, "0123456789abcdef") == DIGITS;
}

static const char *percent_encoded(Arena *arena, const char *text) {
    char *encoded = curl_easy_escape(NULL, text, 0);
    if (!encoded)
        arena_raise(arena, ERROR_RESOURCE, "out of memory");
    arena_defer(arena, curl_free, encoded);
    return encoded;
}

const char *resource_path(Session *session, const char *collection, const char *id) {
    return arena_printf(session->arena, "/v1/%s/%s", collection, percent_encoded(session->arena, id));
}

const char *with_query(Session *session, const char *path, const char *name, const char *value) {
    return value ? arena_printf(session->arena, "%s%c%s=%s", path, strchr(path, '?') ? '&' : '?',
                                percent_encoded(session->arena, name), percent_encoded(session->arena, value))
                 : path;
}

const cJSON *parse_reply(Session *session, const char *reply) {
    if (!reply)
        return NULL;
    const cJSON *json = cJSON_Parse(reply);
    if (cJSON_IsObject(json))
        return json;
    session_fail(session, STATUS_UNREACHABLE, "what answers is not a costate daemon; check COSTATE_URL");
    return NULL;
}

const cJSON *outline(Session *session, const char *reply) {
    return parse_reply(session, reply ? json_abridge_series(session->arena, reply) : NULL);
}
