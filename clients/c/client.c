#include "client.h"

#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "failure.h"

enum { DEFAULT_TIMEOUT_MS = 30000, DEFAULT_CONNECT_TIMEOUT_MS = 3000 }; /* as costate_client.h promises */
enum { RECEIVE_BYTES = 256 << 10 }; /* libcurl's 16 kB would take many more reads for a long result */
/* Well under the 60 s after which the daemon closes a connection by default, so that no step meets it
 * closing. */
enum { LONGEST_IDLE_SECONDS = 45 };

static const char *setting(const char *given, const char *variable, const char *fallback) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : fallback;
}

/* What follows the prefix, or NULL if that is missing or nothing follows. */
static const char *after(const char *prefix, const char *text) {
    const size_t length = strlen(prefix);
    return strncasecmp(text, prefix, length) == 0 && text[length] ? text + length : NULL;
}

static bool set_address(CostateClient *client, const char *url, CostateError *error) {
    size_t length = strlen(url);
    while (length && url[length - 1] == '/')
        length--;
    client->base = client->address = strndup(url, length);
    if (!client->address)
        return fail_for_memory(error);

    const char *socket = after("unix:", client->address);
    if (socket) {
        client->base = "http://localhost";
        return curl_easy_setopt(client->curl, CURLOPT_UNIX_SOCKET_PATH, socket) == CURLE_OK ||
               fail_for_memory(error);
    }
    return ((after("http://", client->address) || after("https://", client->address)) &&
            !strpbrk(url, "?#")) ||
           fail(error, COSTATE_ERROR_ARGUMENT,
                "'%.200s' is not a daemon's URL; write http://HOST:PORT, https://HOST:PORT or unix:FILE",
                url);
}

static bool set_credentials(CURL *curl, const char *token, const char *ca_file, CostateError *error) {
    if (token && strpbrk(token, "\r\n"))
        return fail(error, COSTATE_ERROR_ARGUMENT, "the token has a line break in it; remove that");
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    if (ca_file)
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); /* or the system's folder is trusted beside it */
    return (curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token) == CURLE_OK &&
            (!ca_file || curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file) == CURLE_OK)) ||
           fail_for_memory(error);
}

static bool configure(CostateClient *client, const CostateOptions *options, CostateError *error) {
    CURL *curl = client->curl = curl_easy_init();
    if (!curl || curl_easy_setopt(curl, CURLOPT_PROXY, "") != CURLE_OK) /* whatever http_proxy says */
        return fail_for_memory(error);
    client->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    const long connect_ms =
        options->connect_timeout_ms > 0 ? options->connect_timeout_ms : DEFAULT_CONNECT_TIMEOUT_MS;
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, connect_ms);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->cause);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "costate/" COSTATE_VERSION);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, (long)LONGEST_IDLE_SECONDS);
    return set_address(client, setting(options->url, "COSTATE_URL", "http://127.0.0.1:8080"), error) &&
           set_credentials(curl, setting(options->token, "COSTATE_TOKEN", NULL),
                           setting(options->ca_file, "COSTATE_CA_FILE", NULL), error);
}

CostateClient *costate_open(const CostateOptions *options, CostateError *error) {
    CostateClient *client = calloc(1, sizeof *client);
    if (client ? configure(client, options ? options : &(CostateOptions){0}, error) : fail_for_memory(error))
        return client;
    costate_close(client);
    return NULL;
}

void costate_close(CostateClient *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    free(client->address);
    free(client->body);
    free(client);
}
