#include "jobs/source.h"

#include "api/model_fields.h"
#include "common/json_write.h"

/* A document that came inside the request has no id, and is left out. */
static void write_reference(Text *out, const cJSON *request, const char *field) {
    const cJSON *reference = json_member(request, field);
    if (cJSON_IsString(reference))
        json_tree(out, field, reference);
}

const char *job_source(Arena *arena, const cJSON *request) {
    const cJSON *controller = json_member(request, "controller"), *datasets = json_member(request, "dataset");
    const cJSON *problem = cJSON_IsObject(controller) ? controller : request;
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    write_reference(&out, request, "controller");
    const cJSON *system = json_member(problem, "system");
    const char *name = cJSON_GetStringValue(cJSON_IsObject(system) ? json_member(system, "name") : system);
    if (name)
        json_string(&out, "system", name);
    write_reference(&out, problem, "model");
    if (datasets)
        write_dataset_ids(&out, datasets);
    json_end_object(&out);
    return text_string(&out);
}
