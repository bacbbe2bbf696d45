/* Chooses the lengths of the steps, and which method takes them. */
#include "simulation/ivp.h"

#include <float.h>

#include "base/numbers.h"
#include "simulation/dop853.h"
#include "simulation/radau13.h"
#include "simulation/switching.h"

enum {
    MOST_STEPS = 1000000,     /* tried on the way to one time: a second or so for a small system */
    POLL_EVERY = 64,          /* steps between looks at the clock */
    MANY_REJECTIONS = 6,      /* in a row. A smooth motion seldom has more than two */
    HOPELESS_REJECTIONS = 40, /* in a row, as when a state leaves 0 at a rate that rounding makes rough */
};
/* The usual rule for the next step's length (Hairer, Norsett and Wanner, II.4) has these limits. */
static const double SAFETY = 0.85, MOST_SHRINKING = 0.2, MOST_GROWTH = 5;
static const double SAME_LENGTH_GROWTH =
    0.9; /* the least at which a length may be kept: 0.6 of the tolerance */
static const double UNDEFINED_SHRINKING = 0.4; /* after a step with no end; a round choice */
/* A step against the time elapsed, or a value against its peak. */
static const double VANISHING = 64 * DBL_EPSILON;

/* Where a rate has an infinite slope or a jump, the steps either shrink to nothing or chatter. To tell
 * chatter from a motion that is merely fast or stiff, every PROBE_PERIOD steps one is tried that is
 * PROBE_LENGTH times their mean. If the motion is smooth its error is 32^8 times as large, and at a square
 * root or a jump only 32^2 or 32 times: ROUGHEST lies between. */
enum { PROBE_PERIOD = 256, PROBE_LENGTH = 32, ROUGHEST = 10000 };
/* Each spell of rough steps on the way to one time is twice as long as the last, and its tolerance twice as
 * wide, up to ROUGHEST times the usual: accuracy is given up only as far as the work demands. */
enum { FIRST_SPELL = 8, FIRST_ROUGHNESS = 64 };

typedef struct {
    int left;      /* steps in this spell */
    double growth; /* of it over the first, or 0 before that */
    int unprobed;  /* steps since the last probe */
    double probed; /* the time elapsed then */
} RoughSpell;

/* DOP853 is stable while its step times the fastest rate is below 6, but at tight tolerances a stiff mode may
 * hold that product to 0.4, as in HIRES. This is taken for its usual limit. */
static const double EXPLICIT_REACH = 2;
/* The loss, in steps of both methods, after which the other one has a turn. A round choice. */
static const double PATIENCE = 2;
static const double STATES_PER_STEP_OF_WAIT = 64; /* likewise */

/* Whether explicit steps are held back is hard to tell from those steps, so the implicit method gets trials.
 * It knows the fastest rate, and so what explicit steps would cost. A trial that gains nothing doubles the
 * wait for the next, so that such trials cost little in all. Sums are in explicit steps. */
typedef struct {
    double loss; /* that the method in use may have made, since it was last the better one */
    double gain; /* of this turn of the implicit method */
    double wait; /* before a trial, in multiples of the patience */
} MethodSwitch;

struct Ivp {
    Arena *arena;
    IvpProblem problem;
    int inputs;                  /* the caller's; any further ones are for the switches */
    const IvpMethod *methods[2]; /* the explicit one, and the implicit */
    void *instances[2];
    bool implicit;       /* which of them tried the last step */
    bool wants_implicit; /* and is to try the next */
    MethodSwitch switching;
    RoughSpell spell;
    bool chattered; /* there has been one */
    IvpStep step;
    bool accepted;       /* that step was, and is kept for its dense output */
    const double *dense; /* which is NULL until it is needed */
    /* Times count from the start, which keeps more digits for the steps just after it. */
    double start, duration, elapsed, reached; /* the last two are the step's ends */
    double next_h;                            /* 0 before the first step */
    double opening_h;                         /* what the first step after the last start should have been */
    double age;                               /* the sum of all steps */
    int rejections;
    IvpWork work;
};

