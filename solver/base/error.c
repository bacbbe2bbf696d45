#include "base/error.h"

#include <stdio.h>
#include <string.h>

bool error_set_list(Error *error, ErrorKind kind, const char *format, va_list arguments) {
    error->kind = kind;
    error->path[0] = '\0';
    error->column = error->type = 0;
    error->setting = NULL;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    return false;
}

bool error_set(Error *error, ErrorKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, kind, format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(Error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const size_t length = strlen(message), kept = strnlen(error->message, sizeof message - length - 1);
    memmove(error->message + length, error->message, kept);
    memcpy(error->message, message, length);
    error->message[length + kept] = '\0';
    return false;
}

bool error_invalid(Error *error, const char *field, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, ERROR_INVALID, format, arguments);
    va_end(arguments);
    return error_in_field(error, field);
}

bool error_in_field(Error *error, const char *name) {
    char path[sizeof error->path] = "/";
    size_t length = 1;
    for (; *name && length + 2 < sizeof path; name++) {
        if (*name == '~' || *name == '/') { /* escaped as in RFC 6901 */
            path[length++] = '~';
            path[length++] = *name == '~' ? '0' : '1';
        } else {
            path[length++] = *name;
        }
    }
    memcpy(path + length, error->path, strnlen(error->path, sizeof path - length - 1));
    memcpy(error->path, path, sizeof path);
    return false;
}

bool error_in_item(Error *error, int index) {
    char name[16];
    snprintf(name, sizeof name, "%d", index);
    return error_in_field(error, name);
}
