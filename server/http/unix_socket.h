/* A listening Unix socket, and its file. */
#pragma once

#include <sys/types.h>

#include "http/listener.h"

/* `mode` is the file's. Replaces a socket that nobody listens on, and nothing else. */
bool unix_socket_open(const char *path, mode_t mode, Listener *listener, Error *error);
/* Call once the socket is closed. Leaves alone a file that has taken its place, unless that is dead too. */
void unix_socket_remove(const char *path);
