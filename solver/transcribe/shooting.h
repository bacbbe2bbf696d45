/* Multiple shooting: a scenario as a stage-wise program with a stage per step. builder.h makes one, and this
 * says where things are in it.
 *
 * The program has further states after the system's. A free final time is one, which never changes; the clock
 * then runs from 0 to 1, and the rates are multiplied by it. Each control with a rate limit or a move penalty
 * has one, which remembers its last value. So has every control under a linear or quadratic hold: the stage
 * then chooses its value at the step's end and, after all of those, its value at the middle. The last states
 * are those of any delay lines; see delay_states.h. */
#pragma once

#include "integrate/stepper.h"
#include "model/binding.h"
#include "transcribe/constraints.h"
#include "transcribe/pinning.h"

/* A part of every step, with its own rows of data; see pieces.h. */
typedef struct {
    double *times, *durations; /* on the clock */
    double *starts;            /* in real time, if any setting has a slope */
    double *stretches;         /* if any time is pinned */
    double **values, **slopes; /* per setting that has times of its own; the latter if it is held linearly */
    int *data; /* per input of the field after its variables, and then the duration: its row */
} Piece;

/* The rows of data for the moves of a control whose row is rotated. All are 0 at the other stages. */
enum {
    SEAM_OPENS,   /* 1 at the first stage */
    SEAM_FOLLOWS, /* 1 where the stage before chose the value before */
    SEAM_STARTS,  /* 1 at the stage that chooses the first value, if what was applied is known; */
    SEAM_APPLIED, /* and that */
    SEAM_ROWS
};

typedef struct {
    const Scenario *scenario;
    const IntegratorType *integrator;
    int substeps;
    Hold hold;
    const Monitor *monitor; /* stops its maps */
    bool free_time;
    Pinning pinning;
    int *memory; /* per control, the state that remembers it, or 0 */
    int *seams;  /* per control whose delay line is closed, the first of its rows among the data */

    /* What the system's symbols are, in terms of a stage's states, controls and data; and costs to add. */
    Binding binding;
    Node costs[TERM_COUNT];

    /* Rows with a lane per node. First come the field's for the first piece, then `durations`, then what only
     * the pieces have. */
    LIST(double *) data;
    double *times, *durations; /* on the clock */
    double **settings;         /* per setting, its row; NULL for a constant */
    double **origins;          /* per symbol for initial(), its row, which bounds.c fills */
    bool even;                 /* the durations are all the same, for good, and so are folded into the step */

    Piece *pieces;
    int piece_count;

    Ode ode;
    const Map *piece_step, *step; /* over one piece, and over all */
    const Map *jump;              /* NULL, or what the step adds at a junction; see junctions.h */
    Constraints constraints;
    Program *program;
} Shooting;

/* Numbers for any part of a plan. A series with count 0 is left out, and so is a NULL array. */
typedef struct {
    Signal *states, *controls;
    double horizon; /* for a free final time; 0 for none */
    Signal time;    /* of the nodes, for series that have a value per node or per point of a hold; count 0 for
                       even ones */
    const double *parameters; /* per design parameter; NAN for none */
} PlanSeries;

/* Of a piece. */
static inline Substep shooting_substep(const Shooting *shooting) {
    return (Substep){shooting->substeps,
                     shooting->even && shooting->piece_count == 1 ? *shooting->durations : NAN};
}

/* A table of the terms' inputs, from a node on. */
double **shooting_inputs(Arena *arena, const Shooting *shooting, const double *w, int node);
/* The outputs of one of its program's terms, from that term's first node on. */
Rows shooting_term_values(Arena *arena, const Shooting *shooting, const Term *term, const double *w);

/* Fills a table of a stepper's inputs over one piece, from a node on. */
void shooting_piece_inputs(const Shooting *shooting, const Piece *piece, const double *w, int node,
                           double **table);

double shooting_horizon(const Shooting *shooting, const double *w);
/* How fast real time runs against the clock, in the step from a node. */
double shooting_pace(const Shooting *shooting, const double *w, int node);
double shooting_real_time(const Shooting *shooting, const double *w, double clock);
double shooting_time(const Shooting *shooting, const double *w, int node);
/* The step in which the clock shows this. */
int shooting_step_at(const Shooting *shooting, double clock);
/* And the piece of that step. */
const Piece *shooting_piece_at(const Shooting *shooting, int step, double clock);
/* A value for each symbol of the system, at a node. */
void shooting_point(const Shooting *shooting, const double *w, int node, double *point);
/* The row, in the program, of a state of the system or, past those, of a control. */
int shooting_row(const Shooting *shooting, int variable);
/* That row in a vector of variables, for a control. It may be rotated; see rewrite/delay_lines.h. */
double *shooting_control(const Shooting *shooting, const double *w, int control);
/* Where a vector of variables has one of a control's hold_points(). */
double *shooting_control_point(const Shooting *shooting, const double *w, int control, int point);
/* Copies out the states at a trajectory's nodes, and the hold's points between them, with a signal of each
 * control at the nodes. */
void shooting_read_out(const Shooting *shooting, const double *w, const Trajectory *trajectory,
                       double *controls, Signal *signals);

/* The stiffness_bound() of the worst piece, at these states and controls. */
double shooting_stiffness(Arena *arena, const Shooting *shooting, const double *w);
/* The same with the states at each step's end, which if NULL are found by the shooting's own step. */
double shooting_stiffness_at_ends(Arena *arena, const Shooting *shooting, const double *w, Rows ends);
/* The fewest substeps with which the integration is stable at these states and controls. */
int shooting_stable_substeps(Arena *arena, const Shooting *shooting, const double *w);
/* The variables that the range of the model's data, and no bound of their own, holds back in a solution.
 * There must be room for a name per state, control and function. If the system has functions, `w` must have
 * its constraints' values too. */
Names shooting_held_by_data(const Shooting *shooting, const double *w, const char **room);
/* A copy of the states and controls, with the constraints' values after them. */
const double *shooting_with_values(Arena *arena, const Shooting *shooting, const double *w);
