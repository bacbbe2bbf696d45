/* What a request is about: its model, which may go by its name, and its system, which the model may supply.
 */
#pragma once

#include "session.h"

/* Sets the request's system from a word that may be NULL, and its model from --model. Without a system, it
 * takes the one that the model was trained for. */
bool subject_set(Session *session, cJSON *request, const char *system);
bool subject_require_system(Session *session, const cJSON *request);
/* The document that the request's "system" or "model" holds or names. It is empty if there is no such field.
 */
cJSON *subject_document(Session *session, const cJSON *request, const char *field);
