#include "simulation/point.h"

#include <limits.h>

#include "algebraic/root_tracking.h"
#include "base/numbers.h"
#include "expr/tape_code.h"
#include "network/network_map.h"
#include "network/network_point.h"
#include "network/network_weights.h"
#include "table/call.h"

/* Round guesses, in multiplications. They only weigh one method of integration against another. */
static const double INSTRUCTION_COST = 3, FUNCTION_COST = 20, WEIGHT_COST = 0.5, LANES_COST_PER_ROW = 100;
static const double TAPE_BLOCK_RATIO = 2, NEWTON_STEPS = 4;
/* The cost between looks at the clock: well under a millisecond, against which one look is little. */
static const double MOST_UNWATCHED_COST = 100000;

/* An instruction's case is its code, or for a short sum, its shape after those. */
enum { FIRST_SHAPE = CODE_CALL + 1 };
_Static_assert(FIRST_SHAPE + SUM_SHAPE(SHORT_SUM, SHORT_SUM) <= UCHAR_MAX, "a case is one byte");

typedef struct {
    const Tape *tape;
    unsigned char *cases;        /* per instruction, so that one jump reaches its code */
    double *values;              /* one for each of its rows */
    const PointKernel **callees; /* per kernel of the tape */
    double unwatched;
} PointTape;

typedef struct {
    Kernel kernel;
    Rows inputs, outputs;
    int input_count, output_count;
} LaneBlock;

typedef struct {
    Kernel kernel;
    const PointKernel *point;
} PreparedKernel;

typedef struct {
    RootTracker *tracker;
    RootTapeRunner runner;
} PointRoot;

/* Substeps call the same tapes thousands of times, so each is prepared once. */
typedef struct {
    Arena *arena;
    LIST(PreparedKernel) prepared;
} PointBuilder;

ALWAYS_INLINE double add_terms(const double *values, const int *operands, const double *factors, int scaled,
                               int products) {
    double total = factors[0];
    UNROLLED
    for (int i = 0; i < scaled; i++)
        total += factors[1 + i] * values[operands[i]];
    UNROLLED
    for (int i = 0; i < products; i++)
        total +=
            factors[1 + scaled + i] * values[operands[scaled + 2 * i]] * values[operands[scaled + 2 * i + 1]];
    return total;
}

static void call_at_point(const Instruction *call, const PointKernel *callee, double *values,
                          const int *operands) {
    for (int i = 0; i < call->operand_count; i++)
        callee->inputs[i] = values[operands[i]];
    point_run(callee);
    for (int i = 0; i < call->call.results; i++)
        values[operands[call->operand_count + i]] = callee->outputs[i];
}

static void interpret(const PointTape *own) {
    double *values = own->values;
    const Tape tape = *own->tape;
    const unsigned char *cases = own->cases;
    for (const Instruction *at = tape.instructions; at < tape.instructions + tape.instruction_count; at++) {
        const int *operands = tape.operands + at->operand;
        switch (*cases++) {
#define SHAPE_CASE(scaled, products)                                                                       \
    case FIRST_SHAPE + SUM_SHAPE(scaled, products):                                                        \
        values[at->result] = add_terms(values, operands, tape.factors + at->sum.factor, scaled, products); \
        break;
            SHORT_SHAPES(SHAPE_CASE)
#define OP_CASE(op, name, arguments, formula, derivative, enclosure)   \
    case OP_##op: {                                                    \
        const double a = values[operands[0]], b = values[operands[1]]; \
        (void)b;                                                       \
        values[at->result] = formula;                                  \
        break;                                                         \
    }
            FUNCTION_OPS(OP_CASE)
        case CODE_CALL:
            call_at_point(at, own->callees[at->call.kernel], values, operands);
            break;
        default:
            values[at->result] =
                add_terms(values, operands, tape.factors + at->sum.factor, at->sum.scaled, at->sum.products);
        }
    }
}

static void run_tape(const PointKernel *point) {
    PointTape *own = point->context;
    const Tape *tape = own->tape;
    if ((own->unwatched += point->cost) > MOST_UNWATCHED_COST) {
        if (monitor_stopped(tape->monitor)) {
            row_fill(point->outputs, tape->outputs, NAN);
            return;
        }
        own->unwatched = 0;
    }
    interpret(own);
}

static void run_network(const PointKernel *point) {
    (*SIMD_SELECT(network_point_run))(point->context, point->inputs, point->outputs);
}

static void run_table(const PointKernel *point) {
    (*SIMD_SELECT(lookup_point))(point->context, point->inputs, point->outputs);
}

static void run_root_tape(const void *tape) {
    run_tape(tape);
}

static void run_root(const PointKernel *point) {
    const PointRoot *root = point->context;
    root_tracker_run_point(root->tracker, &root->runner, point->inputs, point->outputs);
}

