/* The game that the first-order methods play, for whoever must follow it move by move. */
#pragma once

#include "nlp/step_sizes.h"

/* In the step sizes' norm the gradients change at a rate of at most 1 + sqrt(2). */
static const double GAME_LENGTH = 0.4;
static const double GAME_RADIUS = 0.1; /* of its size, the most that a variable should move at once */

typedef struct {
    Iterate iterate;
    StepSizes sizes;
    double *multipliers, *ascent;        /* the player's own, and W c */
    double *origin, *origin_multipliers; /* where the present iteration began */
    double *descent;
    double travelled; /* since the step sizes were refreshed */
    double reach;     /* of the latest descent */

    double *landmark;            /* where the variables were when last watched, */
    double landmark_error, path; /* the error there, and how far they have gone since */
    double least_damping;
} Game;

Game game_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point);
/* Fits the step sizes to the present point. False, like the others, where the functions are undefined. */
bool game_refresh(Game *game);
/* Finds the gradients at the present point. */
bool game_look(Game *game);
void game_set_origin(Game *game);
/* Both players move from the origin, by the latest gradients. An iteration of extragradient is two of these.
 */
bool game_play_at_once(Game *game);
