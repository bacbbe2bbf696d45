/* Implicit steps as maps.
 *
 * A pull-back reaches a network's weights only through calls of the field, so a step with weights also has a
 * composition that is there to be opened. That takes the solved stages Y and the inverse of M as constants,
 * and repeats Y += M^-1 r(Y). The values stay as they are, but each repetition makes one more order of their
 * derivatives exact. */
#include "integrate/stage_derivatives.h"

/* The estimate is of order 3 where the step has order 5, so it is far too large for a tight tolerance. Hairer
 * and Wanner's RADAU5 allows it 100 times a tolerance of 1e-9; this is three times as careful. */
static const double ESTIMATE_SHARE = 0.03;
static const double EMBEDDED_TOLERANCE = 1e-11; /* of Newton's method: a hundredth of the check's */

/* False if it was stopped, which a step of one substep is too short to ask. */
static bool evaluate_tile(Stages *stages) {
    const Map *field = stages->ode.field;
    for (int m = 0; m < stages->substep.count; m++) {
        if (m > 0 && monitor_stopped(field->monitor))
            return false;
        stages_solve(stages, m);
        if (field->outputs > stages->ode.states)
            stages_run(stages, field->evaluate);
        stages->kernels->add_integrals(stages);
    }
    return true;
}

static void evaluate(void *context, Rows inputs, Rows outputs, int lanes) {
    Stages *stages = context;
    for (int first = 0; first < lanes; first += stages->lanes) {
        stages_load(stages, inputs, first, lanes);
        if (!evaluate_tile(stages)) {
            for (int i = 0; i < stages->ode.field->outputs; i++)
                row_fill(outputs[i], lanes, NAN);
            return;
        }
        stages_write(stages, outputs, first);
    }
}

static void evaluate_embedded(void *context, Rows inputs, Rows outputs, int lanes) {
    Stages *stages = context;
    const Map *field = stages->ode.field;
    Rows errors = outputs + field->outputs;
    for (int first = 0; first < lanes; first += stages->lanes) {
        stages_load(stages, inputs, first, lanes);
        stages_solve(stages, 0);
        for (int p = 0; p <= RADAU.stages; p++)
            kernel_run(field->evaluate, stages->inputs[p], stages->results[p], stages->lanes);
        stages->kernels->add_integrals(stages);
        stages_write(stages, outputs, first);
        stages->kernels->estimate_errors(stages, errors, first);
    }
    for (int i = 0; i < field->outputs; i++)
        for (int k = 0; k < lanes; k++)
            errors[i][k] *= ESTIMATE_SHARE;
}

/* The stages of one substep, and then the inverse of M. */
static void evaluate_solution(void *context, Rows inputs, Rows outputs, int lanes) {
    Stages *stages = context;
    const int size = stages->rule.stages * stages->ode.states;
    for (int first = 0; first < lanes; first += stages->lanes) {
        stages_load(stages, inputs, first, lanes);
        stages_solve(stages, 0);
        stages_run(stages, stages->ode.field->differentiate);
        stages->kernels->factor(stages);
        stages->kernels->invert(stages, outputs + size, first);
        for (int i = 0; i < size; i++)
            for (int k = 0; k < stages->lanes; k++)
                outputs[i][first + k] = stages->states[(size_t)i * stages->width + k];
    }
}

/* A substep of the composition that pull-backs open. */
typedef struct {
    Composer *composer;
    const Stages *stages;
    Wire *start, *arguments; /* the inputs of the substep, and of the field */
    Wire h, *values;         /* the latter per stage and state */
    Wire inverse, rates[MOST_POINTS];
} OpenSubstep;

static WeightedWire scaled(const OpenSubstep *open, double factor, Wire wire) {
    return (WeightedWire){composer_constant(open->composer, factor), wire};
}

static Wire times_h(const OpenSubstep *open, double factor) {
    return composer_multiply(open->composer, composer_constant(open->composer, factor), open->h);
}

static void call_field(OpenSubstep *open, int points) {
    const Ode ode = open->stages->ode;
    const StageRule *rule = &open->stages->rule;
    for (int p = 0; p < points; p++) {
        for (int i = 0; i < ode.states; i++)
            open->arguments[i] = p < rule->stages ? open->values[p * ode.states + i] : open->start[i];
        open->arguments[ode.clock] = composer_add(open->composer, open->start[ode.clock],
                                                  times_h(open, ode_stage_time(ode, rule->c[p])));
        open->rates[p] = composer_call(open->composer, ode.field, open->arguments);
    }
}

