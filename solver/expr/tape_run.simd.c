/* Running a tape. */
#include "base/numbers.h"
#include "base/vector_math.h"
#include "expr/tape_code.h"

enum {
    BLOCK_VECTORS = LANE_BLOCK / SIMD_WIDTH,
    MOST_VECTORS = 8, /* of totals: half of AVX2's registers */
};
/* Instructions between looks at the clock: a round number, against which one look costs little. A call may be
 * any amount of work, so it counts as that many. */
enum { MOST_UNWATCHED = 512 };

typedef struct {
    Rows rows;
    const int *operands;
    const double *factors;
    double *result;
} Sum;

#define EACH_VECTOR(count) \
    UNROLLED               \
    for (int v = 0; v < (count); v++)

/* A few vectors' worth of lanes, with the totals in registers. */
ALWAYS_INLINE void sum_vectors(Sum sum, int scaled, int products, int lane, int vectors) {
    Vector total[MOST_VECTORS];
    EACH_VECTOR (vectors)
        total[v] = sum.factors[0] - (Vector){0};
    UNROLLED
    for (int i = 0; i < scaled; i++) {
        const Vector *a = (const Vector *)(sum.rows[sum.operands[i]] + lane);
        EACH_VECTOR (vectors)
            total[v] += sum.factors[1 + i] * a[v];
    }
    UNROLLED
    for (int i = 0; i < products; i++) {
        const Vector *a = (const Vector *)(sum.rows[sum.operands[scaled + 2 * i]] + lane);
        const Vector *b = (const Vector *)(sum.rows[sum.operands[scaled + 2 * i + 1]] + lane);
        EACH_VECTOR (vectors)
            total[v] += sum.factors[1 + scaled + i] * a[v] * b[v];
    }
    EACH_VECTOR (vectors)
        ((Vector *)(sum.result + lane))[v] = total[v];
}

#define FEW_VECTORS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

static void sum_long(Sum sum, int scaled, int products, int lanes) {
    int lane = 0;
    for (; lane + MOST_VECTORS * SIMD_WIDTH <= lanes; lane += MOST_VECTORS * SIMD_WIDTH)
        sum_vectors(sum, scaled, products, lane, MOST_VECTORS);
    switch ((lanes - lane) / SIMD_WIDTH) {
#define REST_CASE(vectors)                                 \
    case vectors:                                          \
        sum_vectors(sum, scaled, products, lane, vectors); \
        break;
        FEW_VECTORS(REST_CASE)
    default:
        break;
    }
}

/* With the counts known at compile time, and everything copied to where no store can change it, the operands
 * stay in registers and the only branch is the loop's. */
ALWAYS_INLINE void sum_short(Sum sum, int scaled, int products, int lanes) {
    static const int IN_ORDER[2 * SHORT_SUM] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    double *rows[2 * SHORT_SUM], factors[1 + SHORT_SUM];
    PRAGMA(GCC unroll 10)
    for (int i = 0; i < scaled + 2 * products; i++)
        rows[i] = sum.rows[sum.operands[i]];
    UNROLLED
    for (int i = 0; i <= scaled + products; i++)
        factors[i] = sum.factors[i];
    for (int lane = 0; lane < lanes; lane += LANE_BLOCK)
        sum_vectors((Sum){rows, IN_ORDER, factors, sum.result}, scaled, products, lane, BLOCK_VECTORS);
}

ALWAYS_INLINE void run_sum(const Tape *tape, const Instruction *instruction, int lanes) {
    const Sum sum = {tape->rows, tape->operands + instruction->operand,
                     tape->factors + instruction->sum.factor, tape->rows[instruction->result]};
    const int scaled = instruction->sum.scaled, products = instruction->sum.products;
    /* A few blocks are one pass in registers, which beats a jump that is hard to predict. */
    const bool one_pass = lanes > LANE_BLOCK && lanes <= MOST_VECTORS * SIMD_WIDTH;
    switch (one_pass ? -1 : tape_sum_shape(instruction)) {
#define SHAPE_CASE(s, p)             \
    case SUM_SHAPE(s, p):            \
        sum_short(sum, s, p, lanes); \
        break;
        SHORT_SHAPES(SHAPE_CASE)
    default:
        sum_long(sum, scaled, products, lanes);
    }
}

static void run_function(Op op, const double *left, const double *right, double *result, int lanes) {
    switch (op) {
#define OP_CASE(op, name, arguments, formula, derivative, enclosure)        \
    case OP_##op:                                                           \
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

/* Returns the instruction that it stopped at: `end`, or the first call. */
static const Instruction *run_arithmetic(const Tape *tape, const Instruction *instruction,
                                         const Instruction *end, int lanes) {
    for (; instruction < end; instruction++) {
        if (instruction->code == CODE_SUM) {
            run_sum(tape, instruction, lanes);
        } else if (instruction->code == CODE_CALL) {
            break;
        } else {
            const int *operands = tape->operands + instruction->operand;
            run_function((Op)instruction->code, tape->rows[operands[0]], tape->rows[operands[1]],
                         tape->rows[instruction->result], lanes);
        }
    }
    return instruction;
}

/* False if it was stopped. */
static bool run_tile(Tape *tape, int lanes) {
    for (int done = 0; done < tape->instruction_count;) {
        if (tape->unwatched >= MOST_UNWATCHED && monitor_stopped(tape->monitor))
            return false;
        const Instruction *first = tape->instructions + done,
                          *end = first + min_int(tape->instruction_count - done, MOST_UNWATCHED);
        const Instruction *next = run_arithmetic(tape, first, end, lanes);
        const bool calls = next < end;
        if (calls)
            run_call(tape, next++, lanes);
        done += (int)(next - first);
        tape->unwatched =
            calls ? MOST_UNWATCHED
                  : (tape->unwatched < MOST_UNWATCHED ? tape->unwatched : 0) + (int)(next - first);
    }
    return true;
}

void SIMD_NAME(tape_interpret)(void *context, Rows inputs, Rows outputs, int lanes) {
    Tape *tape = context;
    const int width = tile_width(lanes, tape->width);
    for (int first = 0; first < lanes; first += width) {
        for (int i = 0; i < tape->inputs; i++)
            tape->rows[i] = inputs[i] + first;
        for (int i = 0; i < tape->outputs; i++)
            tape->rows[tape->inputs + i] = outputs[i] + first;
        if (run_tile(tape, min_int(width, lanes - first)))
            continue;
        for (int i = 0; i < tape->outputs; i++)
            row_fill(outputs[i], lanes, NAN);
        return;
    }
}
