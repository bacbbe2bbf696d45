#include "common/json_scan.h"

#include <string.h>

#include "common/text.h"

static const char SPACE[] = " \t\r\n";

static const char *past_string(const char *at) {
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
        at += at[1] ? 2 : 1;
    return at + (*at == '"');
}

/* The next quote or bracket, or the end. */
static const char *next_mark(const char *at) {
    return at + strcspn(at, "\"[]{}");
}

const char *json_scan_past(const char *json) {
    if (!*json || !strchr("\"[{", *json))
        return json + strcspn(json, ",]}");
    int depth = 0;
    do {
        json = next_mark(json);
        if (*json == '"')
            json = past_string(json);
        else if (*json)
            depth += strchr("[{", *json++) ? 1 : -1;
    } while (*json && depth > 0);
    return json;
}

const char *json_scan_member(const char *object, const char *name) {
    const size_t length = strlen(name);
    for (const char *key = next_mark(object + (*object == '{')); *key == '"';) {
        const char *value = past_string(key);
        const bool wanted = (size_t)(value - key) == length + 2 && strncmp(key + 1, name, length) == 0;
        value += strspn(value, SPACE);
        value += *value == ':';
        value += strspn(value, SPACE);
        if (wanted)
            return value;
        key = next_mark(json_scan_past(value));
    }
    return NULL;
}

char *json_abridge_series(Arena *arena, const char *json) {
    Text out = {.arena = arena};
    const char *uncopied = json;
    for (const char *at = next_mark(json), *next; *at; at = next) {
        next = next_mark(*at == '"' ? past_string(at) : at + 1);
        const char *comma = *at == '[' && *next == ']' ? memchr(at, ',', (size_t)(next - at)) : NULL;
        if (comma) {
            text_append(&out, uncopied, (size_t)(comma - uncopied));
            uncopied = memrchr(at, ',', (size_t)(next - at));
        }
    }
    text_add(&out, uncopied);
    return text_string(&out);
}
