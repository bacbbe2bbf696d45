#include "subject.h"

#include <string.h>

#include "files.h"
#include "request.h"

/* A name stands for the newest model that has it. Any other word is left for the daemon to refuse. */
static cJSON *find_model(Session *session, const char *word) {
    cJSON *given = read_reference(session, word);
    if (!cJSON_IsString(given) || is_id(word, "model"))
        return given;
    const cJSON *models = session_list(session, "/v1/models", true), *model;
    cJSON_ArrayForEach (model, models)
        if (strcmp(text_of(model, "name"), word) == 0)
            return cJSON_CreateString(text_of(model, "id"));
    return models ? given : NULL;
}

cJSON *subject_document(Session *session, const cJSON *request, const char *field) {
    const cJSON *given = json_member(request, field);
    if (!cJSON_IsString(given))
        return given ? (cJSON *)given : cJSON_CreateObject();
    const char *path = resource_path(session, arena_printf(session->arena, "%ss", field), given->valuestring);
    cJSON *document = (cJSON *)parse_reply(session, session_call(session, (CostateRequest){.path = path}));
    if (!document)
        error_in_field(&session->error, field);
    return document;
}

bool subject_set(Session *session, cJSON *request, const char *system) {
    const char *model = option(session, OPTION_MODEL);
    if ((system && !request_set(session, request, "system", read_reference(session, system))) ||
        (model && !request_set(session, request, "model", find_model(session, model))))
        return false;
    if (!model || json_member(request, "system"))
        return true;
    const cJSON *document = subject_document(session, request, "model"),
                *own = json_member(document, "system");
    return document && (!own || request_set(session, request, "system", cJSON_Duplicate(own, true)));
}

bool subject_require_system(Session *session, const cJSON *request) {
    return json_member(request, "system") ||
           session_fail(
               session, STATUS_USAGE,
               "'%s' needs a system%s: a JSON file, or one of the names that 'costate systems' lists",
               session->arguments.command->name,
               option(session, OPTION_MODEL) ? ", since the model names none" : "");
}
