#include "jobs/snapshot.h"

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
           task->type->validate(arena, task->request, error);
}

typedef struct {
    Database *database;
    const char *job;
} Copies;

static bool load(const Copies *copies, Arena *arena, const char *kind, const char *id, Document *document,
                 Error *error) {
    return document_parse(arena, job_input(copies->database, arena, copies->job, kind, id, error), document,
                          error);
}

static bool find_copy(void *copies, Arena *arena, DocumentKind kind, const char *id, Document *document,
                      Error *error) {
    return load(copies, arena, DOCUMENT_KIND_NAMES[kind], id, document, error);
}

bool snapshot_restore(Arena *arena, Database *database, const char *job, Task *task, Error *error) {
    Copies copies = {database, job};
    Document request;
    return load(&copies, arena, REQUEST, "", &request, error) &&
           task_decode((Reading){arena, request.json, .error = error}, &(Library){find_copy, &copies}, NULL,
                       task);
}
