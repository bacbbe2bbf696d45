#include "http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/names.h"
#include "http/access.h"

enum { PORT_SIZE = sizeof "65535" };

static struct addrinfo *resolve(const char *address, Error *error) {
    char host[256], port[PORT_SIZE];
    int end = 0;
    if ((sscanf(address, "[%255[^]]]:%5[0-9]%n", host, port, &end) != 2 &&
         sscanf(address, "%255[^:]:%5[0-9]%n", host, port, &end) != 2) ||
        address[end] || strtol(port, NULL, 10) > UINT16_MAX) {
        error_set(error, ERROR_INVALID, "cannot listen on '%s': write HOST:PORT, as in 127.0.0.1:8080",
                  address);
        return NULL;
    }
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    const int status = getaddrinfo(host, port, &hints, &found);
    if (status != 0)
        error_set(error, ERROR_INVALID, "cannot listen on '%s': %s", address, gai_strerror(status));
    return found;
}

static void write_url(const struct addrinfo *place, Listener *listener) {
    char host[64] = "", port[PORT_SIZE] = "";
    getnameinfo(place->ai_addr, place->ai_addrlen, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->url, sizeof listener->url,
             place->ai_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s", listener->tls ? "https" : "http",
             host, port);
}

/* Connections inherit these. A client whose machine has vanished is found out within a minute. */
static bool set_options(int fd) {
    static const struct {
        int level, name, value;
    } OPTIONS[] = {{SOL_SOCKET, SO_REUSEADDR, 1},
                   {SOL_SOCKET, SO_KEEPALIVE, 1},
                   {IPPROTO_TCP, TCP_KEEPIDLE, 20},
                   {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                   {IPPROTO_TCP, TCP_KEEPCNT, 3}};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        if (setsockopt(fd, OPTIONS[i].level, OPTIONS[i].name, &OPTIONS[i].value, sizeof(int)) != 0)
            return false;
    return true;
}

static bool bind_to(struct addrinfo *place, bool has_token, Listener *listener, Error *error) {
    write_url(place, listener);
    if (!has_token && !host_is_loopback(strrchr(listener->url, '/') + 1))
        return error_set(
            error, ERROR_INVALID,
            "%s is open to other machines, so it needs a token; add --token-file, or listen on 127.0.0.1",
            listener->url);
    const int fd = listener->socket = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || !set_options(fd) || bind(fd, place->ai_addr, place->ai_addrlen) != 0 ||
        listen(fd, SOMAXCONN) != 0 || getsockname(fd, place->ai_addr, &place->ai_addrlen) != 0) {
        error_set(error, ERROR_RESOURCE, "cannot listen on %s: %s; choose another --listen", listener->url,
                  strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    write_url(place, listener);
    return true;
}

bool listener_open(const char *address, bool has_token, Listener *listener, Error *error) {
    struct addrinfo *place = resolve(address, error);
    if (!place)
        return false;
    const bool listening = bind_to(place, has_token, listener, error);
    freeaddrinfo(place);
    return listening;
}
