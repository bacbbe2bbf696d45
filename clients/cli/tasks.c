/* plan, simulate, train, predict and run. */
#include <math.h>
#include <string.h>

#include "base/names.h"
#include "commands.h"
#include "common/json_scan.h"
#include "files.h"
#include "goal.h"
#include "help_texts.h"
#include "job.h"
#include "report.h"
#include "request.h"
#include "subject.h"
#include "upload.h"

static const double TEST_SHARE = 0.2; /* of a log alone, where no equations vouch for the model */

/* The request from --request, with the system that operand `at` names, and --model. */
static cJSON *begin_request(Session *session, int at, bool takes_data) {
    const Arguments *arguments = &session->arguments;
    const char *name = arguments->command->name;
    const int count = arguments->operands.count - at;
    if (count > 1 && !takes_data) {
        session_fail(session, STATUS_USAGE,
                     "'%s' takes one system; '%s' is neither an option nor FIELD=VALUE", name,
                     arguments->operands.items[at + 1]);
        return NULL;
    }
    cJSON *request = request_start(session, option(session, OPTION_REQUEST));
    return request && subject_set(session, request, count > 0 ? arguments->operands.items[at] : NULL)
               ? request
               : NULL;
}

/* The operands from `first` on. */
static bool add_datasets(Session *session, cJSON *request, int first) {
    const int count = session->arguments.operands.count - first;
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < count; i++)
        if (!cJSON_AddItemToArray(list,
                                  temporary_dataset(session, session->arguments.operands.items[first + i])))
            return false;
    return count < 1 || request_set(session, request, "dataset", count == 1 ? list->child : list);
}

static bool require_data(Session *session, const cJSON *request, int first) {
    return session->arguments.operands.count > first || json_member(request, "dataset") ||
           json_member(request, "explore") || json_member(request, "method") ||
           session_fail(session, STATUS_USAGE,
                        "'%s' needs data after the system: CSV files, or data sets' ids",
                        session->arguments.command->name);
}

static bool save_model(Session *session, const char *job, const char *file) {
    const char *id = text_of(json_member(outline(session, job), "result"), "model"),
               *model = session_call(session, (CostateRequest){.path = resource_path(session, "models", id)});
    return model && write_file(session, file, laid_out(session->arena, model));
}

static bool save_system(Session *session, const char *job, const char *file) {
    const char *system = json_scan_member(json_scan_member(job, "result"), "system");
    return system && write_file(session, file, laid_out(session->arena, system));
}

/* Operands from `first_data` on are its data. */
static bool run_job(Session *session, cJSON *request, const char *type, int first_data) {
    const char *model_file = option(session, OPTION_SAVE), *system_file = option(session, OPTION_SAVE_SYSTEM);
    const bool detached = option(session, OPTION_DETACH);
    if (detached && !arguments_allow(&session->arguments, ~(TAKES(SAVE) | TAKES(SAVE_SYSTEM) | TAKES(CSV)),
                                     "--detach", &session->error))
        return false;
    catch_interruptions();
    if (!request_set(session, request, "type", cJSON_CreateString(type)) ||
        !add_datasets(session, request, first_data))
        return false;
    const char *job = job_submit(session, request_text(session, request));
    if (detached)
        return report_id(session, job);
    job = job_await(session, job, true);
    if (!job || !json_scan_member(job, "result"))
        return job_report(session, job);
    /* A poor fit is saved too. The reply lasts only until the next call. */
    job = arena_printf(session->arena, "%s", job);
    const bool reported = job_report(session, job);
    return (!system_file || save_system(session, job, system_file)) &&
           (!model_file || save_model(session, job, model_file)) && reported;
}

/* A request that is not a job needs no cancelling: the daemon drops a plan whose connection closes. */
static bool compute(Session *session, cJSON *request) {
    const char *type = session->arguments.command->name;
    if (!request_set_fields(session, request) || !subject_require_system(session, request) ||
        (session->arguments.command == &PLAN && !goal_set(session, request)))
        return false;
    const bool stores_policy = strcmp(text_of(request, "method"), "hjb") == 0;
    if (option(session, OPTION_JOB) || option(session, OPTION_DETACH) || stores_policy)
        return run_job(session, request, type, 1);
    const CostateRequest call = {.path = arena_printf(session->arena, "/v1/%s", type),
                                 .body = request_text(session, request)};
    return report_result(session, type, session_call(session, call));
}

