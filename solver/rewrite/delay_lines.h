/* How a plan's stages get the controls that were chosen earlier.
 *
 * Each control has a line of further states, which shift its past values along. A step that a delay's edge
 * cuts reads one of them in each piece. A line of n states costs a solve n^2 per step, so where it can, a
 * stage chooses the value that *arrives* in it, which was applied `lead` steps before. The line then only
 * spans the difference between the control's delays. The last `lead` values never arrive, and are chosen by
 * the first stages, to which nothing has arrived yet: the control's row is rotated. That leaves the problem
 * as it is if the steps are alike, and if whatever uses the control's present value uses nothing else that
 * varies.
 */
#pragma once

#include "model/scenario.h"

typedef struct Lags {
    int least, most; /* in steps; the first is the greater if nothing arrives within the horizon */
} Lags;

typedef struct {
    int lead;
    int first, length; /* among the lines' states: the control's values at the stages before, latest first */
    /* Whether a further state follows those. It keeps the first stage's value until the end, where the move
     * to it from the last stage's is priced and limited. */
    bool closed;
} DelayLine;

typedef struct DelayLines {
    DelayLine *controls;
    Lags *lags; /* per delay */
    int states;
} DelayLines;

/* How many steps ago the control was chosen that arrives at each time, or LAG_KNOWN. */
Signal delay_lags(Arena *arena, Times nodes, double dead_time);

/* For a scenario whose settings have those lags up to `end`. NULL if it delays no control. With `in_order`,
 * no row is rotated. */
const DelayLines *delay_lines_lay_out(Arena *arena, const Scenario *scenario, double end, bool in_order);
bool delay_lines_are_alike(const System *system, const DelayLines *a, const DelayLines *b);
/* Whatever the dead times, as far as they are allowed. */
int delay_lines_most_states(const Scenario *scenario);

/* Fills in all the delays of a plan's settled scenario, and lays out its lines. */
void delay_lines_prepare(Arena *arena, Scenario *scenario);

/* scenario_shortened(), but with lines that stay as long as those of the whole. */
Scenario delay_lines_shorten(Arena *arena, const Scenario *scenario, int steps);
/* A bound on the lines' states, at a settled scenario's dead times. */
int delay_lines_bound_states(const Scenario *scenario);

static inline int delay_lead(const Scenario *scenario, int control) {
    return scenario->lines ? scenario->lines->controls[control].lead : 0;
}

static inline bool delay_line_is_closed(const Scenario *scenario, int control) {
    return scenario->lines && scenario->lines->controls[control].closed;
}
