#include "search/search.h"

#include <string.h>

#include "base/footprint.h"
#include "model/kinks.h"
#include "search/smoothing.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* Any one attempt may take this many iterations, or more. Solves that succeed mostly take 10 to 60. */
enum { PATIENCE = 300, BRIEF = PATIENCE / 3 };
/* A random move leaves a ridge, or passes an obstacle, at least half the time. */
enum { MOST_ESCAPES = 3, MOST_DETOURS = 3 };
/* Of a variable's scale: a move that stays in the same basin, and one that need not. */
static const double NUDGE = 0.05, DETOUR = 0.25;
static const double MET = 1e-6; /* a scaled violation that the check would pass */
static const double CLOSEST_WEIGHT =
    100; /* of a scaled violation: well above the first barrier, which is 1 */

typedef enum { FAIL_FAST, PATIENT, MONOTONE } Persistence;

/* Copies another's outcome, so that its memory can be given back. */
static void adopt(Candidate *candidate, const Candidate *other) {
    NlpPoint point = candidate->relaxed ? candidate->shelved : candidate->point;
    nlp_point_copy(&other->point, &point);
    *candidate = *other;
    candidate->point = point;
}

static void copy_trajectory(const Search *search, double *to, const double *from) {
    memcpy(to, from, (size_t)search->shooting->program->first_value * sizeof(double));
}

