/* costated: starts the store, the workers and the server, and stops them in turn on a signal. */
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/runtime.h"
#include "bounds.h"
#include "catalog/catalog.h"
#include "control/keeper.h"
#include "http/access.h"
#include "http/server.h"
#include "http/unix_socket.h"
#include "log.h"

enum { EXIT_USAGE = 2 };

/* By default glibc hands a request's arena back to the kernel, and the next request faults every page in
 * again: that costs more than a small plan. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_TOP_PAD, 4 << 20);
}

static sem_t stop_requested;

static void request_stop(int signal_number) {
    (void)signal_number;
    sem_post(&stop_requested);
}

/* Not sigwait(): OpenBLAS starts its threads before main() can block anything. A second signal kills. */
static void catch_signals(void) {
    sem_init(&stop_requested, 0, 0);
    const struct sigaction once = {.sa_handler = request_stop, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGTERM, &once, NULL);
    sigaction(SIGINT, &once, NULL);
    signal(SIGPIPE, SIG_IGN);
}

typedef struct {
    Service service;
    Listener listeners[2]; /* TCP and Unix, or either */
    int listener_count;
    Arena *arena;
} Daemon;

static bool open_listeners(Daemon *daemon, Error *error) {
    const Options *options = &daemon->service.options;
    const bool has_token = daemon->service.token.size > 0, tcp = strcmp(options->listen, "none") != 0;
    daemon->listener_count = tcp + (options->socket != NULL);
    if (!daemon->listener_count)
        return error_set(error, ERROR_INVALID, "with --listen none, nobody could call; add --socket");
    const mode_t mode = options->socket_access == SOCKET_FOR_GROUP ? 0660 : 0600;
    return (!tcp || listener_open(options->listen, has_token, &daemon->listeners[0], error)) &&
           (!options->socket || unix_socket_open(options->socket, mode, &daemon->listeners[tcp], error));
}

static bool prepare_store(void *context, Error *error) {
    Daemon *daemon = context;
    Store *store = &daemon->service.store;
    return catalog_install(store, daemon->arena, error) &&
           job_recover(store->database, daemon->arena, error) &&
           roster_load(daemon->service.roster, daemon->arena, error);
}

static bool serve(Daemon *daemon, Error *error) {
    Service *service = &daemon->service;
    const Options *options = &service->options;
    service->pool = pool_start(service->store.database, options->workers, service->budget,
                               roster_size(service->roster), error);
    if (!service->pool)
        return false;
    bool serving = true;
    for (int i = 0; serving && i < daemon->listener_count; i++)
        serving = server_start(service, &daemon->listeners[i], error);
    if (serving) {
        log_line("costated " COSTATE_VERSION " on %s with %d workers and %s", options->db, options->workers,
                 runtime_simd_name());
        for (int i = 0; i < daemon->listener_count; i++)
            printf("listening on %s\n", daemon->listeners[i].url);
        fflush(stdout);
        while (sem_wait(&stop_requested) != 0)
            continue; /* interrupted by the handler */
        log_line("stopping");
    }
    service->stopping = true;
    pool_stop(service->pool);
    server_stop(service, daemon->listeners, daemon->listener_count);
    if (options->socket)
        unix_socket_remove(options->socket);
    pool_free(service->pool);
    return serving;
}

static bool run(Daemon *daemon, Error *error) {
    Service *service = &daemon->service;
    const Options *options = &service->options;
    service->budget = (size_t)options->memory_mb << 20;
    if (!runtime_start(options->simd, error) ||
        (options->token_file && !token_load(options->token_file, &service->token, error)) ||
        !open_listeners(daemon, error) || !store_open(&service->store, options->db, service->budget, error))
        return false;
    daemon->arena = arena_create(service->budget);
    service->roster =
        roster_create(&service->store, options->max_controllers,
                      (size_t)min_int(options->memory_mb, MAX_CONTROLLER_MB) << 20, &service->stopping);
    const bool ready = daemon->arena && service->roster
                           ? arena_try(daemon->arena, prepare_store, daemon, error)
                           : error_set(error, ERROR_RESOURCE, "out of memory");
    arena_destroy(daemon->arena);
    Keeper *keeper =
        ready ? keeper_start(service->roster, service->store.database, service->budget, error) : NULL;
    const bool served = keeper && serve(daemon, error);
    keeper_stop(keeper);
    roster_free(service->roster);
    store_close(&service->store);
    return served;
}

static int fail(const Error *error, int status) {
    fprintf(stderr, "costated: %s\n", error->message);
    return status;
}

int main(int argc, char **argv) {
    Daemon daemon = {0};
    Error error;
    if (!options_parse(argc, argv, &daemon.service.options, &error))
        return fail(&error, EXIT_USAGE);
    if (daemon.service.options.answered)
        return EXIT_SUCCESS;
    catch_signals();
    keep_freed_memory();
    json_start();
    return run(&daemon, &error) ? EXIT_SUCCESS : fail(&error, EXIT_FAILURE);
}
