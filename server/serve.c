#include "serve.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/runtime.h"
#include "bounds.h"
#include "catalog/catalog.h"
#include "control/lasting_folder.h"
#include "control/persistence.h"
#include "http/server.h"
#include "http/unix_socket.h"
#include "jobs/pool.h"
#include "jobs/retention.h"
#include "remote/publisher.h"
#include "runtime/log.h"
#include "runtime/process.h"

typedef struct {
    Service service;
    Tls tls;
    Listener listeners[2]; /* TCP and Unix, or either */
    int listener_count;
    Arena *arena; /* for starting up */
    ControllerPersistence persistence;
    Retention retention;
    Publisher publisher; /* its URL is NULL unless it was started */
    Pool *pool;
} Daemon;

static bool open_listeners(Daemon *daemon, Error *error) {
    const Options *options = &daemon->service.options;
    const bool has_token = tokens_are_needed(&daemon->service.tokens),
               tcp = strcmp(options->listen, "none") != 0;
    daemon->listener_count = tcp + (options->socket != NULL);
    if (!daemon->listener_count)
        return error_set(error, ERROR_INVALID, "with --listen none, nobody could call; add --socket");
    daemon->listeners[0].tls = tcp && options->tls_cert ? &daemon->tls : NULL;
    const mode_t mode = options->socket_access == SOCKET_FOR_GROUP ? 0660 : 0600;
    return (!tcp || listener_open(options->listen, has_token, &daemon->listeners[0], error)) &&
           (!options->socket || unix_socket_open(options->socket, mode, &daemon->listeners[tcp], error));
}

static bool prepare_network(Daemon *daemon, Error *error) {
    Service *service = &daemon->service;
    const Options *options = &service->options;
    const char *const token_files[SCOPE_COUNT] = {[SCOPE_FULL] = options->token_file,
                                                  [SCOPE_READ] = options->read_token_file,
                                                  [SCOPE_STEP] = options->step_token_file};
    admission_init(&service->admission, options->max_connections);
    return tokens_load(token_files, &service->tokens, error) &&
           tls_load(options->tls_cert, options->tls_key, &daemon->tls, error) &&
           server_reserve_files(options->max_connections, error) && open_listeners(daemon, error);
}

static bool restore(void *context, Error *error) {
    Daemon *daemon = context;
    Service *service = &daemon->service;
    return catalog_install(&service->store, daemon->arena, error) &&
           queue_recover(service->queue, daemon->arena, error) &&
           registry_load(service->registry, daemon->arena, error);
}

static bool open_store(Daemon *daemon, Error *error) {
    Service *service = &daemon->service;
    const Options *options = &service->options;
    if (!store_open(&service->store, options->db, error))
        return false;
    lasting_folder_enter(database_file_id(service->store.database), options->db);
    daemon->arena = arena_create(options_budget(options));
    service->queue = queue_create(service->store.database);
    service->registry =
        registry_create(&service->store, options->max_controllers,
                        (size_t)min_int(options->memory_mb, MAX_CONTROLLER_MB) << 20, &service->stopping);
    const bool restored = daemon->arena && service->queue && service->registry
                              ? arena_try(daemon->arena, restore, daemon, error)
                              : error_set(error, ERROR_RESOURCE, "out of memory");
    arena_destroy(daemon->arena);
    database_keep_ballast(service->store.database, restored);
    return restored;
}

static bool start_threads(Daemon *daemon, Error *error) {
    Service *service = &daemon->service;
    const Options *options = &service->options;
    const size_t budget = options_budget(options);
    daemon->persistence = (ControllerPersistence){service->registry, .database = service->store.database};
    daemon->retention = (Retention){service->store.database, .job_days = options->retention};
    service->watchdog = (Watchdog){options->client_timeout, .stopping = &service->stopping};
    if (!persistence_start(&daemon->persistence, budget, error) ||
        !retention_start(&daemon->retention, budget, error) || !watchdog_start(&service->watchdog, error))
        return false;
    daemon->publisher =
        (Publisher){options->nats, options->ca_file, service->queue, .database = service->store.database};
    if (options->nats && !publisher_start(&daemon->publisher, budget, error))
        return false;
    daemon->pool =
        pool_start(queue_job_source(service->queue), options->workers, budget, &service->priority, error);
    bool started = daemon->pool != NULL;
    for (int i = 0; started && i < daemon->listener_count; i++)
        started = server_start(service, &daemon->listeners[i], error);
    return started;
}

static void announce(const Daemon *daemon) {
    const Options *options = &daemon->service.options;
    LOG("started", LOG_TEXT("version", COSTATE_VERSION), LOG_TEXT("db", options->db),
        LOG_NUMBER("workers", options->workers), LOG_TEXT("simd", runtime_simd_name()));
    for (int i = 0; i < daemon->listener_count; i++)
        printf("listening on %s\n", daemon->listeners[i].url);
    fflush(stdout);
}

/* Copes with any part that never started. False if something could not be stored. */
static bool stop(Daemon *daemon, Error *error) {
    Service *service = &daemon->service;
    service->stopping = true;
    if (service->queue)
        queue_close(service->queue);
    periodic_task_stop(&service->watchdog.task); /* its last run tells the handlers to give up */
    pool_stop(daemon->pool);
    server_stop(service, daemon->listeners, daemon->listener_count);
    priority_stop(&service->priority);
    if (service->options.socket)
        unix_socket_remove(service->options.socket);
    if (daemon->publisher.url)
        publisher_stop(&daemon->publisher);
    periodic_task_stop(&daemon->retention.task);
    const bool saved = persistence_stop(&daemon->persistence, error);
    registry_free(service->registry);
    Database *database = service->store.database;
    if (database && lasting_folder_leave(database_file_id(database)))
        database_mark_in_use(database, false, &(Error){0}); /* if it stays so, nothing is lost */
    queue_free(service->queue);
    store_close(&service->store);
    tls_free(&daemon->tls);
    return saved;
}

bool serve(const Options *options, Error *error) {
    Daemon daemon = {
        .service = {*options,
                    .request_memory = {options_budget(options), .allowance = UNSHARED_REQUEST_BYTES},
                    .store.cache.lock = PTHREAD_MUTEX_INITIALIZER}};
    priority_init(&daemon.service.priority, options->cores);
    const bool started =
        prepare_network(&daemon, error) && open_store(&daemon, error) && start_threads(&daemon, error);
    if (started) {
        announce(&daemon);
        process_await_stop();
    }
    return stop(&daemon, started ? error : &(Error){0}) && started;
}
