/* The model at one point, as the filter and the delay need it: where it goes, what the sensors read, and how
 * both depend on the unknowns. Those are the states, then the disturbances that are estimated. */
#pragma once

#include "delay/history.h"
#include "filter/forecast.h"
#include "integrate/stepper.h"

typedef struct {
    const double *disturbances; /* as in EstimatorSpec */
    const double *scales;       /* per state */
    IntegratorChoice integration;
    bool may_switch; /* from RK4 to Radau, wherever RK4 would be unstable */
} ProcessOptions;

typedef struct {
    const Map *map;
    Rows results;
    int substeps;
} ProcessStep;

typedef struct {
    const System *system;
    const Forecast *forecast;
    const History *history;
    int unknowns;
    int *disturbed; /* per unknown past the states: a state whose rate it offsets or, past those, a setting */
    double period;  /* the longest stretch that is integrated at once */
    ProcessOptions options;
    Ode ode;
    ProcessStep rk4, *radau; /* the latter is made when it is first needed, in `spare` */
    Arena *spare;
    const Map *sensors;
    Rows inputs, readings;
    double *product;

    Scenario stretch; /* of one step, for finding its events */
    double *held;     /* per setting without times of its own, its value over that */
    Arena *scratch;
} ProcessModel;

ProcessModel process_create(Arena *arena, const Scenario *scenario, ProcessOptions options,
                            const Forecast *forecast, const History *history, const Monitor *monitor);

/* Moves the unknowns from one time to a later one. Unless it is NULL, `transition` becomes the derivatives of
 * the new states in the old unknowns, a row per state. */
void process_advance(const ProcessModel *process, double *unknowns, double from, double to,
                     double *transition);

/* The stiffness_bound() of a step from this point. */
double process_stiffness(const ProcessModel *process, const double *unknowns, double time, double duration);
/* The transition of a step from this point that is short enough for RK4. */
void process_linearize(const ProcessModel *process, const double *unknowns, double time, double duration,
                       double *transition);

/* The outputs, and a row of derivatives for each. */
void process_sense(const ProcessModel *process, const double *unknowns, double time, double *outputs,
                   double *jacobian);
