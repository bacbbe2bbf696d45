/* Printing what the daemon sent: a summary, or all of it with --json or --csv. */
#pragma once

#include "session.h"

/* The members of an outline, a line each, without its series. */
void print_summary(Session *session, const cJSON *object);
/* The value that starts at `json`, to the byte. */
void print_json(Session *session, const char *json);
/* The same over several lines, to be read and edited. */
const char *laid_out(Arena *arena, const char *json);

/* Prints the id of what was created. `reply` may be NULL, from a failed call. */
bool report_id(Session *session, const char *reply);
/* Prints the result of a request of this type. Fails with STATUS_UNSOLVED for a failed plan or step, or a
 * poor fit. */
bool report_result(Session *session, const char *type, const char *result);
