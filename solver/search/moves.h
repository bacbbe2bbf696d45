/* Testing a solution by finite moves.
 *
 * A solver knows only two derivatives. They hide what lies beside a tie in abs, min or max, or beside a flat
 * point such as u^3 at 0, and say nothing of a control's other bound. By the minimum principle, no other
 * control lowers a step's Hamiltonian, and that can be tried for all steps side by side. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

/* States and controls from which a solve promises a lower cost. Either may be NULL. */
typedef struct {
    double *near; /* by small moves, so the solution seems not to be even a local minimum */
    double *far;  /* by the best moves of any length, if some are not small */
    bool flat;    /* a control seems to have no effect, but may have with others, as in u v^2 at 0 */
} BetterStarts;

/* A solution that was found from a `warm` start inherits the tests of that start, and gets the long moves
 * only where it seems stuck. The starts are in the arena, after some scratch memory. */
BetterStarts moves_find(Arena *arena, const Shooting *shooting, const NlpPoint *point, bool warm);

/* False if that is not worth its cost, for a warm solution. The NLP has the cost's Hessian nearby, and where
 * that curves upwards there is no flat point, and no tie between the bounds. */
bool moves_may_help(Arena *arena, const Shooting *shooting, const NlpPoint *point, const Nlp *convexified);
