#include "api/library.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "common/json_write.h"
#include "common/problem.h"

const char *const DOCUMENT_KIND_NAMES[DOCUMENT_KIND_COUNT] = {"system", "dataset", "model", "controller",
                                                              "policy"};
const char *const DOCUMENT_KIND_PLURALS[DOCUMENT_KIND_COUNT] = {"systems", "datasets", "models",
                                                                "controllers", "policies"};

bool document_parse(Arena *arena, const char *text, Document *document, Error *error) {
    *document = (Document){text, text ? json_parse(arena, text, strlen(text), error) : NULL};
    return document->json != NULL;
}

bool refuse_unknown(DocumentKind kind, const char *id, const char *closest, Error *error) {
    static const ProblemId PROBLEMS[DOCUMENT_KIND_COUNT] = {PROBLEM_UNKNOWN_SYSTEM, PROBLEM_UNKNOWN_DATASET,
                                                            PROBLEM_UNKNOWN_MODEL, PROBLEM_UNKNOWN_CONTROLLER,
                                                            PROBLEM_UNKNOWN_POLICY};
    const char *what = DOCUMENT_KIND_NAMES[kind];
    return closest ? problem_set(error, PROBLEMS[kind], "unknown %s '%.64s'; did you mean '%s'?", what, id,
                                 closest)
                   : problem_set(error, PROBLEMS[kind], "unknown %s '%.64s'", what, id);
}

bool library_read(Reading in, const Library *library, DocumentKind kind, FieldReader *read, void *value) {
    if (cJSON_IsObject(in.json))
        return read(in, value);
    if (!cJSON_IsString(in.json))
        return reading_expected(in, kind == DOCUMENT_SYSTEM ? "a name or a document" : "an id or a document");
    Document document;
    return library->find(library->context, in.arena, kind, in.json->valuestring, &document, in.error) &&
           read(reading_at(in, document.json), value);
}

const char *new_id(Arena *arena, const char *prefix) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != (ssize_t)sizeof bits)
        arena_raise(arena, ERROR_RESOURCE, "the kernel gave no random bytes for an id");
    return arena_printf(arena, "%s_%016" PRIx64, prefix, bits);
}

NewDocument new_document(Arena *arena, DocumentKind kind, const char *id, const cJSON *json,
                         Names summarised) {
    Text text = {.arena = arena}, summary = {.arena = arena};
    json_begin_object(&text, NULL);
    json_begin_object(&summary, NULL);
    for (const cJSON *member = json->child; member; member = member->next) {
        if (strcmp(member->string, "id") != 0)
            json_tree(&text, member->string, member);
        if (names_find(summarised, member->string) >= 0)
            json_tree(&summary, member->string, member);
    }
    json_end_object(&text);
    json_end_object(&summary);
    return (NewDocument){kind, id, text_string(&text), text_string(&summary)};
}
