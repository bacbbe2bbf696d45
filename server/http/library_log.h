/* What libmicrohttpd has to say. Anyone who can connect can make it speak, so most of a flood is left out. */
#pragma once

#include "base/error.h"

/* For MHD_OPTION_EXTERNAL_LOGGER. */
void library_log(void *context, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
