/* The implicit rules, and their defects for collocation. With f0, f1 the rates at the start x and the end y
 * of a step of length h, those need no other unknowns:
 *
 *   backward Euler     y = x + h f1
 *   trapezoid          y = x + h (f0 + f1) / 2
 *   Hermite-Simpson    y = x + h (f0 + 4 fm + f1) / 6,  with fm at the middle, (x + y) / 2 + h (f0 - f1) / 8
 */
#include <math.h>

#include "expr/compose.h"
#include "integrate/implicit.h"

const ImplicitRule BACKWARD_EULER = {1, .c = {1}, .a = {{1}}};
const ImplicitRule TRAPEZOID = {1, .c = {1}, .start = {0.5}, .a = {{0.5}}};
const ImplicitRule HERMITE_SIMPSON = {2, .c = {0.5, 1}, .start = {5. / 24, 1. / 6},
                                      .a = {{1. / 3, -1. / 24}, {2. / 3, 1. / 6}}};

#define ROOT_6 2.449489742783178
const ImplicitRule RADAU = {
    3, .c = {(4 - ROOT_6) / 10, (4 + ROOT_6) / 10, 1},
    .a = {{(88 - 7 * ROOT_6) / 360, (296 - 169 * ROOT_6) / 1800, (-2 + 3 * ROOT_6) / 225},
          {(296 + 169 * ROOT_6) / 1800, (88 + 7 * ROOT_6) / 360, (-2 - 3 * ROOT_6) / 225},
          {(16 - ROOT_6) / 36, (16 + ROOT_6) / 36, 1. / 9}}};

typedef struct {
    Composer *composer;
    Ode ode;
    Wire *arguments; /* of the field */
    Wire start_time, h;
} DefectBuilder;

static Wire number(const DefectBuilder *builder, double value) {
    return composer_constant(builder->composer, value);
}

static Wire times_h(const DefectBuilder *builder, double factor) {
    return composer_multiply(builder->composer, number(builder, factor), builder->h);
}

/* At the state that is in the arguments. */
static Wire rates_at(const DefectBuilder *builder, double fraction) {
    builder->arguments[builder->ode.clock] = composer_add(
        builder->composer, builder->start_time, times_h(builder, ode_stage_time(builder->ode, fraction)));
    return composer_call(builder->composer, builder->ode.field, builder->arguments);
}

static Wire middle_rates(const DefectBuilder *builder, Wire end, Wire first, Wire last) {
    const Wire half = number(builder, 0.5), up = times_h(builder, 0.125), down = times_h(builder, -0.125);
    for (int i = 0; i < builder->ode.states; i++)
        builder->arguments[i] =
            composer_sum(builder->composer,
                         (WeightedWire[]){{half, i}, {half, end + i}, {up, first + i}, {down, last + i}}, 4);
    return rates_at(builder, 0.5);
}

const Map *implicit_defect_map(Arena *arena, Ode ode, const ImplicitRule *rule, Substep substep) {
    const MapShape field = ode.field->shape;
    const int n = ode.states, last = rule->stages - 1;
    const MapShape shape = {field.inputs + n + 1, field.variables + n, field.order};
    DefectBuilder builder = {composer_create(arena, shape), ode, NEW(arena, Wire, field.inputs),
                             ode.clock + n, 0};
    builder.h = substep_length(builder.composer, substep, shape.inputs - 1);
    for (int i = 0; i < field.inputs; i++)
        builder.arguments[i] = i < field.variables ? i : i + n;

    const Wire end = field.variables;
    WeightedWire stages[3] = {0};
    int count = 0;
    if (rule->start[last] != 0)
        stages[count++] = (WeightedWire){times_h(&builder, rule->start[last]), rates_at(&builder, 0)};
    for (int i = 0; i < n; i++)
        builder.arguments[i] = end + i;
    stages[count++] = (WeightedWire){times_h(&builder, rule->a[last][last]), rates_at(&builder, 1)};
    if (last > 0)
        stages[count++] = (WeightedWire){times_h(&builder, rule->a[last][0]),
                                         middle_rates(&builder, end, stages[0].wire, stages[1].wire)};

    const Wire plus = number(&builder, 1), minus = number(&builder, -1);
    Wire *outputs = NEW(arena, Wire, ode.field->outputs);
    for (int i = 0; i < ode.field->outputs; i++) {
        WeightedWire terms[5];
        for (int s = 0; s < count; s++)
            terms[s] = (WeightedWire){stages[s].coefficient, stages[s].wire + i};
        terms[count] = (WeightedWire){plus, i};
        terms[count + 1] = (WeightedWire){minus, end + i};
        outputs[i] = composer_sum(builder.composer, terms, i < n ? count + 2 : count);
    }
    return composer_finish(builder.composer, outputs, ode.field->outputs);
}
