/* The calls of remote workers. Each is a member of the queue's Employer, as local workers call it. */
#pragma once

#include "http/exchange.h"

Handler describe_queue, lease_job, get_job_inputs, report_job, end_job;
