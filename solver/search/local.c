#include "search/local.h"

#include <string.h>

#include "base/footprint.h"
#include "kinks/kinks.h"
#include "search/smoothing.h"
#include "transcribe/guess.h"

enum { MOST_ESCAPES = 3 }; /* a random move leaves a ridge at least half the time */
enum { POLISH = 3 };       /* iterations; off its kinks, a rounded solution is one Newton step away */
enum { NARROWING = 25 };   /* iterations for one width of the kinks; past them, a shorter step is quicker */

void local_adopt(Candidate *candidate, const Candidate *other) {
    NlpPoint point = candidate->relaxed ? candidate->spare : candidate->point;
    nlp_point_copy(&other->point, &point);
    *candidate = *other;
    candidate->point = point;
}

void local_copy_trajectory(const Search *search, double *to, const double *from) {
    memcpy(to, from, (size_t)search->shooting->program->first_value * sizeof(double));
}

bool local_is_spent(const Search *search) {
    return search->iterations >= search->options.max_iterations || monitor_stopped(search->options.monitor);
}

/* From the progress of one solve to that of the whole search. */
static void report_overall(void *context, const Progress *progress) {
    const Search *search = context;
    const double fraction = (search->start + progress->fraction) / max_int(1, search->starts);
    monitor_report(
        search->options.monitor,
        (Progress){progress->phase, fraction, search->iterations + progress->iteration, progress->objective});
}

typedef struct {
    const Search *search;
    const Shooting *shooting;
    const Elasticity *elasticity;
    NlpSolver *solver;
    const NlpOptions *options;
    NlpPoint *point;
    NlpOutcome outcome;
} SolveCall;

static void run_solver(void *context) {
    SolveCall *call = context;
    const Search *search = call->search;
    Arena *arena = search->arena;
    const ArenaMark mark = arena_mark(arena);
    call->outcome =
        call->elasticity
            ? nlp_solve(arena, call->solver, nlp_create(arena, call->shooting->program, call->elasticity),
                        call->options, call->point)
            : search->solve(search->context, arena, call->shooting, call->solver, call->options, call->point);
    arena_rewind(arena, mark);
}

/* An attempt leaves iterations for the later ones. A patient one may need several times the memory of the
 * first, for restoration or for Ipopt, and just fails without it. */
NlpOutcome local_run(Search *search, const Shooting *shooting, const Elasticity *elasticity, Solver solver,
                     Persistence persistence, NlpPoint *point) {
    NlpOptions options = search->options;
    Monitor watcher;
    if (options.monitor && options.monitor->report) {
        watcher = (Monitor){options.monitor->deadline, options.monitor->cancelled, report_overall, search};
        options.monitor = &watcher;
    }
    options.fail_fast = persistence == FAIL_FAST;
    options.monotone = persistence == MONOTONE;
    const int left = options.max_iterations - search->iterations;
    options.max_iterations = min_int(left, max_int(PATIENCE, left / 3));
    SolveCall call = {search,
                      shooting,
                      elasticity,
                      SOLVERS[solver].solve,
                      &options,
                      point,
                      {.status = NLP_STALLED, .cost = NAN, .violation = NAN}};
    if (persistence == FAIL_FAST)
        run_solver(&call);
    else
        search->lacked_memory |= !footprint_attempt(search->arena, run_solver, &call);
    search->iterations += call.outcome.iterations;
    search->solves++;
    return call.outcome;
}

static void solve(Search *search, Candidate *candidate, Persistence persistence) {
    NlpOutcome *outcome = &candidate->outcome;
    *outcome = local_run(search, search->shooting, NULL, candidate->solver, persistence, &candidate->point);
    search->seems_feasible |= outcome->violation <= MET && outcome->status != NLP_UNDEFINED;
    if (outcome->status == NLP_INFEASIBLE && search->seems_feasible)
        outcome->status = NLP_STALLED;
}

Candidate local_restart(const Search *search, const double *w, Solver solver) {
    const Candidate candidate = {nlp_point_create(search->arena, search->shooting->program, NULL),
                                 {.status = NLP_STALLED},
                                 .solver = solver};
    local_copy_trajectory(search, candidate.point.w, w);
    return candidate;
}

int local_limit_budget(Search *search, int iterations) {
    const int allowed = search->options.max_iterations;
    search->options.max_iterations = min_int(allowed, search->iterations + iterations);
    return allowed;
}

static bool is_stationary(const Candidate *candidate) {
    return candidate->outcome.status == NLP_CONVERGED || candidate->outcome.status == NLP_SADDLE;
}

/* Costs that are this close are the same. */
static double cost_noise(const Search *search, const Candidate *candidate) {
    return MET * candidate->point.cost_scale * search->shooting->program->stages;
}

/* A symmetric problem can hold every iterate on a ridge. A nudge slides off it; if it slides back instead,
 * the cost was only flat there. */
