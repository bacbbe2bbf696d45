/* Filling in a CostateError. All return false, for `return fail(...)`. */
#pragma once

#include "base/error.h"
#include "costate_client.h"

bool fail(CostateError *error, CostateErrorKind kind, const char *format, ...) PRINTF_LIKE(3, 4);
bool fail_for_memory(CostateError *error);
/* From a reply that is not a success. */
bool fail_as_refused(CostateError *error, const CostateReply *reply);
