#include "log.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

void log_line_list(const char *format, va_list arguments) {
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    char line[1024];
    size_t length = strftime(line, sizeof line, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    length += (size_t)snprintf(line + length, sizeof line - length, ".%03ldZ ", now.tv_nsec / 1000000);
    vsnprintf(line + length, sizeof line - length, format, arguments);

    length = strlen(line);
    if (line[length - 1] == '\n')
        length--;
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)line[i]))
            line[i] = '?';
    line[length++] = '\n';
    fwrite(line, 1, length, stderr);
}

void log_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line_list(format, arguments);
    va_end(arguments);
}
