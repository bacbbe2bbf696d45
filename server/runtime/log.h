/* The log: a JSON object per line on standard error.
 *
 *     LOG("job", LOG_TEXT("id", id), LOG_NUMBER("seconds", 0.25));
 *
 * A thread of its own writes the lines, so logging never waits for a disk, a terminal or a full pipe. */
#pragma once

#include <math.h>

#include "base/error.h"

/* Left out when it has neither a text nor a number. */
typedef struct {
    const char *name, *text;
    double number;
} LogField;

#define LOG_TEXT(name, text) ((LogField){(name), (text), NAN})
#define LOG_NUMBER(name, number) ((LogField){(name), NULL, (number)})
#define LOG(event, ...) log_event((event), (LogField[]){__VA_ARGS__, {0}})

bool log_start(Error *error);
/* Waits for the lines so far to be written, but not for long. */
void log_flush(void);

/* The fields end with one that has no name. */
void log_event(const char *event, const LogField *fields);
/* Something that an operator should look into. */
void log_fault(const char *format, ...) PRINTF_LIKE(1, 2);

/* How many lines were lost because nobody was reading. */
unsigned long log_dropped(void);
