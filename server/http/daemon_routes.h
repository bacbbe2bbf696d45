/* /healthz and /openapi.json. */
#pragma once

#include "http/exchange.h"

Handler report_health, describe_api;
