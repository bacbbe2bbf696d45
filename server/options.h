/* The daemon's options, from the command line and COSTATE_* variables. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/version.h"

typedef enum { COMMAND_SERVE, COMMAND_WORKER, COMMAND_BACKUP, COMMAND_RESTORE, COMMAND_COUNT } DaemonCommand;
typedef enum { SOCKET_FOR_OWNER, SOCKET_FOR_GROUP } SocketAccess;
typedef enum { LOG_JOBS, LOG_REQUESTS, LOG_STEPS } Verbosity; /* each adds to the last */

typedef struct {
    DaemonCommand command;
    const char *listen, *db;
    const char *socket, *token_file, *read_token_file, *step_token_file, *tls_cert, *tls_key, *nats, *server,
        *ca_file, *simd, *to, *from; /* may be NULL */
    SocketAccess socket_access;
    Verbosity log;
    int workers, max_queue, max_connections, max_controllers, memory_mb;
    int cores; /* that jobs may keep busy: all that are available, or no more than a given --workers */
    double time_limit, client_timeout, lease;
    double retention; /* 0 when absent */
    bool answered;    /* --help or --version has been printed, and there is nothing more to do */
} Options;

static inline size_t options_budget(const Options *options) {
    return (size_t)options->memory_mb << 20;
}

bool options_parse(int argc, char **argv, Options *options, Error *error);
