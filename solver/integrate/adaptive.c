#include "integrate/adaptive.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"
#include "base/simd.h"

/* A state far from zero is measured by how far it would move in so many steps, and not by its value; but by
 * no less than a fraction of that value at which a tolerance of 1e-10 is still some ulps. */
static const double STEPS_OF_MOTION = 1000, ROUNDING = 1e-5;

typedef struct {
    ErrorControl *control;
    Ode ode;
    const Map *step;
    double **inputs;  /* of the step, for one tile: the state, the clock and the step size are our own rows */
    double **reached; /* the state and the integrals so far */
    double **proposed; /* the step's outputs, then their errors */
    double clock[TILE], h[TILE], elapsed[TILE], error[TILE], noise[TILE];
} Adaptive;

/* Each lane's worst error, as a fraction of what is allowed; NaN or infinite if the step was not finite. */
static void measure_errors(Adaptive *adaptive, int lanes) {
    const int states = adaptive->ode.states, count = adaptive->ode.field->outputs;
    /* A state that is nothing but rounding error can meet no relative tolerance. */
    row_fill(adaptive->noise, lanes, DBL_MIN);
    for (int i = 0; i < states; i++)
        for (int k = 0; k < lanes; k++)
            adaptive->noise[k] =
                greater(1e-14 * lesser(1, fabs(adaptive->proposed[i][k])), adaptive->noise[k]);

    row_fill(adaptive->error, lanes, 0);
    for (int i = 0; i < count; i++) {
        const double *before = adaptive->reached[i], *after = adaptive->proposed[i];
        const double *error = adaptive->proposed[count + i],
                     least = adaptive->control->scales ? adaptive->control->scales[i] : 0;
        VECTORIZE()
        for (int k = 0; k < lanes; k++) {
            const double magnitude = greater(fabs(before[k]), fabs(after[k]));
            const double motion = greater(STEPS_OF_MOTION * fabs(after[k] - before[k]), ROUNDING * magnitude);
            const double scale = greater(i < states ? lesser(motion, magnitude) : magnitude, least);
            const double fraction =
                fabs(error[k]) / (adaptive->control->tolerance * scale + adaptive->noise[k]);
            adaptive->error[k] = greater(fraction, adaptive->error[k]) + 0 * (fraction + scale);
        }
    }
}

static void fail_lane(const Adaptive *adaptive, int lane) {
    for (int i = 0; i < adaptive->ode.field->outputs; i++)
        adaptive->reached[i][lane] = NAN;
}

/* Accepts or rejects a lane's step, and sets its next one, which is 0 at the end. */
static void control_lane(Adaptive *adaptive, int k, double start, double duration, double longest) {
    const double error = adaptive->error[k], h = adaptive->h[k];
    if (error <= 1) {
        for (int i = 0; i < adaptive->ode.field->outputs; i++)
            adaptive->reached[i][k] =
                adaptive->proposed[i][k] + (i < adaptive->ode.states ? 0 : adaptive->reached[i][k]);
        adaptive->elapsed[k] = h < duration - adaptive->elapsed[k] ? adaptive->elapsed[k] + h : duration;
        adaptive->clock[k] = start + adaptive->elapsed[k];
    }
    const double left = duration - adaptive->elapsed[k];
    /* The usual rule (Hairer, Norsett and Wanner, II.4), with a fourth root where theory has a fifth: it
     * works as well, and is much cheaper than pow(). */
    const double next =
        left == 0 ? 0 : lesser(longest, h * lesser(5, greater(0.85 / sqrt(sqrt(error)), 0.2)));
    adaptive->h[k] = next > 0.999 * left ? left : next;
    const bool undefined = isnan(error) && next < DBL_EPSILON * duration;
    if (left > 0 && (undefined || adaptive->elapsed[k] + next == adaptive->elapsed[k])) {
        fail_lane(adaptive, k);
        adaptive->h[k] = 0;
    }
}

static void load_tile(Adaptive *adaptive, Rows inputs, int first, int lanes) {
    const Ode ode = adaptive->ode;
    const int duration = ode.field->shape.inputs;
    for (int i = 0; i < duration; i++)
        adaptive->inputs[i] = i < ode.states ? adaptive->reached[i] : inputs[i] + first;
    adaptive->inputs[ode.clock] = adaptive->clock;
    adaptive->inputs[duration] = adaptive->h;
    for (int i = 0; i < ode.field->outputs; i++)
        for (int k = 0; k < lanes; k++)
            adaptive->reached[i][k] = i < ode.states ? inputs[i][first + k] : 0;
    for (int k = 0; k < lanes; k++) {
        adaptive->clock[k] = inputs[ode.clock][first + k];
        adaptive->h[k] = inputs[duration][first + k] / adaptive->control->least_steps;
        adaptive->elapsed[k] = 0;
    }
}

static void run_tile(Adaptive *adaptive, Rows inputs, int first, int lanes) {
    const double *start = inputs[adaptive->ode.clock] + first;
    const double *duration = inputs[adaptive->ode.field->shape.inputs] + first;
    load_tile(adaptive, inputs, first, lanes);
    int busy = lanes, steps = 0; /* lanes from `busy` on have finished */
    for (; busy > 0 && steps < adaptive->control->most_steps; steps++) {
        kernel_run(adaptive->step->evaluate, adaptive->inputs, adaptive->proposed,
                   round_up(busy, LANE_BLOCK));
        measure_errors(adaptive, busy);
        for (int k = 0; k < busy; k++) {
            if (!(adaptive->h[k] > 0))
                continue;
            control_lane(adaptive, k, start[k], duration[k], duration[k] / adaptive->control->least_steps);
        }
        while (busy > 0 && !(adaptive->h[busy - 1] > 0))
            busy--;
    }
    for (int k = 0; k < busy; k++)
        if (adaptive->h[k] > 0)
            fail_lane(adaptive, k);
    adaptive->control->exhausted |= busy > 0;
}

static void integrate(void *context, Rows inputs, Rows outputs, int lanes) {
    Adaptive *adaptive = context;
    adaptive->control->exhausted = false;
    for (int first = 0; first < lanes; first += TILE) {
        const int width = min_int(TILE, lanes - first);
        run_tile(adaptive, inputs, first, width);
        for (int i = 0; i < adaptive->ode.field->outputs; i++)
            memcpy(outputs[i] + first, adaptive->reached[i], (size_t)width * sizeof(double));
    }
}

const Map *adaptive_map(Arena *arena, Ode ode, const Map *embedded, ErrorControl *control) {
    Adaptive *adaptive = NEW(arena, Adaptive, 1);
    adaptive->control = control;
    adaptive->ode = ode;
    adaptive->step = embedded;
    adaptive->inputs = NEW(arena, double *, embedded->shape.inputs);
    adaptive->reached = rows_create(arena, ode.field->outputs, TILE);
    adaptive->proposed = rows_create(arena, embedded->outputs, TILE);
    const Map map = {.shape = embedded->shape,
                     .outputs = ode.field->outputs,
                     .evaluate = {integrate, adaptive},
                     .monitor = embedded->monitor};
    return COPY(arena, Map, &map, 1);
}
