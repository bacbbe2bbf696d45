/* A result's "warnings": sentences about what is right, but may surprise. */
#pragma once

#include "common/text.h"
#include "data/table.h"
#include "model/scenario.h"

typedef LIST(const char *) Warnings;

/* Of each series whose own times all lie outside a run from 0 to `end`, as if they were on another clock. */
void warn_of_unused_times(Arena *arena, const Signal *signals, Names names, double end, Warnings *warnings);
/* The same for a scenario's parameters, inputs and bounds. */
void warn_of_scenario(Arena *arena, const Scenario *scenario, double end, Warnings *warnings);
/* Of the rows of a log that come before a control or an input has a value. */
void warn_of_late_starts(Arena *arena, const System *system, const DataSource *data, Warnings *warnings);
/* That controllers' changes cannot be stored. None if the failure's kind is ERROR_NONE. */
Warnings warn_of_unsaved(Arena *arena, const Error *failure);

/* Adds "warnings" to the open object, if there are any. */
void write_warnings(Text *out, Warnings warnings);
/* The part of warn_of_scenario() about controls that never arrive. */
void warn_of_long_delays(Arena *arena, const Scenario *scenario, Warnings *warnings);
