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

bool fail_as_refused(CostateError *error, const CostateReply *reply) {
    cJSON *problem = cJSON_Parse(reply->body);
    const char *detail = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(problem, "detail")),
               *pointer = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(problem, "pointer"));
    if (detail)
        fail(error, COSTATE_ERROR_REFUSED, "%s", detail);
    else
        fail(error, COSTATE_ERROR_REFUSED, "HTTP status %d, from something other than a costate daemon",
             reply->http_status);
    error->http_status = reply->http_status;
    snprintf(error->pointer, sizeof error->pointer, "%s", pointer ? pointer : "");
    cJSON_Delete(problem);
    return false;
}
