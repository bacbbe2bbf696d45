#include "integer/rounding.h"

#include "base/footprint.h"
#include "base/numbers.h"
#include "integer/beam.h"
#include "integer/merit.h"
#include "search/check.h"

/* A beam's work is its width times the stages, the states and controls, and the branches of a plan. A unit
 * takes about 10 ns. */
static const struct {
    double work;
    int narrowest, widest;
    int passes;
} EFFORTS[] = {[EFFORT_REALTIME] = {1e4, 16, 32, 1},
               [EFFORT_CONTROLLER] = {1e5, 16, 128, 2},
               [EFFORT_PLAN] = {3e6, 64, 2048, 3}};
/* Of the beam, for a plan's last pass; a round choice. */
enum { WIDENING = 4 };

typedef struct {
    double barrier; /* the guide's */
    double merging; /* these as in BeamOptions */
    int phases;
    double price; /* if a solve will follow, which can mend small violations */
} Pass;

/* Tried on heat pumps, fishing, Fuller's problem and unit commitment, no one setting was best for all. The
 * first trusts the guide, the second is nearly dynamic programming, for long dwell times, and the third keeps
 * further from the limits. */
static const Pass PASSES[] = {{1e-2, 0.15, 0, 1}, {1e-2, 0.85, 5, INFINITY}, {1e-1, 0.3, 12, INFINITY}};

/* Of the cost: a plan this near the relaxation's needs no further search. */
static const double CLOSE_ENOUGH = 1e-4;
enum { SOLVE_ITERATIONS = 150 }; /* a sequence that takes more to complete is most likely infeasible */
/* Round choices: searches by a completed plan's own costates, and the steps in a tail worth searching again.
 */
enum { MOST_REFITS = 4, SHORTEST_TAIL = 8 };

typedef struct {
    Search *search;
    const Shooting *shooting;
    const Held *held;
    Sequence *sequence;
    Nlp *nlp;
    Guide guide;
    double *residuals;
    const Candidate *relaxed;
    int width, passes;
    double stretch;  /* of a free horizon */
    bool continuous; /* something is left to choose once the sequence is fixed */
    Candidate trial, best;
    Merit merit; /* of the best */
} Rounder;

void rounding_narrow_bounds(const Shooting *shooting) {
    const Program *program = shooting->program;
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++) {
        const Variable *control = control_of(shooting, i);
        double *lower = shooting_control(shooting, program->lower, i),
               *upper = shooting_control(shooting, program->upper, i);
        for (int k = 0; control->value_count > 0 && k < program->stages; k++) {
            const ValueRange range = values_within(control, (Interval){lower[k], upper[k]});
            lower[k] = clamp(control->values[range.first], lower[k], upper[k]);
            upper[k] = clamp(control->values[range.end - 1], lower[k], upper[k]);
        }
    }
}

static int choose_width(const Shooting *shooting, RoundingEffort effort, int steps) {
    const Program *program = shooting->program;
    const double each =
        (double)steps * (program->states + program->controls) * choices_branching(shooting->scenario->system);
    return clamp_to_int(EFFORTS[effort].work / each, EFFORTS[effort].narrowest, EFFORTS[effort].widest);
}

static Rounder create(Arena *arena, const Shooting *shooting) {
    const Program *program = shooting->program;
    Nlp *nlp = nlp_create(arena, program, NULL);
    return (Rounder){.shooting = shooting,
                     .nlp = nlp,
                     .guide = guide_create(arena, shooting, nlp, choices_order(arena, shooting)),
                     .residuals = NEW(arena, double, program->constraint_count),
                     .continuous = has_continuous_choice(shooting),
                     .trial.point = nlp_point_create(arena, program, NULL),
                     .best = {nlp_point_create(arena, program, NULL), .outcome.status = NLP_STALLED},
                     .merit = {INFINITY, INFINITY}};
}

void rounding_dry_run(Arena *arena, const Shooting *shooting, RoundingEffort effort, int steps) {
    if (!values_find(shooting->scenario->system))
        return;
    create(arena, shooting);
    RESERVE(arena, double,
            4 * shooting->program->variable_count); /* the bounds, scales and start of a solve */
    beam_dry_run(arena, shooting, choose_width(shooting, effort, steps));
}

