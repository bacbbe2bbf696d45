/* Keeping limits between the nodes, by the exchange method: a limit that the check finds exceeded is enforced
 * at its worst moments too, which become breakpoints of their steps. */
#pragma once

#include "search/check.h"

/* Start from all zeros. */
typedef struct {
    Times times;    /* on the clock, sorted */
    bool *enforced; /* per limit: at the end of every piece. NULL while none is */
    int divisions;  /* no piece is longer than its step over this; 0 is 1 */
    bool
        even; /* set this for only even divisions, which do not move with the problem and so keep it smooth */
    int least_pieces; /* of a step, even if fewer would do */
    int rounds;
    double excess; /* the worst at the last round, over its tolerance */
} CheckPoints;

/* After a check. False if the limits hold, or no points can help; else solve again. Soft limits count if
 * their cost is out by more than `accuracy` of the whole. */
bool check_points_update(Arena *arena, CheckPoints *points, const Shooting *shooting, const NlpPoint *point,
                         const Check *check, double accuracy);

/* The points and the scenario's events, on the clock. If the final time is free, it is taken to be `horizon`.
 */
Times check_points_breakpoints(Arena *arena, const CheckPoints *points, const Shooting *shooting,
                               double horizon);
/* How many pieces a step needs for those. */
int check_points_pieces(const CheckPoints *points, const Shooting *shooting, Times breakpoints);

/* Whether the last update found a limit not bent but passed through, so that its plan is no guide. */
bool check_points_passed_through(const CheckPoints *points);
