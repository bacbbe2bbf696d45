#include "mpc/replanner.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "interior/interior.h"
#include "nlp/quadratic.h"
#include "nlp/scaling.h"
#include "search/explain.h"
#include "transcribe/guess.h"

/* As shares of a scale: how far from a remembered plan a state may be for a warm start, and for one
 * linearisation to be trusted; and how far off its equations a plan that was cut short may be, to be
 * followed. */
static const double NEAR = 0.5, LINEAR = 0.2, USABLE = 1e-2;
static const double WARM_MU = 1e-6, QUICK_TOLERANCE = 1e-5, QUICK_VIOLATION = 1e-4;
enum { QUICK_ITERATIONS = 30, WARM_ITERATIONS = 60, SPARE_BYTES = 64 << 10 };

static void lay_out(Replanner *replanner) {
    Arena *arena = replanner->arena;
    shooting_lay_out(arena, replanner->shooting);
    Program *program = replanner->shooting->program;
    program->least_scales = replanner->least_scales;
    Nlp *nlp = nlp_create(arena, program, NULL);
    replanner->point = nlp_point_create(arena, program, NULL);
    for (int i = 0; i < 2; i++)
        replanner->memories[i] = memory_create(arena, program);
    if (replanner->quick_step) {
        replanner->quick_program = *program;
        replanner->quick_program.terms[TERM_STEP].map = replanner->quick_step;
        replanner->quick_nlp = nlp_create(arena, &replanner->quick_program, NULL);
        replanner->quick_nlp->qp = quadratic_create(arena, program);
    }

    /* Room for a solve, measured by a dry run; and for checking and explaining it, which take less than
     * that and a few passes over the system's graph. */
    const ArenaMark mark = arena_mark(arena);
    const size_t before = arena_used(arena),
                 graph = (size_t)replanner->shooting->scenario->system->graph->nodes.count;
    interior_dry_run(arena, nlp);
    const size_t room = arena_used(arena) - before + 4 * graph * sizeof(double) + SPARE_BYTES;
    arena_rewind(arena, mark);
    arena_keep_room(arena, room);
    replanner->nlp = nlp;
}

void replanner_init(Replanner *replanner, Arena *arena, Shooting *shooting, const TrialPlan *trial,
                    bool realtime, NlpOptions options) {
    *replanner = (Replanner){.arena = arena_create_child(arena),
                             .shooting = shooting,
                             .quick_step = realtime ? shooting_gauss_newton_step(arena, shooting) : NULL,
                             .adaptive = realtime ? NULL : check_prepare(arena, shooting),
                             .options = options,
                             .least_scales = NEW(arena, double, shooting->ode.states),
                             .usual_cost = trial->cost};
    memcpy(replanner->least_scales, trial->scales,
           (size_t)shooting->scenario->system->spec.state_count * sizeof(double));
    lay_out(replanner);
}

void replanner_forget(Replanner *replanner) {
    replanner->memories[0].state = replanner->memories[1].state = MEMORY_EMPTY;
}

void replanner_prepare(Replanner *replanner) {
    if (replanner->nlp && limits_are_current(replanner->shooting)) {
        limits_set_bounds(replanner->shooting);
        return;
    }
    replanner->nlp = NULL; /* in case memory runs out */
    arena_rewind(replanner->arena, (ArenaMark){0});
    lay_out(replanner);
}

static double steps_since(const Replanner *replanner, const Memory *memory, double time) {
    const double steps = (time - memory->time) / replanner->shooting->duration;
    return fabs(steps - rint(steps)) < 1e-6 ? rint(steps) : steps;
}

static bool is_current(const Replanner *replanner, const Memory *memory, double time) {
    return memory->state != MEMORY_EMPTY &&
           steps_since(replanner, memory, time) < replanner->shooting->program->stages + 1;
}

static double surprise(const Replanner *replanner, const Memory *memory, double time) {
    const Scenario *scenario = replanner->shooting->scenario;
    if (!is_current(replanner, memory, time))
        return INFINITY;
    return memory_surprise(memory, replanner->shooting->program, scenario->initial,
                           scenario->system->spec.state_count, steps_since(replanner, memory, time));
}

static void recall(Replanner *replanner, const Memory *memory, Nlp *nlp, double time) {
    const Program *program = nlp->program;
    NlpPoint *point = &replanner->point;
    memcpy(program->scale, memory->scales, (size_t)program->variable_count * sizeof(double));
    nlp_take_cost_scale(nlp, replanner->elastic_scale = memory->elastic_scale);
    nlp_take_bounds(nlp);
    memory_shift(memory, nlp, steps_since(replanner, memory, time), point);
    nlp_clamp(nlp, point->w);
    point->warm = true;
    point->mu = greater(memory->state == MEMORY_UNFINISHED ? memory->point.mu : 0, WARM_MU);
}

