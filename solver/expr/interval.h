/* Interval arithmetic: bounds on an operation's result, from bounds on its operands. */
#pragma once

#include "expr/op.h"

typedef struct {
    double min, max;
} Interval;

/* It holds every defined result, to within rounding, and is never NaN. Those with one operand ignore b. */
Interval op_enclose(Op op, Interval a, Interval b);

static inline Interval interval_including(Interval range, double value) {
    return (Interval){value < range.min ? value : range.min, value > range.max ? value : range.max};
}
