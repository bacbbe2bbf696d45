/* What the words at the head of a column suggest. The cells decide wherever they can. */
#pragma once

#include "format/stamp.h"

/* Such as "Time (s)", "timestamp" or "Zeit", but not "timer" or "T". */
bool heading_is_time(const char *heading);
/* Such as "Elapsed" or "run duration". */
bool heading_is_duration(const char *heading);
/* The ClockForm that one such as "Time (mm:ss)" spells out, or CONVENTION_UNKNOWN. */
int heading_clock_form(const char *heading);
bool heading_is_milliseconds(const char *heading);
/* Such as "Value" or "_value", over the readings of a long-format log. */
bool heading_is_value(const char *heading);
bool heading_is_trajectory(const char *heading);

typedef enum {
    UNIT_NO,
    UNIT_PERHAPS, /* a letter, such as V, which may as well be a name */
    UNIT_YES
} UnitLikeness;

/* Whether it is a unit or a logger's note on a channel, such as "[m]", "Volts" or "Avg", and so no name. */
UnitLikeness heading_as_unit(const char *heading);

/* Its words, less those that `other` has too: "time" for "time_u2" and "u2". Cut to the buffer's size. */
void heading_without(const char *heading, const char *other, char *rest, int size);
