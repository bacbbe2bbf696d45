/* The daemon's options, from the command line and COSTATE_* variables. */
#pragma once

#include "base/error.h"
#include "base/version.h"

typedef enum { SOCKET_FOR_OWNER, SOCKET_FOR_GROUP } SocketAccess;

typedef struct {
    const char *listen, *db;
    const char *socket, *token_file, *simd; /* may be NULL */
    SocketAccess socket_access;
    int workers, max_queue, max_connections, max_controllers, memory_mb;
    double time_limit;
    bool answered; /* --help or --version has been printed, and there is nothing more to do */
} Options;

bool options_parse(int argc, char **argv, Options *options, Error *error);
