/* The operations of an expression, each with its formula in the operands a and b. */
#pragma once

/* What a tape folds into sums of products. */
#define ARITHMETIC_OPS(X) X(ADD, (a + b)) X(SUB, (a - b)) X(MUL, (a * b)) X(NEG, -a)

/* SLOPE is 1/a as it appears in derivatives. Making it 0 at 0 keeps those of sqrt(max(x, 0)) and
 * v*sqrt(v^2) finite, and right. */
#define FUNCTION_OPS(X)                                 \
    X(DIV, a / b)                                       \
    X(POW, pow(a, b))                                   \
    X(ATAN2, atan2(a, b))                               \
    X(MIN, a < b ? a : b)                               \
    X(MAX, a > b ? a : b)                               \
    X(GREATER, a > b ? 1.0 : 0.0)                       \
    X(SLOPE, (a == 0 ? 0.0 : 1.0) / (a == 0 ? 1.0 : a)) \
    X(SIGN, (a > 0 ? 1.0 : 0.0) - (a < 0 ? 1.0 : 0.0))  \
    X(ABS, fabs(a))                                     \
    X(SQRT, sqrt(a))                                    \
    X(EXP, exp(a))                                      \
    X(LOG, log(a))                                      \
    X(SIN, sin(a))                                      \
    X(COS, cos(a))                                      \
    X(TAN, tan(a))                                      \
    X(ASIN, asin(a))                                    \
    X(ACOS, acos(a))                                    \
    X(ATAN, atan(a))                                    \
    X(SINH, sinh(a))                                    \
    X(COSH, cosh(a))                                    \
    X(TANH, tanh(a))                                    \
    X(ASINH, asinh(a))

#define OP_ENUMERATOR(name, formula) OP_##name,
typedef enum { OP_CONSTANT, OP_INPUT, ARITHMETIC_OPS(OP_ENUMERATOR) FUNCTION_OPS(OP_ENUMERATOR) OP_COUNT } Op;
#undef OP_ENUMERATOR

/* One operation on plain numbers. Those with one operand ignore b. */
double op_apply(Op op, double a, double b);
