#include "integrate/adaptive.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"
#include "base/simd.h"

/* Where a rate has an infinite slope or a jump, the steps either shrink to nothing or chatter. To tell
 * chatter from a motion that is merely fast or stiff, every PROBE_PERIOD steps one is tried that is
 * PROBE_LENGTH times their mean. If the motion is smooth its error is 32^5 times as large, and at a square
 * root or a jump only 32^2 or 32 times: ROUGHEST lies between. */
enum { PROBE_PERIOD = 256, PROBE_LENGTH = 32, ROUGHEST = 10000 };
/* Each spell of rough steps in an interval is twice as long as the last, and its tolerance twice as wide, up
 * to ROUGHEST times the usual: accuracy is given up only as far as the work demands. */
enum { FIRST_SPELL = 8, FIRST_ROUGHNESS = 64 };
enum { PEAK_PERIOD = 8 }; /* steps: the peaks need only be about right */
static const double VANISHING =
    64 * DBL_EPSILON; /* a step against its interval, or a value against its peak */

/* A state far from zero is measured by how far it would move in so many steps, and not by its value; but by
 * no less than a fraction of that value at which a tolerance of 1e-10 is still some ulps. */
static const double STEPS_OF_MOTION = 1000, ROUNDING = 1e-5;

/* A lane's rough steps. */
typedef struct {
    int left;      /* in this spell */
    double growth; /* of it over the first, or 0 before that */
    bool probing;
    double probed; /* the time elapsed at the last probe */
} RoughSpell;

typedef struct {
    ErrorControl *control;
    Ode ode;
    const Map *step;
    double **inputs;  /* of the step, for one tile: the state, the clock and the step size are our own rows */
    double **reached; /* the state and the integrals so far */
    double **proposed; /* the step's outputs, then their errors */
    double clock[TILE], h[TILE], elapsed[TILE], error[TILE], noise[TILE];
    RoughSpell spells[TILE];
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

static double rough_error(const Adaptive *adaptive, int lane) {
    const int count = adaptive->ode.field->outputs;
    const double tolerance =
        adaptive->control->tolerance * lesser(FIRST_ROUGHNESS * adaptive->spells[lane].growth, ROUGHEST);
    double worst = 0;
    for (int i = 0; i < count; i++) {
        const double scale = greater(adaptive->control->peaks[i], fabs(adaptive->proposed[i][lane]));
        const double fraction =
            fabs(adaptive->proposed[count + i][lane]) / (tolerance * scale + adaptive->noise[lane]);
        worst = greater(fraction, worst) + 0 * (fraction + scale);
    }
    return worst;
}

static void begin_spell(RoughSpell *spell) {
    spell->growth = clamp(2 * spell->growth, 1, ROUGHEST);
    spell->left = FIRST_SPELL * (int)spell->growth;
}

/* Judges the step just tried by the rough tolerance, if it was a rough one. */
static void judge_roughly(Adaptive *adaptive, int lane) {
    RoughSpell *spell = &adaptive->spells[lane];
    if (spell->probing) {
        spell->probing = false;
        if ((adaptive->error[lane] /= ROUGHEST) <= 1)
            begin_spell(spell);
    } else if (spell->left > 0) {
        spell->left--;
        adaptive->error[lane] = rough_error(adaptive, lane);
        /* No step can land exactly on the zero of sqrt(h), past which it is undefined. */
        for (int i = 0; isnan(adaptive->error[lane]) && i < adaptive->ode.states; i++)
            if (fabs(adaptive->reached[i][lane]) < VANISHING * adaptive->control->peaks[i])
                adaptive->reached[i][lane] = 0;
    }
}

/* After so many steps, and before the next. */
static void watch_for_kinks(Adaptive *adaptive, int lane, int steps, double duration) {
    RoughSpell *spell = &adaptive->spells[lane];
    double *peaks = adaptive->control->peaks;
    for (int i = 0; steps % PEAK_PERIOD == 1 && i < adaptive->ode.field->outputs; i++)
        peaks[i] = greater(fabs(adaptive->reached[i][lane]), peaks[i]);
    if (spell->left == 0 && adaptive->h[lane] > 0 && adaptive->h[lane] < VANISHING * duration)
        begin_spell(spell);
    if (steps % PROBE_PERIOD != 0)
        return;
    const double elapsed = adaptive->elapsed[lane],
                 probe = PROBE_LENGTH * (elapsed - spell->probed) / PROBE_PERIOD;
    spell->probed = elapsed;
    spell->probing =
        spell->left == 0 && adaptive->h[lane] > 0 && probe > adaptive->h[lane] && probe < duration - elapsed;
    if (spell->probing)
        adaptive->h[lane] = probe;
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
        adaptive->spells[k] = (RoughSpell){0};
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
            if (adaptive->control->peaks)
                judge_roughly(adaptive, k);
            control_lane(adaptive, k, start[k], duration[k], duration[k] / adaptive->control->least_steps);
            if (adaptive->control->peaks)
                watch_for_kinks(adaptive, k, steps + 1, duration[k]);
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