double rounding_most_bytes(const System *system, double variables) {
    const double lanes = (double)EFFORTS[EFFORT_PLAN].widest * choices_branching(system);
    return values_find(system) ? sizeof(double) * (EFFORTS[EFFORT_PLAN].work + 8 * lanes * (variables + 4))
                               : 0;
}

/* Keeps the trial if it is the best so far. */
static bool judge(Rounder *rounder) {
    nlp_evaluate(rounder->nlp, rounder->trial.point.w, rounder->residuals);
    const Merit merit = merit_assess(rounder->shooting, rounder->nlp, rounder->held, rounder->trial.point.w),
                best = rounder->merit;
    const double same = CHECK_STEP_ERROR * merit.violation;
    if (!isfinite(merit.cost + merit.violation) || merit.violation > best.violation + same ||
        (merit.violation >= best.violation - same &&
         merit.cost >= best.cost - CHECK_STEP_ERROR * fabs(best.cost)))
        return false;
    rounder->merit = merit;
    nlp_point_copy(&rounder->trial.point, &rounder->best.point);
    rounder->best.outcome = rounder->trial.outcome;
    return true;
}

static bool has_free_time(const Shooting *shooting) {
    return shooting->free_time || timeline_stretches(shooting->scenario->timeline);
}

/* Keeps a free horizon, or each phase's free duration, to this multiple of the trial's. `side` is the
 * program's lower or upper bounds. */
static void limit_time(const Rounder *rounder, double factor, double *side) {
    const Shooting *shooting = rounder->shooting;
    const Program *program = shooting->program;
    const Scenario *scenario = shooting->scenario;
    const int row = shooting->free_time ? scenario->system->spec.state_count : scenario->timeline->stretch;
    for (int k = 0, phase = 0, at = row * program->stride; k < program->stages; k++, at++)
        if (k == 0 || timeline_is_junction(scenario->timeline, k - 1)) {
            const Interval own =
                scenario->timeline ? scenario->timeline->stretches[phase++] : (Interval){0, INFINITY};
            if (own.min < own.max)
                side[at] = clamp(clamp(factor * rounder->trial.point.w[at], own.min, own.max),
                                 program->lower[at], program->upper[at]);
        }
}

static void fix_sequence(const Rounder *rounder) {
    const Shooting *shooting = rounder->shooting;
    const Program *program = shooting->program;
    const double *w = rounder->trial.point.w;
    for (int i = 0; i < program->controls; i++) {
        if (control_is_continuous(shooting->scenario->system, i))
            continue;
        const double *values = shooting_control(shooting, w, i);
        row_copy(shooting_control(shooting, program->lower, i), values, (size_t)program->stages);
        row_copy(shooting_control(shooting, program->upper, i), values, (size_t)program->stages);
        if (has_free_time(shooting)) /* the steps shrink with it */
            limit_time(rounder, 1 / merit_least_dwell(shooting, rounder->held, w, i), program->lower);
    }
}

static void stretch_time(const Rounder *rounder) {
    const Program *program = rounder->shooting->program;
    limit_time(rounder, rounder->stretch, rounder->stretch > 1 ? program->lower : program->upper);
}

/* Solves from the trial, with any bounds that are narrowed for this solve alone. */
static bool solve_trial(Rounder *rounder, void (*narrow)(const Rounder *rounder)) {
    const Program *program = rounder->shooting->program;
    Search search = *rounder->search;
    const ArenaMark mark = arena_mark(search.arena);
    double *const changed[] = {program->lower, program->upper, program->scale}, *saved[COUNT_OF(changed)];
    for (int i = 0; i < COUNT_OF(changed); i++)
        saved[i] = COPY(search.arena, double, changed[i], program->variable_count);
    if (narrow)
        narrow(rounder);
    search.fallbacks &= TRY_SMOOTHING;
    search.options.max_iterations =
        min_int(search.options.max_iterations, search.iterations + SOLVE_ITERATIONS);
    rounder->trial.point.warm = false;
    rounder->trial.point.mu = CLOSE_MU;
    search_optimum(&search, &rounder->trial, NULL);
    rounder->search->iterations = search.iterations;
    for (int i = 0; i < COUNT_OF(changed); i++)
        row_copy(changed[i], saved[i], (size_t)program->variable_count);
    arena_rewind(search.arena, mark);
    return nlp_is_solved(rounder->trial.outcome.status);
}