static bool plan(Session *session) {
    cJSON *request = begin_request(session, 0, false);
    return request && compute(session, request);
}

static bool is_uneven(const cJSON *times) {
    const cJSON *second = cJSON_GetArrayItem(times, 1);
    int k = 1;
    for (const cJSON *time = second; time; time = time->next, k++)
        if (fabs(time->valuedouble - k * second->valuedouble) > 1e-9 * time->valuedouble) /* past rounding */
            return true;
    return false;
}

/* Equal steps are left unstated, so that a field such as horizon=5 can still stretch them. */
static bool follow_plan(Session *session, cJSON *request, const char *file) {
    const cJSON *source = read_json_file(session, file), *states = json_member(source, "states");
    if (!source)
        return false;
    if (!cJSON_IsObject(states) || !json_member(source, "controls"))
        return session_fail(session, STATUS_USAGE, "%s is not a plan, as 'costate plan --json' prints one",
                            file);
    const bool phased = json_member(source, "phases");
    const char *const copied[] = {"controls", phased ? "phases" : "horizon", "hold", "parameters"};
    for (int i = 0; i < COUNT_OF(copied); i++)
        if (json_member(source, copied[i]))
            request_set(session, request, copied[i], cJSON_Duplicate(json_member(source, copied[i]), true));
    if (phased || is_uneven(json_member(source, "time")))
        request_set(session, request, "times", cJSON_Duplicate(json_member(source, "time"), true));
    return request_set(session, request, "initial", values_at(states, 0));
}

static bool simulate(Session *session) {
    const char *file = option(session, OPTION_PLAN);
    cJSON *request = begin_request(session, 0, false);
    return request && (!file || follow_plan(session, request, file)) && compute(session, request);
}

static bool fit_parameter(Session *session, cJSON *request, const char *name) {
    return request_set(session, request, arena_printf(session->arena, "model.fit.%s", name),
                       cJSON_CreateObject());
}

static bool fit_every_parameter(Session *session, cJSON *request) {
    if (!subject_require_system(session, request))
        return false;
    const cJSON *system = subject_document(session, request, "system");
    if (!system)
        return false;
    static const char *const FITTED[] = {"parameters", "functions"};
    for (int i = 0; i < COUNT_OF(FITTED); i++) {
        const cJSON *named = json_member(system, FITTED[i]);
        for (const cJSON *item = cJSON_IsObject(named) ? named->child : NULL; item; item = item->next)
            if (!fit_parameter(session, request, item->string))
                return false;
    }
    return json_member(json_member(request, "model"), "fit") ||
           session_fail(session, STATUS_USAGE,
                        "the system has no parameters; leave out --fit to train a network");
}

static bool fit_parameters(Session *session, cJSON *request, const char *names) {
    if (strcmp(names, "all") == 0)
        return fit_every_parameter(session, request);
    for (char *rest = arena_printf(session->arena, "%s", names), *name; (name = strsep(&rest, ", "));)
        if (*name && !fit_parameter(session, request, name))
            return false;
    return json_member(json_member(request, "model"), "fit") ||
           session_fail(session, STATUS_USAGE, "--fit needs parameters' names, or 'all'");
}

static bool settle_model_kind(Session *session, cJSON *request) {
    const cJSON *model = json_member(request, "model");
    return json_member(model, "kind") ||
           request_set(session, request, "model.kind",
                       cJSON_CreateString(json_member(model, "fit") ? "parametric" : "neural"));
}

static bool set_word(Session *session, cJSON *request, const char *field, OptionId id) {
    return !option(session, id) ||
           request_set(session, request, field, cJSON_CreateString(option(session, id)));
}

static bool set_hold(Session *session, cJSON *request) {
    const char *hold = option(session, OPTION_HOLD);
    return hold && strchr(hold, '=') ? request_set_pairs(session, request, "hold", hold)
                                     : set_word(session, request, "hold", OPTION_HOLD);
}

