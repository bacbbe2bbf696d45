#include "work.h"

#include "base/runtime.h"
#include "http/access.h"
#include "jobs/pool.h"
#include "remote/remote_source.h"
#include "runtime/log.h"
#include "runtime/process.h"

enum {
    FILES_PER_SLOT = 5
}; /* its two connections, a copy of one, and a pair of sockets that libcurl keeps */

bool work(const Options *options, Error *error) {
    Token token = {0};
    if (options->workers == 0)
        return error_set(error, ERROR_INVALID, "a worker needs --workers of 1 or more");
    const int slots = pool_slots(options->workers);
    if (!process_reserve_files(FILES_PER_SLOT * slots, "--workers", error) ||
        (options->token_file && !token_load(options->token_file, &token, error)))
        return false;
    const CostateOptions daemon = {options->server, token.size ? token.bytes : NULL,
                                   .ca_file = options->ca_file};
    RemoteSource *remote = remote_source_open(options->nats, &daemon, slots, error);
    Priority priority;
    priority_init(&priority, options->cores);
    Pool *pool = remote ? pool_start(remote_job_source(remote), options->workers, options_budget(options),
                                     &priority, error)
                        : NULL;
    const bool started = pool != NULL;
    if (started) {
        LOG("started", LOG_TEXT("version", COSTATE_VERSION), LOG_NUMBER("workers", options->workers),
            LOG_TEXT("simd", runtime_simd_name()));
        process_await_stop();
    }
    pool_stop(pool);
    priority_stop(&priority);
    remote_source_close(remote);
    return started;
}