static Map *make_field(const IvpProblem *problem, int order) {
    Binding binding = *problem->binding;
    binding.shape.order = order;
    return binding_dynamics(&binding, problem->integrands, problem->integrand_count);
}

static bool has_switches(const Ivp *ivp) {
    return ivp->problem.binding->shape.inputs > ivp->inputs;
}

static void prepare_method(Ivp *ivp, bool implicit) {
    if (!ivp->instances[implicit])
        ivp->instances[implicit] = ivp->methods[implicit]->create(
            ivp->arena, &ivp->step, implicit ? make_field(&ivp->problem, 1) : NULL);
}

static const Monitor *monitor_of(const Ivp *ivp) {
    return ivp->problem.binding->graph->monitor;
}

Ivp *ivp_create(Arena *arena, IvpProblem problem) {
    const int inputs = problem.binding->shape.inputs;
    Node *integrands = COPY(arena, Node, problem.integrands, problem.integrand_count);
    problem.binding =
        switching_bind(arena, problem.binding, problem.clock, integrands, problem.integrand_count);
    problem.integrands = integrands;
    const Map *field = make_field(&problem, 0);
    const int count = field->outputs, states = count - problem.integrand_count;
    Ivp *ivp = NEW(arena, Ivp, 1);
    *ivp = (Ivp){arena,
                 problem,
                 inputs,
                 {&DOP853, SIMD_SELECT(RADAU13)},
                 .wants_implicit = problem.choice == IVP_IMPLICIT,
                 .switching.wait = 1,
                 .step = {states, count, problem.clock,
                          point_create(arena, field->evaluate, field->shape.inputs, count),
                          tolerance_create(arena, states, count, problem.tolerance, problem.motion_tolerance),
                          .before = NEW(arena, double, count), .after = NEW(arena, double, count),
                          .errors = NEW(arena, double, count), .weights = NEW(arena, double, count)}};
    prepare_method(ivp, false);
    /* A dry run has no time, and must lay out all that a real one may need. */
    if (problem.choice != IVP_EXPLICIT && monitor_stopped(monitor_of(ivp)))
        prepare_method(ivp, true);
    return ivp;
}

/* A hundredth of the time in which a state that is not zero would double. It errs on the short side, which
 * costs only a few steps, and lets the tolerance see states that start from zero, however small they stay. */
static double guess_first_step(const Ivp *ivp) {
    const IvpStep *step = &ivp->step;
    point_run(step->field);
    const double longest = 0.01 * lesser(ivp->duration, ivp->problem.resolution);
    double h = longest;
    for (int i = 0; i < step->states; i++)
        if (step->before[i] != 0)
            h = lesser(fabs(step->before[i] / step->field->outputs[i]), h);
    return 0.01 * greater(h, 1e-6 * longest);
}

void ivp_start(Ivp *ivp, const double *inputs, double end) {
    IvpStep *step = &ivp->step;
    for (int i = 0; i < ivp->inputs; i++)
        step->field->inputs[i] = inputs[i];
    if (has_switches(ivp))
        switching_start(step->field->inputs + ivp->inputs, inputs[step->clock], end);
    for (int i = 0; i < step->count; i++)
        step->before[i] = i < step->states ? inputs[i] : 0;
    step->history = STEP_STARTS;
    ivp->start = inputs[step->clock];
    ivp->duration = end - ivp->start;
    ivp->elapsed = ivp->reached = 0;
    ivp->accepted = false;
    ivp->rejections = 0;
    ivp->spell = (RoughSpell){0};
    if (ivp->opening_h > 0) {
        ivp->next_h = ivp->opening_h; /* one jump in the data is much like the last */
    } else {
        ivp->next_h = guess_first_step(ivp);
        tolerance_start(&step->tolerance, step->before);
    }
}

