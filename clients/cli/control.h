/* Controllers that are described on the command line, and not in a file. */
#pragma once

#include "session.h"

/* From a word that may be NULL, and the options and fields. The word is a system, or a controller's file. */
cJSON *controller_request(Session *session, const char *word);
