/* Phases in requests and results. */
#pragma once

#include "api/library.h"
#include "model/scenario.h"

/* read_times() for a request that takes phases. It reads the member "phases" too. */
bool read_phase_timing(Reading request, bool may_be_free, Scenario *scenario);
/* Reads the member "phases" of a guess, which may be absent: NULL, or per phase a duration or NAN. */
bool read_guessed_durations(Reading guess, const System *system, const double **durations);

/* Adds "phases" to the open object, from when each starts and then the end. `starts` is NULL without any. */
void write_phases(Text *out, const System *system, const double *starts);
