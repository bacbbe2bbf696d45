/* Who may call. docs/operations.md gives the rules and their reasons. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { MAX_TOKEN_BYTES = 1024 };

typedef struct {
    char bytes[MAX_TOKEN_BYTES]; /* padded with zeros */
    size_t size;                 /* 0 when there is no token */
} Token;

bool token_load(const char *path, Token *token, Error *error);
/* Whether an Authorization header, which may be NULL, bears the token. Its timing tells nothing of the token.
 */
bool token_matches(const Token *token, const char *authorization);

/* Whether HOST or HOST:PORT can only mean this machine. */
bool host_is_loopback(const char *host);
/* Whether an Origin header is that of a page served from `host`, which may be NULL. */
bool origin_is_own(const char *origin, const char *host);
