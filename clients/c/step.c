/* A controller's step, from arrays of doubles to JSON and back. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/json_scan.h"
#include "common/json_write.h"
#include "failure.h"

static const char *const STATUS_NAMES[] = {
    [COSTATE_OPTIMAL] = "optimal",
    [COSTATE_APPROXIMATE] = "approximate",
    [COSTATE_INACCURATE] = "inaccurate",
    [COSTATE_INFEASIBLE] = "infeasible",
    [COSTATE_ITERATION_LIMIT] = "iteration_limit",
    [COSTATE_TIME_LIMIT] = "time_limit",
    [COSTATE_DIVERGED] = "diverged",
    [COSTATE_FINISHED] = "finished",
    [COSTATE_UNKNOWN_STATUS] = "unknown",
};

typedef struct {
    Arena *arena;
    CostateClient *client;
    const char *id;
    const CostateStep *step;
    CostateOutcome *outcome;
    CostateError *error;
    bool taken;
} StepCall;

const char *costate_status_name(CostateStatus status) {
    return STATUS_NAMES[(unsigned)status < COSTATE_UNKNOWN_STATUS ? status : COSTATE_UNKNOWN_STATUS];
}

/* JSON would carry such a number as null, which the daemon takes for "not given". */
static bool fail_not_finite(CostateError *error, const char *field, const char *name) {
    fail(error, COSTATE_ERROR_ARGUMENT, "'%.64s' is not a finite number", name ? name : field);
    snprintf(error->pointer, sizeof error->pointer, "/%s%s%s", field, name ? "/" : "", name ? name : "");
    return false;
}

static bool check_shape(const char *field, const CostateVector *vector, CostateError *error) {
    bool whole =
        vector->count >= 0 && vector->length >= 0 && (!vector->count || (vector->names && vector->values));
    for (int i = 0; whole && i < vector->count; i++)
        whole = vector->names[i];
    return whole ||
           fail(error, COSTATE_ERROR_ARGUMENT, "'%s' needs as many names and values as its count", field);
}

static void write_timed_series(Text *out, const CostateVector *vector, int index, int length) {
    json_begin_object(out, vector->names[index]);
    json_numbers(out, "time", vector->times, length);
    json_numbers(out, "values", vector->values + (ptrdiff_t)index * length, length);
    json_string(out, "hold", vector->linear ? "linear" : "zero");
    json_end_object(out);
}

static bool write_vector(Text *out, const char *field, const CostateVector *vector, bool nan_is_null,
                         CostateError *error) {
    if (!check_shape(field, vector, error))
        return false;
    if (!vector->names)
        return true;
    json_begin_object(out, field);
    const int length = vector->length ? vector->length : 1;
    const double *values = vector->values;
    for (int i = 0; i < vector->count; i++, values += length) {
        for (int k = 0; k < length; k++)
            if (isinf(values[k]) || (isnan(values[k]) && !nan_is_null))
                return fail_not_finite(error, field, vector->names[i]);
        if (vector->times)
            write_timed_series(out, vector, i, length);
        else if (vector->length)
            json_numbers(out, vector->names[i], values, length);
        else
            json_number(out, vector->names[i], *values);
    }
    json_end_object(out);
    return true;
}

static bool write_number(Text *out, const char *field, const double *value, CostateError *error) {
    if (value)
        json_number(out, field, *value);
    return !value || isfinite(*value) || fail_not_finite(error, field, NULL);
}

/* Ends the open object with the members of another, and that one's closing brace. */
static bool end_with(Text *out, const char *object, CostateError *error) {
    object += strspn(object, " \t\r\n");
    if (*object++ != '{')
        return fail(error, COSTATE_ERROR_ARGUMENT, "'more' must be a JSON object");
    if (object[strspn(object, " \t\r\n")] == '}')
        text_add(out, object);
    else
        json_raw(out, NULL, object);
    return true;
}

static bool write_step(Text *out, const CostateStep *step, CostateError *error) {
    json_begin_object(out, NULL);
    return write_vector(out, "state", &step->state, false, error) &&
           write_vector(out, "measurements", &step->measurements, true, error) &&
           write_vector(out, "applied", &step->applied, false, error) &&
           write_vector(out, "parameters", &step->parameters, false, error) &&
           write_vector(out, "inputs", &step->inputs, false, error) &&
           write_vector(out, "final", &step->final, true, error) &&
           write_number(out, "time", step->time, error) &&
           write_number(out, "deadline_ms", step->deadline_ms != 0 ? &step->deadline_ms : NULL, error) &&
           end_with(out, step->more ? step->more : "{}", error);
}

