/* The operations of an expression, y = op(a, b). To add a function, give it a row in NAMED_OPS. */
#pragma once

#include <stdbool.h>

/* What a tape folds into sums of products, each with its formula. */
#define ARITHMETIC_OPS(X) X(ADD, (a + b)) X(SUB, (a - b)) X(MUL, (a * b)) X(NEG, -a)

enum { TWO_OR_MORE = 3 }; /* arguments, which are taken from the left */

/* A row has the operation, its name in expressions, how many arguments it takes, its formula in C, its
 * derivative, and its enclosure in the notation of interval.c. The derivative is a node made of a, b and y in
 * the notation of derive.c; `in_a` says which operand it is in. At a kink it is the derivative of one side.
 * Unlike fmin() and fmax(), MIN and MAX are NaN if either operand is. */
#define NAMED_OPS(X)                                                                                        \
    X(SIN, "sin", 1, sin(a), F(COS, a), WAVE(M_PI_2))                                                       \
    X(COS, "cos", 1, cos(a), F(NEG, F(SIN, a)), WAVE(0))                                                    \
    X(TAN, "tan", 1, tan(a), F(ADD, ONE, SQUARE(y)), MONOTONE_UNLESS(holds_phase(a, M_PI_2, M_PI)))         \
    X(ASIN, "asin", 1, asin(a), F(RECIPROCAL, F(SQRT, F(SUB, ONE, SQUARE(a)))), MONOTONE_ON(-1, 1))         \
    X(ACOS, "acos", 1, acos(a), F(NEG, F(RECIPROCAL, F(SQRT, F(SUB, ONE, SQUARE(a))))), MONOTONE_ON(-1, 1)) \
    X(ATAN, "atan", 1, atan(a), F(RECIPROCAL, F(ADD, ONE, SQUARE(a))), MONOTONE)                            \
    X(ATAN2, "atan2", 2, atan2(a, b),                                                                       \
      F(MUL, in_a ? b : F(NEG, a), F(RECIPROCAL, F(ADD, SQUARE(a), SQUARE(b)))),                            \
      holds_zero(a) && b.min <= 0 ? ((Interval){-M_PI, M_PI}) : MONOTONE)                                   \
    X(SINH, "sinh", 1, sinh(a), F(COSH, a), MONOTONE)                                                       \
    X(COSH, "cosh", 1, cosh(a), F(SINH, a), TURNS_AT_ZERO)                                                  \
    X(TANH, "tanh", 1, tanh(a), F(SUB, ONE, SQUARE(y)), MONOTONE)                                           \
    X(EXP, "exp", 1, exp(a), y, MONOTONE)                                                                   \
    X(LOG, "log", 1, log(a), F(RECIPROCAL, a), MONOTONE_ON(0, INFINITY))                                    \
    X(SQRT, "sqrt", 1, sqrt(a), F(MUL, NUMBER(0.5), F(RECIPROCAL, y)), MONOTONE_ON(0, INFINITY))            \
    X(ERF, "erf", 1, erf(a), F(MUL, NUMBER(M_2_SQRTPI), F(EXP, F(NEG, SQUARE(a)))), MONOTONE)               \
    X(SIGMOID, "sigmoid", 1, 1 / (1 + exp(-a)), F(MUL, y, F(SUB, ONE, y)), MONOTONE)                        \
    X(SOFTPLUS, "softplus", 1, (a > 0 ? a : 0.0) + log1p(exp(-fabs(a))), F(SIGMOID, a), MONOTONE)           \
    X(HYPOT, "hypot", TWO_OR_MORE, hypot(a, b), F(MUL, in_a ? a : b, F(RECIPROCAL, y)), MONOTONE_IN_SIZES)  \
    X(ABS, "abs", 1, fabs(a), F(SIGN, a), TURNS_AT_ZERO)                                                    \
    X(MIN, "min", TWO_OR_MORE, ((a < b) | (a != a)) ? a : b,                                                \
      in_a ? F(GREATER, b, a) : F(SUB, ONE, F(GREATER, b, a)), MONOTONE)                                    \
    X(MAX, "max", TWO_OR_MORE, ((a > b) | (a != a)) ? a : b,                                                \
      in_a ? F(GREATER, a, b) : F(SUB, ONE, F(GREATER, a, b)), MONOTONE)

