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
    const Scenario *scenario;
    const Forecast *forecast;
    const History *history;
    int unknowns;
    int *disturbed; /* per unknown past the states, its symbol; see EstimatorSpec */
    double period;  /* the longest stretch that is integrated at once */
    ProcessOptions options;
    Ode ode;
    ProcessStep rk4, *radau; /* the latter is made when it is first needed, in `spare` */
    Arena *spare;
    const Map *sensors;
    Rows inputs, readings;
    double *product, *leg;

    Scenario stretch; /* of one step, for finding its events */
    double *held;     /* per setting without times of its own, its value over that */
    Arena *scratch;
} ProcessModel;

/* How the process was run from one time to another, so that it can be run again from another start. A leg is
 * a time under constant controls, with no event, in equal steps. Its numbers are those below, and then the
 * data of the first step: the maps' inputs past the unknowns, of which the last is the step's duration. */
enum { LEG_STEPS, LEG_IMPLICIT, LEG_DATA };

typedef struct {
    double *legs;
    int count, capacity; /* the count is the larger if they did not fit */
} Passage;

int process_disturbance_count(const System *system, const double *disturbances);

ProcessModel process_create(Arena *arena, const Scenario *scenario, ProcessOptions options,
                            const Forecast *forecast, const History *history, const Monitor *monitor);

/* The setting that an unknown stands for, or a negative number. */
static inline int process_estimated_setting(const ProcessModel *process, int unknown) {
    const System *system = process->system;
    return unknown < system->first_control
               ? -1
               : process->disturbed[unknown - system->first_control] - system->first_setting;
}

/* Those of a state, unless they are soft, or of a design parameter. */
Interval process_bounds(const ProcessModel *process, int unknown, double time);

static inline int process_data_count(const ProcessModel *process) {
    return process->sensors->shape.inputs + 1 - process->unknowns;
}

static inline int process_leg_numbers(const ProcessModel *process) {
    return LEG_DATA + process_data_count(process);
}

/* The first call for Radau allocates. */
const ProcessStep *process_step(const ProcessModel *process, bool implicit);

/* Moves the unknowns from one time to a later one. Unless it is NULL, `transition` becomes the derivatives of
 * the new unknowns in the old, and the legs are added to `passage`. */
void process_advance(const ProcessModel *process, double *unknowns, double from, double to,
                     double *transition, Passage *passage);

/* The stiffness_bound() of a step from this point. */
double process_stiffness(const ProcessModel *process, const double *unknowns, double time, double duration);
/* The transition of a step from this point that is short enough for RK4. */
void process_linearize(const ProcessModel *process, const double *unknowns, double time, double duration,
                       double *transition);

/* The data at which the sensors are read. */
void process_sensor_data(const ProcessModel *process, const double *unknowns, double time, double *data);
/* The outputs, and a row of derivatives for each. */
void process_sense(const ProcessModel *process, const double *unknowns, double time, double *outputs,
                   double *jacobian);