/* Returns the worst error as a fraction of what is allowed, or NAN if the step has no finite end. */
static double attempt(Ivp *ivp, double h) {
    IvpStep *step = &ivp->step;
    step->time = ivp->start + ivp->elapsed;
    step->h = h;
    step->tolerance.rough =
        ivp->spell.left > 0 ? step->tolerance.relative * lesser(FIRST_ROUGHNESS * ivp->spell.growth, ROUGHEST)
                            : 0;
    if (has_switches(ivp))
        switching_attempt(step->field->inputs + ivp->inputs, step, ivp->age, ivp->chattered);
    const bool ended = ivp->methods[ivp->implicit]->attempt(ivp->instances[ivp->implicit], step);
    step->history = STEP_REPEATS;
    ++*(ivp->implicit ? &ivp->work.implicit_steps : &ivp->work.explicit_steps);
    ivp->work.cost += step->cost;
    double worst = ended ? 0 : NAN;
    /* No step is short enough to leave zero to a relative tolerance where the rate jumps, if only by
     * rounding. A state that sticks at a switch is zero but for rounding too. */
    const bool shortest = h <= VANISHING * greater(fabs(step->time), ivp->duration);
    for (int i = 0; ended && i < step->count; i++) {
        const double fraction = shortest && (step->tolerance.peaks[i] == 0 || has_switches(ivp))
                                    ? 0
                                    : step->errors[i] * step->weights[i];
        worst = greater(fraction, worst) + 0 * (step->errors[i] + step->after[i]);
    }
    return worst;
}

static void begin_spell(Ivp *ivp) {
    ivp->chattered = true;
    ivp->spell.growth = clamp(2 * ivp->spell.growth, 1, ROUGHEST);
    ivp->spell.left = FIRST_SPELL * (int)ivp->spell.growth;
    tolerance_doubt(&ivp->step.tolerance);
}

/* Newton's method may fail at a kink, which leaves it to an explicit step to tell. */
static bool looks_rough(Ivp *ivp, double h) {
    double error = attempt(ivp, h);
    if (isnan(error) && ivp->implicit) {
        ivp->implicit = false;
        ivp->step.history = STEP_STARTS;
        error = attempt(ivp, h);
        ivp->implicit = true;
    }
    return error <= ROUGHEST;
}

/* The probe waits for a step that is not far above the mean, which would make it too short to tell. */
static void probe_for_chatter(Ivp *ivp) {
    RoughSpell *spell = &ivp->spell;
    if (++spell->unprobed < PROBE_PERIOD || spell->left > 0)
        return;
    const double mean = (ivp->elapsed - spell->probed) / spell->unprobed, probe = PROBE_LENGTH * mean;
    if (ivp->next_h > 2 * mean && spell->unprobed < 2 * PROBE_PERIOD)
        return;
    spell->unprobed = 0;
    spell->probed = ivp->elapsed;
    if (ivp->next_h <= 2 * mean && probe < ivp->duration - ivp->elapsed && looks_rough(ivp, probe))
        begin_spell(ivp);
}

/* No step can land exactly on the zero of sqrt(x), past which it is undefined. */
static void clear_vanished_states(Ivp *ivp) {
    IvpStep *step = &ivp->step;
    for (int i = 0; i < step->states; i++)
        if (step->before[i] != 0 && fabs(step->before[i]) < VANISHING * step->tolerance.peaks[i]) {
            step->before[i] = 0;
            step->history = STEP_STARTS;
        }
}

/* Nor can an explicit step leave that zero, as when a tank refills: some stage always falls below it. So a
 * state that is about to leave is moved off by a negligible amount. */
static void release_vanished_states(Ivp *ivp) {
    IvpStep *step = &ivp->step;
    row_copy(step->field->inputs, step->before, (size_t)step->states);
    step->field->inputs[step->clock] = step->time + step->h;
    point_run(step->field);
    for (int i = 0; i < step->states; i++)
        if (step->before[i] == 0 && fabs(step->field->outputs[i]) > 0) {
            step->before[i] = copysign(2 * VANISHING * step->tolerance.peaks[i], step->field->outputs[i]);
            step->history = STEP_STARTS;
        }
}

