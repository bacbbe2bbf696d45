#include "jobs/snapshot.h"

#include <string.h>

#include "api/variants.h"
#include "jobs/source.h"

static const char VARIANT_INPUT[] = "variant";

int inputs_find(JobInputs inputs, const char *kind, const char *id) {
    int i = inputs.count - 1;
    while (i >= 0 && (strcmp(inputs.items[i].id, id) != 0 || strcmp(inputs.items[i].kind, kind) != 0))
        i--;
    return i;
}

/* NULL if the variant is no JSON. */
static const cJSON *with_variant(Arena *arena, const cJSON *request, const char *variant, Error *error) {
    Document patch;
    if (!variant)
        return request;
    return document_parse(arena, variant, &patch, error) ? variant_apply(arena, request, patch.json) : NULL;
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

bool snapshot_take(Arena *arena, Document request, const Library *library, NewJob *job, Error *error) {
    *PUSH(arena, job->inputs) = (JobInput){REQUEST_INPUT, "", request.text};
    if (job->variant)
        *PUSH(arena, job->inputs) = (JobInput){VARIANT_INPUT, "", job->variant};
    const Library recording = {find_and_record, &(Recorder){library, &job->inputs}};
    const Reading in = {arena, with_variant(arena, request.json, job->variant, error), .error = error};
    Task task;
    if (!in.json || !task_decode(in, &recording, NULL, &task) || !task_validate(arena, &task, true, error))
        return false;
    job->type = task.type->name;
    job->source = job_source(arena, in.json);
    return true;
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
    if (!load(&inputs, arena, REQUEST_INPUT, "", &request, error))
        return false;
    const Reading in = {
        arena, with_variant(arena, request.json, variant < 0 ? NULL : inputs.items[variant].text, error),
        .error = error};
    if (!in.json || !task_decode(in, &(Library){find_copy, &inputs}, NULL, task))
        return false;
    task->validated = true;
    return true;
}
