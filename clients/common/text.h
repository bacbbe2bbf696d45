/* Text that grows in an arena, and its encoding. */
#pragma once

#include "base/arena.h"

/* Start with `Text text = {.arena = arena};`. */
typedef struct {
    Arena *arena;
    char *bytes;
    size_t size, capacity;
} Text;

/* Room for `more` bytes at the end. Fill some, then add their number to `size`. */
char *text_reserve(Text *text, size_t more);
void text_append(Text *text, const char *bytes, size_t size);
void text_add(Text *text, const char *string);
/* The text so far, ended by a NUL. */
char *text_string(Text *text);

/* How many of the first bytes are well-formed UTF-8. */
size_t utf8_valid_length(const char *bytes, size_t size);
/* Appends bytes that are in the named character set, as UTF-8. */
bool text_decode(Text *text, const char *charset, const char *bytes, size_t size, Error *error);
const char *skip_byte_order_mark(const char *text);
/* The line, from 1, that holds bytes[offset]. */
int line_at(const char *bytes, size_t offset);
