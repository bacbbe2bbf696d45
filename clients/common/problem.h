/* The types of the API's errors (RFC 9457). Programs decide by these names, so none may ever change. */
#pragma once

#include "base/error.h"

// clang-format off
/* X(id, name, kind, status, title, advice). The advice is in HTTP's terms, so it is kept out of an error's
 * message, and each client can give its own. docs/api.md and schemas/common.json list the names too. */
#define PROBLEM_TABLE(X) \
    X(MALFORMED_JSON, "malformed_json", INVALID, 400, "The body is not JSON", NULL) \
    X(BAD_QUERY, "bad_query", INVALID, 400, "The query is wrong", NULL) \
    X(BAD_HEADER, "bad_header", INVALID, 400, "A header is wrong", NULL) \
    X(TOKEN_NEEDED, "token_needed", INVALID, 401, "The token is missing or wrong", \
      "send 'Authorization: Bearer TOKEN'") \
    X(INSUFFICIENT_SCOPE, "insufficient_scope", INVALID, 403, "The token may not do this", NULL) \
    X(FOREIGN_ORIGIN, "foreign_origin", INVALID, 403, "The Origin or Host is foreign", NULL) \
    X(NOT_FOUND, "not_found", NOT_FOUND, 404, "There is no such thing", NULL) \
    X(UNKNOWN_SYSTEM, "unknown_system", NOT_FOUND, 404, "No such system", "GET /v1/systems lists them") \
    X(UNKNOWN_DATASET, "unknown_dataset", NOT_FOUND, 404, "No such data set", "GET /v1/datasets lists them") \
    X(UNKNOWN_MODEL, "unknown_model", NOT_FOUND, 404, "No such model", "GET /v1/models lists them") \
    X(UNKNOWN_CONTROLLER, "unknown_controller", NOT_FOUND, 404, "No such controller", \
      "GET /v1/controllers lists them") \
    X(UNKNOWN_POLICY, "unknown_policy", NOT_FOUND, 404, "No such policy", "GET /v1/policies lists them") \
    X(UNKNOWN_JOB, "unknown_job", NOT_FOUND, 404, "No such job", "GET /v1/jobs lists them") \
    X(UNKNOWN_BATCH, "unknown_batch", NOT_FOUND, 404, "No such batch", "GET /v1/batches lists them") \
    X(METHOD_NOT_ALLOWED, "method_not_allowed", INVALID, 405, "The path takes other methods", NULL) \
    X(NO_CSV_FORM, "no_csv_form", INVALID, 406, "The result has no CSV form", NULL) \
    X(CONFLICT, "conflict", CONFLICT, 409, "The request clashes with how things stand", NULL) \
    X(NAME_TAKEN, "name_taken", CONFLICT, 409, "The name is taken", "choose another, or replace it with PUT") \
    X(BUILT_IN, "built_in", CONFLICT, 409, "The system is built in", NULL) \
    X(NO_RESULT, "no_result", CONFLICT, 409, "The job has no result", NULL) \
    X(KEY_SPENT, "key_spent", CONFLICT, 409, "What the Idempotency-Key created is gone", NULL) \
    X(PRECONDITION_FAILED, "precondition_failed", CONFLICT, 412, "It is not as the request expects", NULL) \
    X(BODY_TOO_LARGE, "body_too_large", TOO_LARGE, 413, "The body is too large", NULL) \
    X(INVALID, "invalid", INVALID, 422, "The request is wrong", NULL) \
    X(BAD_EXPRESSION, "bad_expression", INVALID, 422, "An expression has a mistake", NULL) \
    X(UNMATCHED_COLUMN, "unmatched_column", AMBIGUOUS, 422, "A variable has no column", NULL) \
    X(AMBIGUOUS_VALUE, "ambiguous_value", INVALID, 422, "A cell can be read in two ways", "say which with") \
    X(WRONG_ENCODING, "wrong_encoding", INVALID, 422, "The file is in another encoding", \
      "save the file as UTF-8, or name its encoding, as in") \
    X(NOT_CSV, "not_csv", INVALID, 422, "The file is of another kind", NULL) \
    X(KEY_REUSED, "key_reused", INVALID, 422, "The Idempotency-Key belongs to another request", NULL) \
    X(OVER_LIMIT, "over_limit", TOO_LARGE, 422, "The request is past a limit", NULL) \
    X(STOPPED, "stopped", STOPPED, 422, "It was stopped before it had a result", NULL) \
    X(BUSY, "busy", BUSY, 429, "The daemon is busy", NULL) \
    X(HEADERS_TOO_LARGE, "headers_too_large", TOO_LARGE, 431, "The URL and headers are too large", NULL) \
    X(CRASHED, "crashed", CRASHED, 500, "A process died under it", NULL) \
    X(FAILED, "failed", INVALID, 500, "The job failed before errors had types", NULL) \
    X(STOPPING, "stopping", STOPPED, 503, "The daemon is stopping", NULL) \
    X(UNAVAILABLE, "unavailable", RESOURCE, 503, "The disk, database or memory failed", NULL)
// clang-format on

#define PROBLEM_ID(id, ...) PROBLEM_##id,
typedef enum { PROBLEM_NONE, PROBLEM_TABLE(PROBLEM_ID) PROBLEM_COUNT } ProblemId;
#undef PROBLEM_ID

typedef struct {
    const char *uri; /* such as "costate:name_taken" */
    ErrorKind kind;
    unsigned status;
    const char *title;
    const char *advice; /* may be NULL */
} ProblemType;

extern const ProblemType PROBLEM_TYPES[PROBLEM_COUNT];

/* As error_set(), for an error whose kind alone would not tell its type. Returns false. */
bool problem_set(Error *error, ProblemId id, const char *format, ...) PRINTF_LIKE(3, 4);
/* Gives a type to an error that is set, and keeps its words and its path. Returns false. */
bool problem_mark(Error *error, ProblemId id);
/* For an error that is set: giving `setting` one of the `choices`, which spaces separate, would settle it.
 * The type's advice leads up to them. Returns false. */
bool problem_offer(Error *error, const char *setting, const char *choices);
/* Every error has a type: its own, or else that of its kind. */
ProblemId problem_of(const Error *error);
/* PROBLEM_NONE if the URI is NULL or unknown. */
ProblemId problem_find(const char *uri);
