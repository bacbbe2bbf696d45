#include "api/scenario_set.h"

#include <string.h>

#include "api/scenario.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "posterior/draws.h"

/* Beyond these, a scenario's cost would be lost in the others' rounding. */
#define LEAST_WEIGHT 1e-9
#define MOST_WEIGHT 1e9

static const Field BRANCH[] = {
    {.name = "parameters"},
    {.name = "inputs"},
    MODEL_FIELD,
    {"weight", read_number, AT(Branch, weight), .min = LEAST_WEIGHT, .max = MOST_WEIGHT},
};

bool read_stated_scenario(Reading request, const Library *library, ScenarioReader *read, Scenario *stated) {
    const cJSON *listed = json_member(request.json, "scenarios");
    bool all = cJSON_IsArray(listed) && listed->child && !json_member(request.json, "model");
    for (const cJSON *item = all ? listed->child : NULL; item; item = item->next)
        all &= cJSON_IsObject(item) && json_member(item, "model");
    if (!all)
        return read(request, library, stated);
    cJSON *object = COPY(request.arena, cJSON, request.json, 1);
    object->child = COPY(request.arena, cJSON, json_member(listed->child, "model"), 1);
    object->child->next = request.json->child;
    if (read(reading_at(request, object), library, stated))
        return true;
    return strncmp(request.error->path, "/model", strlen("/model")) == 0 &&
           error_in_scenario(request.error, 0);
}

static bool is_same_signal(Signal a, Signal b) {
    const size_t bytes = (size_t)a.count * sizeof(double);
    return a.count == b.count && a.guessed == b.guessed && !a.times == !b.times &&
           memcmp(a.values, b.values, bytes) == 0;
}

/* The model takes the place of the request's, and so the request's parameters come before its own. */
static bool take_branch_model(Reading request, const Scenario *stated, const Model *model, Branch *branch) {
    Scenario alone;
    branch->model = model;
    if (!take_model(request, model, &branch->system) ||
        !read_scenario_of(request, branch->system, model, &alone))
        return false;
    branch->settings = alone.settings;
    const int alike = branch->system == stated->system ? stated->system->setting_count
                                                       : system_given_settings(stated->system).count;
    for (int i = 0; i < alike; i++)
        if (is_same_signal(alone.settings[i], stated->settings[i]))
            alone.settings[i] = (Signal){0};
    return true;
}

static Branch plain_branch(Arena *arena, const Scenario *stated) {
    return (Branch){stated->system, stated->model, NEW(arena, Signal, stated->system->setting_count), 1};
}

static bool read_branch(Reading request, const cJSON *json, const Library *library, const Scenario *stated,
                        Branch *branch) {
    const Reading in = reading_at(request, json);
    const Model *model = NULL;
    *branch = plain_branch(in.arena, stated);
    return read_fields(in, FIELDS(BRANCH), branch) && read_request_model(in, library, "model", &model) &&
           (!model || take_branch_model(request, stated, model, branch)) &&
           read_settings(in, branch->system, branch->settings);
}

static bool read_listed(Reading request, const cJSON *listed, const Library *library, const Scenario *stated,
                        ScenarioSet *set) {
    set->count = cJSON_GetArraySize(listed);
    if (set->count < 1 || set->count > MAX_SCENARIOS) {
        error_set(request.error, set->count ? ERROR_TOO_LARGE : ERROR_INVALID,
                  "there must be from 1 to %d scenarios", MAX_SCENARIOS);
        return error_in_field(request.error, "scenarios");
    }
    set->branches = NEW(request.arena, Branch, set->count);
    int index = 0;
    for (const cJSON *item = listed->child; item; item = item->next, index++)
        if (!read_branch(request, item, library, stated, &set->branches[index]))
            return error_in_scenario(request.error, index);
    return true;
}

static bool draw(Reading request, const Scenario *stated, uint64_t seed, ScenarioSet *set) {
    static const Field COUNT = {"scenarios", read_int, AT(ScenarioSet, count), .min = 1,
                                .max = MAX_SCENARIOS};
    if (!read_field(request, &COUNT, set))
        return false;
    const Model *models = model_draws(request.arena, stated->model, set->count, seed, request.error);
    if (!models)
        return error_in_field(request.error, "scenarios");
    set->branches = NEW(request.arena, Branch, set->count);
    for (int i = 0; i < set->count; i++) {
        set->branches[i] = plain_branch(request.arena, stated);
        if (!take_branch_model(request, stated, &models[i], &set->branches[i]))
            return false;
    }
    return true;
}

bool read_scenario_set(Reading request, const Library *library, const Scenario *stated, uint64_t seed,
                       ScenarioSet *set) {
    static const Field SHARED = {"shared_steps", read_int, AT(ScenarioSet, shared_steps), .min = 1,
                                 .max = MAX_STEPS};
    const cJSON *json = json_member(request.json, "scenarios");
    if (!read_field(request, &SHARED, set))
        return false;
    if (json && !cJSON_IsArray(json) && !cJSON_IsNumber(json)) {
        reading_expected(reading_at(request, json), "a list of scenarios, or how many to draw");
        return error_in_field(request.error, "scenarios");
    }
    const bool read = !json || (cJSON_IsArray(json) ? read_listed(request, json, library, stated, set)
                                                    : draw(request, stated, seed, set));
    return read && scenarios_check(set, stated, request.error);
}

bool detach_scenarios(Reading in, const Library *library, Text *out) {
    if (!cJSON_IsArray(in.json)) {
        json_tree(out, "scenarios", in.json);
        return true;
    }
    json_begin_array(out, "scenarios");
    int index = 0;
    for (const cJSON *item = in.json->child; item; item = item->next, index++) {
        if (!read_fields(reading_at(in, item), FIELDS(BRANCH), &(Branch){0}))
            return error_in_scenario(in.error, index);
        json_begin_object(out, NULL);
        for (const cJSON *member = item->child; member; member = member->next) {
            const cJSON *value = member;
            if (member == json_member(item, "model") &&
                !library_read(reading_at(in, member), library, DOCUMENT_MODEL, read_json, &value)) {
                error_in_field(in.error, "model");
                return error_in_scenario(in.error, index);
            }
            json_tree(out, member->string, value);
        }
        json_end_object(out);
    }
    json_end_array(out);
    return true;
}
