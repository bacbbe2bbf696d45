#include "http/daemon_routes.h"

#include "embed.h"

EMBED(openapi_json, "openapi.json");

bool report_health(Exchange *exchange, Error *error) {
    (void)error;
    text_add(&exchange->reply, "{\"status\":\"ok\",\"version\":\"" COSTATE_VERSION "\"}");
    return true;
}

bool describe_api(Exchange *exchange, Error *error) {
    (void)error;
    text_add(&exchange->reply, openapi_json);
    return true;
}
