/* /v1/jobs/{id}/events: the job as server-sent events, one whenever it has changed, until it ends. */
#pragma once

#include "http/exchange.h"

Handler stream_events;
