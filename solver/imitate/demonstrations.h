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
    Rows reference;    /* that with the gaps filled; see references.h */
} Demonstration;

typedef struct {
    const Records *records;
    Demonstration *items;
    int count;
    double *units;    /* per state and control: differences are fractions of these */
    double *settings; /* the values of the system's, which the scenarios go on pointing at */
    bool noisy;       /* the states that are shown are, so the scenarios' starts are only estimates */
} Demonstrations;

/* `model`, which may be NULL, gives the settings. Errors' paths are the request's. */
bool demonstrations_read(Arena *arena, const Records *records, const Model *model,
                         Demonstrations *demonstrations, Error *error);

/* The same on fewer steps, with the same units, and taken as exact. */
Demonstrations demonstrations_coarsened(Arena *arena, const Demonstrations *demonstrations);
/* It has references of its own, and shares all else. */
Demonstrations demonstrations_copy(Arena *arena, const Demonstrations *demonstrations);

/* Moves a scenario's start to a corner of the box from which the demonstrations' starts seem to be drawn. */
void demonstrations_draw_corner(const Demonstrations *demonstrations, Random *random, Scenario *scenario);

/* Whether a state is shown anywhere between the ends, */
bool demonstration_shows_path(const Demonstration *demonstration, int state);
/* and whether each is, in some demonstration. */
bool demonstrations_show_paths(const Demonstrations *demonstrations);
/* Whether a state's start is one of its noisy measurements, and so is to be fitted. */
bool demonstration_start_is_noisy(const Demonstrations *demonstrations, int index, int state);

/* Each plan starts at fixed numbers, so this refuses what needs more: a fitted parameter that would act
 * through a start, and initial() of a state whose start is unknown. */
bool demonstrations_check_starts(Arena *arena, const Demonstrations *demonstrations, Names fitted,
                                 Error *error);
