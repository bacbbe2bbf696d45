#include "api/exploration.h"

#include "api/scenario.h"
#include "common/json_write.h"

enum { DEFAULT_EXPLORED_TRAJECTORIES = 60 }; /* trades runs of the plant against the model's accuracy */

bool read_exploration(Reading in, void *value) {
    static const Field EXPLORE[] = {
        {"trajectories", read_int, AT(Exploration, trajectories), .min = 1, .max = MAX_EXPLORED_TRAJECTORIES},
        {"noise", read_number, AT(Exploration, noise), .max = 1},
        {.name = "plant"},
    };
    *(Exploration *)value = (Exploration){.trajectories = DEFAULT_EXPLORED_TRAJECTORIES};
    return read_fields(in, FIELDS(EXPLORE), value);
}

static bool read_plant(Reading in, const Library *library, const System *system, Scenario *plant) {
    static const Field PLANT[] = {
        {.name = "system"}, MODEL_FIELD, {.name = "parameters"}, {.name = "inputs"}, {.name = "initial"},
    };
    const Model *model = NULL;
    return read_fields(in, FIELDS(PLANT), plant) &&
           (!json_member(in.json, "system") || read_request_system(in, library, &system)) &&
           read_request_model(in, library, "model", &model) && take_model(in, model, &system) &&
           read_scenario_of(in, system, model, plant);
}

bool read_explored_plant(Reading request, const Library *library, const System *learner,
                         Exploration *exploration) {
    const cJSON *json = json_member(json_member(request.json, "explore"), "plant");
    if (!json)
        return !json_member(request.json, "explore") || learner->spec.function_count == 0 ||
               error_invalid(
                   request.error, "explore",
                   "the system has unknown functions, so it cannot be the plant; give explore a plant");
    Scenario *plant = NEW(request.arena, Scenario, 1);
    exploration->plant = plant;
    if (read_plant(reading_at(request, json), library, learner, plant))
        return true;
    error_in_field(request.error, "plant");
    return error_in_field(request.error, "explore");
}

void write_exploration(Text *out, const ExploreResult *explored) {
    json_integer(out, "trajectories", explored->trajectories);
    json_bool(out, "confirmed", explored->confirmed);
    json_begin_array(out, "rounds");
    for (const ExploreRound *round = explored->rounds; round < explored->rounds + explored->round_count;
         round++) {
        json_begin_object(out, NULL);
        json_integer(out, "trajectories", round->trajectories);
        json_string(out, "plan_status", round->plan_status);
        json_number(out, "cost", round->cost);
        json_number(out, "surprise", round->surprise);
        json_end_object(out);
    }
    json_end_array(out);
}
