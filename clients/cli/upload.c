#include "upload.h"

#include <string.h>

#include "base/names.h"
#include "files.h"
#include "table.h"

enum { CLEANUP_TIMEOUT_MS = 5000 }; /* the longest that a silent daemon can delay the exit */

typedef struct {
    CostateClient *client;
    const char *path;
} TemporaryDataset;

static const char *dataset_name(const char *file) {
    const char *name = basename(file);
    const bool usable = strcmp(name, "-") != 0 && utf8_valid_length(name, strlen(name)) == strlen(name);
    return usable ? name : NULL;
}

/* Without an extension or a charset to go by, the daemon is left to tell JSON from CSV. */
static const char *content_type(const Session *session, const char *file) {
    const char *extension = strrchr(file, '.');
    if (extension && strcasecmp(extension, ".json") == 0)
        return "application/json";
    const char *charset = option(session, OPTION_CHARSET);
    return charset ? arena_printf(session->arena, "text/csv; charset=%s", charset)
                   : "application/octet-stream";
}

const char *upload_file(Session *session, const char *file, const char *name) {
    Text data;
    if (!read_file(session, file, &data))
        return NULL;
    const char *path = with_query(session, "/v1/datasets", "name", name ? name : dataset_name(file));
    path = with_query(session, path, "decimal", option(session, OPTION_DECIMAL));
    path = with_query(session, path, "dates", option(session, OPTION_DATES));
    path = with_query(session, path, "clock", option(session, OPTION_CLOCK));
    const char *reply = session_call(session, (CostateRequest){.path = path,
                                                               .body = data.bytes,
                                                               .body_size = data.size,
                                                               .content_type = content_type(session, file)});
    if (!reply && session->status == STATUS_REFUSED)
        session_blame(session, file);
    return reply;
}

/* A job has its own copy of the data. A failure here leaves only a data set that `costate datasets` shows. */
static void delete_temporary(void *context) {
    const TemporaryDataset *dataset = context;
    const CostateRequest request = {"DELETE", dataset->path, .timeout_ms = CLEANUP_TIMEOUT_MS};
    costate_call(dataset->client, &request, &(CostateReply){0}, &(CostateError){0});
}

bool names_data(const char *word) {
    static const char *const EXTENSIONS[] = {".csv", ".tsv", ".txt", ".dat", ".log"};
    const char *extension = strrchr(word, '.');
    for (int i = 0; extension && i < COUNT_OF(EXTENSIONS); i++)
        if (strcasecmp(extension, EXTENSIONS[i]) == 0)
            return true;
    return is_id(word, "data");
}

cJSON *temporary_dataset(Session *session, const char *word) {
    if (is_id(word, "data"))
        return cJSON_CreateString(word);
    const cJSON *reply = outline(session, upload_file(session, word, NULL));
    if (!reply)
        return NULL;
    const TemporaryDataset dataset = {session->client,
                                      resource_path(session, "datasets", text_of(reply, "id"))};
    arena_defer(session->arena, delete_temporary, COPY(session->arena, TemporaryDataset, &dataset, 1));
    return cJSON_CreateString(text_of(reply, "id"));
}

const char *describe_columns(Session *session, const char *word) {
    const cJSON *id = temporary_dataset(session, word);
    if (!id)
        return NULL;
    const CostateRequest request = {.path = resource_path(session, "datasets", id->valuestring)};
    const cJSON *dataset = outline(session, session_call(session, request));
    return dataset ? describe(session->arena, json_member(dataset, "columns")) : NULL;
}
