/* Model documents: stored, written again, and planned with. */
#include <assert.h>
#include <string.h>

#include "api/model.h"
#include "common/json_write.h"
#include "exercise.h"
#include "target.h"

/* What training would store for the model that this text holds. */
static const char *rewritten(Arena *arena, const char *text, const Model **model) {
    Error error;
    NewDocument document;
    const bool usable = read_model((Reading){arena, parse_own(arena, text), .error = &error}, model) &&
                        model_export(arena, *model, (ModelLabels){0}, (ModelOrigin){0}, &document, &error);
    assert(usable);
    return document.text;
}

static void write_variables(Text *out, const char *group, Names names, const char *field) {
    json_begin_array(out, group);
    for (int i = 0; i < names.count; i++) {
        json_begin_object(out, NULL);
        json_string(out, "name", names_at(names, i));
        json_number(out, field, 0.5);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_for_each(Text *out, const char *group, Names names, const char *json) {
    json_begin_object(out, group);
    for (int i = 0; i < names.count; i++)
        json_raw(out, names_at(names, i), json);
    json_end_object(out);
}

/* A short plan for a system that has just the network's variables. */
static const char *plan_with(Arena *arena, const Network *network, const char *document) {
    const Names states = NAMES(network->states, network->state_count);
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    json_merge(&out, "{\"type\": \"plan\", \"horizon\": 1, \"steps\": 2, \"substeps\": 1, "
                     "\"solver\": \"riccati\", \"max_iterations\": 2}");
    json_raw(&out, "model", document);
    json_begin_object(&out, "system");
    write_variables(&out, "states", states, "initial");
    write_variables(&out, "controls", NAMES(network->controls, network->control_count), "max");
    write_for_each(&out, "inputs", NAMES(network->inputs, network->input_count), "1");
    write_for_each(&out, "outputs", NAMES(network->outputs, network->output_count), "{\"learned\": true}");
    write_for_each(&out, "dynamics", states, "\"sin(t)\"");
    json_end_object(&out);
    json_end_object(&out);
    return text_string(&out);
}

bool fuzz_target(Arena *arena, const char *text, size_t size, Error *error) {
    const cJSON *json = json_parse(arena, text, size, error);
    NewDocument stored;
    if (!json || !model_prepare((Reading){arena, json, .error = error}, &stored))
        return false;
    parse_own(arena, stored.summary);
    const Model *model;
    const char *first = rewritten(arena, stored.text, &model), *second = rewritten(arena, first, &model);
    assert(strcmp(first, second) == 0);
    if (model->kind == MODEL_PARAMETRIC)
        return true;
    const char *request = plan_with(arena, &model->network, first);
    json = json_parse(arena, request, strlen(request), error);
    return json && exercise((Reading){arena, json, .error = error});
}
