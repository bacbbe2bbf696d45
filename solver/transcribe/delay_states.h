/* The delay lines of rewrite/delay_lines.h in a shooting. Their states are the last. */
#pragma once

#include "transcribe/shooting.h"

/* Once its settings are bound: makes each delay read the state that its lag says. */
void delay_states_bind(Shooting *shooting);

/* Writes the lines' states after a step. `inputs` are the step's, and `next` is per state. */
void delay_states_advance(const Shooting *shooting, Composer *composer, const Wire *inputs, Wire *next);

/* A held control's move at a stage or, if its line is closed, the one at the end. The binding is the
 * shooting's or a copy. */
Node delay_states_move(const Shooting *shooting, const Binding *binding, int control, int term);

/* Fixes them at the start, and notes what was applied. */
void delay_states_bound(const Shooting *shooting);
/* Fills them in from the controls. */
void delay_states_guess(const Shooting *shooting, double *w);
