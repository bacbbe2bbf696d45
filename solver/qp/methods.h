/* The two methods for a QP whose limits have their ranges and a guess of their multipliers. Each leaves its
 * answer in the QP's step, costates and multipliers. */
#pragma once

#include "qp/qp.h"

typedef struct {
    /* Factors the first Newton system that solve() would. */
    void (*prepare)(Qp *qp);
    /* Adds its Newton steps to `iterations`. */
    NlpStatus (*solve)(Qp *qp, const Monitor *monitor, int *iterations);
} QpMethod;

/* Mostly takes one step from a good guess, and a few from a poor one, but may cycle. */
SIMD_DECLARE(const QpMethod, qp_active_set);
/* Takes about five steps from a good guess, and a dozen from a poor one. */
SIMD_DECLARE(const QpMethod, qp_mehrotra);
