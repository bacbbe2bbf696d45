#include "search/search.h"

#include <string.h>

#include "base/footprint.h"
#include "kinks/kinks.h"
#include "search/moves.h"
#include "search/smoothing.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* Any one attempt may take this many iterations, or more. Solves that succeed mostly take 10 to 60. */
enum { PATIENCE = 300, BRIEF = PATIENCE / 3 };
/* A solve that was still not convex after so many iterations has wandered far from its guess, as it does when
 * that breaks an invariant such as a rod's length, and may have ended in any minimum. A round choice. */
enum { WANDERING = 25 };
enum { MOST_ESCAPES = 3 }; /* a random move leaves a ridge at least half the time */
/* Of a variable's scale: a move that stays in the same basin, and one that need not. */
static const double NUDGE = 0.05, DETOUR = 0.25;
static const double MET = 1e-6; /* a scaled violation that the check would pass */
static const double CLOSEST_WEIGHT =
    100; /* of a scaled violation: well above the first barrier, which is 1 */

/* Each round frees the controls that the last one made worth moving; a chain of more is rare. */
enum { MOST_IMPROVEMENTS = 8 };
static const double MOVED_MU = 1e-4; /* a barrier that does not push a moved control back */
enum { POLISH = 3 };     /* iterations; off its kinks, a rounded solution is one Newton step away */
enum { NARROWING = 25 }; /* iterations for one width of the kinks; past them, a shorter step is quicker */
/* A solve copes with a free horizon that is out by about this factor. Its powers are tried, up to the last.
 */
static const double HORIZON_FACTOR = 8;
enum { HORIZON_POWERS = 6 };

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
        Candidate nudged = restart(search, candidate->point.w, candidate->solver);
        guess_perturb(search->shooting, NUDGE, &search->random, nudged.point.w);
        solve(search, &nudged, PATIENT);
        const double noise = cost_noise(search, candidate);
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

    NlpOutcome outcome = run(search, soft, &elasticity, best->solver, PATIENT, &point);
    if (outcome.status == NLP_STALLED &&
        best->solver == SOLVER_IPOPT) /* as 3.14 does just short of the end */
        outcome = run(search, soft, &elasticity, SOLVER_RICCATI, PATIENT, &point);
    if (outcome.status == NLP_CONVERGED && outcome.cost <= MET * CLOSEST_WEIGHT)
        try_from(search, best, point.w, best->solver, PATIENT);
    else if (outcome.status == NLP_CONVERGED && !search->seems_feasible)
        *best = (Candidate){.point = point,
                            .outcome = {.status = NLP_INFEASIBLE},
                            .solver = best->solver,
                            .relaxed = soft,
                            .shelved = best->point};
}

typedef struct {
    const double *now, *first;
} SavedScales;

/* A cold solve scales the program for itself, and a solution that outlasts it needs its own scales back. */
static SavedScales save_scales(const Search *search) {
    const Program *program = search->shooting->program;
    return (SavedScales){
        COPY(search->arena, double, program->scale, program->variable_count),
        COPY(search->arena, double, program->first_scales, program->states + program->controls)};
}

static void restore_scales(const Search *search, SavedScales saved) {
    const Program *program = search->shooting->program;
    memcpy(program->scale, saved.now, (size_t)program->variable_count * sizeof(double));
    memcpy(program->first_scales, saved.first,
           (size_t)(program->states + program->controls) * sizeof(double));
}

/* A brief solve from elsewhere, which leaves a solution as it was unless it finds a better. */
static void try_aside(Search *search, Candidate *best, const double *start, Persistence persistence) {
    const int allowed = limit_budget(search, BRIEF);
    const SavedScales scales = save_scales(search);
    const NlpOutcome before = best->outcome;
    try_from(search, best, start, best->solver, persistence);
    if (nlp_is_solved(before.status) && best->outcome.cost == before.cost)
        restore_scales(search, scales);
    search->options.max_iterations = allowed;
}

void search_detour(Search *search, Candidate *best, const double *guess) {
    const ArenaMark mark = arena_mark(search->arena);
    double *aside = COPY(search->arena, double, guess, search->shooting->program->first_value);
    guess_perturb(search->shooting, DETOUR, &search->random, aside);
    try_aside(search, best, aside, best->relaxed ? FAIL_FAST : PATIENT);
    arena_rewind(search->arena, mark);
}

