#include "planner/integration.h"

#include "base/capacity.h"
#include "base/footprint.h"
#include "planner/attempt.h"
#include "search/search.h"
#include "transcribe/builder.h"

enum { MOST_RETRIES = 2 }; /* each has up to eight times the substeps */
/* Round choices: a stiffness for which RK4 takes 16 substeps, and the factor by which a step must change it.
 */
static const double STIFF = 32, NONLINEAR = 4;

/* Collocation has a stage per substep. */
static int most_substeps(const Planner *planner) {
    return METHODS[planner->request->method].collocation
               ? min_int(MAX_SUBSTEPS,
                         MAX_STEPS / planner->scenario.steps / planner->now.shooting->piece_count)
               : MAX_SUBSTEPS;
}

/* The error falls as a power of the substeps: the integrator's order, but at most 2 across a kink. */
static int more_substeps(const Planner *planner, double shortfall, double order) {
    const Shooting *shooting = planner->now.shooting;
    const double most_growth = shooting->integrator->order < 4 ? 64 : 8;
    const double wanted = ceil(shooting->substeps * lesser(pow(1.5 * shortfall, 1 / order), most_growth));
    return (int)lesser(wanted, most_substeps(planner));
}

static bool may_add_substeps(const Planner *planner) {
    const Shooting *shooting = planner->now.shooting;
    return planner->request->substeps == 0 && !shooting->ode.discrete &&
           shooting->substeps < most_substeps(planner) && attempt_has_budget(planner);
}

static IntegratorChoice present_choice(const Planner *planner) {
    return (IntegratorChoice){planner->integrator, planner->now.shooting->substeps};
}

static void integrate_by(Planner *planner, IntegratorChoice choice) {
    if (choice.integrator != planner->integrator)
        planner->now.shooting->integrator = &INTEGRATORS[planner->integrator = choice.integrator];
    arena_rewind(planner->now.finer, (ArenaMark){0});
    builder_set_substeps(planner->now.finer, planner->now.shooting, choice.substeps);
}

double integration_choose(Planner *planner) {
    const Shooting *shooting = planner->now.shooting;
    const int given = planner->request->substeps;
    if (shooting->integrator->implicit || (given && !planner->choosing))
        return 0;
    const double stiffness = shooting_stiffness(planner->now.checked, shooting, planner->now.best.point.w);
    IntegratorChoice choice = {planner->integrator,
                               integrator_stable_substeps(shooting->integrator, stiffness)};
    if (planner->choosing)
        choice = integrator_choose(shooting->ode, stiffness, given);
    choice.substeps = given ? given : max_int(choice.substeps, shooting->substeps);
    if (choice.integrator != planner->integrator || choice.substeps != shooting->substeps)
        integrate_by(planner, choice);
    return stiffness;
}

bool integration_is_nonlinear(const Planner *planner, double stiffness) {
    const Transcribed *now = &planner->now;
    return stiffness > STIFF &&
           (planner->verdict->was_nonlinear ||
            stiffness >
                NONLINEAR * shooting_stiffness_at_ends(now->checked, now->shooting, now->best.point.w, NULL));
}

/* A plan may be stiffer than its guess was. */
static bool has_turned_stiff(const Planner *planner) {
    const Transcribed *now = &planner->now;
    return attempt_may_turn_implicit(planner) &&
           attempt_calls_for_radau(planner,
                                   check_stiffness(now->checked, now->shooting, now->w, &now->check));
}

static IntegratorChoice first_radau(const Planner *planner) {
    return (IntegratorChoice){INTEGRATOR_RADAU, max_int(planner->request->substeps, 1)};
}

void integration_find_optimum(Planner *planner) {
    Search *search = &planner->search;
    const ArenaMark mark = arena_mark(search->arena);
    for (int retries = 0;;) {
        planner->first_solve = true;
        if (planner->request->start > 0)
            attempt_search_briefly(planner);
        else
            attempt_search(planner);
        attempt_check(planner, true);
        const NlpStatus status = planner->now.best.outcome.status;
        const bool misled =
            !nlp_is_solved(status) && !(planner->now.check.integration_error <= MISLEADING_ERROR);
        const bool stiff =
            planner->stiffened || (misled && attempt_has_budget(planner) && has_turned_stiff(planner));
        const bool undefined = status == NLP_UNDEFINED && !isfinite(planner->now.check.mismatch.fraction);
        if (!stiff && (!misled || undefined || retries++ == MOST_RETRIES || !may_add_substeps(planner)))
            return;
        arena_rewind(search->arena, mark);
        planner->indirect_result = (IndirectResult){0};
        planner->stiffened = false;
        integrate_by(planner,
                     stiff ? first_radau(planner)
                           : (IntegratorChoice){planner->integrator, more_substeps(planner, INFINITY, 4)});
        if (stiff) /* an unstable integration says nothing of the scales */
            row_fill(planner->now.shooting->program->first_scales,
                     planner->now.shooting->step->shape.variables, 0);
        planner->now.best = attempt_first_guess(planner);
    }
}

static void solve_finer(void *context) {
    Planner *planner = context;
    const bool misleading = !(planner->now.check.integration_error <= MISLEADING_ERROR);
    planner->now.best.point.warm &= planner->now.check.integration_error < 1; /* or its scales are no guide */
    integrate_by(planner, planner->next);
    attempt_search(planner);
    attempt_check(planner, misleading);
}

/* False, with the integration as it was, if that does not fit in memory. */
static bool try_finer(Planner *planner, IntegratorChoice choice) {
    const IntegratorChoice before = present_choice(planner);
    const Candidate coarse = planner->now.best;
    planner->next = choice;
    if (footprint_attempt(planner->search.arena, solve_finer, planner))
        return true;
    planner->search.lacked_memory = true;
    planner->now.best = coarse;
    integrate_by(planner, before);
    attempt_check(planner, true);
    return false;
}

bool integration_refine(Planner *planner, double *order) {
    const double shortfall = check_shortfall(&planner->now.check), before = planner->now.shooting->substeps;
    const IntegratorType *integrator = planner->now.shooting->integrator;
    if (shortfall <= 1 || !(planner->now.check.defect.fraction <= CHECK_STEP_ERROR) ||
        !may_add_substeps(planner))
        return false;
    planner->now.best.point.mu = lesser(square(shortfall * CHECK_STEP_ERROR), 1e-2);
    /* Radau's errors are mostly in fast modes, which die away and hardly move the optimum. */
    if (planner->integrator == INTEGRATOR_RADAU)
        planner->now.best.point.mu =
            clamp(square(planner->now.check.cost_error), DEFAULT_TOLERANCE / 10, planner->now.best.point.mu);
    const IntegratorChoice finer = {planner->integrator, more_substeps(planner, shortfall, *order)};
    if (!try_finer(planner, has_turned_stiff(planner) ? first_radau(planner) : finer))
        return false;
    const double seen =
        log(shortfall / check_shortfall(&planner->now.check)) / log(planner->now.shooting->substeps / before);
    const double best_order = planner->now.shooting->integrator->order;
    *order = planner->now.shooting->integrator == integrator
                 ? clamp(given_or(seen, 2), lesser(2, best_order), best_order)
                 : best_order;
    return true;
}