static const cJSON *member(const cJSON *object, const char *name) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

/* The values that `wanted` names, in the arena. NULL if the reply lacks one. */
static const double *read_vector(const StepCall *call, const cJSON *reply, const char *field,
                                 const CostateVector *wanted) {
    double *values = RESERVE(call->arena, double, wanted->count + 1);
    for (int i = 0; i < wanted->count; i++) {
        const cJSON *value = member(member(reply, field), wanted->names[i]);
        if (!cJSON_IsNumber(value)) {
            fail(call->error, COSTATE_ERROR_REPLY, "the step was taken, but its reply has no '%.64s' in '%s'",
                 wanted->names[i], field);
            return NULL;
        }
        values[i] = value->valuedouble;
    }
    return values;
}

static void fill(const CostateVector *vector, const double *values) {
    for (int i = 0; i < vector->count; i++)
        vector->values[i] = values[i];
}

static void delete_tree(void *json) {
    cJSON_Delete(json);
}

static bool read_reply(const StepCall *call, const char *text) {
    cJSON *reply = cJSON_Parse(json_abridge_series(call->arena, text));
    arena_defer(call->arena, delete_tree, reply);
    const cJSON *iterations = member(reply, "iterations");
    const char *status = cJSON_GetStringValue(member(reply, "status")),
               *reason = cJSON_GetStringValue(member(reply, "reason"));
    if (!status || !iterations)
        return fail(call->error, COSTATE_ERROR_REPLY, "the reply is not that of a controller's step");

    const CostateStep *step = call->step;
    const double *control = read_vector(call, reply, "control", &step->control),
                 *estimate = read_vector(call, reply, "estimate", &step->estimate),
                 *disturbances = read_vector(call, reply, "disturbances", &step->disturbances);
    if (!control || !estimate || !disturbances)
        return false;
    fill(&step->control, control);
    fill(&step->estimate, estimate);
    fill(&step->disturbances, disturbances);

    const int known = names_find(NAMES(STATUS_NAMES, COUNT_OF(STATUS_NAMES)), status);
    *call->outcome = (CostateOutcome){.status = known < 0 ? COSTATE_UNKNOWN_STATUS : (CostateStatus)known,
                                      .step_time = cJSON_GetNumberValue(member(reply, "step_time")),
                                      .solve_ms = cJSON_GetNumberValue(member(reply, "solve_ms")),
                                      .wait_ms = cJSON_GetNumberValue(member(reply, "wait_ms")),
                                      .iterations = iterations->valueint,
                                      .cold = cJSON_IsTrue(member(reply, "cold")),
                                      .limited_by_data = member(reply, "limited_by_data") != NULL,
                                      .json = text};
    snprintf(call->outcome->reason, sizeof call->outcome->reason, "%s", reason ? reason : "");
    const char *warning = cJSON_GetStringValue(cJSON_GetArrayItem(member(reply, "warnings"), 0));
    if (warning)
        snprintf(call->outcome->warning, sizeof call->outcome->warning, "%s", warning);
    return true;
}

static bool take_step(const StepCall *call) {
    const CostateStep *step = call->step;
    CostateError *error = call->error;
    if (!call->id || !*call->id || strpbrk(call->id, "/?#%"))
        return fail(error, COSTATE_ERROR_ARGUMENT, "a step needs the id that creating the controller gave");
    Text body = {.arena = call->arena};
    if (!check_shape("control", &step->control, error) || !check_shape("estimate", &step->estimate, error) ||
        !check_shape("disturbances", &step->disturbances, error) || !write_step(&body, step, error))
        return false;
    const CostateRequest request = {.path = arena_printf(call->arena, "/v1/controllers/%s/step", call->id),
                                    .body = text_string(&body),
                                    .timeout_ms = step->timeout_ms};
    CostateReply reply;
    return costate_call(call->client, &request, &reply, error) && read_reply(call, reply.body);
}

/* Fails only by running out of memory. */
static bool attempt(void *context, Error *exhausted) {
    (void)exhausted;
    StepCall *call = context;
    call->taken = take_step(call);
    return true;
}

bool costate_step(CostateClient *client, const char *controller_id, const CostateStep *step,
                  CostateOutcome *outcome, CostateError *error) {
    StepCall call = {arena_create(SIZE_MAX), client, controller_id, step, outcome, error, false};
    Error exhausted;
    if (!call.arena || !arena_try(call.arena, attempt, &call, &exhausted))
        fail_for_memory(error);
    arena_destroy(call.arena);
    return call.taken;
}
