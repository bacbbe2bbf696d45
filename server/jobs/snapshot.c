#include "jobs/snapshot.h"

#include <string.h>

#include "api/variants.h"

static const char VARIANT_INPUT[] = "variant";

int inputs_find(JobInputs inputs, const char *kind, const char *id) {
    int i = inputs.count - 1;
    while (i >= 0 && (strcmp(inputs.items[i].id, id) != 0 || strcmp(inputs.items[i].kind, kind) != 0))
        i--;
    return i;
}

static bool decode(Arena *arena, const cJSON *request, const char *variant, const Library *library,
                   Task *task, Error *error) {
    Document patch;
    if (variant && !document_parse(arena, variant, &patch, error))
        return false;
    return task_decode(
        (Reading){arena, variant ? variant_apply(arena, request, patch.json) : request, .error = error},
        library, NULL, task);
}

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

bool snapshot_take(Arena *arena, Document request, const char *variant, const Library *library, Task *task,
                   JobInputs *inputs, Error *error) {
    *inputs = (JobInputs){0};
    *PUSH(arena, *inputs) = (JobInput){REQUEST_INPUT, "", request.text};
    if (variant)
        *PUSH(arena, *inputs) = (JobInput){VARIANT_INPUT, "", variant};
    const Library recording = {find_and_record, &(Recorder){library, inputs}};
    return decode(arena, request.json, variant, &recording, task, error) &&
           task_validate(arena, task, true, error);
}

static bool load(const JobInputs *inputs, Arena *arena, const char *kind, const char *id, Document *document,
                 Error *error) {
    const int index = inputs_find(*inputs, kind, id);
    return index >= 0 ? document_parse(arena, inputs->items[index].text, document, error)
                      : error_set(error, ERROR_NOT_FOUND, "the job has no copy of its %s", kind);
}

static bool find_copy(void *inputs, Arena *arena, DocumentKind kind, const char *id, Document *document,
                      Error *error) {
    return load(inputs, arena, DOCUMENT_KIND_NAMES[kind], id, document, error);
}

bool snapshot_restore(Arena *arena, JobInputs inputs, Task *task, Error *error) {
    Document request = {0};
    const int variant = inputs_find(inputs, VARIANT_INPUT, "");
    if (!load(&inputs, arena, REQUEST_INPUT, "", &request, error) ||
        !decode(arena, request.json, variant < 0 ? NULL : inputs.items[variant].text,
                &(Library){find_copy, &inputs}, task, error))
        return false;
    task->validated = true;
    return true;
}
