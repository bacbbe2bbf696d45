/* Makes a data set by running a system under random controls. */
#pragma once

#include "base/footprint.h"
#include "data/table.h"
#include "experiment/excite.h"

enum { MAX_TRAJECTORIES = 100000, MAX_SAMPLED_CELLS = 5000000 };

typedef struct {
    Scenario scenario; /* with no `steps`, a centre given per step sets them */
    int trajectories;
    Excitation excitation;
    bool centre_per_run; /* its `centre` has the controls of each run in turn */
    /* Standard deviations, as fractions of each state's range: of its start, and of every measurement. */
    double start_spread, noise;
    uint64_t seed;
} SampleRequest;

typedef struct {
    /* Columns: trajectory, time, states, outputs, controls, and the inputs that vary. */
    Table table;
    int cut_short; /* trajectories that blew up, and so end early */
} Sample;

enum { SAMPLE_TRAJECTORY, SAMPLE_TIME, SAMPLE_FIRST_STATE };

/* Checks a request without running it. Errors' paths are the request's. */
bool sample_validate(const SampleRequest *request, Error *error);

bool sample(Arena *arena, const SampleRequest *request, const Monitor *monitor, Sample *result, Error *error);

/* A table of the shape that a valid request would give, with constant values. */
Table sample_placeholder(Arena *arena, const SampleRequest *request);

/* Of a valid request. Its numbers are the table's. */
Footprint sample_footprint(const SampleRequest *request);
