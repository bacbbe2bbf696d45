/* Finishing a tape: dropping what is not needed, and giving each value a row. */
#include "base/numbers.h"
#include "expr/tape_code.h"

enum { UNPLACED = -1 };
/* Tiles are narrowed until the scratch rows fit in a large second-level cache, but not so far that
 * dispatching an instruction outweighs its work. Both are round choices. */
enum { CACHE_BYTES = 2 << 20, NARROWEST = 32 };

typedef struct {
    TapeBuilder *builder;
    int *row;      /* per value */
    int *last_use; /* per value: 1 + the last instruction that reads it, or 0 */
    int *free_rows, free_count;
    int first_scratch, row_count;
} Layout;

static int result_count(const Instruction *instruction) {
    return instruction->code == CODE_CALL ? instruction->call.results : 1;
}

/* An output is computed in place, unless it is an input, a constant or another output too. */
static int *place_outputs(TapeBuilder *builder, const Value *outputs, int count) {
    const int most_values = builder->values.count + count;
    int *row = RESERVE(builder->arena, int, most_values);
    for (Value value = 0; value < most_values; value++)
        row[value] = UNPLACED;
    for (int i = 0; i < builder->inputs; i++)
        row[tape_input(i)] = i;
    for (int i = 0; i < count; i++) {
        Value value = builder->values.items[outputs[i]].row;
        if (value == VALUE_ZERO || row[value] != UNPLACED)
            value = tape_copy(builder, outputs[i]);
        row[value] = builder->inputs + i;
    }
    return row;
}

static bool is_needed(const Layout *layout, const Instruction *instruction) {
    for (Value value = instruction->result; value < instruction->result + result_count(instruction); value++)
        if (layout->last_use[value] || layout->row[value] != UNPLACED)
            return true;
    return false;
}

static void find_last_uses(Layout *layout) {
    const TapeBuilder *builder = layout->builder;
    for (int i = builder->instructions.count - 1; i >= 0; i--) {
        const Instruction *instruction = &builder->instructions.items[i];
        if (!is_needed(layout, instruction))
            continue;
        const Value *operands = builder->operands.items + instruction->operand;
        for (int j = 0; j < instruction->operand_count; j++) {
            const Value value = operands[j];
            if (!layout->last_use[value])
                layout->last_use[value] = i + 1;
            if (value < builder->split && instruction->result >= builder->split &&
                layout->row[value] == UNPLACED)
                layout->row[value] = layout->row_count++; /* carried between the parts */
        }
    }
}

/* The row freed last is taken first: it is the likeliest to be in the cache. */
static int take_row(Layout *layout, Value value) {
    if (layout->row[value] == UNPLACED)
        layout->row[value] =
            layout->free_count ? layout->free_rows[--layout->free_count] : layout->row_count++;
    return layout->row[value];
}

static void free_row(Layout *layout, Value value) {
    if (layout->row[value] >= layout->first_scratch)
        layout->free_rows[layout->free_count++] = layout->row[value];
}

static void place_operands(Layout *layout, const Instruction *instruction, int index) {
    int *operands = layout->builder->operands.items + instruction->operand;
    for (int j = 0; j < instruction->operand_count; j++) {
        const Value value = operands[j];
        operands[j] = layout->row[value];
        if (layout->last_use[value] == index + 1) {
            layout->last_use[value] = 0; /* it may be named twice */
            free_row(layout, value);
        }
    }
}

/* Unlike the other instructions, a kernel cannot work in place. */
static void place_call(Layout *layout, const Instruction *call, int index) {
    int *results = layout->builder->operands.items + call->operand + call->operand_count;
    for (int j = 0; j < call->call.results; j++)
        results[j] = take_row(layout, call->result + j);
    place_operands(layout, call, index);
    for (Value value = call->result; value < call->result + call->call.results; value++)
        if (!layout->last_use[value])
            free_row(layout, value);
}

static void move_home(TapeBuilder *builder, int instructions) {
    Arena *home = builder->home;
    builder->instructions.items = COPY(home, Instruction, builder->instructions.items, instructions);
    builder->operands.items = COPY(home, Value, builder->operands.items, builder->operands.count);
    builder->factors.items = COPY(home, double, builder->factors.items, builder->factors.count);
    builder->kernels.items = COPY(home, Kernel, builder->kernels.items, builder->kernels.count);
}

SplitTape tape_finish_split(TapeBuilder *builder, const Value *outputs, int count, int widest) {
    Arena *arena = builder->arena;
    Layout layout = {.builder = builder, .row = place_outputs(builder, outputs, count)};
    layout.last_use = NEW(arena, int, builder->values.count);
    layout.free_rows = RESERVE(arena, int, builder->values.count);
    layout.row_count = builder->inputs + count;
    find_last_uses(&layout);
    layout.first_scratch = layout.row_count;

    Instruction *instructions = builder->instructions.items;
    int kept = 0, in_first = 0, widest_call = 0;
    for (int i = 0; i < builder->instructions.count; i++) {
        Instruction instruction = instructions[i];
        if (!is_needed(&layout, &instruction))
            continue;
        in_first += instruction.result < builder->split;
        if (instruction.code == CODE_CALL) {
            place_call(&layout, &instruction, i);
            widest_call = max_int(widest_call, instruction.operand_count + instruction.call.results);
        } else {
            place_operands(&layout, &instruction, i);
            instruction.result = take_row(&layout, instruction.result);
        }
        instructions[kept++] = instruction;
    }

    if (builder->home != arena)
        move_home(builder, kept);
    arena = builder->home;
    const int scratch = layout.row_count - layout.first_scratch;
    const int fitting = CACHE_BYTES / (int)sizeof(double) / (scratch + 1) / LANE_BLOCK * LANE_BLOCK;
    Tape *tape = NEW(arena, Tape, 2);
    *tape = (Tape){.instructions = builder->instructions.items,
                   .instruction_count = kept,
                   .operands = builder->operands.items,
                   .factors = builder->factors.items,
                   .kernels = builder->kernels.items,
                   .rows = NEW(arena, double *, layout.row_count),
                   .call_rows = NEW(arena, double *, widest_call),
                   .inputs = builder->inputs,
                   .outputs = layout.first_scratch - builder->inputs,
                   .row_count = layout.row_count,
                   .kernel_count = builder->kernels.count,
                   .monitor = builder->monitor,
                   .width = min_int(widest, max_int(NARROWEST, fitting))};
    const size_t width = (size_t)tape->width;
    rows_list(tape->rows + layout.first_scratch, RESERVE(arena, double, scratch *width), scratch, width);
    tape[1] = tape[0];
    tape[0].instruction_count = in_first;
    tape[1].instructions += in_first;
    tape[1].instruction_count -= in_first;
    return (SplitTape){
        {SIMD_SELECT(tape_interpret), tape}, {SIMD_SELECT(tape_interpret), tape + 1}, tape->outputs};
}

Kernel tape_finish(TapeBuilder *builder, const Value *outputs, int count) {
    return tape_finish_split(builder, outputs, count, TILE).second;
}