static void reject_step(Ivp *ivp, double error, double growth) {
    const IvpStep *step = &ivp->step;
    ivp->next_h = step->h * (isnan(error) ? UNDEFINED_SHRINKING : greater(growth, MOST_SHRINKING));
    if (++ivp->rejections == MANY_REJECTIONS && ivp->elapsed > 0)
        tolerance_doubt(&ivp->step.tolerance);
    if (isnan(error) && ivp->rejections > 1)
        clear_vanished_states(ivp);
    if (isnan(error) && ivp->next_h < VANISHING * fabs(step->time))
        release_vanished_states(ivp);
}

static double usual_cost(const Ivp *ivp, bool implicit) {
    return ivp->methods[implicit]->usual_cost(ivp->instances[implicit], &ivp->step);
}

/* In explicit steps. */
static double patience(Ivp *ivp) {
    prepare_method(ivp, true);
    return PATIENCE * (1 + usual_cost(ivp, true) / usual_cost(ivp, false));
}

/* `held_back` says that its error set the step's length. A large system waits longer before its Jacobian is
 * even made, since that may take a while. */
static void weigh_explicit_step(Ivp *ivp, bool held_back) {
    MethodSwitch *switching = &ivp->switching;
    const double stiffness = ivp->step.h * ivp->step.fastest_rate / EXPLICIT_REACH;
    if (held_back || stiffness > 1)
        switching->loss += lesser(stiffness, 1);
    else
        switching->loss /= 2;
    if (switching->loss > PATIENCE + ivp->step.states / STATES_PER_STEP_OF_WAIT &&
        switching->loss > switching->wait * patience(ivp)) {
        *switching = (MethodSwitch){.wait = switching->wait};
        ivp->wants_implicit = true;
    }
}

/* Where neither is held back by stiffness, the methods take much the same steps. Coming back would cost a
 * wait and a trial, hence twice the patience. */
static void weigh_implicit_step(Ivp *ivp) {
    MethodSwitch *switching = &ivp->switching;
    const IvpStep *step = &ivp->step;
    const double saved = ivp->accepted ? greater(step->h * step->fastest_rate / EXPLICIT_REACH, 1) : 0;
    const double gain = saved - step->cost / usual_cost(ivp, false);
    switching->gain += gain;
    if (gain > 0 || ivp->next_h <= step->h) /* steps that are still growing have yet to show their worth */
        switching->loss = greater(switching->loss - gain, 0);
    if (switching->loss > 2 * patience(ivp)) {
        *switching = (MethodSwitch){.wait = switching->gain > 0 ? 1 : 2 * switching->wait};
        ivp->wants_implicit = false;
        ivp->next_h = lesser(EXPLICIT_REACH / step->fastest_rate, ivp->next_h);
    }
}

/* Moves on from an accepted step, and changes the method if that is due. */
static void begin_step(Ivp *ivp) {
    IvpStep *step = &ivp->step;
    if (ivp->accepted) {
        double *spare = step->before;
        step->before = step->after;
        step->after = spare;
        step->history = STEP_CONTINUES;
        ivp->elapsed = ivp->reached;
        ivp->accepted = false;
    }
    if (ivp->implicit != ivp->wants_implicit) {
        prepare_method(ivp, ivp->implicit = ivp->wants_implicit);
        step->history = STEP_TAKES_OVER;
    }
}

static void accept_step(Ivp *ivp, double left, double wanted_h, double growth) {
    const IvpStep *step = &ivp->step;
    ivp->reached = step->h < left ? ivp->elapsed + step->h : ivp->duration;
    ivp->dense = NULL;
    if (growth < step->least_growth && growth > SAME_LENGTH_GROWTH)
        growth = 1;
    ivp->next_h = step->h * lesser(growth, ivp->rejections > 0 ? 1 : MOST_GROWTH);
    if (step->h < wanted_h && growth >= 1) /* it was cut short, which says nothing against the longer one */
        ivp->next_h = greater(ivp->next_h, wanted_h);
    if (ivp->elapsed == 0)
        ivp->opening_h = ivp->next_h;
    ivp->rejections = 0;
    tolerance_record(&step->tolerance, step->after, step->errors, 1 + step->h / ivp->age);
    ivp->age += step->h;
}

