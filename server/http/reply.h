/* Hands a finished reply, or an RFC 9457 problem, to libmicrohttpd. */
#pragma once

#include "http/exchange.h"

enum MHD_Result reply_send(Exchange *exchange);
/* Gives back all that the exchange had allocated, since the problem may be that its budget is spent. */
enum MHD_Result reply_problem(Exchange *exchange, const Error *error);
