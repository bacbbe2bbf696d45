#include "http/daemon_routes.h"

#include "api/warnings.h"
#include "base/embed.h"
#include "common/json_write.h"

EMBED(openapi_json, "openapi.json");

/* A degraded daemon still answers 200: whatever restarted it would lose the changes. */
bool report_health(Exchange *exchange, Error *error) {
    (void)error;
    const Error failure = registry_save_failure(exchange->service->registry);
    Text *out = &exchange->reply;
    json_begin_object(out, NULL);
    json_string(out, "status", failure.kind ? "degraded" : "ok");
    json_string(out, "version", COSTATE_VERSION);
    write_warnings(out, warn_of_unsaved(exchange->arena, &failure));
    json_end_object(out);
    return true;
}

bool describe_api(Exchange *exchange, Error *error) {
    (void)error;
    text_add(&exchange->reply, openapi_json);
    return true;
}
