/* The price of moving a control: its move_penalty times the square of each change from step to step. */
#pragma once

#include "transcribe/shooting.h"

/* A stage's, in the graph of the shooting's binding. `first` is 1 at the first stage and 0 at the others; a
 * zero hold does not need it. */
Node move_penalty_cost(const Shooting *shooting, Node first);
/* The end's, which has one move of each control whose delay line is closed. */
Node move_penalty_closing_cost(const Shooting *shooting);
