/* A network's values at one point, by products of matrices and vectors. */
#pragma once

#include "base/arena.h"
#include "network/activation.h"

/* Units are padded with zeros to whole blocks, and the weights have a row per input. */
typedef struct {
    int inputs, units;
    double *weights, *bias, *values;
    Activation activation;
} PointLayer;

typedef struct {
    const Network *network;
    const ActivationKernels *kernels;
    PointLayer *layers; /* and after them, one for the linear term if there is any */
    double *z, *gains;  /* the scaled input, and the reciprocals of its scales */
} PointNetwork;

/* It keeps a copy of the weights as they are now. */
PointNetwork *network_point_create(Arena *arena, const Network *network);

typedef void PointNetworkPass(const PointNetwork *point, const double *inputs, double *outputs);
SIMD_DECLARE(PointNetworkPass, network_point_run);
