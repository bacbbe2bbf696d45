/* /metrics. docs/operations.md lists them. */
#pragma once

#include "http/exchange.h"

Handler report_metrics;
