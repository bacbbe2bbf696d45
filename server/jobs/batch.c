#include "jobs/batch.h"

#include "api/variants.h"
#include "jobs/snapshot.h"

typedef struct {
    Arena *arena;
    const Library *source;
    NewBatch *batch;
    LIST(const cJSON *) trees; /* of the batch's inputs */
} SharedInputs;

static void add_shared(SharedInputs *shared, const char *kind, const char *id, Document document) {
    *PUSH(shared->arena, shared->batch->inputs) =
        (JobInput){kind, arena_printf(shared->arena, "%s", id), document.text};
    *PUSH(shared->arena, shared->trees) = document.json;
}

/* Reads each document once, into memory that outlasts the job which names it first. */
static bool find_once(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                      Error *error) {
    (void)arena;
    SharedInputs *shared = context;
    const int index = inputs_find(shared->batch->inputs, DOCUMENT_KIND_NAMES[kind], id);
    if (index >= 0) {
        *document = (Document){shared->batch->inputs.items[index].text, shared->trees.items[index]};
        return true;
    }
    if (!shared->source->find(shared->source->context, shared->arena, kind, id, document, error))
        return false;
    add_shared(shared, DOCUMENT_KIND_NAMES[kind], id, *document);
    return true;
}

static bool name_variant_in(const char *variant, Error *error) {
    error_prefix(error, "with %.150s: ", variant);
    return error_in_field(error, "request");
}

static bool add_job(SharedInputs *shared, Arena *scratch, Document request, const char *variant,
                    Error *error) {
    Arena *arena = shared->arena;
    NewBatch *batch = shared->batch;
    NewJob job = {new_id(arena, "job"), .variant = variant};
    if (!snapshot_take(scratch, request, &(Library){find_once, shared}, &job, error))
        return name_variant_in(variant, error);
    job.source = arena_printf(arena, "%s", job.source);
    job.inputs.items = COPY(arena, JobInput, job.inputs.items, job.inputs.capacity = job.inputs.count);
    for (JobInput *input = job.inputs.items; input < job.inputs.items + job.inputs.count; input++) {
        const int index = inputs_find(batch->inputs, input->kind, input->id);
        if (index >= 0)
            *input = (JobInput){input->kind, batch->inputs.items[index].id, ""};
    }
    *PUSH(arena, batch->jobs) = job;
    return true;
}

bool batch_prepare(Reading in, const Library *library, const Monitor *monitor, NewBatch *batch) {
    Variants variants;
    if (!read_variants(in, &variants))
        return false;
    SharedInputs shared = {in.arena, library, .batch = batch};
    add_shared(&shared, REQUEST_INPUT, "", variants.request);
    Arena *scratch = arena_create_child(in.arena);
    for (int i = 0; i < variants.count; i++) {
        if (monitor_stopped(monitor))
            return error_set(in.error, ERROR_TOO_LARGE,
                             "there was time to check only %d of the %d jobs; split the batch", i,
                             variants.count);
        if (!add_job(&shared, scratch, variants.request, variants.patches[i], in.error))
            return false;
        arena_rewind(scratch, (ArenaMark){0});
    }
    return true;
}
