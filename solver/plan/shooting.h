/* Multiple shooting: a scenario as a stage-wise program with a stage per step.
 *
 * A free final time is one more state, after the system's, which never changes; the clock then runs from 0
 * to 1, and the rates are multiplied by that state. */
#pragma once

#include "integrate/runge_kutta.h"
#include "model/scenario.h"
#include "nlp/program.h"

/* What a constraint of the path or the end stands for. */
typedef struct {
    enum { LIMIT_CONSTRAINT, LIMIT_FINAL, LIMIT_BOUNDS } kind;
    const char *text; /* the constraint, or the state's name */
    Node value;       /* in the system's graph */
    double min, max;
} Limit;

typedef LIST(Limit) Limits;

typedef struct {
    const Scenario *scenario;
    Program *program;
    bool free_time;
    Ode ode;         /* its inputs are the terms': states, controls, the clock, the settings that vary */
    double duration; /* of a step, on the clock */
    int substeps;
    Limits limits[TERM_COUNT];
} Shooting;

/* With `soft_bounds`, the states' bounds become constraints, which an elastic solve can then break. */
Shooting *shooting_create(Arena *arena, const Scenario *scenario, int substeps, bool soft_bounds,
                          const Monitor *monitor);
/* Changes the program's step. Its vectors keep their layout. */
void shooting_set_substeps(Arena *arena, Shooting *shooting, int substeps);

/* The fewest substeps with which the integration is stable at these states and controls. */
int shooting_stable_substeps(Arena *arena, const Shooting *shooting, const double *w);

/* Points a table at the inputs of the program's maps, from a node on. Returns the place after them. */
double **shooting_inputs(const Shooting *shooting, const double *w, int node, double **table);
double shooting_horizon(const Shooting *shooting, const double *w);
/* The row of a control in a vector of variables. */
double *shooting_control(const Shooting *shooting, const double *w, int control);
