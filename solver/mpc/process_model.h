/* The model at one point, as the filter and the delay need it: where it goes, what the sensors read, and how
 * both depend on the unknowns. Those are the states, then the disturbances that are estimated. */
#pragma once

#include "expr/map.h"
#include "mpc/forecast.h"
#include "mpc/history.h"

typedef struct {
    const System *system;
    const Forecast *forecast;
    const History *history;
    int unknowns;
    int *disturbed; /* per unknown past the states: a state whose rate it offsets or, past those, a setting */
    double period;  /* the longest stretch that `step` takes at once */
    const Map *step, *sensors;
    Rows inputs, results;
    double *product;

    int substeps;     /* of `step` */
    Scenario stretch; /* of one step, for finding its events */
    double *held;     /* per setting without times of its own, its value over that */
    Arena *scratch;
} ProcessModel;

/* `disturbances` is as in EstimatorSpec. */
ProcessModel process_create(Arena *arena, const Scenario *scenario, const double *disturbances, int substeps,
                            const Forecast *forecast, const History *history, const Monitor *monitor);

/* Moves the unknowns from one time to a later one. Unless it is NULL, `transition` becomes the derivatives of
 * the new states in the old unknowns, a row per state. */
void process_advance(const ProcessModel *process, double *unknowns, double from, double to,
                     double *transition);

/* The outputs, and a row of derivatives for each. */
void process_sense(const ProcessModel *process, const double *unknowns, double time, double *outputs,
                   double *jacobian);