/* States that agree with the controls are often a better start than straight lines. */
static const double *roll_out(Search *search, const double *guess) {
    double *rolled = COPY(search->arena, double, guess, search->shooting->program->first_value);
    guess_perturb(search->shooting, NUDGE, &search->random, rolled);
    guess_roll_out(search->arena, search->shooting, rolled);
    return rolled;
}

static bool is_cheaper(const Search *search, const Candidate *candidate, const Candidate *other) {
    return nlp_is_solved(candidate->outcome.status) &&
           (!nlp_is_solved(other->outcome.status) ||
            candidate->outcome.cost <
                other->outcome.cost - lesser(cost_noise(search, candidate), cost_noise(search, other)));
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
    limit_budget(&search, outer->candidate->point.warm ? NARROWING : PATIENCE);
    Candidate next = restart(&search, outer->candidate->point.w, outer->candidate->solver);
    nlp_point_copy(start, &next.point);
    const bool solved = attempt(&search, &next, PATIENT);
    outer->search->iterations = search.iterations;
    outer->search->seems_feasible = search.seems_feasible;
    if (solved)
        adopt(outer->candidate, &next);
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
    adopt(candidate, rounded);
    const SavedScales scales = save_scales(search);
    const int allowed = limit_budget(search, POLISH);
    rounded->point.mu = 0;
    solve(search, rounded, FAIL_FAST);
    search->options.max_iterations = allowed;
    if (rounded->outcome.status == NLP_CONVERGED && !is_cheaper(search, candidate, rounded))
        adopt(candidate, rounded);
    else
        restore_scales(search, scales);
    return true;
}

/* On a kink, a solve goes round in circles, so it gets only a short try before the kinks are rounded off. One
 * that follows a solution on a kink gets none, nor one that would be blind to a jump. */
static void attempt_kinked(Search *search, Candidate *candidate) {
    Candidate rounded = restart(search, candidate->point.w, candidate->solver);
    const double *start =
        COPY(search->arena, double, candidate->point.w, search->shooting->program->first_value);
    if (candidate->outcome.status == NLP_APPROXIMATE) {
        candidate->outcome.status = NLP_STALLED;
        nlp_point_copy(&candidate->point, &rounded.point);
        if (rounded.point.warm && try_rounded(search, candidate, &rounded))
            return;
    } else if (!search->shooting->scenario->system->has_jumps) {
        const int allowed = limit_budget(search, BRIEF / 2);
        attempt(search, candidate, FAIL_FAST);
        search->options.max_iterations = allowed;
    }
    if (is_settled(search, candidate))
        return;
    copy_trajectory(search, rounded.point.w, start);
    rounded.point.warm = false;
    try_rounded(search, candidate, &rounded);
}

static bool has_kinks(const Search *search, const Candidate *candidate) {
    return search->fallbacks & TRY_SMOOTHING && SOLVERS[candidate->solver].barrier &&
           scenario_has_kinks(search->shooting->scenario);
}

/* From the candidate's point to the minimum that it leads to. */
static void descend(Search *search, Candidate *candidate, Persistence persistence) {
    const ArenaMark mark = arena_mark(search->arena);
    if (has_kinks(search, candidate))
        attempt_kinked(search, candidate);
    else
        attempt(search, candidate, persistence);
    arena_rewind(search->arena, mark);
}

/* The guess, stretched over another horizon. All scales follow from that, so they are estimated afresh. */
static void try_horizon(Search *search, Candidate *best, const double *guess, double horizon,
                        Persistence persistence) {
    const Program *program = search->shooting->program;
    const ArenaMark mark = arena_mark(search->arena);
    const SavedScales scales = save_scales(search);
    Candidate other = restart(search, guess, best->solver);
    guess_set_horizon(search->shooting, horizon, other.point.w);
    row_fill(program->first_scales, program->states + program->controls, 0);
    const int allowed = limit_budget(search, has_kinks(search, &other) ? PATIENCE : BRIEF);
    descend(search, &other, persistence);
    search->options.max_iterations = allowed;
    if (is_cheaper(search, &other, best))
        adopt(best, &other);
    else
        restore_scales(search, scales);
    arena_rewind(search->arena, mark);
}

