/* The log: a line per event on standard error. */
#pragma once

#include "base/error.h"

/* Control characters become '?', so that users' text can neither forge a line nor steer a terminal. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
void log_line_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
