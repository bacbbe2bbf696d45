/* Building a tape: its instructions in single-assignment form. */
#include "expr/tape_code.h"

#include <math.h>

static Value new_value(TapeBuilder *builder, double factor, Value source) {
    *PUSH(builder->arena, builder->values) = (Meaning){factor, source, VALUE_ZERO};
    return builder->values.count - 1;
}

static Value new_row(TapeBuilder *builder) {
    const Value value = builder->values.count;
    *PUSH(builder->arena, builder->values) = (Meaning){1, value, value};
    return value;
}

static void add_operand(TapeBuilder *builder, Value value) {
    *PUSH(builder->arena, builder->operands) = value;
}

TapeBuilder *tape_begin(Arena *arena, int inputs, const Monitor *monitor) {
    TapeBuilder *builder = NEW(arena, TapeBuilder, 1);
    builder->arena = builder->home = arena;
    builder->inputs = inputs;
    builder->monitor = monitor;
    new_value(builder, 0, VALUE_ONE);
    new_value(builder, 1, VALUE_ONE);
    for (int i = 0; i < inputs; i++)
        new_row(builder);
    return builder;
}

void tape_keep_in(TapeBuilder *builder, Arena *home) {
    builder->home = home;
}

const Monitor *tape_monitor(const TapeBuilder *builder) {
    return builder->monitor;
}

Value tape_input(int index) {
    return VALUE_ONE + 1 + index;
}

Value tape_constant(TapeBuilder *builder, double constant) {
    return constant == 0 ? VALUE_ZERO : constant == 1 ? VALUE_ONE : new_value(builder, constant, VALUE_ONE);
}

double tape_constant_of(const TapeBuilder *builder, Value value) {
    const Meaning meaning = builder->values.items[value];
    return meaning.source == VALUE_ONE ? meaning.factor : NAN;
}

static Instruction *begin_instruction(TapeBuilder *builder, int code, int operand_count) {
    Instruction *instruction = PUSH(builder->arena, builder->instructions);
    *instruction = (Instruction){.code = code,
                                 .result = builder->values.count,
                                 .operand = builder->operands.count,
                                 .operand_count = operand_count};
    return instruction;
}

static Value emit_sum(TapeBuilder *builder, double offset, const Meaning *scaled, int scaled_count,
                      const ProductTerm *products, int product_count) {
    Instruction *sum = begin_instruction(builder, CODE_SUM, scaled_count + 2 * product_count);
    sum->sum.factor = builder->factors.count;
    sum->sum.scaled = scaled_count;
    sum->sum.products = product_count;
    *PUSH(builder->arena, builder->factors) = offset;
    for (int i = 0; i < scaled_count; i++) {
        *PUSH(builder->arena, builder->factors) = scaled[i].factor;
        add_operand(builder, scaled[i].source);
    }
    for (int i = 0; i < product_count; i++) {
        *PUSH(builder->arena, builder->factors) = products[i].factor;
        add_operand(builder, products[i].a);
        add_operand(builder, products[i].b);
    }
    return new_row(builder);
}

Value tape_copy(TapeBuilder *builder, Value value) {
    const Meaning meaning = builder->values.items[value];
    const bool constant = meaning.source == VALUE_ONE;
    return emit_sum(builder, constant ? meaning.factor : 0, &meaning, !constant, NULL, 0);
}

static Value as_row(TapeBuilder *builder, Value value) {
    if (builder->values.items[value].row == VALUE_ZERO) {
        const Value row = tape_copy(builder, value);
        builder->values.items[value].row = row;
    }
    return builder->values.items[value].row;
}

void tape_add_scaled(TapeBuilder *builder, double factor, Value a) {
    Meaning term = builder->values.items[a];
    term.factor *= factor;
    if (term.source == VALUE_ONE)
        builder->offset += term.factor;
    else if (term.factor != 0)
        *PUSH(builder->arena, builder->scaled) = term;
}

void tape_add_product(TapeBuilder *builder, double factor, Value a, Value b) {
    if (a == VALUE_ZERO || b == VALUE_ZERO)
        return;
    const Meaning left = builder->values.items[a], right = builder->values.items[b];
    factor *= left.factor * right.factor;
    if (left.source == VALUE_ONE || right.source == VALUE_ONE)
        tape_add_scaled(builder, factor, left.source == VALUE_ONE ? right.source : left.source);
    else
        *PUSH(builder->arena, builder->products) = (ProductTerm){factor, left.source, right.source};
}

Value tape_sum(TapeBuilder *builder) {
    const Meaning *scaled = builder->scaled.items;
    const bool linear = builder->products.count == 0;
    Value total;
    if (linear && builder->scaled.count == 0)
        total = tape_constant(builder, builder->offset);
    else if (linear && builder->scaled.count == 1 && builder->offset == 0)
        total = scaled->factor == 1 ? scaled->source : new_value(builder, scaled->factor, scaled->source);
    else
        total = emit_sum(builder, builder->offset, scaled, builder->scaled.count, builder->products.items,
                         builder->products.count);
    builder->offset = 0;
    builder->scaled.count = builder->products.count = 0;
    return total;
}

static Instruction *begin_on_rows(TapeBuilder *builder, int code, const Value *operands, int count) {
    for (int i = 0; i < count; i++)
        as_row(builder, operands[i]);
    Instruction *instruction = begin_instruction(builder, code, count);
    for (int i = 0; i < count; i++)
        add_operand(builder, builder->values.items[operands[i]].row);
    return instruction;
}

void tape_split(TapeBuilder *builder) {
    builder->split = builder->values.count;
}

Value tape_function(TapeBuilder *builder, Op op, Value a, Value b) {
    const Meaning left = builder->values.items[a], right = builder->values.items[b];
    if (left.source == VALUE_ONE && right.source == VALUE_ONE)
        return tape_constant(builder, op_apply(op, left.factor, right.factor));
    begin_on_rows(builder, (int)op, (const Value[]){a, b}, 2);
    return new_row(builder);
}

Value tape_call(TapeBuilder *builder, Kernel kernel, const Value *arguments, int count, int results) {
    Instruction *call = begin_on_rows(builder, CODE_CALL, arguments, count);
    call->call.kernel = builder->kernels.count;
    call->call.results = results;
    *PUSH(builder->arena, builder->kernels) = kernel;
    for (int i = 0; i < results; i++)
        add_operand(builder, new_row(builder));
    return call->result;
}
