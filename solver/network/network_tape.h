/* Reverse-mode gradients of a network in its weights, summed over many calls and lanes.
 *
 * Each forward call is recorded in a slot, for a later backward one. The work is in single precision, which
 * is twice as fast, and far finer than a minibatch's noise. As in network_map.h, there is no asinh. */
#pragma once

#include "base/rows.h"
#include "network/network.h"

enum { TAPE_LANES = 32 };

typedef struct NetworkTape NetworkTape;

NetworkTape *network_tape_create(Arena *arena, const Network *network, int slots);

/* Takes the network's weights as they now are, and zeroes the gradient. */
void network_tape_begin(NetworkTape *tape);
void network_tape_forward(NetworkTape *tape, int slot, Rows inputs, Rows outputs);
/* From the adjoints of a slot's outputs: writes those of its inputs, and adds to the gradient. */
void network_tape_backward(NetworkTape *tape, int slot, Rows output_adjoints, Rows input_adjoints);
/* In the order of network_get_weights(). */
void network_tape_gradient(const NetworkTape *tape, double *gradient);