/* One beam search about a solution. Returns whether it found a better plan. */
static bool try_beam(Rounder *rounder, const NlpPoint *about, Pass pass, const Sequence *followed) {
    nlp_differentiate(rounder->nlp, about->w, 1, about->multipliers, rounder->residuals);
    guide_fit(&rounder->guide, about, pass.barrier);
    nlp_point_copy(about, &rounder->trial.point);
    rounder->trial.outcome.status = NLP_STALLED;
    const BeamOptions options = {rounder->width, rounder->continuous ? pass.price : INFINITY, pass.merging,
                                 pass.phases, followed};
    if (!beam_search(rounder->search->arena, rounder->shooting, &rounder->guide, rounder->held, options,
                     rounder->trial.point.w))
        return false;
    const bool better = judge(rounder);
    return (rounder->continuous && solve_trial(rounder, fix_sequence) && judge(rounder)) || better;
}

static bool is_done(const Rounder *rounder) {
    const double bound = rounder->relaxed->outcome.cost;
    return (rounder->merit.violation == 0 && rounder->merit.cost - bound <= CLOSE_ENOUGH * fabs(bound)) ||
           monitor_stopped(rounder->search->options.monitor);
}

static void run_passes(void *context) {
    Rounder *rounder = context;
    for (int i = 0; i < rounder->passes && (i == 0 || !is_done(rounder)); i++)
        try_beam(rounder, &rounder->relaxed->point, PASSES[i], NULL);
}

/* The relaxation's horizon may be too short for any sequence, or longer than switching makes worth while. So
 * this tries ever more different ones, to one side, while their relaxations promise better. */
static void try_other_horizons(Rounder *rounder, bool longer) {
    static const double STRETCHES[] = {1.03, 1.1, 1.2, 1.4, 1.7, 2, 2.5};
    NlpPoint other = nlp_point_create(rounder->search->arena, rounder->shooting->program, NULL);
    for (int i = 0; i < COUNT_OF(STRETCHES) && !is_done(rounder); i++) {
        nlp_point_copy(&rounder->relaxed->point, &rounder->trial.point);
        rounder->stretch = longer ? STRETCHES[i] : 1 / STRETCHES[i];
        if (!solve_trial(rounder, stretch_time) ||
            (rounder->merit.violation == 0 && rounder->trial.outcome.cost >= rounder->merit.cost))
            return;
        nlp_point_copy(&rounder->trial.point, &other);
        try_beam(rounder, &other, PASSES[1], NULL);
    }
}

/* By the end, most of a beam's plans differ only in their distant past. Following the best plan for ever
 * longer leaves the whole width to the rest. */
static void redo_tails(Rounder *rounder) {
    Sequence *sequence = rounder->sequence;
    for (int tail = sequence->steps * 3 / 4;
         tail > SHORTEST_TAIL && isfinite(rounder->merit.cost) && !is_done(rounder); tail /= 2) {
        sequence_keep(sequence, rounder->shooting, rounder->best.point.w);
        sequence->until = sequence->times[sequence->steps - tail];
        try_beam(rounder, &rounder->relaxed->point, PASSES[0], sequence);
    }
}

/* Several controls share a beam's width. This gives each in turn the whole of it, while the others follow the
 * best plan. */
static void redo_controls(Rounder *rounder) {
    const Shooting *shooting = rounder->shooting;
    Sequence *sequence = rounder->sequence;
    const Variable *first = values_find(shooting->scenario->system);
    bool several = false;
    for (int i = shooting->program->controls - 1;
         i >= 0 && isfinite(rounder->merit.cost) && !is_done(rounder); i--) {
        if (control_of(shooting, i)->value_count == 0 || (control_of(shooting, i) == first && !several))
            continue;
        several = true;
        sequence_keep(sequence, shooting, rounder->best.point.w);
        row_fill(sequence->controls + (size_t)i * sequence->steps, sequence->steps, NAN);
        try_beam(rounder, &rounder->relaxed->point, PASSES[0], sequence);
    }
}

