/* Straight-line programs on rows, built at run time and interpreted a tile of lanes per instruction.
 *
 * There are three kinds of instruction: a function, a call of another kernel, and a sum of products, which
 * does all the arithmetic with fused multiply-adds. Zeros, ones and constants are folded as the tape is
 * built; what no output needs is dropped, and rows are reused, when it is finished. */
#pragma once

#include "base/monitor.h"
#include "base/rows.h"
#include "expr/op.h"

typedef struct TapeBuilder TapeBuilder;

/* A row that the tape reads or computes, or a constant. */
typedef int Value;
typedef LIST(Value) Values;
enum { VALUE_ZERO = 0, VALUE_ONE = 1 };

/* Once the monitor says to stop, the tape soon does no more work, and gives NaN. */
TapeBuilder *tape_begin(Arena *arena, int inputs, const Monitor *monitor);
const Monitor *tape_monitor(const TapeBuilder *builder);
Value tape_input(int index);
Value tape_constant(TapeBuilder *builder, double constant);
/* NAN unless the value is a constant. */
double tape_constant_of(const TapeBuilder *builder, Value value);

/* Add terms, then call tape_sum() for their total. */
void tape_add_scaled(TapeBuilder *builder, double factor, Value a);
void tape_add_product(TapeBuilder *builder, double factor, Value a, Value b);
Value tape_sum(TapeBuilder *builder);

/* One of FUNCTION_OPS. With one operand, pass it twice. */
Value tape_function(TapeBuilder *builder, Op op, Value a, Value b);
/* Returns the first of `results` consecutive values. */
Value tape_call(TapeBuilder *builder, Kernel kernel, const Value *arguments, int count, int results);

/* Has the finished tape copied to another arena, so that the builder's can be given back. */
void tape_keep_in(TapeBuilder *builder, Arena *home);
/* Ends the builder's use. */
Kernel tape_finish(TapeBuilder *builder, const Value *outputs, int count);

/* A tape in two parts, of which the second may run many times after the first. Both take the same tables of
 * rows. The outputs are followed by further rows, which carry what the second part needs from the first. */
typedef struct {
    Kernel first, second;
    int outputs; /* with those rows */
} SplitTape;

/* Ends the first part. An output of that part must be a tape_copy() made before this. */
void tape_split(TapeBuilder *builder);
/* A new row with the same value. */
Value tape_copy(TapeBuilder *builder, Value value);
/* It works on at most `widest` lanes at a time. */
SplitTape tape_finish_split(TapeBuilder *builder, const Value *outputs, int count, int widest);
