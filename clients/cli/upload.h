/* Data files, which go to the daemon as they are. */
#pragma once

#include "session.h"

#define CSV_OPTIONS (TAKES(CHARSET) | TAKES(DECIMAL) | TAKES(DATES) | TAKES(CLOCK))

/* Stores a data set, and gives the daemon's reply. Without a `name`, it has the file's. */
const char *upload_file(Session *session, const char *file, const char *name);
/* The id of a data set: the word itself, or that of the file it names, stored until the session ends. */
cJSON *temporary_dataset(Session *session, const char *word);
/* Whether a word can only be data, and not a system. */
bool names_data(const char *word);
/* The headers of the data that a word names, on one line. */
const char *describe_columns(Session *session, const char *word);
