/* Who may call. docs/operations.md gives the rules and their reasons. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { MAX_TOKEN_BYTES = 1024 };

typedef struct {
    char bytes[MAX_TOKEN_BYTES]; /* padded with zeros */
    size_t size;                 /* 0 when there is no token */
} Token;

/* What a token lets its bearer do. */
typedef enum { SCOPE_FULL, SCOPE_READ, SCOPE_STEP, SCOPE_COUNT, SCOPE_NONE = SCOPE_COUNT } TokenScope;

typedef struct {
    Token by_scope[SCOPE_COUNT];
} Tokens;

bool token_load(const char *path, Token *token, Error *error);
/* A scope whose path is NULL has no token. */
bool tokens_load(const char *const paths[SCOPE_COUNT], Tokens *tokens, Error *error);

static inline bool tokens_are_needed(const Tokens *tokens) {
    return tokens->by_scope[SCOPE_FULL].size > 0;
}

/* That of an Authorization header, which may be NULL. Its timing tells nothing of the tokens. */
TokenScope tokens_scope(const Tokens *tokens, const char *authorization);

/* Whether HOST or HOST:PORT can only mean this machine. */
bool host_is_loopback(const char *host);
/* Whether an Origin header is that of a page served from `host`, which may be NULL. */
bool origin_is_own(const char *origin, const char *host);
