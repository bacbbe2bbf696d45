/* With f0, f1 the rates at the start x and the end y of a step of length h:
 *
 *   backward Euler     y = x + h f1
 *   trapezoid          y = x + h (f0 + f1) / 2
 *   Hermite-Simpson    y = x + h (f0 + 4 fm + f1) / 6,  with fm at the middle, (x + y) / 2 + h (f0 - f1) / 8
 */
#include <math.h>

#include "expr/compose.h"
#include "integrate/implicit.h"

typedef struct {
    Composer *composer;
    Ode ode;
    Wire *arguments; /* of the field */
    Wire start_time, h;
} Rule;

static Wire number(const Rule *rule, double value) {
    return composer_constant(rule->composer, value);
}

static Wire times_h(const Rule *rule, double factor) {
    return composer_multiply(rule->composer, number(rule, factor), rule->h);
}

/* At the state that is in the arguments. */
static Wire rates_at(const Rule *rule, double share) {
    rule->arguments[rule->ode.clock] = composer_add(rule->composer, rule->start_time, times_h(rule, share));
    return composer_call(rule->composer, rule->ode.field, rule->arguments);
}

static Wire middle_rates(const Rule *rule, Wire end, Wire first, Wire last) {
    const Wire half = number(rule, 0.5), up = times_h(rule, 0.125), down = times_h(rule, -0.125);
    for (int i = 0; i < rule->ode.states; i++)
        rule->arguments[i] =
            composer_sum(rule->composer,
                         (WeightedWire[]){{half, i}, {half, end + i}, {up, first + i}, {down, last + i}}, 4);
    return rates_at(rule, 0.5);
}

const Map *implicit_defect_map(Arena *arena, Ode ode, Integrator kind, int substeps, double duration) {
    const MapShape field = ode.field->shape;
    const int n = ode.states;
    const MapShape shape = {field.inputs + n + (isnan(duration) != 0), field.variables + n, field.order};
    Rule rule = {composer_create(arena, shape), ode, NEW(arena, Wire, field.inputs), ode.clock + n, 0};
    rule.h = composer_multiply(rule.composer, number(&rule, 1. / substeps),
                               isnan(duration) ? shape.inputs - 1 : number(&rule, duration));
    for (int i = 0; i < field.inputs; i++)
        rule.arguments[i] = i < field.variables ? i : i + n;

    const double ends = kind == INTEGRATOR_BACKWARD_EULER ? 1 : kind == INTEGRATOR_TRAPEZOID ? 0.5 : 1. / 6;
    const Wire end = field.variables;
    WeightedWire slopes[3];
    int count = 0;
    if (kind != INTEGRATOR_BACKWARD_EULER)
        slopes[count++] = (WeightedWire){times_h(&rule, ends), rates_at(&rule, 0)};
    for (int i = 0; i < n; i++)
        rule.arguments[i] = end + i;
    slopes[count++] = (WeightedWire){times_h(&rule, ends), rates_at(&rule, 1)};
    if (kind == INTEGRATOR_HERMITE_SIMPSON)
        slopes[count++] = (WeightedWire){times_h(&rule, 4 * ends),
                                         middle_rates(&rule, end, slopes[0].wire, slopes[1].wire)};

    const Wire plus = number(&rule, 1), minus = number(&rule, -1);
    Wire *outputs = NEW(arena, Wire, ode.field->outputs);
    for (int i = 0; i < ode.field->outputs; i++) {
        WeightedWire terms[5];
        for (int s = 0; s < count; s++)
            terms[s] = (WeightedWire){slopes[s].coefficient, slopes[s].wire + i};
        terms[count] = (WeightedWire){plus, i};
        terms[count + 1] = (WeightedWire){minus, end + i};
        outputs[i] = composer_sum(rule.composer, terms, i < n ? count + 2 : count);
    }
    return composer_finish(rule.composer, outputs, ode.field->outputs);
}
