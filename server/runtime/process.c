#include "runtime/process.h"

#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "base/runtime.h"
#include "common/json_read.h"
#include "runtime/blocks.h"
#include "runtime/log.h"

static void bound_freed_memory(void) {
#ifndef __SANITIZE_ADDRESS__ /* which must see each block freed */
    arena_set_block_source(SPARE_BLOCKS);
#endif
    /* For the libraries. Left to adapt, each of glibc's heaps comes to keep 64 MB. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

static sem_t stop_requested;

static void request_stop(int signal_number) {
    (void)signal_number;
    sem_post(&stop_requested);
}

/* Not sigwait(): OpenBLAS starts its threads before main() can block anything. */
static void catch_signals(void) {
    sem_init(&stop_requested, 0, 0);
    const struct sigaction once = {.sa_handler = request_stop, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGTERM, &once, NULL);
    sigaction(SIGINT, &once, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then an error, like a full disk */
}

bool process_start(const char *simd, Error *error) {
    catch_signals();
    bound_freed_memory();
    json_start();
    return runtime_start(simd, error) && log_start(error);
}

bool process_reserve_files(int count, const char *option, Error *error) {
    enum { OTHER_FILES = 32 }; /* the database, listeners and NATS, with room to spare */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    return (setrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur >= (rlim_t)count + OTHER_FILES) ||
           error_set(error, ERROR_RESOURCE, "only %ju files may be open; lower %s, or raise that limit",
                     (uintmax_t)files.rlim_max, option);
}

void process_await_stop(void) {
    while (sem_wait(&stop_requested) != 0)
        continue; /* interrupted by the handler */
    log_event("stopping", &(LogField){0});
}
