#include "http/page_routes.h"

#include <string.h>

#include "web/files.h"

/* The page holds the token, so it runs only its own files, calls only this daemon, and cannot be framed. */
static const char SECURITY_POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

static const struct {
    const char *extension, *type;
} CONTENT_TYPES[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

static const char *content_type_of(const char *name) {
    const char *extension = strrchr(name, '.');
    for (int i = 0; extension && i < COUNT_OF(CONTENT_TYPES); i++)
        if (strcmp(extension, CONTENT_TYPES[i].extension) == 0)
            return CONTENT_TYPES[i].type;
    return "text/plain; charset=utf-8";
}

bool get_page_file(Exchange *exchange, Error *error) {
    const char *name = exchange->id ? exchange->id : "index.html";
    const char *text = web_file(name);
    if (!text)
        return error_set(error, ERROR_NOT_FOUND, "the page has no file '%.100s'", name);
    exchange->content_type = content_type_of(name);
    exchange->security_policy = SECURITY_POLICY;
    text_add(&exchange->reply, text);
    return true;
}