/* Tries one step. False if no step can go further. */
static bool try_step(Ivp *ivp) {
    begin_step(ivp);
    probe_for_chatter(ivp);
    const double left = ivp->duration - ivp->elapsed,
                 longest = ivp->problem.resolution / ivp->methods[ivp->implicit]->widest_gap;
    const double wanted_h = lesser(ivp->next_h, longest), h = wanted_h > 0.99 * left ? left : wanted_h;
    const double error = attempt(ivp, h), growth = SAFETY / sqrt(sqrt(sqrt(error)));
    ivp->spell.left -= ivp->spell.left > 0;
    ivp->accepted = error <= 1;
    if (ivp->accepted)
        accept_step(ivp, left, wanted_h, growth);
    else
        reject_step(ivp, error, growth);
    if (ivp->problem.choice == IVP_AUTO && ivp->implicit)
        weigh_implicit_step(ivp);
    else if (ivp->problem.choice == IVP_AUTO)
        weigh_explicit_step(ivp, h < lesser(left, longest));
    if (ivp->spell.left == 0 &&
        (ivp->next_h < VANISHING * ivp->reached || ivp->rejections == HOPELESS_REJECTIONS))
        begin_spell(ivp);
    return ivp->reached == ivp->duration || ivp->reached + ivp->next_h > ivp->reached + DBL_MIN;
}

static void interpolate(Ivp *ivp, double elapsed, double *values) {
    const IvpStep *step = &ivp->step;
    const IvpMethod *method = ivp->methods[ivp->implicit];
    if (!ivp->dense)
        ivp->dense = method->dense_output(ivp->instances[ivp->implicit], step);
    const double fraction = (elapsed - ivp->elapsed) / step->h;
    double basis[LANE_BLOCK] = {1};
    UNROLLED
    for (int k = 0; k < DENSE_DEGREE; k++)
        basis[k + 1] = basis[k] * (fraction - method->nodes[k]);
    for (int i = 0; i < step->count; i++) {
        const double *coefficients = ivp->dense + (size_t)i * LANE_BLOCK;
        double sum = -0.0;
        UNROLLED
        for (int k = DENSE_DEGREE; k >= 0; k--)
            sum += basis[k] * coefficients[k];
        values[i] = sum;
    }
}

IvpOutcome ivp_advance(Ivp *ivp, double time, double *values) {
    const double elapsed = lesser(time - ivp->start, ivp->duration);
    ivp->spell.left = 0;
    ivp->spell.growth = 0;
    for (int tried = 0; ivp->reached < elapsed; tried++) {
        if ((ivp->work.explicit_steps + ivp->work.implicit_steps) % POLL_EVERY == 0 &&
            monitor_stopped(monitor_of(ivp)))
            return IVP_STOPPED;
        if (tried == MOST_STEPS || ivp->work.cost > ivp->problem.most_cost)
            return IVP_EXHAUSTED;
        if (!try_step(ivp)) {
            ivp->opening_h = 0;
            return monitor_stopped(monitor_of(ivp)) ? IVP_STOPPED : IVP_UNDEFINED;
        }
    }
    if (elapsed < ivp->reached && ivp->accepted)
        interpolate(ivp, elapsed, values);
    else
        for (int i = 0; i < ivp->step.count; i++)
            values[i] = ivp->accepted ? ivp->step.after[i] : ivp->step.before[i];
    return IVP_REACHED;
}

double ivp_furthest(const Ivp *ivp, double *states) {
    row_copy(states, ivp->accepted ? ivp->step.after : ivp->step.before, (size_t)ivp->step.states);
    return ivp->start + ivp->reached;
}

IvpWork ivp_work(const Ivp *ivp) {
    return ivp->work;
}

const double *ivp_peaks(const Ivp *ivp) {
    return ivp->step.tolerance.peaks;
}