/* These have no name in expressions. RECIPROCAL is 1/a as it appears in derivatives. Making it 0 at 0 keeps
 * those of sqrt(max(x, 0)) and v*sqrt(v^2) finite, and right. FINITE_POW is a^b likewise: 0 where it would
 * divide by 0, which only a factor of 0 multiplies if the exponent was whole. DEFINED is 0
 * where its operand is finite, and else NaN. GATE is a * b, but 0 where either is, even if the other is not
 * finite. POSITIVE, NONNEGATIVE and QUOTIENT are the switches that users write; GREATER and SIGN are only the
 * slopes of kinks. */
#define POWER_DERIVATIVE \
    in_a ? F(MUL, b, F(FINITE_POW, a, F(SUB, b, ONE))) : F(MUL, y, F(LOG, F(MAX, F(ABS, a), NUMBER(DBL_MIN))))
#define UNNAMED_OPS(X)                                                                                       \
    X(DIV, NULL, 2, a / b, in_a ? F(RECIPROCAL, b) : F(NEG, F(MUL, y, F(RECIPROCAL, b))),                    \
      MONOTONE_UNLESS(holds_zero(b)))                                                                        \
    X(POW, NULL, 2, pow(a, b), POWER_DERIVATIVE, POWER_ENCLOSURE)                                            \
    X(FINITE_POW, NULL, 2, pow(a == 0 && b < 0 ? INFINITY : a, b), POWER_DERIVATIVE, POWER_ENCLOSURE)        \
    X(GREATER, NULL, 2, a > b ? 1.0 : 0.0, NUMBER(0), MONOTONE)                                              \
    X(GATE, NULL, 2, (b == 0 ? 0.0 : a) * (a == 0 ? 0.0 : b), in_a ? b : a, GATE_ENCLOSURE)                  \
    X(POSITIVE, NULL, 1, a > 0 ? 1.0 : a <= 0 ? 0.0 : a, NUMBER(0), MONOTONE)                                \
    X(NONNEGATIVE, NULL, 1, a >= 0 ? 1.0 : a < 0 ? 0.0 : a, NUMBER(0), MONOTONE)                             \
    X(QUOTIENT, NULL, 2, floor(a / b), NUMBER(0), MONOTONE_UNLESS(holds_zero(b)))                            \
    X(NEAREST, NULL, 1, rint(a), NUMBER(0), MONOTONE)                                                        \
    X(FINITE, NULL, 1, fabs(a) < INFINITY ? 1.0 : 0.0, NUMBER(0), ((Interval){a.max - a.min < INFINITY, 1})) \
    X(DEFINED, NULL, 1, 0 * a, NUMBER(0), MONOTONE)                                                          \
    X(OUTWEIGHS, NULL, 2, fabs(a) > fabs(b) ? 1.0 : 0.0, NUMBER(0), MONOTONE_IN_SIZES)                       \
    X(RECIPROCAL, NULL, 1, (a == 0 ? 0.0 : 1.0) / (a == 0 ? 1.0 : a), F(NEG, SQUARE(y)),                     \
      MONOTONE_UNLESS(holds_zero(a)))                                                                        \
    X(SIGN, NULL, 1, (a > 0 ? 1.0 : 0.0) - (a < 0 ? 1.0 : 0.0), NUMBER(0), MONOTONE)                         \
    X(ASINH, NULL, 1, asinh(a), F(RECIPROCAL, F(SQRT, F(ADD, ONE, SQUARE(a)))), MONOTONE)

#define FUNCTION_OPS(X) UNNAMED_OPS(X) NAMED_OPS(X)

#define OP_ENUMERATOR(op, ...) OP_##op,
typedef enum {
    OP_CONSTANT,
    OP_INPUT,
    /* A routine's call (graph.h). Its `a` is a list of arguments, and its results are the next nodes. */
    OP_CALL,
    OP_LIST,   /* the argument a, after those of the list b, if there are any */
    OP_RESULT, /* of the call a */
    ARITHMETIC_OPS(OP_ENUMERATOR) FUNCTION_OPS(OP_ENUMERATOR) OP_COUNT
} Op;
#undef OP_ENUMERATOR

static inline bool op_is_kink(Op op) {
    return op == OP_ABS || op == OP_MIN || op == OP_MAX;
}

static inline bool op_is_switch(Op op) {
    return op == OP_POSITIVE || op == OP_NONNEGATIVE || op == OP_QUOTIENT;
}

/* One operation on plain numbers. Those with one operand ignore b. */
double op_apply(Op op, double a, double b);