static bool is_spent(const Search *search) {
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
static NlpOutcome run(Search *search, const Shooting *shooting, const Elasticity *elasticity, Solver solver,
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
        search->cramped |= !footprint_attempt(search->arena, run_solver, &call);
    search->iterations += call.outcome.iterations;
    search->solves++;
    return call.outcome;
}

static void solve(Search *search, Candidate *candidate, Persistence persistence) {
    NlpOutcome *outcome = &candidate->outcome;
    *outcome = run(search, search->shooting, NULL, candidate->solver, persistence, &candidate->point);
    search->seems_feasible |= outcome->violation <= MET && outcome->status != NLP_UNDEFINED;
    if (outcome->status == NLP_INFEASIBLE && search->seems_feasible)
        outcome->status = NLP_STALLED;
}

static Candidate restart(const Search *search, const double *w, Solver solver) {
    const Candidate candidate = {nlp_point_create(search->arena, search->shooting->program, NULL),
                                 {.status = NLP_STALLED},
                                 .solver = solver};
    copy_trajectory(search, candidate.point.w, w);
    return candidate;
}

/* Lowers the budget to so many more iterations, and returns what it was. */
static int limit_budget(Search *search, int iterations) {
    const int allowed = search->options.max_iterations;
    search->options.max_iterations = min_int(allowed, search->iterations + iterations);
    return allowed;
}

static bool is_stationary(const Candidate *candidate) {
    return candidate->outcome.status == NLP_CONVERGED || candidate->outcome.status == NLP_SADDLE;
}

/* A symmetric problem can hold every iterate on a ridge. A nudge slides off it; if it slides back instead,
 * the cost was only flat there. */
static void escape_saddle(Search *search, Candidate *candidate) {
    const bool descends = !SOLVERS[candidate->solver].finds_saddles;
    for (int i = 0; i < MOST_ESCAPES && candidate->outcome.status == NLP_SADDLE; i++) {
        const ArenaMark mark = arena_mark(search->arena);
        Candidate nudged = restart(search, candidate->point.w, candidate->solver);
        guess_perturb(search->shooting, NUDGE, &search->random, nudged.point.w);
        solve(search, &nudged, PATIENT);
        const double noise = MET * candidate->point.cost_scale * search->shooting->program->stages;
        if (descends && is_stationary(&nudged) &&
            fabs(nudged.outcome.cost - candidate->outcome.cost) <= noise)
            nudged.outcome.status = NLP_CONVERGED;
        if (nudged.outcome.status == NLP_UNBOUNDED ||
            (is_stationary(&nudged) && nudged.outcome.cost <= candidate->outcome.cost + noise))
            adopt(candidate, &nudged);
        arena_rewind(search->arena, mark);
    }
}

static bool attempt(Search *search, Candidate *candidate, Persistence persistence) {
    solve(search, candidate, persistence);
    escape_saddle(search, candidate);
    return nlp_is_solved(candidate->outcome.status);
}

/* How much an outcome tells the user. */
static int rank(const Candidate *candidate) {
    static const int RANKS[] = {[NLP_UNDEFINED] = 0,       [NLP_STALLED] = 1,     [NLP_STOPPED] = 2,
                                [NLP_ITERATION_LIMIT] = 2, [NLP_SADDLE] = 3,      [NLP_INFEASIBLE] = 3,
                                [NLP_UNBOUNDED] = 5,       [NLP_APPROXIMATE] = 6, [NLP_CONVERGED] = 7};
    return RANKS[candidate->outcome.status] + (candidate->relaxed != NULL);
}

static bool is_better(const Candidate *candidate, const Candidate *other) {
    return rank(candidate) > rank(other) ||
           (nlp_is_solved(candidate->outcome.status) && candidate->outcome.status == other->outcome.status &&
            candidate->outcome.cost < other->outcome.cost);
}

static bool is_settled(const Search *search, const Candidate *best) {
    return nlp_is_solved(best->outcome.status) || best->outcome.status == NLP_UNBOUNDED || is_spent(search);
}

static void try_from(Search *search, Candidate *best, const double *start, Solver solver,
                     Persistence persistence) {
    const ArenaMark mark = arena_mark(search->arena);
    Candidate other = restart(search, start, solver);
    attempt(search, &other, persistence);
    if (is_better(&other, best))
        adopt(best, &other);
    arena_rewind(search->arena, mark);
}

/* Follows the dynamics and the controls' bounds, and breaks the other limits as little as it can. */
static void try_closest(Search *search, Candidate *best, const double *start) {
    const Shooting *hard = search->shooting;
    Shooting *soft = COPY(search->arena, Shooting, hard, 1);
    builder_lay_out(search->arena, soft, constraints_hard_rows(search->arena, &hard->constraints));
    if (soft->constraints.rows[TERM_PATH].count + soft->constraints.rows[TERM_END].count == 0)
        return;
    soft->program->first_scales = hard->program->first_scales;
    const Elasticity elasticity = {soft->program->terms[TERM_PATH].offset, CLOSEST_WEIGHT};
    NlpPoint point = nlp_point_create(search->arena, soft->program, &elasticity);
    copy_trajectory(search, point.w, start);

    const NlpOutcome outcome = run(search, soft, &elasticity, best->solver, PATIENT, &point);
    if (outcome.status == NLP_CONVERGED && outcome.cost <= MET * CLOSEST_WEIGHT)
        try_from(search, best, point.w, best->solver, PATIENT);
    else if (outcome.status == NLP_CONVERGED && !search->seems_feasible)
        *best = (Candidate){.point = point,
                            .outcome = {.status = NLP_INFEASIBLE},
                            .solver = best->solver,
                            .relaxed = soft,
                            .shelved = best->point};
}

/* Aimed straight at an obstacle, the closest plan stops in front of it, and no small step does better. A
 * start that already lies to one side goes round. */
static void try_detours(Search *search, Candidate *best, const double *guess) {
    for (int i = 0; i < MOST_DETOURS && !is_settled(search, best); i++) {
        const ArenaMark mark = arena_mark(search->arena);
        double *aside = COPY(search->arena, double, guess, search->shooting->program->first_value);
        guess_perturb(search->shooting, DETOUR, &search->random, aside);
        const int allowed = limit_budget(search, BRIEF);
        try_from(search, best, aside, best->solver, FAIL_FAST);
        search->options.max_iterations = allowed;
        arena_rewind(search->arena, mark);
    }
}

static void recover(Search *search, Candidate *best, const double *guess) {
    const Solver solver = best->solver;
    /* States that agree with the controls are often a better start than straight lines. */
    double *rolled = COPY(search->arena, double, guess, search->shooting->program->first_value);
    guess_perturb(search->shooting, NUDGE, &search->random, rolled);
    guess_roll_out(search->arena, search->shooting, rolled);
    try_from(search, best, rolled, solver, FAIL_FAST);
    if (!is_settled(search, best) && search->fallbacks & TRY_CLOSEST)
        try_closest(search, best, rolled);
    if (best->relaxed && search->shooting->constraints.rows[TERM_PATH].count > 0)
        try_detours(search, best, guess);
    if (is_settled(search, best) || !SOLVERS[solver].monotone)
        return;

    /* The closest plan is only locally so: it gets a second opinion, but not a long one. */
    const int allowed = best->relaxed ? limit_budget(search, BRIEF) : search->options.max_iterations;
    try_from(search, best, guess, solver, MONOTONE);
    search->options.max_iterations = allowed;
    if (!is_settled(search, best) && !best->relaxed)
        try_from(search, best, rolled, solver, PATIENT);
    if (!is_settled(search, best) && !best->relaxed && search->fallbacks & TRY_IPOPT)
        try_from(search, best, guess, SOLVER_IPOPT, PATIENT);
}

typedef struct {
    Search *search;
    Candidate *candidate;
} SmoothedSearch;

static bool solve_smoothed(void *context, const Shooting *smoothed, double tolerance) {
    const SmoothedSearch *outer = context;
    Search search = *outer->search;
    search.shooting = smoothed;
    search.options.tolerance = greater(tolerance, search.options.tolerance);
    limit_budget(&search, PATIENCE);
    Candidate next = restart(&search, outer->candidate->point.w, outer->candidate->solver);
    nlp_point_copy(&outer->candidate->point, &next.point);
    solve(&search, &next, PATIENT);
    outer->search->iterations = search.iterations;
    outer->search->seems_feasible = search.seems_feasible;
    if (next.outcome.status == NLP_CONVERGED)
        adopt(outer->candidate, &next);
    return next.outcome.status == NLP_CONVERGED;
}

/* On a kink, a solve goes round in circles, so it gets only a short try before the kinks are rounded off. */
static bool attempt_kinked(Search *search, Candidate *candidate, const double *guess) {
    const int allowed = limit_budget(search, BRIEF);
    const bool found = candidate->outcome.status != NLP_APPROXIMATE && attempt(search, candidate, FAIL_FAST);
    search->options.max_iterations = allowed;
    if (found || is_spent(search))
        return found;
    Candidate rounded = restart(search, guess, candidate->solver);
    if (smoothing_solve(search->arena, search->shooting, &rounded.point, solve_smoothed,
                        &(SmoothedSearch){search, &rounded})) {
        rounded.outcome.status = NLP_APPROXIMATE;
        adopt(candidate, &rounded);
    } else if (candidate->outcome.status == NLP_APPROXIMATE) {
        candidate->outcome.status = NLP_STALLED;
    }
    return false;
}

void search_optimum(Search *search, Candidate *candidate, const double *guess) {
    const bool warm = candidate->point.warm || candidate->point.mu > 0;
    const ArenaMark mark = arena_mark(search->arena);
    guess = COPY(search->arena, double, guess ? guess : candidate->point.w,
                 search->shooting->program->first_value);
    search->seems_feasible = false;
    const bool kinked = search->fallbacks & TRY_SMOOTHING && SOLVERS[candidate->solver].barrier &&
                        system_has_kinks(search->shooting->scenario->system);
    const bool found =
        kinked ? attempt_kinked(search, candidate, guess) : attempt(search, candidate, FAIL_FAST);
    if (found && !warm && candidate->outcome.nonconvex && !is_spent(search))
        try_from(search, candidate, guess, candidate->solver, MONOTONE);
    if (warm && !is_settled(search, candidate))
        try_from(search, candidate, guess, candidate->solver, PATIENT);
    if (!is_settled(search, candidate))
        recover(search, candidate, guess);
    if (!candidate->relaxed)
        arena_rewind(search->arena, mark);
}

static void try_start(Search *search, Candidate *best, const double *guess, Solver solver) {
    const Program *program = search->shooting->program;
    const ArenaMark mark = arena_mark(search->arena);
    const double *scales = COPY(search->arena, double, program->scale, program->variable_count);
    Candidate candidate = restart(search, guess, solver);
    guess_perturb(search->shooting, 1, &search->random, candidate.point.w);
    if (search->start % 2)
        guess_roll_out(search->arena, search->shooting, candidate.point.w);
    if (attempt(search, &candidate, FAIL_FAST) && is_better(&candidate, best))
        adopt(best, &candidate);
    else
        memcpy(program->scale, scales, (size_t)program->variable_count * sizeof(double));
    arena_rewind(search->arena, mark);
}

void search_more_starts(Search *search, Candidate *best, const double *guess, Solver solver) {
    const int allowed = search->options.max_iterations;
    for (int start = 1; start < search->starts && !monitor_stopped(search->options.monitor); start++) {
        search->options.max_iterations = search->iterations + allowed;
        search->start = start;
        try_start(search, best, guess, solver);
    }
    if (search->start > 0) /* each start has its own allowance, and so has what follows */
        search->options.max_iterations = search->iterations + allowed;
}
