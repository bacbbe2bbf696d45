/* A network in scaled coordinates, with its weights in one vector, ordered for running one point at a time.
 *
 * With z = [states, inputs], the readout has a row of weights on [the last hidden layer, z, 1] for each
 * state's rate, and then for each learned output. A hidden layer has a row of weights for each of its inputs
 * and one for its biases. Layers are padded with idle units to whole blocks of lanes. */
#pragma once

#include "base/arena.h"
#include "base/capacity.h"
#include "network/network.h"

typedef struct {
    int units, padded;
    int inputs;            /* without the constant 1 that follows them */
    int input_at, unit_at; /* among the features */
    int weight_at;
} PackedLayer;

typedef struct {
    int states, inputs;
    int outputs;         /* the learned ones */
    const int *sensed;   /* per measured channel: its state, or after those its row of the readout */
    const double *rates; /* per state: what its row of the readout is multiplied by */
    bool discrete;       /* a step adds the rates */
    Activation activation;
    int depth;
    PackedLayer layers[MAX_LAYERS];

    /* The features are the values of all the units, z and constants. The readout takes the last of them. */
    int features, z_at;
    int readout_at, readout_size; /* in the weights; and the length of a row */
    int weights;
} PackedShape;

/* Completes a shape whose fields before `depth` are set. Without layers, it is a linear model. */
void packed_lay_out(PackedShape *shape, const int *widths, int depth);

static inline int packed_width(const PackedShape *shape) {
    return shape->states + shape->inputs;
}

static inline int packed_last_units(const PackedShape *shape) {
    return shape->readout_size - packed_width(shape) - 1;
}

/* Where a row of the readout begins among the weights; and where its weights on [z, 1] do. */
static inline int packed_readout(const PackedShape *shape, int row) {
    return shape->readout_at + row * shape->readout_size;
}

static inline int packed_linear(const PackedShape *shape, int row) {
    return packed_readout(shape, row) + packed_last_units(shape);
}

/* Changes the weights for a state that becomes (state - offset) / scale. */
void packed_rescale(const PackedShape *shape, int state, double offset, double scale, double *weights);

/* Gives a network the layers, the linear part and the scaling of its rates with which it computes the same.
 * It has its names and its other scaling. `columns` has the place in it of each item of z, and `rows` that of
 * each row of the readout. */
void packed_export(Arena *arena, const PackedShape *shape, const double *weights, const int *columns,
                   const int *rows, Network *network);
