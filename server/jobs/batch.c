#include "jobs/batch.h"

#include <string.h>

#include "api/variants.h"
#include "jobs/snapshot.h"

typedef struct {
    Arena *arena;
    const Library *source;
    NewBatch *batch;
    LIST(const cJSON *) trees; /* of the batch's inputs */
} Shelf;

static void shelve(Shelf *shelf, const char *kind, const char *id, Document document) {
    *PUSH(shelf->arena, shelf->batch->inputs) =
        (JobInput){kind, arena_printf(shelf->arena, "%s", id), document.text};
    *PUSH(shelf->arena, shelf->trees) = document.json;
}

/* Reads each document once, into memory that outlasts the job which names it first. */
static bool find_once(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                      Error *error) {
    (void)arena;
    Shelf *shelf = context;
    const int index = inputs_find(shelf->batch->inputs, DOCUMENT_KIND_NAMES[kind], id);
    if (index >= 0) {
        *document = (Document){shelf->batch->inputs.items[index].text, shelf->trees.items[index]};
        return true;
    }
    if (!shelf->source->find(shelf->source->context, shelf->arena, kind, id, document, error))
        return false;
    shelve(shelf, DOCUMENT_KIND_NAMES[kind], id, *document);
    return true;
}

static bool blame(const char *variant, Error *error) {
    const Error cause = *error;
    error_set(error, cause.kind, "with %.150s: %s", variant, cause.message);
    memcpy(error->path, cause.path, sizeof error->path);
    return error_in_field(error, "request");
}

static bool add_job(Shelf *shelf, Arena *scratch, Document request, const char *variant, Error *error) {
    Task task;
    JobInputs inputs;
    if (!snapshot_take(scratch, request, variant, &(Library){find_once, shelf}, &task, &inputs, error))
        return blame(variant, error);
    Arena *arena = shelf->arena;
    NewBatch *batch = shelf->batch;
    NewJob job = {new_id(arena, "job"), task.type->name, .variant = variant};
    job.inputs.items = COPY(arena, JobInput, inputs.items, job.inputs.count = inputs.count);
    for (JobInput *input = job.inputs.items; input < job.inputs.items + inputs.count; input++) {
        const int shared = inputs_find(batch->inputs, input->kind, input->id);
        if (shared >= 0)
            *input = (JobInput){input->kind, batch->inputs.items[shared].id, ""};
    }
    *PUSH(arena, batch->jobs) = job;
    return true;
}

bool batch_prepare(Reading in, const Library *library, const Monitor *monitor, NewBatch *batch) {
    Variants variants;
    if (!read_variants(in, &variants))
        return false;
    Shelf shelf = {in.arena, library, .batch = batch};
    shelve(&shelf, REQUEST_INPUT, "", variants.request);
    Arena *scratch = arena_create_child(in.arena);
    for (int i = 0; i < variants.count; i++) {
        if (monitor_stopped(monitor))
            return error_set(in.error, ERROR_TOO_LARGE,
                             "there was time to check only %d of the %d jobs; split the batch", i,
                             variants.count);
        if (!add_job(&shelf, scratch, variants.request, variants.patches[i], in.error))
            return false;
        arena_rewind(scratch, (ArenaMark){0});
    }
    return true;
}