static Wire residual(const OpenSubstep *open, int stage, int state) {
    const StageRule *rule = &open->stages->rule;
    WeightedWire terms[MOST_POINTS + 2] = {{open->h, open->rates[stage] + state},
                                           scaled(open, rule->row_sums[stage], open->start[state])};
    for (int p = 0; p < rule->points; p++)
        terms[2 + p] =
            p < rule->stages
                ? scaled(open, -rule->w[stage][p], open->values[p * open->stages->ode.states + state])
                : (WeightedWire){times_h(open, rule->v[stage]), open->rates[p] + state};
    return composer_sum(open->composer, terms, 2 + rule->points);
}

static void correct_values(const OpenSubstep *open) {
    const int n = open->stages->ode.states, size = open->stages->rule.stages * n;
    WeightedWire *terms = RESERVE(open->composer->arena, WeightedWire, size + 1);
    for (int j = 0; j < size; j++)
        terms[j].wire = residual(open, j / n, j % n);
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++)
            terms[j].coefficient = open->inverse + i * size + j;
        terms[size] = scaled(open, 1, open->values[i]);
        open->values[i] = composer_sum(open->composer, terms, size + 1);
    }
}

static const Map *open_substep(Arena *arena, const Map *step, Stages *stages) {
    const StageRule *rule = &stages->rule;
    const int n = stages->ode.states, size = rule->stages * n;
    const Map solution = {step->shape, size + size * size, .evaluate = {evaluate_solution, stages},
                          .differentiate = {evaluate_solution, stages}, .monitor = step->monitor};
    Composer *composer = composer_create(arena, step->shape);
    OpenSubstep open = {composer,
                        stages,
                        composer_inputs(composer),
                        composer_inputs(composer),
                        substep_length(composer, stages->substep, step->shape.inputs - 1),
                        .values = RESERVE(arena, Wire, size)};
    const Wire first = composer_call(composer, COPY(arena, Map, &solution, 1), open.start);
    open.inverse = first + size;
    for (int i = 0; i < size; i++)
        open.values[i] = first + i;
    for (int order = 0; order < step->shape.order; order++) {
        call_field(&open, order == 0 ? rule->points : rule->stages);
        correct_values(&open);
    }
    if (step->outputs > n)
        call_field(&open, rule->stages);
    Wire *outputs = RESERVE(arena, Wire, step->outputs);
    for (int i = 0; i < step->outputs; i++) {
        WeightedWire terms[MOST_POINTS];
        for (int p = 0; i >= n && p < rule->points; p++)
            terms[p] = (WeightedWire){times_h(&open, rule->b[p]), open.rates[p] + i};
        outputs[i] = i < n ? open.values[size - n + i] : composer_sum(composer, terms, rule->points);
    }
    composer->reverse_only = true;
    return composer_finish(composer, outputs, step->outputs);
}

static bool has_weights(const Map *map) {
    for (int i = 0; map->composition && i < map->composition->links.count; i++)
        if (map->composition->links.items[i].map && has_weights(map->composition->links.items[i].map))
            return true;
    return map->weights.rules;
}

static Map *begin_map(Arena *arena, const Map *field, int order, int outputs) {
    const Map map = {
        {field->shape.inputs + 1, field->shape.variables, order}, outputs, .monitor = field->monitor};
    return COPY(arena, Map, &map, 1);
}

const Map *implicit_step(Arena *arena, Ode ode, const void *rule, Substep substep) {
    Map *step = begin_map(arena, ode.field, ode.field->shape.order, ode.field->outputs);
    Stages *stages = stage_derivatives_attach(arena, step, ode, rule, substep);
    step->evaluate = (Kernel){evaluate, stages};
    if (has_weights(ode.field))
        step->composition =
            substeps_chain(arena, ode, open_substep(arena, step, stages), substep)->composition;
    return step;
}

const Map *radau_embedded_substep(Arena *arena, Ode ode, const void *rule, Substep substep) {
    Map *step = begin_map(arena, ode.field, 0, 2 * ode.field->outputs);
    Stages *stages = stages_create(arena, ode, rule, substep, 0);
    stages->persistent = false;
    stages->tolerance = EMBEDDED_TOLERANCE;
    step->evaluate = (Kernel){evaluate_embedded, stages};
    return step;
}