static void escape_saddle(Search *search, Candidate *candidate) {
    const bool descends = !SOLVERS[candidate->solver].finds_saddles;
    for (int i = 0; i < MOST_ESCAPES && candidate->outcome.status == NLP_SADDLE; i++) {
        const ArenaMark mark = arena_mark(search->arena);
        Candidate nudged = local_restart(search, candidate->point.w, candidate->solver);
        guess_perturb(search->shooting, NUDGE, &search->random, nudged.point.w);
        solve(search, &nudged, PATIENT);
        const double noise = cost_noise(search, candidate);
        if (descends && is_stationary(&nudged) &&
            fabs(nudged.outcome.cost - candidate->outcome.cost) <= noise)
            nudged.outcome.status = NLP_CONVERGED;
        if (nudged.outcome.status == NLP_UNBOUNDED ||
            (is_stationary(&nudged) && nudged.outcome.cost <= candidate->outcome.cost + noise))
            local_adopt(candidate, &nudged);
        arena_rewind(search->arena, mark);
    }
}

bool local_attempt(Search *search, Candidate *candidate, Persistence persistence) {
    solve(search, candidate, persistence);
    escape_saddle(search, candidate);
    return nlp_is_solved(candidate->outcome.status);
}

bool local_is_settled(const Search *search, const Candidate *best) {
    return nlp_is_solved(best->outcome.status) || best->outcome.status == NLP_UNBOUNDED ||
           local_is_spent(search);
}

bool local_is_cheaper(const Search *search, const Candidate *candidate, const Candidate *other) {
    return nlp_is_solved(candidate->outcome.status) &&
           (!nlp_is_solved(other->outcome.status) ||
            candidate->outcome.cost <
                other->outcome.cost - lesser(cost_noise(search, candidate), cost_noise(search, other)));
}

SavedScales local_save_scales(const Search *search) {
    const Program *program = search->shooting->program;
    return (SavedScales){
        COPY(search->arena, double, program->scale, program->variable_count),
        COPY(search->arena, double, program->first_scales, program->states + program->controls)};
}

void local_restore_scales(const Search *search, SavedScales saved) {
    const Program *program = search->shooting->program;
    memcpy(program->scale, saved.now, (size_t)program->variable_count * sizeof(double));
    memcpy(program->first_scales, saved.first,
           (size_t)(program->states + program->controls) * sizeof(double));
}

typedef struct {
    Search *search;
    Candidate *candidate;
} SmoothedSearch;

static bool solve_smoothed(void *context, const Shooting *smoothed, const NlpPoint *start, double tolerance) {
    const SmoothedSearch *outer = context;
    Search search = *outer->search;
    search.shooting = smoothed;
    search.options.tolerance = greater(tolerance, search.options.tolerance);
    local_limit_budget(&search, outer->candidate->point.warm ? NARROWING : PATIENCE);
    Candidate next = local_restart(&search, outer->candidate->point.w, outer->candidate->solver);
    nlp_point_copy(start, &next.point);
    const bool solved = local_attempt(&search, &next, PATIENT);
    outer->search->iterations = search.iterations;
    outer->search->seems_feasible = search.seems_feasible;
    if (solved)
        local_adopt(outer->candidate, &next);
    return solved;
}

/* Rounds off the kinks, starting from `rounded`. The solution may turn out to lie on none, and then it is
 * made exact. */
static bool try_rounded(Search *search, Candidate *candidate, Candidate *rounded) {
    if (!smoothing_solve(search->arena, search->shooting, &rounded->point, solve_smoothed,
                         &(SmoothedSearch){search, rounded}))
        return false;
    rounded->outcome.status = NLP_APPROXIMATE;
    rounded->outcome.nonconvex = false;
    local_adopt(candidate, rounded);
    const SavedScales scales = local_save_scales(search);
    const int allowed = local_limit_budget(search, POLISH);
    rounded->point.mu = 0;
    solve(search, rounded, FAIL_FAST);
    search->options.max_iterations = allowed;
    if (rounded->outcome.status == NLP_CONVERGED && !local_is_cheaper(search, candidate, rounded))
        local_adopt(candidate, rounded);
    else
        local_restore_scales(search, scales);
    return true;
}

/* On a kink, a solve goes round in circles, so it gets only a short try before the kinks are rounded off. One
 * that follows a solution on a kink gets none, nor one that would be blind to a jump. */
static void attempt_kinked(Search *search, Candidate *candidate) {
    Candidate rounded = local_restart(search, candidate->point.w, candidate->solver);
    const double *start =
        COPY(search->arena, double, candidate->point.w, search->shooting->program->first_value);
    if (candidate->outcome.status == NLP_APPROXIMATE) {
        candidate->outcome.status = NLP_STALLED;
        nlp_point_copy(&candidate->point, &rounded.point);
        if (rounded.point.warm && try_rounded(search, candidate, &rounded))
            return;
    } else if (!search->shooting->scenario->system->has_jumps) {
        const int allowed = local_limit_budget(search, BRIEF / 2);
        local_attempt(search, candidate, FAIL_FAST);
        search->options.max_iterations = allowed;
    }
    if (local_is_settled(search, candidate))
        return;
    local_copy_trajectory(search, rounded.point.w, start);
    rounded.point.warm = false;
    try_rounded(search, candidate, &rounded);
}

bool local_has_kinks(const Search *search, const Candidate *candidate) {
    return search->fallbacks & TRY_SMOOTHING && SOLVERS[candidate->solver].barrier &&
           scenario_has_kinks(search->shooting->scenario);
}

void local_descend(Search *search, Candidate *candidate, Persistence persistence) {
    const ArenaMark mark = arena_mark(search->arena);
    if (local_has_kinks(search, candidate))
        attempt_kinked(search, candidate);
    else
        local_attempt(search, candidate, persistence);
    arena_rewind(search->arena, mark);
}
