/* One run of the program: its arguments, its daemon, and how it ends. */
#pragma once

#include "arguments.h"
#include "costate_client.h"
#include "tree.h"

typedef enum {
    STATUS_SUCCESS,
    STATUS_UNSOLVED, /* a plan that is neither optimal nor approximate, a poor fit, or a job without a result
                      */
    STATUS_USAGE,    /* the command line is wrong, or a file cannot be read or written */
    STATUS_REFUSED,
    STATUS_UNREACHABLE,
} ExitStatus;

/* A function that fails returns false or NULL, and sets `error`; `status` is STATUS_USAGE unless it sets
 * that. */
struct Session {
    Arena *arena; /* holds everything, cJSON's trees included */
    Arguments arguments;
    CostateClient *client;
    Error error;
    ExitStatus status;
    const char *etag; /* of the last reply; may be empty */
    const char *hint; /* a line to print below the error */
};

const char *option(const Session *session, OptionId id);

bool session_fail(Session *session, ExitStatus status, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts what was being worked on, such as a file's name, in front of the error. Returns false. */
bool session_blame(Session *session, const char *culprit);

bool session_connect(Session *session);
/* The reply's body, which lasts until the next call. */
const char *session_call(Session *session, CostateRequest request);
/* The items of a list, from its first page or from all. */
const cJSON *session_list(Session *session, const char *path, bool all_pages);
/* Whether a word has the form of an id of this kind, as data_3f9a0c51d2e87b46 has for "data". */
bool is_id(const char *word, const char *kind);
/* "/v1/COLLECTION/ID", percent-encoded. */
const char *resource_path(Session *session, const char *collection, const char *id);
/* `path` with NAME=VALUE added to its query, unless `value` is NULL. */
const char *with_query(Session *session, const char *path, const char *name, const char *value);

/* A reply as a tree. `reply` may be NULL, from a failed call. */
const cJSON *parse_reply(Session *session, const char *reply);
/* The same, but faster: a series has only its first and last values. */
const cJSON *outline(Session *session, const char *reply);
