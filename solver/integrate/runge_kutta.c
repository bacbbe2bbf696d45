#include "integrate/runge_kutta.h"

#include <math.h>

#include "expr/compose.h"

const Tableau EULER = {.stages = 1, .b = {1}};
const Tableau HEUN = {.stages = 2, .c = {0, 1}, .a = {{0}, {1}}, .b = {0.5, 0.5}};
const Tableau MIDPOINT = {.stages = 2, .c = {0, 0.5}, .a = {{0}, {0.5}}, .b = {0, 1}};

const Tableau RK4 = {
    .stages = 4,
    .c = {0, 0.5, 0.5, 1},
    .a = {{0}, {0.5}, {0, 0.5}, {0, 0, 1}},
    .b = {1. / 6, 1. / 3, 1. / 3, 1. / 6},
};

const Tableau DORMAND_PRINCE = {
    .stages = 7,
    .c = {0, 1. / 5, 3. / 10, 4. / 5, 8. / 9, 1, 1},
    .a = {{0},
          {1. / 5},
          {3. / 40, 9. / 40},
          {44. / 45, -56. / 15, 32. / 9},
          {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
          {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
          {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84}},
    .b = {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84, 0},
    .error = {71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40},
};

enum { NO_WIRE = -1 };

typedef struct {
    Arena *arena;
    Ode ode;
    const Tableau *tableau;
    Substep substep;
    int order;
} Stepping;

/* A map under construction. */
typedef struct {
    Composer *composer;
    Wire *arguments; /* at first its inputs */
    Wire clock;
    Wire one, h; /* h is the length of a substep */
} Draft;

static Draft begin(const Stepping *stepping) {
    const MapShape field = stepping->ode.field->shape;
    const MapShape shape = {field.inputs + 1, field.variables, stepping->order};
    Draft draft = {.composer = composer_create(stepping->arena, shape)};
    draft.arguments = composer_inputs(draft.composer);
    draft.clock = draft.arguments[stepping->ode.clock];
    draft.one = composer_constant(draft.composer, 1);
    draft.h = substep_length(draft.composer, stepping->substep, shape.inputs - 1);
    return draft;
}

static Wire times_h(const Draft *draft, double factor) {
    return composer_multiply(draft->composer, composer_constant(draft->composer, factor), draft->h);
}

/* For each i below `count`: sums[i] = h * sum of weights[s] * slopes[s][i], plus input i if i < `based`. */
static void combine(const Draft *draft, const double *weights, const Wire *slopes, int stages, int based,
                    int count, Wire *sums) {
    Wire coefficients[MOST_STAGES];
    for (int s = 0; s < stages; s++)
        coefficients[s] = weights[s] == 0 ? NO_WIRE : times_h(draft, weights[s]);
    for (int i = 0; i < count; i++) {
        WeightedWire terms[MOST_STAGES + 1] = {{draft->one, i}};
        int used = i < based;
        for (int s = 0; s < stages; s++)
            if (coefficients[s] != NO_WIRE)
                terms[used++] = (WeightedWire){coefficients[s], slopes[s] + i};
        sums[i] = composer_sum(draft->composer, terms, used);
    }
}

static const Map *single_step(const Stepping *stepping, bool with_error) {
    const Tableau *tableau = stepping->tableau;
    const Ode ode = stepping->ode;
    const Draft draft = begin(stepping);
    const int count = ode.field->outputs, total = count + (with_error ? count : 0);
    Wire slopes[MOST_STAGES] = {0}, *outputs = NEW(stepping->arena, Wire, total);
    for (int s = 0; s < tableau->stages; s++) {
        combine(&draft, tableau->a[s], slopes, s, ode.states, ode.states, draft.arguments);
        draft.arguments[ode.clock] =
            composer_add(draft.composer, draft.clock, times_h(&draft, ode_stage_time(ode, tableau->c[s])));
        slopes[s] = composer_call(draft.composer, ode.field, draft.arguments);
    }
    combine(&draft, tableau->b, slopes, tableau->stages, ode.states, count, outputs);
    if (with_error)
        combine(&draft, tableau->error, slopes, tableau->stages, 0, count, outputs + count);
    return composer_finish(draft.composer, outputs, total);
}

const Map *runge_kutta_substep(Arena *arena, Ode ode, const void *tableau, Substep substep) {
    return single_step(&(Stepping){arena, ode, tableau, substep, ode.field->shape.order}, false);
}

const Map *runge_kutta_embedded_substep(Arena *arena, Ode ode, const void *tableau, Substep substep) {
    return single_step(&(Stepping){arena, ode, tableau, substep, 0}, true);
}
