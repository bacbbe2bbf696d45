/* An expert's demonstrations, each as the scenario that it was the plan for. */
#pragma once

#include "base/random.h"
#include "base/rows.h"
#include "data/records.h"
#include "model/scenario.h"

/* Rows are per state and then per control, with a lane per node. */
typedef struct {
    Scenario scenario; /* without a model */
    Rows shown;        /* NAN where nothing was */
    Rows reference;    /* that with the gaps filled; see demonstrations_fill() */
} Demonstration;

typedef struct {
    const Records *records;
    Demonstration *items;
    int count;
    double *units;    /* per state and control: differences are fractions of these */
    double *settings; /* the values of the system's, which the scenarios go on pointing at */
} Demonstrations;

/* `model`, which may be NULL, gives the settings. Errors' paths are the request's. */
bool demonstrations_read(Arena *arena, const Records *records, const Model *model,
                         Demonstrations *demonstrations, Error *error);

/* Joins the states that are known by straight lines. With `random`, one that is never shown on the way is
 * made to respond to the controls in some invented way, so that a network fitted to it is controllable. */
void demonstrations_fill(const Demonstrations *demonstrations, Random *random);

/* The references, as if they had been measured. */
Records demonstrations_as_records(Arena *arena, const Demonstrations *demonstrations);

/* Each plan starts at fixed numbers, so this refuses what needs more: a fitted parameter that would act
 * through a start, and initial() of a state whose start is unknown. */
bool demonstrations_check_starts(Arena *arena, const Demonstrations *demonstrations, Names fitted,
                                 Error *error);
