/* One request and its reply, and the rules for sending a request again. */
#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/names.h"
#include "client.h"
#include "common/json_scan.h"
#include "failure.h"

/* Retries are for a connection that went stale. They follow at once, so more would seldom help. */
enum { MOST_ATTEMPTS = 3, LINE_SIZE = 4096 };

typedef struct {
    CostateClient *client;
    const CostateRequest *request;
    const char *method;
    struct curl_slist *headers;
    bool sent;            /* in this attempt */
    bool ever_sent;       /* in any */
    bool short_of_memory; /* for the reply */
} ClientCall;

static bool creates_something(const ClientCall *call) {
    static const char *const COLLECTIONS[] = {"/v1/jobs",   "/v1/batches", "/v1/datasets",
                                              "/v1/models", "/v1/systems", "/v1/controllers"};
    const char *path = call->request->path;
    const size_t length = strcspn(path, "?");
    for (int i = 0; i < COUNT_OF(COLLECTIONS); i++)
        if (strlen(COLLECTIONS[i]) == length && strncmp(path, COLLECTIONS[i], length) == 0)
            return strcmp(call->method, "POST") == 0;
    return false;
}

static bool make_room(CostateClient *client, size_t more) {
    const size_t needed = client->size + more + 1;
    if (needed <= client->capacity)
        return true;
    char *moved = realloc(client->body, 2 * needed);
    if (moved) {
        client->body = moved;
        client->capacity = 2 * needed;
    }
    return moved;
}

/* Hands on the events whose lines are complete, and keeps the rest. The first `old` bytes end no line. */
static void deliver_events(const ClientCall *call, size_t old) {
    static const char PREFIX[] = "data: ";
    CostateClient *client = call->client;
    char *line = client->body;
    for (char *end = strchr(line + old, '\n'); end; line = end + 1, end = strchr(line, '\n')) {
        *end = '\0';
        if (strncmp(line, PREFIX, strlen(PREFIX)) == 0)
            call->request->on_event(line + strlen(PREFIX), call->request->context);
    }
    client->size -= (size_t)(line - client->body);
    memmove(client->body, line, client->size + 1);
}

static int http_status(const CostateClient *client) {
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    ClientCall *call = context;
    CostateClient *client = call->client;
    call->short_of_memory = !make_room(client, size);
    if (call->short_of_memory)
        return 0;
    const size_t old = client->size;
    *(char *)mempcpy(client->body + old, bytes, size) = '\0';
    client->size += size;
    if (call->request->on_event && http_status(client) == 200)
        deliver_events(call, old);
    return size;
}

/* Left to itself, libcurl sends any request again when a connection that it reused closes without a reply. */
static int allow_one_sending(void *context, char *host, char *local, int port, int local_port) {
    (void)host, (void)local, (void)port, (void)local_port;
    ClientCall *call = context;
    if (call->sent)
        return CURL_PREREQFUNC_ABORT;
    call->sent = call->ever_sent = true;
    return CURL_PREREQFUNC_OK;
}

static bool is_stopped(const ClientCall *call) {
    return call->request->stop && *call->request->stop;
}

static int watch_for_stop(void *call, curl_off_t to_get, curl_off_t got, curl_off_t to_put, curl_off_t put) {
    (void)to_get, (void)got, (void)to_put, (void)put;
    return is_stopped(call);
}

static bool add_header(ClientCall *call, const char *name, const char *value, CostateError *error) {
    char line[LINE_SIZE];
    if (strpbrk(value, "\r\n") || snprintf(line, sizeof line, "%s: %s", name, value) >= LINE_SIZE)
        return fail(error, COSTATE_ERROR_ARGUMENT, "the %s must be one short line", name);
    struct curl_slist *longer = curl_slist_append(call->headers, line);
    if (longer)
        call->headers = longer;
    return longer || fail_for_memory(error);
}

static bool add_idempotency_key(ClientCall *call, CostateError *error) {
    uint64_t bits[2];
    if (getentropy(bits, sizeof bits) != 0)
        return fail(error, COSTATE_ERROR_ARGUMENT, "the system gives no random bytes for an Idempotency-Key");
    char key[2 * sizeof bits + 1];
    snprintf(key, sizeof key, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return add_header(call, "Idempotency-Key", key, error);
}

/* libcurl leaves out a blank header, which would make the request unconditional. */
static bool add_precondition(ClientCall *call, const char *name, const char *tags, CostateError *error) {
    if (tags && !tags[strspn(tags, " \t\v\f")])
        return fail(error, COSTATE_ERROR_ARGUMENT, "the %s is empty; give it an ETag", name);
    return !tags || add_header(call, name, tags, error);
}

static bool set_target(const ClientCall *call, CostateError *error) {
    const char *path = call->request->path;
    CURL *curl = call->client->curl;
    char url[LINE_SIZE];
    if (!path || *path != '/' || snprintf(url, sizeof url, "%s%s", call->client->base, path) >= LINE_SIZE)
        return fail(error, COSTATE_ERROR_ARGUMENT, "a path starts with '/', and a URL is under %d bytes",
                    LINE_SIZE);
    if (!*call->method || call->method[strspn(call->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
        return fail(error, COSTATE_ERROR_ARGUMENT, "a method is a word in capitals, such as DELETE");
    return (curl_easy_setopt(curl, CURLOPT_URL, url) == CURLE_OK &&
            curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method) == CURLE_OK) ||
           fail_for_memory(error);
}

static bool set_body(ClientCall *call, CostateError *error) {
    const CostateRequest *request = call->request;
    CURL *curl = call->client->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L); /* forgets the last call's body */
    if (strcmp(call->method, "HEAD") == 0)
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    if (!request->body)
        return true;
    const size_t size = request->body_size ? request->body_size : strlen(request->body);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    return add_header(call, "Content-Type",
                      request->content_type ? request->content_type : "application/json", error);
}

static bool prepare(ClientCall *call, CostateError *error) {
    if (!set_target(call, error) || !set_body(call, error) ||
        !add_precondition(call, "If-Match", call->request->if_match, error) ||
        !add_precondition(call, "If-None-Match", call->request->if_none_match, error) ||
        (creates_something(call) && !add_idempotency_key(call, error)))
        return false;
    CURL *curl = call->client->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, allow_one_sending);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch_for_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!call->request->stop);
    return true;
}

