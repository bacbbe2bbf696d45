#include "failure.h"

#include <cJSON.h>
#include <stdio.h>

bool fail(CostateError *error, CostateErrorKind kind, const char *format, ...) {
    *error = (CostateError){.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_for_memory(CostateError *error) {
    return fail(error, COSTATE_ERROR_MEMORY, "out of memory");
}

static void copy_member(const cJSON *problem, const char *name, char *copy, size_t size) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(problem, name));
    snprintf(copy, size, "%s", text ? text : "");
}

bool fail_as_refused(CostateError *error, const CostateReply *reply) {
    cJSON *problem = cJSON_Parse(reply->body);
    *error = (CostateError){COSTATE_ERROR_REFUSED, .http_status = reply->http_status};
    copy_member(problem, "detail", error->message, sizeof error->message);
    copy_member(problem, "pointer", error->pointer, sizeof error->pointer);
    copy_member(problem, "type", error->type, sizeof error->type);
    if (!*error->message)
        snprintf(error->message, sizeof error->message,
                 "HTTP status %d, from something other than a costate daemon", reply->http_status);
    cJSON_Delete(problem);
    return false;
}