static void remember(Replanner *replanner, int index, bool solved, double time) {
    Memory *memory = &replanner->memories[replanner->latest = index];
    const NlpPoint spare = memory->point;
    memory->point = replanner->point;
    replanner->point = spare;
    memory->state = solved ? MEMORY_SOLVED : MEMORY_UNFINISHED;
    memory->time = time;
    memory->elastic_scale = replanner->elastic_scale;
    const Program *program = replanner->shooting->program;
    memcpy(memory->scales, program->scale, (size_t)program->variable_count * sizeof(double));
}

static NlpOutcome solve(Replanner *replanner, Nlp *nlp, int iterations, bool impatient, Replan *replan) {
    NlpOptions options = replanner->options;
    options.max_iterations = iterations;
    options.fail_fast = impatient;
    options.tolerance = nlp->qp ? QUICK_TOLERANCE : options.tolerance;
    nlp->growth = 1;
    const ArenaMark mark = arena_mark(replanner->arena);
    const NlpOutcome outcome = interior_solve(replanner->arena, nlp, &options, &replanner->point);
    arena_rewind(replanner->arena, mark);
    replan->iterations += outcome.iterations;
    /* A new set point can raise the cost, and with it what limits are worth. */
    if (outcome.status == NLP_CONVERGED)
        replanner->elastic_scale =
            greater(nlp->cost_magnitude / nlp->program->stages, replanner->elastic_scale);
    return outcome;
}

/* Whether the QP was solved, by a step short enough for its model to hold. */
static bool solve_quick(Replanner *replanner, Replan *replan) {
    Nlp *nlp = replanner->quick_nlp;
    nlp->qp->ready = false;
    return solve(replanner, nlp, QUICK_ITERATIONS, true, replan).status == NLP_CONVERGED &&
           quadratic_step_norm(nlp) <= NEAR;
}

/* Unlike a plan's, a controller's tolerances do not follow its cost down as that nears zero. */
static void scale(Replanner *replanner) {
    const double estimate = scaling_estimate(replanner->arena, replanner->nlp, replanner->point.w);
    replanner->point.cost_scale = clamp(100 * replanner->usual_cost, 1e-4 * estimate, estimate);
    replanner->elastic_scale = greater(estimate, replanner->usual_cost);
    nlp_take_cost_scale(replanner->nlp, replanner->elastic_scale);
}

static bool is_over(const Replanner *replanner, NlpOutcome outcome) {
    return outcome.status == NLP_CONVERGED || monitor_stopped(replanner->options.monitor);
}

/* From straight lines, then from a run of the model; a nudge takes it off any ridge. */
static NlpOutcome solve_cold(Replanner *replanner, Replan *replan) {
    const Shooting *shooting = replanner->shooting;
    NlpPoint *point = &replanner->point;
    NlpOutcome outcome = {.status = NLP_STALLED};
    Random random = {0};
    memset(shooting->program->first_scales, 0, (size_t)shooting->step->shape.variables * sizeof(double));
    replan->cold = true;
    for (int attempt = 0; attempt < 3 && (attempt == 0 || !is_over(replanner, outcome)); attempt++) {
        guess_lines(shooting, &(PlanSeries){0}, point->w);
        if (attempt > 0)
            guess_perturb(shooting, 0.05, &random, point->w);
        if (attempt == 1)
            guess_roll_out(replanner->arena, shooting, point->w);
        point->warm = false;
        point->mu = 0;
        scale(replanner);
        outcome = solve(replanner, replanner->nlp, replanner->options.max_iterations, attempt < 2, replan);
    }
    return outcome;
}

static void conclude(Replan *replan, PlanStatus status, const char *reason) {
    replan->status = status;
    snprintf(replan->reason, sizeof replan->reason, "%s", reason);
}

/* Whether some limit that should hold has given way by more than this share of its scale. */
static bool has_given_way(const Replanner *replanner, const double *w, double share) {
    const Nlp *nlp = replanner->nlp;
    const SlackGroup excess = nlp->slacks[1];
    for (int t = TERM_PATH; t < TERM_COUNT && excess.count > 0; t++) {
        const Term *term = &nlp->program->terms[t];
        for (int i = 0; i < term->constraints; i++) {
            const double *over = w + excess.variable + term_row(term, i) - excess.constraint,
                         *under = over + excess.count;
            const double allowed = share * nlp->program->scale[program_value_row(nlp->program, term, i)];
            for (int k = 0; k < term->nodes && limit_is_binding(&replanner->shooting->limits[t].items[i]);
                 k++)
                if (fabs(over[k] - under[k]) > allowed)
                    return true;
        }
    }
    return false;
}

