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
    const Monitor *monitor;
    int unwatched; /* instructions since it was last asked */
} Tape;

typedef void TapeInterpreter(void *tape, Rows inputs, Rows outputs, int lanes);
SIMD_DECLARE(TapeInterpreter, tape_interpret);