static bool set_training_options(Session *session, cJSON *request) {
    const char *names = option(session, OPTION_FIT), *noise = option(session, OPTION_NOISE);
    return (!names || fit_parameters(session, request, names)) &&
           set_word(session, request, "model.kind", OPTION_KIND) &&
           set_word(session, request, "model.name", OPTION_NAME) &&
           set_word(session, request, "start", OPTION_START) && set_hold(session, request) &&
           (!noise || request_set_pairs(session, request, "noise", noise)) &&
           request_set_fields(session, request) && settle_model_kind(session, request);
}

/* There is no system, so every operand is data. */
static bool train_on_log(Session *session) {
    const char *controls = option(session, OPTION_CONTROLS), *inputs = option(session, OPTION_INPUTS),
               *measured = option(session, OPTION_MEASURED);
    if (!arguments_allow(&session->arguments, ~TAKES(FIT), "training on a log alone", &session->error))
        return false;
    if (!measured)
        return session_fail(session, STATUS_USAGE,
                            "training on a log alone needs --measured, with the columns to predict");
    cJSON *request = request_start(session, option(session, OPTION_REQUEST));
    return request &&
           (json_member(request, "test") ||
            request_set(session, request, "test", cJSON_CreateNumber(TEST_SHARE))) &&
           request_set_names(session, request, "measured", measured) &&
           (!controls || request_set_names(session, request, "controls", controls)) &&
           (!inputs || request_set_names(session, request, "inputs", inputs)) &&
           set_training_options(session, request) &&
           (session->arguments.operands.count > 0 || json_member(request, "dataset") ||
            session_fail(session, STATUS_USAGE, "'train' needs data: CSV files, or data sets' ids")) &&
           run_job(session, request, "train", 0);
}

static bool ask_for_columns(Session *session, const char *data) {
    const char *columns = describe_columns(session, data);
    if (!columns)
        return false;
    session->hint = arena_printf(session->arena, "Its columns are: %s", columns);
    return session_fail(session, STATUS_USAGE,
                        "give a system before %s, or name its columns with --controls and --measured", data);
}

static bool train(Session *session) {
    const Arguments *arguments = &session->arguments;
    if (option(session, OPTION_MEASURED) || option(session, OPTION_CONTROLS) ||
        option(session, OPTION_INPUTS))
        return train_on_log(session);
    if (arguments->operands.count > 0 && names_data(arguments->operands.items[0]))
        return ask_for_columns(session, arguments->operands.items[0]);
    if (!arguments_allow(arguments, ~TAKES(SAVE_SYSTEM), "training a given system", &session->error))
        return false;
    cJSON *request = begin_request(session, 0, true);
    return request && set_training_options(session, request) && subject_require_system(session, request) &&
           require_data(session, request, 1) && run_job(session, request, "train", 1);
}

static bool predict(Session *session) {
    const Arguments *arguments = &session->arguments;
    const int first_data = arguments->operands.count > 0 && !names_data(arguments->operands.items[0]);
    cJSON *request = request_start(session, option(session, OPTION_REQUEST));
    return request && subject_set(session, request, first_data ? arguments->operands.items[0] : NULL) &&
           set_hold(session, request) && request_set_fields(session, request) &&
           subject_require_system(session, request) && require_data(session, request, first_data) &&
           run_job(session, request, "predict", first_data);
}

static bool run(Session *session) {
    if (!session->arguments.operands.count)
        return session_fail(session, STATUS_USAGE,
                            "'run' needs a type of job, such as sample or closed_loop");
    cJSON *request = begin_request(session, 1, true);
    if (request && strcmp(session->arguments.operands.items[0], "curve") == 0) /* it takes no system */
        cJSON_DeleteItemFromObjectCaseSensitive(request, "system");
    return request && request_set_fields(session, request) &&
           run_job(session, request, session->arguments.operands.items[0], 2);
}

#define TASK_OPTIONS (TAKES(REQUEST) | TAKES(DETACH))
#define SERIES_OPTIONS (TASK_OPTIONS | TAKES(MODEL) | TAKES(CSV))