static void try_other_horizons(Search *search, Candidate *best, const double *guess,
                               Persistence persistence) {
    const Horizon range = search->shooting->scenario->horizon;
    double longer = shooting_horizon(search->shooting, guess), shorter = longer;
    for (int i = 0; i < HORIZON_POWERS; i++) {
        if (longer < range.max && !is_settled(search, best))
            try_horizon(search, best, guess, longer = lesser(longer * HORIZON_FACTOR, range.max),
                        persistence);
        if (shorter > range.min && !is_settled(search, best))
            try_horizon(search, best, guess, shorter = greater(shorter / HORIZON_FACTOR, range.min),
                        persistence);
    }
}

/* A solve that had far to go may have picked up loops or swings on its way. */
static void confirm_horizon(Search *search, Candidate *best, const double *guess) {
    const double found = shooting_horizon(search->shooting, best->point.w),
                 ratio = found / shooting_horizon(search->shooting, guess);
    if (found > 0 && greater(ratio, 1 / ratio) > HORIZON_FACTOR)
        try_horizon(search, best, guess, found, FAIL_FAST);
}

typedef struct {
    Search *search;
    Candidate *best;
    const double *guess;
} LastResort;

static bool run_ipopt(void *context, Error *error) {
    (void)error;
    const LastResort *resort = context;
    try_from(resort->search, resort->best, resort->guess, SOLVER_IPOPT, PATIENT);
    return true;
}

/* If it crashes, what the other attempts found still stands. */
static void try_ipopt(Search *search, Candidate *best, const double *guess) {
    const ArenaMark mark = arena_mark(search->arena);
    Error error;
    if (arena_try(search->arena, run_ipopt, &(LastResort){search, best, guess}, &error))
        return;
    arena_rewind(search->arena, mark);
    if (error.kind != ERROR_CRASHED)
        arena_raise(search->arena, error.kind, "%s", error.message);
    search->ipopt_crash = error;
}

static void recover(Search *search, Candidate *best, const double *guess) {
    const Solver solver = best->solver;
    const double *rolled = roll_out(search, guess);
    try_from(search, best, rolled, solver, FAIL_FAST);
    try_other_horizons(search, best, guess, FAIL_FAST);
    if (!is_settled(search, best) && search->fallbacks & TRY_CLOSEST)
        try_closest(search, best, rolled);
    try_other_horizons(search, best, guess, PATIENT);
    const bool blocked = best->relaxed && search->shooting->constraints.rows[TERM_PATH].count > 0;
    for (int i = 0; blocked && i < SEARCH_DETOURS && !is_settled(search, best); i++)
        search_detour(search, best, guess);
    if (is_settled(search, best) || !SOLVERS[solver].monotone)
        return;

    /* The closest plan is only locally so: it gets a second opinion, but not a long one. */
    const int allowed = best->relaxed ? limit_budget(search, BRIEF) : search->options.max_iterations;
    try_from(search, best, guess, solver, MONOTONE);
    search->options.max_iterations = allowed;
    if (!is_settled(search, best) && !best->relaxed)
        try_from(search, best, rolled, solver, PATIENT);
    if (!is_settled(search, best) && !best->relaxed && search->fallbacks & TRY_IPOPT)
        try_ipopt(search, best, guess);
}

typedef enum { MOVE_FAILED, MOVE_UNDONE, MOVE_KEPT } MoveResult;

static MoveResult try_moved(Search *search, Candidate *best, const double *start) {
    if (is_spent(search))
        return MOVE_FAILED;
    const ArenaMark mark = arena_mark(search->arena);
    const SavedScales scales = save_scales(search);
    Candidate moved = restart(search, start, best->solver);
    moved.point.mu = MOVED_MU;
    descend(search, &moved, PATIENT);
    const bool better = is_cheaper(search, &moved, best) || moved.outcome.status == NLP_UNBOUNDED;
    if (better)
        adopt(best, &moved);
    else
        restore_scales(search, scales);
    arena_rewind(search->arena, mark);
    /* That a solver which is drawn to any stationary point comes back proves nothing. */
    const bool undone = nlp_is_solved(moved.outcome.status) && !SOLVERS[moved.solver].finds_saddles;
    return better ? MOVE_KEPT : undone ? MOVE_UNDONE : MOVE_FAILED;
}

