/* /v1/plan, /v1/simulate, /v1/vector_field and /v1/curve: a task that runs at once, on its connection's
 * thread, and stores nothing. */
#pragma once

#include "http/exchange.h"

Handler compute;
/* Makes the CSV form of a JSON result the reply. */
bool reply_with_csv(Exchange *exchange, const char *result, Error *error);
