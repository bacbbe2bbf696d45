/* A scenario's bounds, targets and constraints, sorted into the bounds and the rows of its program.
 *
 * Start from constraints_list(), and then change the list to suit the method. */
#pragma once

#include "model/scenario.h"
#include "nlp/program.h"

typedef enum {
    ROW_CONSTRAINT,
    ROW_TERMINAL_CONSTRAINT,
    ROW_FINAL,
    ROW_BOUNDS, /* of a state, where they cannot simply be bounds */
    ROW_RATE,
    ROW_DATA_RANGE,     /* keeps a state near the range of a model's data */
    ROW_ARGUMENT_RANGE, /* likewise a learned function's argument that is no state or control */
} ConstraintKind;

/* What a row of the path or the end stands for. */
typedef struct {
    ConstraintKind kind;
    int index; /* of the system's constraint or argument, or else of the state or, past those, the control */
    const char *text; /* the constraint, or the variable's name; NULL for a lifted kink of the cost */
    Interval range;
    double penalty;  /* as in Variable, or PENALTY_ELASTIC */
    int piece;       /* 0 at the node; else it holds at the end of that piece of each step, counted from 1 */
    int first_nodes; /* 0, or it has no range but at so many first nodes */
} ConstraintRow;

typedef struct {
    const Scenario *scenario;
    LIST(ConstraintRow) rows[TERM_COUNT];
    /* Per state, then per control. */
    Interval *bounds;  /* those that are not rows */
    Interval *trusted; /* a model's range; infinite on a side where the variable's own bound is tighter */
} Constraints;

Constraints constraints_list(Arena *arena, const Scenario *scenario, Hold hold);

/* Makes rows of the states' bounds, for a method that may break them or has no variables for the states. */
void constraints_bounds_to_rows(Arena *arena, Constraints *constraints);
/* Keeps a neural model, and learned functions, near the range of their data, which `to_ends` widens to take
 * in the initial and final states. */
void constraints_keep_to_data(Arena *arena, Constraints *constraints, bool to_ends);
/* Enforces limits at the end of each of a step's pieces too. `enforced` has an entry for the bounds of each
 * state and control, and then for each constraint; NULL is none. Call it after the changes above. */
void constraints_add_inner_rows(Arena *arena, Constraints *constraints, const bool *enforced, int pieces);
/* Lets the hard rows give way when they must, except for the controls' rates and the ties at the first nodes,
 * which never need to. */
void constraints_make_elastic(Constraints *constraints);
/* A copy with only the hard limits, all those on states being rows. */
Constraints constraints_hard_rows(Arena *arena, const Constraints *constraints);

bool constraints_have_row(const Constraints *constraints, int term, ConstraintKind kind, int index,
                          int piece);

/* If both have the same rows, copies the numbers from `source` and returns true. */
bool constraints_update(Constraints *constraints, const Constraints *source);

static inline bool constraint_keeps_to_data(const ConstraintRow *row) {
    return row->kind == ROW_DATA_RANGE || row->kind == ROW_ARGUMENT_RANGE;
}

/* Whether a plan that breaks it is infeasible. */
static inline bool constraint_is_binding(const ConstraintRow *row) {
    return !constraint_keeps_to_data(row) && (row->penalty == 0 || row->penalty == PENALTY_ELASTIC);
}

/* Whether it holds along the path, so that its penalty is per unit time. */
static inline bool constraint_is_ongoing(const ConstraintRow *row) {
    return row->kind != ROW_TERMINAL_CONSTRAINT && row->kind != ROW_FINAL;
}