/* Copies `w`, with every control moved by a fraction of its first scale. */
static void shift_controls(const Program *program, const double *w, double fraction, double *shifted) {
    memcpy(shifted, w, (size_t)program->first_value * sizeof(double));
    for (int at = program->states * program->stride; at < program->first_value; at++)
        shifted[at] = clamp(w[at] + fraction * program->first_scales[at / program->stride],
                            program->lower[at], program->upper[at]);
}

/* Whether any of the starts led to a better solution. */
static bool follow_moves(Search *search, Candidate *candidate, BetterStarts starts) {
    if (starts.far && try_moved(search, candidate, starts.far) == MOVE_KEPT)
        return true;
    const MoveResult near = starts.near ? try_moved(search, candidate, starts.near) : MOVE_UNDONE;
    if (near == MOVE_FAILED)
        candidate->outcome.status = NLP_APPROXIMATE;
    if (near == MOVE_KEPT || !starts.flat)
        return near == MOVE_KEPT;
    double *aside = COPY(search->arena, double, candidate->point.w, search->shooting->program->first_value);
    guess_perturb(search->shooting, DETOUR, &search->random, aside);
    if (try_moved(search, candidate, aside) == MOVE_KEPT)
        return true;
    /* A product of odd order, such as u^2*w, falls when all its factors move one way or all the other. */
    bool doubtful = false;
    for (int sign = 1; sign >= -1; sign -= 2) {
        shift_controls(search->shooting->program, candidate->point.w, sign * DETOUR, aside);
        const MoveResult shifted = try_moved(search, candidate, aside);
        if (shifted == MOVE_KEPT)
            return true;
        doubtful |= shifted == MOVE_FAILED;
    }
    if (doubtful)
        candidate->outcome.status = NLP_APPROXIMATE;
    return false;
}

void search_improve(Search *search, Candidate *candidate, bool warm) {
    bool improved = true;
    for (int round = 0; improved && nlp_is_solved(candidate->outcome.status); round++) {
        const ArenaMark mark = arena_mark(search->arena);
        const BetterStarts starts = moves_find(search->arena, search->shooting, &candidate->point, warm);
        if (round == MOST_IMPROVEMENTS && starts.near)
            candidate->outcome.status = NLP_APPROXIMATE;
        improved = round < MOST_IMPROVEMENTS && follow_moves(search, candidate, starts);
        arena_rewind(search->arena, mark);
    }
}

void search_briefly(Search *search, Candidate *candidate) {
    descend(search, candidate, FAIL_FAST);
    search_improve(search, candidate, false);
}

void search_optimum(Search *search, Candidate *candidate, const double *guess) {
    const bool warm = candidate->point.warm || candidate->point.mu > 0;
    const ArenaMark mark = arena_mark(search->arena);
    guess = COPY(search->arena, double, guess ? guess : candidate->point.w,
                 search->shooting->program->first_value);
    search->seems_feasible = false;
    descend(search, candidate, FAIL_FAST);
    if (candidate->outcome.status == NLP_CONVERGED && !warm && candidate->outcome.nonconvex &&
        !is_spent(search))
        try_from(search, candidate, guess, candidate->solver, MONOTONE);
    else if (candidate->outcome.status == NLP_CONVERGED && !warm &&
             candidate->outcome.convex_since > WANDERING && !is_spent(search))
        try_aside(search, candidate, roll_out(search, guess), FAIL_FAST);
    if (warm && !is_settled(search, candidate))
        try_from(search, candidate, guess, candidate->solver, PATIENT);
    if (!is_settled(search, candidate))
        recover(search, candidate, guess);
    if (nlp_is_solved(candidate->outcome.status) && !warm && !is_spent(search))
        confirm_horizon(search, candidate, guess);
    if (search->fallbacks & TRY_MOVES)
        search_improve(search, candidate, warm);
    if (!candidate->relaxed)
        arena_rewind(search->arena, mark);
}
