#include "expr/interval.h"

#include <stdbool.h>

#include "base/numbers.h"

static const Interval WHOLE_LINE = {-INFINITY, INFINITY};

static bool holds_zero(Interval range) {
    return range.min <= 0 && range.max >= 0;
}

/* Whether it holds `phase` plus some whole number of periods. */
static bool holds_phase(Interval range, double phase, double period) {
    return !(phase + period * ceil((range.min - phase) / period) > range.max);
}

/* For an operation that is monotone in each operand. */
static Interval corners(Op op, Interval a, Interval b) {
    Interval range = {INFINITY, -INFINITY};
    for (int i = 0; i < (b.min < b.max ? 4 : 2); i++) {
        const double value = op_apply(op, i % 2 ? a.max : a.min, i / 2 ? b.max : b.min);
        if (isnan(value))
            return WHOLE_LINE;
        range = interval_including(range, value);
    }
    return range;
}

/* For one that is so on either side of a = 0. */
static Interval turning_at_zero(Op op, Interval a, Interval b) {
    if (!holds_zero(a))
        return corners(op, a, b);
    const Interval left = corners(op, (Interval){a.min, 0}, b), right = corners(op, (Interval){0, a.max}, b);
    return (Interval){lesser(left.min, right.min), greater(left.max, right.max)};
}

static Interval wave(Op op, Interval a, double crest) {
    const bool high = holds_phase(a, crest, 2 * M_PI), low = holds_phase(a, crest + M_PI, 2 * M_PI);
    const Interval ends = high && low ? WHOLE_LINE : corners(op, a, (Interval){0});
    return (Interval){low ? -1 : ends.min, high ? 1 : ends.max};
}

/* The notation of the rows in op.h. */
#define MONOTONE corners(op, a, b)
#define MONOTONE_ON(low, high) corners(op, (Interval){clamp(a.min, low, high), clamp(a.max, low, high)}, b)
#define MONOTONE_UNLESS(jumps) ((jumps) ? WHOLE_LINE : MONOTONE)
#define MONOTONE_IN_SIZES corners(op, turning_at_zero(OP_ABS, a, a), turning_at_zero(OP_ABS, b, b))
#define TURNS_AT_ZERO turning_at_zero(op, a, b)
#define WAVE(crest) wave(op, a, crest)
#define POWER_ENCLOSURE (holds_zero(a) && b.min < 0 ? WHOLE_LINE : TURNS_AT_ZERO)
#define GATE_ENCLOSURE (a.min == 0 && a.max == 0 ? a : corners(OP_MUL, a, b))

Interval op_enclose(Op op, Interval a, Interval b) {
    switch (op) {
#define OP_CASE(op, name, arguments, formula, derivative, enclosure) \
    case OP_##op:                                                    \
        return enclosure;
        FUNCTION_OPS(OP_CASE) // NOLINT(bugprone-branch-clone): rows may have the same rule
    default:
        return MONOTONE;
    }
}
