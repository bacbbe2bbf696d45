#include "jobs/worker_protocol.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/json_write.h"

/* For a text that is kept in an array. It clips rather than refuses, since an error that was cut short in the
 * middle of a character grows on its way here. */
static bool read_clipped(Reading in, void *value) {
    if (!cJSON_IsString(in.json))
        return reading_expected(in, "a string");
    snprintf(value, in.field->item_size, "%s", in.json->valuestring);
    return true;
}

#define CLIPPED_AT(type, member) read_clipped, AT(type, member), .item_size = sizeof((type *)0)->member

void write_progress(Text *out, JobProgress progress) {
    json_begin_object(out, "progress");
    json_number(out, "fraction", progress.fraction);
    if (*progress.phase) {
        json_string(out, "phase", progress.phase);
        json_integer(out, "iteration", progress.iteration);
        json_number(out, "objective", progress.objective);
    }
    json_end_object(out);
}

static bool read_progress(Reading in, void *value) {
    static const Field PROGRESS[] = {
        {"fraction", read_number, AT(JobProgress, fraction), .required = true},
        {"phase", CLIPPED_AT(JobProgress, phase)},
        {"iteration", read_int, AT(JobProgress, iteration)},
        {"objective", read_number, AT(JobProgress, objective)},
    };
    return read_fields(in, FIELDS(PROGRESS), value);
}

#define LEASE_FIELD \
    { "lease", CLIPPED_AT(WorkerMessage, lease.token), .required = true }

bool read_report(Reading in, WorkerMessage *message) {
    static const Field REPORT[] = {
        LEASE_FIELD, {"progress", read_progress, AT(WorkerMessage, progress), .required = true}};
    message->progress = JOB_STARTING;
    return read_fields(in, FIELDS(REPORT), message);
}

void write_inputs(Text *out, JobInputs inputs) {
    json_begin_array(out, "inputs");
    for (int i = 0; i < inputs.count; i++) {
        json_begin_object(out, NULL);
        json_string(out, "kind", inputs.items[i].kind);
        json_string(out, "id", inputs.items[i].id);
        json_string(out, "text", inputs.items[i].text);
        json_end_object(out);
    }
    json_end_array(out);
}

static bool read_input(Reading in, void *value) {
    static const Field INPUT[] = {
        {"kind", read_text, AT(JobInput, kind), .required = true},
        {"id", read_text, AT(JobInput, id), .required = true},
        {"text", read_text, AT(JobInput, text), .required = true},
    };
    return read_fields(in, FIELDS(INPUT), value);
}

bool read_inputs(Reading in, JobInputs *inputs) {
    static const Field INPUTS = {"inputs", read_input, ARRAY_AT(JobInputs, items, count, INT_MAX),
                                 .required = true};
    *inputs = (JobInputs){0};
    return read_field(in, &INPUTS, inputs);
}

void write_completion(Text *out, JobCompletion completion) {
    json_string(out, "result", completion.result);
    json_string(out, "error", completion.cause ? completion.cause->message : NULL);
    json_string(out, "error_type", completion.cause ? PROBLEM_TYPES[problem_of(completion.cause)].uri : NULL);
    json_string(out, "pointer", completion.cause ? completion.cause->path : NULL);
    if (!completion.product.id)
        return;
    json_begin_object(out, "product");
    json_string(out, "kind", DOCUMENT_KIND_NAMES[completion.product.kind]);
    json_string(out, "id", completion.product.id);
    json_string(out, "text", completion.product.text);
    json_string(out, "summary", completion.product.summary);
    json_end_object(out);
}

/* As json_write.h makes them, since they will be merged into replies and sent as events. */
static bool read_object_text(Reading in, void *value) {
    if (!read_text(in, value))
        return false;
    const char *text = in.json->valuestring;
    const size_t size = strlen(text);
    const ArenaMark mark = arena_mark(in.arena);
    const bool sound = json_parse(in.arena, text, size, in.error) && (text[0] == '{') &&
                       (text[1] == '"' || size == 2) && text[size - 1] == '}' && !strpbrk(text, "\r\n");
    arena_rewind(in.arena, mark);
    return sound || error_set(in.error, ERROR_INVALID, "%s must hold a JSON object, without white space",
                              in.field->name);
}

static bool read_product_kind(Reading in, void *value) {
    static const DocumentKind MADE[] = {DOCUMENT_DATASET, DOCUMENT_MODEL, DOCUMENT_POLICY};
    const char *const names[] = {DOCUMENT_KIND_NAMES[MADE[0]], DOCUMENT_KIND_NAMES[MADE[1]],
                                 DOCUMENT_KIND_NAMES[MADE[2]]};
    in.field = &(Field){"kind", CHOICES(names)};
    int index;
    if (!read_choice(in, &index))
        return false;
    *(DocumentKind *)value = MADE[index];
    return true;
}

static bool read_product(Reading in, void *value) {
    static const Field PRODUCT[] = {
        {"kind", read_product_kind, AT(NewDocument, kind), .required = true},
        {"id", read_text, AT(NewDocument, id), .max = ID_SIZE - 1, .required = true},
        {"text", read_object_text, AT(NewDocument, text), .required = true},
        {"summary", read_object_text, AT(NewDocument, summary), .required = true},
    };
    return read_fields(in, FIELDS(PRODUCT), value);
}

static bool read_error_type(Reading in, void *value) {
    const char *uri;
    if (!read_text(in, &uri))
        return false;
    const ProblemId id = problem_find(uri);
    problem_mark(value, id);
    return id != PROBLEM_NONE || error_set(in.error, ERROR_INVALID, "no error has the type '%.64s'", uri);
}

bool read_completion(Reading in, WorkerMessage *message) {
    static const Field COMPLETION[] = {
        LEASE_FIELD,
        {"result", read_object_text, AT(WorkerMessage, completion.result)},
        {"product", read_product, AT(WorkerMessage, completion.product)},
        {"error", CLIPPED_AT(WorkerMessage, cause.message)},
        {"error_type", read_error_type, AT(WorkerMessage, cause)},
        {"pointer", CLIPPED_AT(WorkerMessage, cause.path)},
    };
    message->completion.cause = json_member(in.json, "error") ? &message->cause : NULL;
    return read_fields(in, FIELDS(COMPLETION), message);
}
