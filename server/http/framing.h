/* Refuses the requests that libmicrohttpd lets through, but could misread or could not answer. */
#pragma once

#include "http/exchange.h"

/* From the headers alone. After a refusal, nothing more on the connection can be trusted. */
bool framing_check(Exchange *exchange, Error *error);

/* For MHD_OPTION_UNESCAPE_CALLBACK. Leaves alone a text with %00, which would end early and name another. */
size_t framing_unescape(void *context, struct MHD_Connection *connection, char *text);
