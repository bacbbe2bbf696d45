/* A network's passes over a tile of lanes, which its map and its weights' derivatives share.
 *
 * Each layer is one matrix product. A unit's row holds its values for all lanes and then, when
 * differentiating, its derivative in each variable. */
#pragma once

#include "base/rows.h"
#include "network/activation.h"

typedef struct {
    double *before, *after;                 /* the activation, each with its derivatives */
    double *derivative, *second_derivative; /* s' and s'' of each unit */
} LayerWork;

typedef struct {
    const Network *network;
    const ActivationKernels *kernels;
    int variables, order, width;
    double *z;          /* the scaled input, laid out as `before` */
    double *adjoint[2]; /* of the even layers' outputs, and of the odd ones' */
    LayerWork *layers;
} NetworkWork;

/* The lanes that are being worked on. */
typedef struct {
    int first, lanes;
    int directions;      /* derivatives carried along */
    size_t stride;       /* of a unit's row */
    bool differentiated; /* whether derivatives are wanted even without directions */
    /* NULL if the directions are the first inputs. Else there is one, and these are the inputs' tangents. A
     * row of adjoints then holds their tangents for all lanes, followed by their values. */
    Rows tangents;
} Tile;

/* Room for `width` lanes. Unless layers' outputs are `kept`, each overwrites the one before. */
NetworkWork *network_work(Arena *arena, const Network *network, int variables, int width, bool kept);

/* The most outputs of any layer. */
int network_widest(const Network *network);

/* Returns layers(z) + linear z. */
const double *network_run_layers(const NetworkWork *work, Rows inputs, Tile tile);

/* Starts a backward pass from a weight per output of the network. */
void network_seed_adjoint(const NetworkWork *work, Rows weights, Tile tile);
/* Takes a layer's adjoint back through its activation, in place, and from there to the layer before. */
void network_step_back(const NetworkWork *work, int index, Tile tile);
