/* A subexpression that depends only on the time and the settings, as a function of time. It is searched by
 * bisection, guided by interval arithmetic, so that no feature is too narrow to be found. */
#pragma once

#include "model/scenario.h"

typedef struct TimeFunction TimeFunction;

/* For a scenario whose steps run between two times. One serves many subexpressions in turn. Searches that
 * take more than MAX_EVENT_OPERATIONS in all leave through arena_raise(). */
TimeFunction *time_function_create(Arena *arena, const Scenario *scenario, Interval span);

/* Makes it op(a, b), for two nodes of the system's graph. */
void time_function_select(TimeFunction *function, Op op, Node a, Node b);
/* Moves on to the next stretch of time over which the settings that it reads do not jump or bend. False after
 * the last. What follows is about that stretch. */
bool time_function_next_stretch(TimeFunction *function, Interval *stretch);

double time_function_value(TimeFunction *function, double time);
/* Bounds on its values. */
Interval time_function_enclosure(TimeFunction *function);
/* Widens `seen`, a range of values that it takes, to at least a third of their whole range. */
Interval time_function_range(TimeFunction *function, Interval seen);
/* Appends the times at which it crosses a level, in order. */
void time_function_crossings(TimeFunction *function, double level, Times *times);

/* The first level above a value, or infinity. */
typedef double NextLevel(const void *context, double value);
/* The same for many levels, in no order. Reaching one counts as crossing it. */
void time_function_passages(TimeFunction *function, NextLevel *next, const void *context, Times *times);