const Command PLAN = {
    "plan",
    "Find the best controls for a system",
    "[SYSTEM] [FIELD=VALUE]... [OPTION]...",
    ABOUT_SYSTEM
    "The exit status is 1 unless the plan is optimal or approximate.\n" ABOUT_FIELDS
    "Common fields are horizon, steps, times,\naccuracy, initial, final, bounds, parameters, inputs, method, "
    "starts and\ntime_limit.\n\n"
    "  costate plan cancer_treatment\n"
    "  costate plan cart_pole steps=200 bounds.force.max=15 --csv > plan.csv\n"
    "  costate plan heater.json --model model.json initial.T=21\n"
    "  costate plan --model oven --setpoint T=50 --max T=52\n",
    GOAL_OPTIONS | SERIES_OPTIONS | TAKES(JOB),
    plan};

const Command SIMULATE = {
    "simulate",
    "Run a system under given controls",
    "[SYSTEM] [FIELD=VALUE]... [OPTION]...",
    ABOUT_SYSTEM ABOUT_FIELDS
    "Common fields are controls, horizon,\nsteps, times, initial, parameters and inputs.\n\n"
    "  costate simulate van_der_pol controls.u=0.5 --csv\n"
    "  costate plan van_der_pol --json | costate simulate van_der_pol --plan -\n",
    SERIES_OPTIONS | TAKES(JOB) | TAKES(PLAN),
    simulate};

const Command TRAIN = {"train",
                       "Learn a system's dynamics from data",
                       "SYSTEM DATA... [FIELD=VALUE]... [OPTION]...\n"
                       "DATA... --controls NAMES --measured NAMES [OPTION]...",
                       "It trains a neural or linear model, or with --fit the system's own parameters.\n"
                       "With no system, it makes one for the log's columns, and tests the model on the\nlast "
                       "fifth of the log, which test=0 would train on too.\n"
                       "SYSTEM is a JSON file, or a name that 'costate systems' lists.\n" ABOUT_DATA
                       "Ctrl-C cancels the job. The exit status is 1 if the fit is poor.\n" ABOUT_FIELDS
                       "Common fields are columns, model,\nstart_from, seed and time_limit.\n\n"
                       "  costate train log.csv --controls u --measured y --name oven\n"
                       "  costate train heater.json monday.csv tuesday.csv --save model.json\n"
                       "  costate train heater.json log.csv --fit gain,loss model.fit.loss.min=0\n"
                       "  costate train heater.json log.csv model.hidden=[32,32] columns.T='Probe 2'\n",
                       TASK_OPTIONS | CSV_OPTIONS | TAKES(FIT) | TAKES(CONTROLS) | TAKES(INPUTS) |
                           TAKES(MEASURED) | TAKES(KIND) | TAKES(START) | TAKES(HOLD) | TAKES(NOISE) |
                           TAKES(NAME) | TAKES(SAVE) | TAKES(SAVE_SYSTEM),
                       train};

const Command PREDICT = {"predict",
                         "Run a model along recorded controls, and compare it with the data",
                         "[SYSTEM] DATA... [FIELD=VALUE]... [OPTION]...",
                         ABOUT_SYSTEM ABOUT_DATA ABOUT_FIELDS
                         "Common fields are columns, warmup and bands.\n\n"
                         "  costate predict friday.csv --model oven\n"
                         "  costate predict heater.json friday.csv --model model.json bands=true --csv\n",
                         SERIES_OPTIONS | CSV_OPTIONS | TAKES(HOLD),
                         predict};

const Command RUN = {
    "run",
    "Run a job of any type",
    "TYPE [SYSTEM [DATA]...] [FIELD=VALUE]... [OPTION]...",
    "TYPE is sample, closed_loop, vector_field, curve, or one with its own command.\n" ABOUT_SYSTEM ABOUT_DATA
        ABOUT_FIELDS "\n\n"
    "  costate run sample pendulum trajectories=20 noise=0.01\n"
    "  costate run closed_loop controller.system=van_der_pol duration=20 --csv\n",
    SERIES_OPTIONS | CSV_OPTIONS,
    run};
