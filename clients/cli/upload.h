/* Data files, which go to the daemon as they are. */
#pragma once

#include "session.h"

enum { CSV_OPTIONS = TAKES(CHARSET) | TAKES(DECIMAL) | TAKES(DATES) | TAKES(CLOCK) };

/* Stores a data set, and gives the daemon's reply. */
const char *upload_file(Session *session, const char *file);
/* The id of a data set: the word itself, or that of the file it names, stored until the session ends. */
cJSON *temporary_dataset(Session *session, const char *word);
