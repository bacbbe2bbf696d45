/* What the three parts of the tape share: building (tape_build.c), laying out (tape_layout.c), running. */
#pragma once

#include "base/simd.h"
#include "expr/tape.h"

enum { CODE_SUM = OP_COUNT, CODE_CALL };

/* A sum is an offset, plus scaled terms (factor * row), plus products (factor * row * row). Its operands and
 * its factors come in that order. */
typedef struct {
    int code; /* an Op, or one of the above */
    int result, operand, operand_count;
    union {
        struct {
            int factor, scaled, products;
        } sum;
        struct {
            int kernel, results;
        } call;
    };
} Instruction;

enum { SHORT_SUM = 5 }; /* terms: RK4's state and its four stages */

/* The sums that have code of their own, by their scaled terms and products. */
#define SHORT_SHAPES(X) \
    X(0, 0)             \
    X(1, 0)             \
    X(2, 0)             \
    X(3, 0)             \
    X(4, 0)             \
    X(5, 0)             \
    X(0, 1) X(1, 1) X(2, 1) X(3, 1) X(0, 2) X(1, 2) X(2, 2) X(0, 3) X(1, 3) X(2, 3) X(0, 4) X(1, 4) X(0, 5)
#define SUM_SHAPE(scaled, products) ((scaled) + (SHORT_SUM + 1) * (products))

static inline int tape_sum_shape(const Instruction *sum) {
    return sum->sum.scaled <= SHORT_SUM ? SUM_SHAPE(sum->sum.scaled, sum->sum.products) : -1;
}

/* A value is factor * source, so scaling costs no instruction where the next one is a sum. */
typedef struct {
    double factor;
    Value source; /* VALUE_ONE for a constant; itself for a row that exists */
    Value row;    /* the same value as a row of its own, once one was needed; else VALUE_ZERO */
} Meaning;

typedef struct {
    double factor;
    Value a, b;
} ProductTerm;

struct TapeBuilder {
    Arena *arena, *home; /* of the builder, and of the finished tape */
    const Monitor *monitor;
    int inputs;
    LIST(Meaning) values;
    LIST(Instruction) instructions;
    LIST(Value) operands;
    LIST(double) factors;
    LIST(Kernel) kernels;
    Value split; /* the first value of a split tape's second part; else 0 */

    /* The sum under way. */
    double offset;
    LIST(Meaning) scaled;
    LIST(ProductTerm) products;
};

/* In a finished tape, operands and results are numbers of rows, and a call's results follow its operands. */
typedef struct {
    const Instruction *instructions;
    int instruction_count;
    const int *operands;
    const double *factors;
    const Kernel *kernels;
    double **rows; /* the inputs, the outputs, then scratch */
    double **call_rows;
    int inputs, outputs, width;
    int row_count, kernel_count;
    const Monitor *monitor;
    int unwatched; /* instructions since it was last asked */
} Tape;

typedef void TapeInterpreter(void *tape, Rows inputs, Rows outputs, int lanes);
SIMD_DECLARE(TapeInterpreter, tape_interpret);
