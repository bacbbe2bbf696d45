/* Says what a file is that came as CSV and is not, by libmagic. A file of no known kind passes. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* For bytes that are not text in `charset`. */
bool check_is_text(const char *bytes, size_t size, const char *charset, Error *error);
/* Refuses JSON, XML, HTML and the like. */
bool check_is_no_document(const char *text, Error *error);
