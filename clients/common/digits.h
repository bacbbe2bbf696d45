/* The shortest decimal text that reads back to the same double: std::to_chars, which C lacks. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_DIGITS = 24 }; /* "-2.2250738585072014e-308" */

/* Writes at most MAX_DIGITS bytes and no NUL. Returns their end. */
char *digits_write(char *out, double value);

#ifdef __cplusplus
}
#endif
