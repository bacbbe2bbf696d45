/* Building a request as a tree, from files and from words such as bounds.u.max=1. */
#pragma once

#include "session.h"

/* The object in a file, or an empty one if `file` is NULL. */
cJSON *request_start(Session *session, const char *file);
/* Sets the member at a dotted path, making objects on the way. `value` may be NULL, from a failed read. */
bool request_set(Session *session, cJSON *request, const char *path, cJSON *value);
bool request_set_field(Session *session, cJSON *request, Assignment field);
/* Sets each of the command line's FIELD=VALUE in turn. */
bool request_set_fields(Session *session, cJSON *request);
/* From an option's text: a list from "a,b", and an object from "a=1,b=2". */
bool request_set_names(Session *session, cJSON *request, const char *field, const char *names);
bool request_set_pairs(Session *session, cJSON *request, const char *field, const char *pairs);
/* The object of numbers that an option gives as "a=1,b=2". It is empty if the option was not given. */
cJSON *option_numbers(Session *session, OptionId id);
const char *request_text(Session *session, const cJSON *request);
