/* Multiple shooting: a scenario as a stage-wise program with a stage per step.
 *
 * The program has further states after the system's. A free final time is one, which never changes; the clock
 * then runs from 0 to 1, and the rates are multiplied by it. Each control with a rate limit has one, which
 * remembers its last value. So has every control under a linear or quadratic hold: the stage then chooses its
 * value at the step's end and, after all of those, its value at the middle. */
#pragma once

#include "integrate/method.h"
#include "model/binding.h"
#include "nlp/program.h"
#include "transcribe/constraints.h"

typedef struct {
    int substeps;
    bool extrapolate; /* as in PlanRequest */
    bool relaxed; /* the states' bounds are constraints, which an elastic solve can break; no soft limits */
    /* For a controller, which writes the data anew at each step: every setting is data, and the hard limits
     * are firm instead, except on the controls. */
    bool live;
    bool uneven;  /* the steps' durations are data too, and may be 0 */
    bool offsets; /* so is an offset to each state's rate */
    /* For a learner: every setting is data, and a spring pulls each state and control at each node. */
    bool pulled;
    const Monitor *monitor;
    Integrator integrator;
    Hold hold;
    /* These two ask for another transcription; see transcription.h. */
    bool collocated;
    int segment_steps; /* above 1, the states' bounds are constraints, since most states will not be variables
                        */
} ShootingOptions;

typedef struct Shooting {
    const Scenario *scenario;
    ShootingOptions options;
    bool free_time;
    int *memory; /* per control, the state that remembers it, or 0 */
    Ode ode;     /* its inputs are the terms': states, controls, then data */
    const Map *step;
    double duration; /* of a whole step, on the clock */
    /* Rows: the clock, the settings that are not constant, any offsets, any springs, the clock again for a
     * hold, and last the steps' durations. */
    double **data, *durations;
    /* Settings that get a variable added to them, after the controls; see kkt.h. A program has none. */
    const int *nudged;
    int nudged_count;

    Limits limits[TERM_COUNT];
    Program *program;
} Shooting;

Shooting *shooting_create(Arena *arena, const Scenario *scenario, ShootingOptions options);
/* That in two parts: the dynamics, and then the program, for the limits that the scenario has just now. */
Shooting *shooting_create_dynamics(Arena *arena, const Scenario *scenario, ShootingOptions options);
void shooting_lay_out(Arena *arena, Shooting *shooting);

/* Changes the program's step. Its vectors keep their layout. */
void shooting_set_substeps(Arena *arena, Shooting *shooting, int substeps);
/* The fewest substeps with which the integration is stable at these states and controls. */
int shooting_stable_substeps(Arena *arena, const Shooting *shooting, const double *w);
/* The step again, but with only the running cost's curvature, taken at the node: far less work. */
const Map *shooting_gauss_newton_step(Arena *arena, const Shooting *shooting);

/* The field again, with derivatives up to an order. */
Ode shooting_ode(Arena *arena, const Shooting *shooting, int order);

/* What the system's symbols are in the terms' maps. */
Binding shooting_bind(Arena *arena, const Shooting *shooting, int order);

/* Which rows of data hold where a state's or a control's spring is at rest and, next, its stiffness. */
static inline int shooting_spring(const Shooting *shooting, int variable) {
    return 1 + shooting->scenario->system->setting_count + 2 * variable;
}

/* Points a table at the field's inputs, from a node on, and then at the durations. */
void shooting_inputs(const Shooting *shooting, const double *w, int node, double **table);
double shooting_horizon(const Shooting *shooting, const double *w);
double shooting_time(const Shooting *shooting, const double *w, int node);
/* A value for each symbol of the system, at a node. */
void shooting_point(const Shooting *shooting, const double *w, int node, double *point);
/* The row, in the program, of a state of the system or, past those, of a control. */
int shooting_row(const Shooting *shooting, int variable);
/* Copies out the states at a trajectory's nodes, and the hold's points between them, with a signal of each
 * control at the nodes. */
void shooting_read_out(const Shooting *shooting, const double *w, const Trajectory *trajectory,
                       double *controls, Signal *signals);
/* Where a vector of variables has one of a control's hold_points(). */
double *shooting_control_point(const Shooting *shooting, const double *w, int control, int point);
/* That row in a vector of variables, for a control. */
double *shooting_control(const Shooting *shooting, const double *w, int control);
