/* The calls of remote workers. They reach the same JobSource that local workers call directly. */
#pragma once

#include "http/exchange.h"

Handler describe_queue, lease_job, get_job_inputs, report_job, end_job;
