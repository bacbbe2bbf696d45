/* What the daemon says of itself. */
#pragma once

#include "http/exchange.h"

Handler report_health, describe_api;
