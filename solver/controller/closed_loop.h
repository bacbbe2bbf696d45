/* Tries a controller on a simulated plant that may differ from its model. */
#pragma once

#include "controller/controller.h"

typedef struct {
    ControllerSpec controller;
    /* The plant is connected to the controller by name, as in wiring.h. Its horizon is how long
     * the loop runs, and its steps are the loop's periods: by default, of the controller's first step each.
     * Its signals have a value per period, and the controller is not told of them. */
    Scenario plant;
    /* Any of these may be NULL. */
    const double *delay;         /* until a control acts on the plant. NULL: as the controller believes */
    const bool *measured;        /* per state of the plant, then per output */
    const double *noise;         /* likewise: standard deviations of the measurements */
    const double *process_noise; /* per state: how far it strays in unit time */
    uint64_t seed;
} ClosedLoopRequest;

typedef struct {
    Trajectory trajectory; /* the plant's */
    double *controls;      /* as they acted at each period's start: controls[i * (nodes - 1) + k] */
    double cost;           /* by the plant's own cost */
    double violation;      /* the plant's worst, of a state's bound or a path constraint, in its own units */
    /* The controller's, with a value per period: */
    double *estimates;     /* per state; NULL if they would only repeat the plant's */
    double **disturbances; /* laid out as in its spec, with NULL for one that is not estimated */
    PlanStatus *step_statuses;

    int statuses[PLAN_STATUS_COUNT]; /* how many steps ended in each */
    const char **limited_by_data;    /* in any step */
    int limited_count;
    IntegratorChoice integration; /* the controller's last, or its last by Radau if it had any */
    double median_solve_ms, worst_solve_ms;
} ClosedLoop;

/* Errors' paths start at "/controller" or "/plant". */
bool closed_loop_validate(const ClosedLoopRequest *request, Error *error);

/* A plant that blows up is an error that says when. */
bool closed_loop_run(Arena *arena, const ClosedLoopRequest *request, const Monitor *monitor,
                     ClosedLoop *result, Error *error);

/* Of a valid request. */
Footprint closed_loop_footprint(const ClosedLoopRequest *request);