/* `fine` for a plan that was solved to the end, and is to be checked as any plan is. */
static void judge_solution(const Replanner *replanner, const NlpPoint *point, bool fine, Replan *replan) {
    const bool gave_way = has_given_way(replanner, point->w, fine ? CHECK_STEP_ERROR : QUICK_VIOLATION);
    replan->status = fine ? PLAN_OPTIMAL : PLAN_APPROXIMATE;
    if (!fine && !gave_way)
        return;
    const Check check = check_solution(replanner->arena, replanner->shooting,
                                       gave_way ? NULL : replanner->adaptive, point->w, point);
    const Scene scene = {replanner->arena, replanner->shooting, point->w, &check};
    if (gave_way && isnan(check.violation.share)) /* the deadline cut the check short */
        conclude(replan, PLAN_INFEASIBLE, "a limit had to give way");
    else if (gave_way)
        conclude(replan, PLAN_INFEASIBLE,
                 arena_printf(scene.arena, "a limit had to give way: %s", explain_broken_limit(scene)));
    else if (check_shortfall(&check) > 1 && monitor_stopped(replanner->options.monitor))
        conclude(replan, PLAN_TIME_LIMIT,
                 "the plan was found, but the deadline passed before it was checked");
    else if (check_shortfall(&check) > 1)
        conclude(replan, PLAN_INACCURATE, explain_inaccuracy(scene, "give the controller more substeps"));
}

static void judge_failure(const Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    if (monitor_stopped(replanner->options.monitor)) {
        conclude(
            replan, PLAN_TIME_LIMIT,
            arena_printf(replanner->arena, "the deadline passed after %d iterations", replan->iterations));
        return;
    }
    const NlpPoint *point = &replanner->point;
    const Check check = check_solution(replanner->arena, replanner->shooting, NULL, point->w, point);
    const PlanStatus status = outcome.status == NLP_ITERATION_LIMIT ? PLAN_ITERATION_LIMIT
                              : outcome.status == NLP_INFEASIBLE    ? PLAN_INFEASIBLE
                                                                    : PLAN_DIVERGED;
    conclude(replan, status,
             explain_failure((Scene){replanner->arena, replanner->shooting, point->w, &check}, status,
                             outcome.status, replan->iterations));
}

/* Work that was cut short is carried on at the next step. Until then, it is followed if it is nearly a plan,
 * and otherwise the last real plan is. */
static void fall_back(Replanner *replanner, NlpOutcome outcome, double time, Replan *replan) {
    const Memory *memories = replanner->memories;
    const int good =
        memories[replanner->latest].state == MEMORY_SOLVED ? replanner->latest : !replanner->latest;
    const bool has_good =
        memories[good].state == MEMORY_SOLVED && is_current(replanner, &memories[good], time);
    const bool cut_short = outcome.status == NLP_STOPPED || outcome.status == NLP_ITERATION_LIMIT;
    if (cut_short && outcome.iterations > 0) {
        remember(replanner, !good, false, time);
        replan->w = memories[!good].point.w;
    }
    if (has_good && !(replan->w && outcome.violation <= USABLE)) {
        memory_shift(&memories[good], replanner->nlp, steps_since(replanner, &memories[good], time),
                     &replanner->point);
        replan->w = replanner->point.w;
    }
}

static void replan_from(Replanner *replanner, int index, double distance, double time, Replan *replan) {
    const Memory *memory = &replanner->memories[index];
    if (replanner->quick_step && memory->state == MEMORY_SOLVED && distance <= LINEAR) {
        recall(replanner, memory, replanner->quick_nlp, time);
        if (solve_quick(replanner, replan)) {
            remember(replanner, index, true, time);
            judge_solution(replanner, &memory->point, false, replan);
            replan->w = memory->point.w;
            return;
        }
    }
    NlpOutcome outcome = {.status = NLP_STALLED};
    if (distance <= NEAR) {
        recall(replanner, memory, replanner->nlp, time);
        outcome = solve(replanner, replanner->nlp, WARM_ITERATIONS, false, replan);
    }
    if (distance > NEAR || !is_over(replanner, outcome)) {
        outcome = solve_cold(replanner, replan);
        index = !replanner->latest;
    }
    if (outcome.status != NLP_CONVERGED) {
        judge_failure(replanner, outcome, replan);
        fall_back(replanner, outcome, time, replan);
        return;
    }
    remember(replanner, index, true, time);
    judge_solution(replanner, &replanner->memories[index].point, !replanner->quick_step, replan);
    replan->w = replanner->memories[index].point.w;
}

void replanner_solve(Replanner *replanner, double time, Replan *replan) {
    const ArenaMark mark = arena_mark(replanner->arena);
    *replan = (Replan){0};
    const int latest = replanner->latest;
    const double distance = surprise(replanner, &replanner->memories[latest], time);
    const double other =
        distance <= LINEAR ? INFINITY : surprise(replanner, &replanner->memories[!latest], time);
    replan_from(replanner, other < distance ? !latest : latest, lesser(other, distance), time, replan);
    arena_rewind(replanner->arena, mark);
}
