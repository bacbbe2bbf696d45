/* What the daemon says of itself. */
#include "embed.h"
#include "http/routes.h"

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
