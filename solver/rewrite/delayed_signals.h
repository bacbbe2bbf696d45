/* Delays of signals that are known beforehand: each is the signal itself, at later times. */
#pragma once

#include "model/scenario.h"

/* A dead time per delay, at the first value of each parameter. */
void delayed_times(const System *system, const Signal *settings, double *times);
/* Whether the parameters among these settings make dead times. Errors' paths are the request's. */
bool delayed_check_times(const System *system, const Signal *settings, Error *error);

/* What a control was before the start. */
double delayed_rest(const Scenario *scenario, int control);

/* The nodes' times, from a start. */
Times delayed_nodes(Arena *arena, const Scenario *scenario, double start);
/* A time, or the node that is within rounding of it. */
double delayed_snap(Times nodes, double time);

/* A signal with times, so much later. Its knots are snapped to the nodes, and it shares its values. */
Signal delayed_shift(Arena *arena, Signal signal, double dead_time, Times nodes);
/* One signal with times until a moment, and another from then on. If either has a linear hold so has the
 * result, in which a jump is two knots at one time. */
Signal delayed_splice(Arena *arena, Signal before, double time, Signal after);

/* Gives a settled scenario settings of its own, and fills in the delays of its inputs. */
void delayed_fill_inputs(Arena *arena, Scenario *scenario);
/* After that, the delays of a control whose series has this hold, unless it has times of its own. */
void delayed_fill_control(Arena *arena, const Scenario *scenario, int control, Signal series, Hold hold);
/* The same for a signal whose times begin before the start. Its values are shared, so the caller may write
 * them as the run goes. */
void delayed_follow_control(Arena *arena, const Scenario *scenario, int control, Signal signal);
