/* A controller's program as its horizon moves on. Everything that may change from step to step is data. */
#pragma once

#include "filter/process_model.h"
#include "integer/values.h"
#include "mpc/adaptation.h"
#include "scenarios/stack.h"
#include "search/check_points.h"

typedef struct {
    Scenario *scenario; /* its series are rows of data, or the forecasts that have their own times */
    const ProcessModel *process;
    const Monitor *monitor;
    Adaptation adaptation;
    bool shrinking, extrapolate;

    /* The step under way. */
    double start;
    const double *unknowns; /* the filter's */
    const double *last;     /* the controls that act until the start, */
    double gap;             /* and for how long they will have */
    const Held *held;       /* per control with a dwell time */

    /* The scenario's system is the first, unless a forecast makes its lifted kinks change within a step. */
    const System *lifted, *unlifted;

    /* NULL, or the scenario is this stack of the process's, and these are its series' numbers in the
     * forecast. */
    const Stack *stack;
    const int *series;

    Shooting *shooting;
    double **disturbances; /* its rows, per unknown past the states */
    CheckPoints points;
    Rows bounds;   /* per min and then per max, for a series with a value per step */
    double *nodes; /* room for their times */
    int substeps;  /* the adaptation's, or more while a pulse in t is within the horizon */
} Receding;

/* Once its first fields are set.  */
void receding_init(Arena *arena, Receding *receding);

/* How many of the steps have any length. */
int receding_steps(const Receding *receding);
/* The times of their nodes, from the start. They last until the next call. */
Times receding_nodes(const Receding *receding);
/* Builds the shooting's step, with at least so many pieces. */
void receding_transcribe(Arena *arena, Receding *receding, int pieces);
Constraints receding_constraints(Arena *arena, const Receding *receding);

/* Writes the data for the step under way. Returns 0 or, if the shooting cannot take that, the pieces with
 * which to transcribe it again. It may ask for other substeps too. */
int receding_fill(Arena *arena, Receding *receding);
/* After a fill, and once the program is laid out. */
void receding_bound(const Receding *receding);
