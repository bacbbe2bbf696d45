/* Logs libmicrohttpd's messages. Anyone who can connect can cause them, so their rate is limited. */
#pragma once

#include "base/error.h"

/* For MHD_OPTION_EXTERNAL_LOGGER. */
void mhd_log(void *context, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