static bool fail_unsent(const ClientCall *call, CURLcode code, CostateError *error) {
    const CostateClient *client = call->client;
    const char *cause = *client->cause ? client->cause : curl_easy_strerror(code);
    switch (code) {
    case CURLE_URL_MALFORMAT:
        return fail(error, COSTATE_ERROR_ARGUMENT, "'%.200s%.200s' is not a valid URL", client->address,
                    call->request->path);
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_PEER_FAILED_VERIFICATION:
        return fail(error, COSTATE_ERROR_TLS, "no secure connection to %.200s: %s", client->address, cause);
    default:
        return fail(error, COSTATE_ERROR_UNREACHABLE, "no daemon answers at %.200s: %s", client->address,
                    code == CURLE_COULDNT_CONNECT ? "could not connect" : cause);
    }
}

static bool fail_in_transit(const ClientCall *call, CURLcode code, int timeout_ms, CostateError *error) {
    const char *address = call->client->address;
    if (is_stopped(call))
        return fail(error, COSTATE_ERROR_STOPPED, "the call was stopped");
    if (code == CURLE_OUT_OF_MEMORY || call->short_of_memory)
        return fail_for_memory(error);
    if (!call->ever_sent)
        return fail_unsent(call, code, error);
    if (code == CURLE_OPERATION_TIMEDOUT && timeout_ms > 0)
        return fail(error, COSTATE_ERROR_TIMEOUT, "%.200s did not answer within %d ms", address, timeout_ms);
    return fail(error, COSTATE_ERROR_DROPPED, "the connection to %.200s was lost before the whole reply came",
                address);
}

/* The attempts share one time-out. */
static bool perform(ClientCall *call, CostateError *error) {
    CostateClient *client = call->client;
    const bool repeatable = strcmp(call->method, "GET") == 0 || creates_something(call);
    const int timeout_ms = call->request->timeout_ms ? call->request->timeout_ms : client->timeout_ms;
    long left_ms = timeout_ms;
    for (int attempt = 1;; attempt++) {
        client->size = 0;
        call->sent = false;
        curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, timeout_ms < 0 ? 0L : left_ms > 1 ? left_ms : 1L);
        const CURLcode code = curl_easy_perform(client->curl);
        if (code == CURLE_OK)
            return true;
        fail_in_transit(call, code, timeout_ms, error);
        if (error->kind != COSTATE_ERROR_DROPPED || !repeatable || attempt == MOST_ATTEMPTS)
            return false;
        curl_off_t spent_us = 0;
        curl_easy_getinfo(client->curl, CURLINFO_TOTAL_TIME_T, &spent_us);
        left_ms -= spent_us / 1000;
    }
}

bool costate_call(CostateClient *client, const CostateRequest *request, CostateReply *reply,
                  CostateError *error) {
    ClientCall call = {client, request,
                       .method = request->method ? request->method
                                 : request->body ? "POST"
                                                 : "GET"};
    const bool answered = prepare(&call, error) && perform(&call, error);
    curl_easy_setopt(client->curl, CURLOPT_NOPROGRESS, 1L); /* closing a connection reports progress too */
    curl_slist_free_all(call.headers);
    *reply = (CostateReply){.body = ""};
    if (!answered)
        return false;
    *reply = (CostateReply){http_status(client), client->size ? client->body : "", .size = client->size};
    struct curl_header *etag;
    if (curl_easy_header(client->curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
        snprintf(reply->etag, sizeof reply->etag, "%s", etag->value);
    return reply->http_status / 100 == 2 || reply->http_status == 304 || fail_as_refused(error, reply);
}

bool costate_create(CostateClient *client, const char *path, const char *json, char id[COSTATE_ID_SIZE],
                    CostateError *error) {
    CostateReply reply;
    if (!costate_call(client, &(CostateRequest){"POST", path, .body = json}, &reply, error))
        return false;
    const char *value = json_scan_member(reply.body, "id");
    cJSON *parsed = value ? cJSON_Parse(value) : NULL;
    const char *text = cJSON_GetStringValue(parsed);
    const bool found = text && snprintf(id, COSTATE_ID_SIZE, "%s", text) < COSTATE_ID_SIZE;
    cJSON_Delete(parsed);
    return found || fail(error, COSTATE_ERROR_REPLY, "the reply from %.200s has no id", path);
}
