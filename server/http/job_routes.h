/* /v1/jobs. */
#pragma once

#include "http/exchange.h"

Handler list_jobs, get_job, post_job, cancel_job, delete_job;
void write_job(Text *out, const Job *job, JobProgress progress);
void add_jobs(Exchange *exchange, Jobs jobs);
