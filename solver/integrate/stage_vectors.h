/* What the vector code of implicit steps shares. It works on SIMD_WIDTH lanes at a time, from `lane` on. */
#pragma once

#include "integrate/stages.h"
#include "sparse/block_lu.h"

ALWAYS_INLINE Vector *lanes_at(const double *row, int lane) {
    return (Vector *)(row + lane);
}

/* An entry of the field's Jacobian at a point. */
ALWAYS_INLINE Vector slope_at(const Stages *stages, int point, int entry, int lane) {
    return *lanes_at(stages->results[point][stages->ode.field->outputs + entry], lane);
}

ALWAYS_INLINE BlockMatrix factors_at(const Stages *stages, int lane) {
    const int s = stages->rule.stages;
    return (BlockMatrix){&stages->elimination, s,
                         (Vector *)(stages->factors + (size_t)lane * s * s * stages->elimination.count)};
}
