#include "http/unix_socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address_of(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

/* A plain file refuses connections too, so its type is checked first. */
static bool is_dead_socket(const char *path) {
    struct stat file;
    if (lstat(path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return false;
    const struct sockaddr_un address = address_of(path);
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    const bool dead =
        connect(probe, (const struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    close(probe);
    return dead;
}

void unix_socket_remove(const char *path) {
    if (is_dead_socket(path))
        unlink(path);
}

bool unix_socket_open(const char *path, mode_t mode, Listener *listener, Error *error) {
    const struct sockaddr_un address = address_of(path);
    if (!*path || strlen(path) >= sizeof address.sun_path)
        return error_set(error, ERROR_INVALID, "--socket needs a path of 1 to %zu bytes",
                         sizeof address.sun_path - 1);
    snprintf(listener->url, sizeof listener->url, "unix:%s", path);
    unix_socket_remove(path);
    /* Nobody can connect before listen(), so the mode is set in time. */
    const int fd = listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(path, mode) == 0 && listen(fd, SOMAXCONN) == 0)
        return true;
    error_set(error, ERROR_RESOURCE, "cannot listen on %s: %s; choose another --socket", path,
              errno == EADDRINUSE ? "it is in use, or is not a socket" : strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}
