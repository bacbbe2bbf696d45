#include "jobs/snapshot.h"

#include <string.h>

static const char REQUEST[] = "request";

typedef struct {
    const Library *source;
    JobInputs *inputs;
} Recorder;

static bool find_and_record(void *context, Arena *arena, DocumentKind kind, const char *id,
                            Document *document, Error *error) {
    const Recorder *recorder = context;
    if (!recorder->source->find(recorder->source->context, arena, kind, id, document, error))
        return false;
    *PUSH(arena, *recorder->inputs) = (JobInput){DOCUMENT_KIND_NAMES[kind], id, document->text};
    return true;
}

bool snapshot_take(Arena *arena, Document request, const Library *library, Task *task, JobInputs *inputs,
                   Error *error) {
    *inputs = (JobInputs){0};
    *PUSH(arena, *inputs) = (JobInput){REQUEST, "", request.text};
    const Library recording = {find_and_record, &(Recorder){library, inputs}};
    return task_decode((Reading){arena, request.json, .error = error}, &recording, NULL, task) &&
           task_validate(arena, task, true, error);
}

static bool load(const JobInputs *inputs, Arena *arena, const char *kind, const char *id, Document *document,
                 Error *error) {
    for (int i = 0; i < inputs->count; i++)
        if (strcmp(inputs->items[i].kind, kind) == 0 && strcmp(inputs->items[i].id, id) == 0)
            return document_parse(arena, inputs->items[i].text, document, error);
    return error_set(error, ERROR_NOT_FOUND, "the job has no copy of its %s", kind);
}

static bool find_copy(void *inputs, Arena *arena, DocumentKind kind, const char *id, Document *document,
                      Error *error) {
    return load(inputs, arena, DOCUMENT_KIND_NAMES[kind], id, document, error);
}

bool snapshot_restore(Arena *arena, JobInputs inputs, Task *task, Error *error) {
    Document request = {0};
    if (!load(&inputs, arena, REQUEST, "", &request, error) ||
        !task_decode((Reading){arena, request.json, .error = error}, &(Library){find_copy, &inputs}, NULL,
                     task))
        return false;
    task->validated = true;
    return true;
}
