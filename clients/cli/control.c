/* try and step, and the request for a controller. */
#include "control.h"

#include <string.h>

#include "base/names.h"
#include "commands.h"
#include "files.h"
#include "goal.h"
#include "help_texts.h"
#include "job.h"
#include "report.h"
#include "request.h"
#include "subject.h"

static cJSON *begin_controller(Session *session, const char *word) {
    cJSON *given = word ? read_reference(session, word) : cJSON_CreateObject(), *request = given;
    if (cJSON_IsString(given) || json_member(given, "states"))
        request_set(session, request = cJSON_CreateObject(), "system", given);
    else if (given && !cJSON_IsObject(given))
        session_fail(session, STATUS_USAGE, "%s must hold a JSON object", word);
    return cJSON_IsObject(request) && subject_set(session, request, NULL) ? request : NULL;
}

static bool finish_controller(Session *session, cJSON *request) {
    return subject_require_system(session, request) && goal_set(session, request);
}

cJSON *controller_request(Session *session, const char *word) {
    cJSON *request = begin_controller(session, word);
    return request && request_set_fields(session, request) && finish_controller(session, request) ? request
                                                                                                  : NULL;
}

/* So the words of a trial that went well create the controller too. */
static bool set_trial_fields(Session *session, cJSON *trial, cJSON *controller) {
    static const char *const OF_TRIAL[] = {"duration", "period", "plant", "seed", "time_limit"};
    for (int i = 0; i < session->arguments.fields.count; i++) {
        const Assignment field = session->arguments.fields.items[i];
        const char *top = arena_printf(session->arena, "%.*s", (int)strcspn(field.name, "."), field.name);
        const bool of_trial = names_find(NAMES(OF_TRIAL, COUNT_OF(OF_TRIAL)), top) >= 0;
        if (!request_set_field(session, of_trial ? trial : controller, field))
            return false;
    }
    return true;
}

/* The model is the best likeness of the plant that there is, and its fit knows the sensors and their noise.
 */
static bool set_plant(Session *session, cJSON *trial, const cJSON *controller) {
    const cJSON *plant = json_member(trial, "plant"), *given = json_member(controller, "model");
    if (!given || json_member(plant, "system"))
        return true;
    const cJSON *model = subject_document(session, controller, "model"),
                *noise = json_member(json_member(model, "noise"), "measurement"), *sensor;
    if (!model || (!json_member(plant, "model") &&
                   !request_set(session, trial, "plant.model", cJSON_Duplicate(given, true))))
        return false;
    if (!noise || json_member(plant, "measured"))
        return true;
    cJSON *sensors = cJSON_CreateArray();
    cJSON_ArrayForEach (sensor, noise)
        cJSON_AddItemToArray(sensors, cJSON_CreateString(sensor->string));
    return request_set(session, trial, "plant.measured", sensors) &&
           (json_member(plant, "noise") ||
            request_set(session, trial, "plant.noise", cJSON_Duplicate(noise, true)));
}

static bool try_controller(Session *session) {
    const Arguments *arguments = &session->arguments;
    if (arguments->operands.count > 1)
        return session_fail(session, STATUS_USAGE,
                            "'try' takes one system; '%s' is neither an option nor FIELD=VALUE",
                            arguments->operands.items[1]);
    cJSON *trial = cJSON_CreateObject(),
          *controller =
              begin_controller(session, arguments->operands.count ? *arguments->operands.items : NULL);
    if (!controller || !set_trial_fields(session, trial, controller) ||
        !finish_controller(session, controller) || !set_plant(session, trial, controller))
        return false;
    request_set(session, trial, "type", cJSON_CreateString("closed_loop"));
    request_set(session, trial, "controller", controller);
    catch_interruptions();
    return job_report(session, job_await(session, job_submit(session, request_text(session, trial)), true));
}

static bool set_values(Session *session, cJSON *request, const char *field, OptionId id) {
    return !option(session, id) || request_set(session, request, field, option_numbers(session, id));
}

static bool step(Session *session) {
    if (session->arguments.operands.count != 1)
        return session_fail(session, STATUS_USAGE, "'step' needs one controller's id");
    cJSON *request = cJSON_CreateObject();
    const char *path = arena_printf(
        session->arena, "%s/step", resource_path(session, "controllers", *session->arguments.operands.items));
    return set_values(session, request, "measurements", OPTION_MEASURED) &&
           set_values(session, request, "inputs", OPTION_INPUTS) && goal_set_in_step(session, request) &&
           request_set_fields(session, request) &&
           report_result(
               session, "step",
               session_call(session, (CostateRequest){.path = path, .body = request_text(session, request)}));
}

const Command TRY = {
    "try",
    "Try a controller on a simulated plant",
    "[SYSTEM] [FIELD=VALUE]... [OPTION]...",
    "The plant is the model, with the sensors and the noise that its fit found.\n" ABOUT_SYSTEM ABOUT_FIELDS
    "The fields duration, period, plant, seed and\ntime_limit are the trial's, and all others the "
    "controller's.\n\n"
    "  costate try --model oven --setpoint T=50 --max T=52 --period 4 duration=600\n"
    "  costate try heater.json --model model.json plant.inputs.room=12 --csv\n",
    GOAL_OPTIONS | TAKES(MODEL) | TAKES(CSV),
    try_controller};

const Command STEP = {
    "step",
    "Send a controller its measurements, and print the control",
    "ID --measured VALUES [FIELD=VALUE]... [OPTION]...",
    "The exit status is 1 unless the step is optimal, approximate or finished, but\nthere is a control to "
    "apply even then.\n" ABOUT_FIELDS "Common fields are time, state and applied.\n\n"
    "  costate step $id --measured T=48.2 time=120\n"
    "  costate step $id --measured T=48.3 --inputs room=17 --setpoint T=45 --json\n",
    TAKES(MEASURED) | TAKES(INPUTS) | TAKES(SETPOINT),
    step};
