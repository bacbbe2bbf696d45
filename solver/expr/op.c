#include "expr/op.h"

#include <math.h>

double op_apply(Op op, double a, double b) {
    switch (op) {
#define OP_CASE(name, formula) \
    case OP_##name:            \
        return formula;
#define FUNCTION_CASE(op, name, arguments, formula, derivative, enclosure) OP_CASE(op, formula)
        ARITHMETIC_OPS(OP_CASE)
        FUNCTION_OPS(FUNCTION_CASE)
    default:
        return NAN;
    }
}
