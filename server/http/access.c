#include "http/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <string.h>

bool token_load(const char *path, Token *token, Error *error) {
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, ERROR_INVALID, "cannot read the token file %s: %s", path, strerror(errno));
    char text[MAX_TOKEN_BYTES + 1] = "";
    size_t end = fread(text, 1, MAX_TOKEN_BYTES, file);
    fclose(file);
    bool usable = end < MAX_TOKEN_BYTES;
    const size_t start = strspn(text, " \t\r\n");
    while (end > start && isspace((unsigned char)text[end - 1]))
        end--;
    for (size_t i = start; i < end; i++)
        usable &= !iscntrl((unsigned char)text[i]);
    if (!usable || end == start)
        return error_set(
            error, ERROR_INVALID,
            "%s must hold one line of text, under %d bytes; make one with 'openssl rand -hex 32'", path,
            MAX_TOKEN_BYTES);
    *token = (Token){.size = end - start};
    memcpy(token->bytes, text + start, token->size);
    return true;
}

static bool is_token(const Token *token, const char padded[MAX_TOKEN_BYTES]) {
    return token->size && gnutls_memcmp(padded, token->bytes, MAX_TOKEN_BYTES) == 0;
}

bool tokens_load(const char *const paths[SCOPE_COUNT], Tokens *tokens, Error *error) {
    for (TokenScope scope = 0; scope < SCOPE_COUNT; scope++) {
        if (!paths[scope])
            continue;
        if (!paths[SCOPE_FULL])
            return error_set(error, ERROR_INVALID,
                             "%s would limit nobody, since anyone may do anything without --token-file",
                             paths[scope]);
        if (!token_load(paths[scope], &tokens->by_scope[scope], error))
            return false;
        for (TokenScope other = 0; other < scope; other++)
            if (is_token(&tokens->by_scope[other], tokens->by_scope[scope].bytes))
                return error_set(error, ERROR_INVALID, "%s and %s hold the same token; give each its own",
                                 paths[other], paths[scope]);
    }
    return true;
}

TokenScope tokens_scope(const Tokens *tokens, const char *authorization) {
    static const char SCHEME[] = "Bearer ";
    if (!tokens_are_needed(tokens))
        return SCOPE_FULL;
    if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
        return SCOPE_NONE;
    const char *offered = authorization + strlen(SCHEME);
    offered += strspn(offered, " ");
    char padded[MAX_TOKEN_BYTES] = ""; /* so that not even a token's length shows */
    memcpy(padded, offered, strnlen(offered, sizeof padded));
    for (TokenScope scope = 0; scope < SCOPE_COUNT; scope++)
        if (is_token(&tokens->by_scope[scope], padded))
            return scope;
    return SCOPE_NONE;
}

bool host_is_loopback(const char *host) {
    const bool bracketed = *host == '[';
    host += bracketed;
    const size_t length = strcspn(host, bracketed ? "]" : ":");
    const char *port = host + length + (host[length] == ']');
    char name[INET6_ADDRSTRLEN];
    if (length >= sizeof name || (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")])))
        return false;
    *(char *)mempcpy(name, host, length) = '\0';

    struct in_addr v4;
    struct in6_addr v6;
    if (bracketed)
        return inet_pton(AF_INET6, name, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(name, "localhost") == 0 ||
           (inet_pton(AF_INET, name, &v4) == 1 && ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

bool origin_is_own(const char *origin, const char *host) {
    const char *scheme_end = strstr(origin, "://");
    return host && scheme_end && strcasecmp(scheme_end + strlen("://"), host) == 0;
}
