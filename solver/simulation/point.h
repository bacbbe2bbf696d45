/* Runs a kernel at one point. A trajectory has only one at a time, and would leave the other lanes idle. */
#pragma once

#include "base/monitor.h"
#include "base/rows.h"

/* The caller writes `inputs`, which runs leave alone, and reads `outputs`. */
typedef struct PointKernel {
    void (*run)(const struct PointKernel *point);
    void *context;
    double *inputs, *outputs;
    double cost;       /* of a run, roughly, in multiplications */
    double block_cost; /* likewise, of the kernel itself on a block of lanes */
} PointKernel;

/* A tape is run on scalars, and so are tables and the search for a root; a network as products of matrices
 * and vectors. Any other kernel, alone or called by a tape, gets a block of equal lanes. */
const PointKernel *point_create(Arena *arena, Kernel kernel, int inputs, int outputs);

static inline void point_run(const PointKernel *point) {
    point->run(point);
}