static void run_in_lanes(const PointKernel *point) {
    const LaneBlock *block = point->context;
    for (int i = 0; i < block->input_count; i++)
        row_fill(block->inputs[i], LANE_BLOCK, point->inputs[i]);
    kernel_run(block->kernel, block->inputs, block->outputs, LANE_BLOCK);
    for (int i = 0; i < block->output_count; i++)
        point->outputs[i] = block->outputs[i][0];
}

static const PointKernel *prepare(PointBuilder *builder, Kernel kernel, int inputs, int outputs);

// NOLINTNEXTLINE(misc-no-recursion): as deep as maps are nested
static PointKernel prepare_tape(PointBuilder *builder, const Tape *tape) {
    PointTape *own = NEW(builder->arena, PointTape, 1);
    *own = (PointTape){tape, RESERVE(builder->arena, unsigned char, tape->instruction_count),
                       NEW(builder->arena, double, tape->row_count),
                       NEW(builder->arena, const PointKernel *, tape->kernel_count), 0};
    double cost = 0, callee_cost = 0, callee_block_cost = 0;
    for (const Instruction *at = tape->instructions; at < tape->instructions + tape->instruction_count;
         at++) {
        const bool is_short = at->code == CODE_SUM && at->sum.scaled + at->sum.products <= SHORT_SUM;
        own->cases[at - tape->instructions] =
            (unsigned char)(is_short ? FIRST_SHAPE + tape_sum_shape(at) : at->code);
        cost += INSTRUCTION_COST + at->operand_count;
        if (at->code == CODE_CALL) {
            const PointKernel *callee = own->callees[at->call.kernel] =
                prepare(builder, tape->kernels[at->call.kernel], at->operand_count, at->call.results);
            callee_cost += callee->cost;
            callee_block_cost += callee->block_cost;
        } else if (at->code != CODE_SUM) {
            cost += FUNCTION_COST;
        }
    }
    return (PointKernel){run_tape,           own,
                         own->values,        own->values + tape->inputs,
                         cost + callee_cost, TAPE_BLOCK_RATIO * cost + callee_block_cost};
}

// NOLINTNEXTLINE(misc-no-recursion)
static PointKernel prepare_other(PointBuilder *builder, Kernel kernel, int inputs, int outputs) {
    Arena *arena = builder->arena;
    PointKernel point = {.inputs = NEW(arena, double, inputs), .outputs = NEW(arena, double, outputs)};
    const Network *network = network_of_kernel(kernel);
    if (network) {
        point.run = run_network;
        point.context = network_point_create(arena, network);
        point.cost = WEIGHT_COST * network_weight_count(network) + 2 * FUNCTION_COST * network->layer_count;
        point.block_cost = LANE_BLOCK * point.cost; /* a point fills the vectors already */
        return point;
    }
    if (table_of_kernel(kernel)) {
        point.run = run_table;
        point.context = kernel.context;
        point.cost = FUNCTION_COST * (1 << inputs);
        point.block_cost = TAPE_BLOCK_RATIO * point.cost;
        return point;
    }
    RootTracker *tracker = root_tracker_of(kernel);
    if (tracker) {
        const PointKernel *tape = prepare(builder, root_tracker_tape(tracker), 0, 0);
        point.run = run_root;
        point.context = COPY(arena, PointRoot,
                             (&(PointRoot){tracker, {run_root_tape, tape, tape->inputs, tape->outputs}}), 1);
        point.cost = NEWTON_STEPS * tape->cost;
        point.block_cost = NEWTON_STEPS * tape->block_cost;
        return point;
    }
    const LaneBlock block = {kernel, rows_create(arena, inputs, LANE_BLOCK),
                             rows_create(arena, outputs, LANE_BLOCK), inputs, outputs};
    point.run = run_in_lanes;
    point.context = COPY(arena, LaneBlock, &block, 1);
    point.cost = point.block_cost = LANES_COST_PER_ROW * (inputs + outputs);
    return point;
}

// NOLINTNEXTLINE(misc-no-recursion)
static const PointKernel *prepare(PointBuilder *builder, Kernel kernel, int inputs, int outputs) {
    for (int i = 0; i < builder->prepared.count; i++) {
        const PreparedKernel known = builder->prepared.items[i];
        if (known.kernel.run == kernel.run && known.kernel.context == kernel.context)
            return known.point;
    }
    const PointKernel made = kernel.run == SIMD_SELECT(tape_interpret)
                                 ? prepare_tape(builder, kernel.context)
                                 : prepare_other(builder, kernel, inputs, outputs);
    const PointKernel *point = COPY(builder->arena, PointKernel, &made, 1);
    *PUSH(builder->arena, builder->prepared) = (PreparedKernel){kernel, point};
    return point;
}

const PointKernel *point_create(Arena *arena, Kernel kernel, int inputs, int outputs) {
    return prepare(&(PointBuilder){.arena = arena}, kernel, inputs, outputs);
}
