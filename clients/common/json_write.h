/* Writes JSON straight into one buffer. (cJSON's printer is ten times slower, and rounds doubles.)
 *
 * Each call adds a value: a member called `name`, or with a NULL name an item or the document itself.
 * Commas look after themselves. Doubles read back to the same bits; those that are not finite become null. */
#pragma once

#include <cJSON.h>

#include "base/names.h"
#include "common/digits.h"
#include "common/text.h"

enum { JSON_NUMBER_BYTES = MAX_DIGITS + 1 }; /* the most that one takes, with its comma */

void json_begin_object(Text *out, const char *name);
void json_end_object(Text *out);
void json_begin_array(Text *out, const char *name);
void json_end_array(Text *out);

void json_bool(Text *out, const char *name, bool value);
void json_integer(Text *out, const char *name, int value);
void json_number(Text *out, const char *name, double value);
void json_numbers(Text *out, const char *name, const double *values, int count);
/* NULL becomes null, and bytes that are not UTF-8 become U+FFFD. */
void json_string(Text *out, const char *name, const char *value);
void json_strings(Text *out, const char *name, Names values);
void json_tree(Text *out, const char *name, const cJSON *value);

/* Text that is JSON already. NULL becomes null. */
void json_raw(Text *out, const char *name, const char *json);
/* Adds the members of an object that these functions wrote to the one that is open. */
void json_merge(Text *out, const char *object);
