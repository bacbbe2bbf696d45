#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "common/protocol.h"

enum { LEAST_READ = 4096 };

static bool fail_on_file(Session *session, const char *action, const char *name) {
    return session_fail(session, STATUS_USAGE, "cannot %s %s: %s", action, name, strerror(errno));
}

static void close_file(void *file) {
    fclose(file);
}

bool read_file(Session *session, const char *name, Text *text) {
    *text = (Text){.arena = session->arena};
    FILE *file = strcmp(name, "-") == 0 ? stdin : fopen(name, "rb");
    struct stat about;
    if (file && file != stdin)
        arena_defer(session->arena, close_file, file);
    if (!file || fstat(fileno(file), &about) != 0)
        return fail_on_file(session, "read", name);
    const size_t chunk = (size_t)lesser((double)about.st_size, MAX_BODY_BYTES) + LEAST_READ;
    while (!feof(file) && text->size <= MAX_BODY_BYTES) {
        char *end = text_reserve(text, chunk);
        text->size += fread(end, 1, chunk, file);
        if (ferror(file))
            return fail_on_file(session, "read", name);
    }
    text_string(text);
    return text->size <= MAX_BODY_BYTES ||
           session_fail(session, STATUS_USAGE, "%s is larger than the %d MB that the daemon takes", name,
                        MAX_BODY_BYTES >> 20);
}

bool write_file(Session *session, const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    if (!file)
        return fail_on_file(session, "write", name);
    const bool written = fprintf(file, "%s\n", text) >= 0;
    return (fclose(file) == 0 && written) || fail_on_file(session, "write", name);
}

cJSON *parse_json(Session *session, const char *source, const char *text, size_t size) {
    cJSON *json = (cJSON *)json_parse(session->arena, text, size, &session->error);
    if (!json)
        session_blame(session, source);
    return json;
}

cJSON *read_json_file(Session *session, const char *name) {
    Text text;
    return read_file(session, name, &text) ? parse_json(session, name, text.bytes, text.size) : NULL;
}

static bool has_json_suffix(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && strcasecmp(suffix, ".json") == 0;
}

cJSON *read_reference(Session *session, const char *word) {
    const bool is_file = strcmp(word, "-") == 0 || strchr(word, '/') || has_json_suffix(word);
    return is_file ? read_json_file(session, word) : cJSON_CreateString(word);
}
