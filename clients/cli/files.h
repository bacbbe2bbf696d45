/* The user's files. The name "-" is standard input. */
#pragma once

#include "common/text.h"
#include "session.h"

bool read_file(Session *session, const char *name, Text *text);
bool write_file(Session *session, const char *name, const char *text);

/* `source` says where the text came from, for errors. */
cJSON *parse_json(Session *session, const char *source, const char *text, size_t size);
cJSON *read_json_file(Session *session, const char *name);

/* The document in a file, if the word looks like a file's name; else the word, as a name or id. */
cJSON *read_reference(Session *session, const char *word);