static bool has_dwell(const Shooting *shooting) {
    bool found = false;
    for (int i = 0; i < shooting->program->controls; i++)
        found |= control_of(shooting, i)->min_dwell > 0;
    return found;
}

/* For a plan that breaks a limit; and where so many steps have left too few plans to cover a dwell time. */
static void run_wider(void *context) {
    Rounder *rounder = context;
    if (rounder->merit.violation > 0)
        run_passes(rounder);
    else if (has_dwell(rounder->shooting) && rounder->width <= EFFORTS[EFFORT_PLAN].widest / 2)
        try_beam(rounder, &rounder->relaxed->point, PASSES[1], NULL);
}

/* A plan that beats the relaxation shows that to have been a local minimum, and is a start for a better one.
 */
static void relax_again(Rounder *rounder) {
    const double bound = rounder->relaxed->outcome.cost;
    if (rounder->merit.violation > 0 || rounder->merit.cost >= bound - CLOSE_ENOUGH * fabs(bound))
        return;
    nlp_point_copy(&rounder->best.point, &rounder->trial.point);
    if (!solve_trial(rounder, NULL) || rounder->trial.outcome.cost >= bound)
        return;
    Candidate *better = COPY(rounder->search->arena, Candidate, &rounder->trial, 1);
    better->point = nlp_point_create(rounder->search->arena, rounder->shooting->program, NULL);
    nlp_point_copy(&rounder->trial.point, &better->point);
    rounder->relaxed = better;
    run_passes(rounder);
}

/* What only a plan has the time for. */
static void search_further(Rounder *rounder) {
    relax_again(rounder);
    for (int side = 0; side < 2 && has_free_time(rounder->shooting); side++)
        try_other_horizons(rounder, side == 0);
    rounder->width *= WIDENING;
    if (!is_done(rounder))
        footprint_attempt(rounder->search->arena, run_wider, rounder);
    rounder->width /= WIDENING;
    redo_tails(rounder);
    redo_controls(rounder);
    /* A completed plan has costates of its own, which know what its sequence has left to the other choices.
     */
    for (int i = 0; i < MOST_REFITS && nlp_is_solved(rounder->best.outcome.status) && !is_done(rounder); i++)
        if (!try_beam(rounder, &rounder->best.point, PASSES[0], NULL))
            break;
    relax_again(rounder);
}

RoundingResult rounding_find(Search *search, const Candidate *relaxed, Rounding rounding, double *w) {
    const RoundingEffort effort = rounding.effort;
    const ArenaMark mark = arena_mark(search->arena);
    Rounder rounder = create(search->arena, search->shooting);
    rounder.search = search;
    rounder.held = rounding.held;
    rounder.sequence = rounding.sequence;
    rounder.relaxed = relaxed;
    rounder.width = choose_width(search->shooting, effort, search->shooting->program->stages);
    rounder.passes = EFFORTS[effort].passes;
    rounder.trial.solver = relaxed->solver;
    if (rounding.sequence->until > -INFINITY) /* so that a plan which kept the limits is not lost */
        try_beam(&rounder, &relaxed->point, PASSES[0], rounding.sequence);
    run_passes(&rounder);
    if (effort == EFFORT_PLAN)
        search_further(&rounder);
    if (rounding.lower_bound)
        *rounding.lower_bound = rounder.relaxed->outcome.cost;
    const bool found = isfinite(rounder.merit.cost);
    if (found) {
        row_copy(w, rounder.best.point.w, (size_t)rounder.best.point.variable_count);
        sequence_keep(rounding.sequence, search->shooting, w);
    }
    arena_rewind(search->arena, mark);
    return !found ? ROUNDING_NONE : rounder.merit.violation > 0 ? ROUNDING_BROKEN : ROUNDING_KEPT;
}
