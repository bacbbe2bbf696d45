/* A scenario's bounds, targets and constraints, as the bounds and constraints of its program. */
#pragma once

#include "model/scenario.h"
#include "nlp/program.h"

struct Shooting;

typedef enum {
    LIMIT_CONSTRAINT,
    LIMIT_FINAL,
    LIMIT_BOUNDS, /* of a state, where they cannot simply be bounds */
    LIMIT_RATE,
    LIMIT_DATA, /* keeps a state near the range of a neural model's data */
} LimitKind;

/* What a constraint of the path or the end stands for. */
typedef struct {
    LimitKind kind;
    const char *text; /* the constraint, or the variable's name */
    int variable;     /* a state or, past those, a control */
    double min, max;
    double penalty; /* as in Program */
} Limit;

typedef LIST(Limit) Limits;

/* Lists the limits in the shooting, and makes the maps of the path and the end; each may be NULL. */
void limits_compile(Arena *arena, struct Shooting *shooting, const Map **maps);
void limits_set_penalties(Arena *arena, const struct Shooting *shooting);

/* Whether the scenario still has bounds and targets on just those states that it had when they were listed.
 */
bool limits_are_current(const struct Shooting *shooting);
/* Takes the scenario's values for its start, bounds and targets. */
void limits_set_bounds(const struct Shooting *shooting);

/* After that: the control before the start began to act this long before it, rather than one step. */
void limits_set_first_gap(const struct Shooting *shooting, double gap);
/* After that: the steps from `first` on have no length. Their controls do nothing, so they need bounds to be
 * determined at all; those that lack them are kept around `near`. */
void limits_set_idle_steps(const struct Shooting *shooting, int first, const double *near);

/* Whether the range of the model's data, and no bound of its own, holds a variable back in a solution. */
bool limits_held_by_data(const struct Shooting *shooting, const double *w, int variable);

/* Whether a plan that breaks it is infeasible. */
static inline bool limit_is_binding(const Limit *limit) {
    return limit->kind != LIMIT_DATA && (limit->penalty == 0 || limit->penalty == PENALTY_ELASTIC);
}
