/* Why a call was refused. An error means that there is no result; "infeasible" is a result. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

typedef enum {
    ERROR_NONE,
    ERROR_INVALID,   /* the input is wrong */
    ERROR_TOO_LARGE, /* the input is past a stated limit */
    ERROR_NOT_FOUND, /* the input names something that does not exist */
    ERROR_CONFLICT,  /* the input clashes with something that exists */
    ERROR_STOPPED,   /* cancelled, or out of time, before there was any result */
    ERROR_BUSY,      /* others are using what it needs, so it may work later */
    ERROR_RESOURCE,  /* the machine failed us: memory, disk */
    ERROR_CRASHED,   /* Ipopt's process died, or could not start */
    ERROR_AMBIGUOUS, /* the input could be meant in several ways, and must say which */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[512];   /* the cause and, where there is one, the remedy */
    char path[256];      /* the field at fault, such as "/dynamics/v"; may be empty */
    int column;          /* of a mistake in an expression, in characters from 1; else 0 */
    int type;            /* for a caller that tells errors apart more finely than by kind; else 0 */
    const char *setting; /* a literal, if the input can be read once this is given; else NULL */
    char choices[64];    /* its likely values, with spaces between them */
} Error;

/* Fills in the error, with an empty path. Returns false, for `return error_set(...)`. */
bool error_set(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3, 4);
bool error_set_list(Error *error, ErrorKind kind, const char *format, va_list arguments) PRINTF_LIKE(3, 0);

/* Puts words in front of the message, and keeps the rest. Returns false. */
bool error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Put one step in front of the path, as the error travels outwards. Both return false. */
bool error_in_field(Error *error, const char *name);
bool error_in_item(Error *error, int index);

/* ERROR_INVALID in a field of the caller's input. Returns false. */
bool error_invalid(Error *error, const char *field, const char *format, ...) PRINTF_LIKE(3, 4);
