/* Running a tape. */
#include "base/numbers.h"
#include "base/vector_math.h"
#include "expr/tape_code.h"

enum { BLOCK_VECTORS = LANE_BLOCK / SIMD_WIDTH, MOST_VECTORS = 8 };

typedef struct {
    Rows rows;
    const int *operands;
    const double *factors;
    double *result;
} Sum;

#define EACH_VECTOR(v) PRAGMA(GCC unroll 8) for (int v = 0; v < vectors; v++)

/* A few vectors' worth of lanes, with the totals in registers. */
ALWAYS_INLINE void sum_vectors(Sum sum, int scaled, int added, int subtracted, int lane, int vectors) {
    Vector total[MOST_VECTORS];
    EACH_VECTOR(v) total[v] = sum.factors[0] - (Vector){0};
    const int *operand = sum.operands;
    for (int i = 0; i < scaled; i++, operand++) {
        const Vector *a = (const Vector *)(sum.rows[operand[0]] + lane);
        EACH_VECTOR(v) total[v] += sum.factors[1 + i] * a[v];
    }
    for (int i = 0; i < added; i++, operand += 2) {
        const Vector *a = (const Vector *)(sum.rows[operand[0]] + lane);
        const Vector *b = (const Vector *)(sum.rows[operand[1]] + lane);
        EACH_VECTOR(v) total[v] += a[v] * b[v];
    }
    for (int i = 0; i < subtracted; i++, operand += 2) {
        const Vector *a = (const Vector *)(sum.rows[operand[0]] + lane);
        const Vector *b = (const Vector *)(sum.rows[operand[1]] + lane);
        EACH_VECTOR(v) total[v] -= a[v] * b[v];
    }
    EACH_VECTOR(v)((Vector *)(sum.result + lane))[v] = total[v];
}

ALWAYS_INLINE void sum_lanes(Sum sum, int scaled, int added, int subtracted, int lanes) {
    int lane = 0;
    for (; lane + MOST_VECTORS * SIMD_WIDTH <= lanes; lane += MOST_VECTORS * SIMD_WIDTH)
        sum_vectors(sum, scaled, added, subtracted, lane, MOST_VECTORS);
    for (; lane < lanes; lane += LANE_BLOCK)
        sum_vectors(sum, scaled, added, subtracted, lane, BLOCK_VECTORS);
}

ALWAYS_INLINE void run_sum(const Tape *tape, const Instruction *instruction, int lanes) {
    const Sum sum = {tape->rows, tape->operands + instruction->operand,
                     tape->factors + instruction->sum.factor, tape->rows[instruction->result]};
    const int scaled = instruction->sum.scaled, added = instruction->sum.added;
    sum_lanes(sum, scaled, added, (instruction->operand_count - scaled) / 2 - added, lanes);
}

static void run_function(Op op, const double *left, const double *right, double *result, int lanes) {
    switch (op) {
#define OP_CASE(name, formula)                                              \
    case OP_##name:                                                         \
        for (int block = 0; block < lanes; block += LANE_BLOCK) {           \
            VECTORIZE()                                                     \
            for (int k = 0; k < LANE_BLOCK; k++) {                          \
                const double a = (left + block)[k], b = (right + block)[k]; \
                (void)b;                                                    \
                (result + block)[k] = formula;                              \
            }                                                               \
        }                                                                   \
        break;
        FUNCTION_OPS(OP_CASE)
    default:
        break;
    }
}

static void run_call(const Tape *tape, const Instruction *call, int lanes) {
    const int *operands = tape->operands + call->operand;
    for (int i = 0; i < call->operand_count + call->call.results; i++)
        tape->call_rows[i] = tape->rows[operands[i]];
    kernel_run(tape->kernels[call->call.kernel], tape->call_rows, tape->call_rows + call->operand_count,
               lanes);
}

static void run_tile(const Tape *tape, int lanes) {
    for (int i = 0; i < tape->instruction_count; i++) {
        const Instruction *instruction = &tape->instructions[i];
        if (instruction->code == CODE_SUM) {
            run_sum(tape, instruction, lanes);
        } else if (instruction->code == CODE_CALL) {
            run_call(tape, instruction, lanes);
        } else {
            const int *operands = tape->operands + instruction->operand;
            run_function((Op)instruction->code, tape->rows[operands[0]], tape->rows[operands[1]],
                         tape->rows[instruction->result], lanes);
        }
    }
}

void SIMD_NAME(tape_interpret)(void *context, Rows inputs, Rows outputs, int lanes) {
    const Tape *tape = context;
    const int width = tile_width(lanes, tape->width);
    for (int first = 0; first < lanes; first += width) {
        for (int i = 0; i < tape->inputs; i++)
            tape->rows[i] = inputs[i] + first;
        for (int i = 0; i < tape->outputs; i++)
            tape->rows[tape->inputs + i] = outputs[i] + first;
        run_tile(tape, min_int(width, lanes - first));
    }
}
