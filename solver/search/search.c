#include "search/search.h"

#include "search/improve.h"
#include "search/local.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* A solve that was still not convex after so many iterations has wandered far from its guess, as it does when
 * that breaks an invariant such as a rod's length, and may have ended in any minimum. A round choice. */
enum { WANDERING = 25 };
static const double CLOSEST_WEIGHT =
    100; /* of a scaled violation: well above the first barrier, which is 1 */

/* A solve copes with a free horizon that is out by about this factor. Its powers are tried, up to the last.
 */
static const double HORIZON_FACTOR = 8;
enum { HORIZON_POWERS = 6 };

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

static void try_from(Search *search, Candidate *best, const double *start, Solver solver,
                     Persistence persistence) {
    const ArenaMark mark = arena_mark(search->arena);
    Candidate other = local_restart(search, start, solver);
    local_attempt(search, &other, persistence);
    if (is_better(&other, best))
        local_adopt(best, &other);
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
    local_copy_trajectory(search, point.w, start);

    NlpOutcome outcome = local_run(search, soft, &elasticity, best->solver, PATIENT, &point);
    /* Some solvers stall just short of the end, as Ipopt 3.14 does. */
    if (outcome.status == NLP_STALLED && SOLVERS[best->solver].solve != SOLVERS[SOLVER_RICCATI].solve)
        outcome = local_run(search, soft, &elasticity, SOLVER_RICCATI, PATIENT, &point);
    if (outcome.status == NLP_CONVERGED && outcome.cost <= MET * CLOSEST_WEIGHT)
        try_from(search, best, point.w, best->solver, PATIENT);
    else if (outcome.status == NLP_CONVERGED && !search->seems_feasible)
        *best = (Candidate){.point = point,
                            .outcome = {.status = NLP_INFEASIBLE},
                            .solver = best->solver,
                            .relaxed = soft,
                            .spare = best->point};
}

/* A brief solve from elsewhere, which leaves a solution as it was unless it finds a better. */
static void try_aside(Search *search, Candidate *best, const double *start, Persistence persistence) {
    const int allowed = local_limit_budget(search, BRIEF);
    const SavedScales scales = local_save_scales(search);
    const NlpOutcome before = best->outcome;
    try_from(search, best, start, best->solver, persistence);
    if (nlp_is_solved(before.status) && best->outcome.cost == before.cost)
        local_restore_scales(search, scales);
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

/* The guess, stretched over another horizon. All scales follow from that, so they are estimated afresh. */
static void try_horizon(Search *search, Candidate *best, const double *guess, double horizon,
                        Persistence persistence) {
    const Program *program = search->shooting->program;
    const ArenaMark mark = arena_mark(search->arena);
    const SavedScales scales = local_save_scales(search);
    Candidate other = local_restart(search, guess, best->solver);
    guess_set_horizon(search->shooting, horizon, other.point.w);
    row_fill(program->first_scales, program->states + program->controls, 0);
    const int allowed = local_limit_budget(search, local_has_kinks(search, &other) ? PATIENCE : BRIEF);
    local_descend(search, &other, persistence);
    search->options.max_iterations = allowed;
    if (local_is_cheaper(search, &other, best))
        local_adopt(best, &other);
    else
        local_restore_scales(search, scales);
    arena_rewind(search->arena, mark);
}

static void try_other_horizons(Search *search, Candidate *best, const double *guess,
                               Persistence persistence) {
    const Horizon range = search->shooting->scenario->horizon;
    double longer = shooting_horizon(search->shooting, guess), shorter = longer;
    for (int i = 0; i < HORIZON_POWERS; i++) {
        if (longer < range.max && !local_is_settled(search, best))
            try_horizon(search, best, guess, longer = lesser(longer * HORIZON_FACTOR, range.max),
                        persistence);
        if (shorter > range.min && !local_is_settled(search, best))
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
    if (!local_is_settled(search, best) && search->fallbacks & TRY_CLOSEST)
        try_closest(search, best, rolled);
    try_other_horizons(search, best, guess, PATIENT);
    const bool blocked = best->relaxed && search->shooting->constraints.rows[TERM_PATH].count > 0;
    for (int i = 0; blocked && i < SEARCH_DETOURS && !local_is_settled(search, best); i++)
        search_detour(search, best, guess);
    if (local_is_settled(search, best) || !SOLVERS[solver].monotone)
        return;

    /* The closest plan is only locally so: it gets a second opinion, but not a long one. */
    const int allowed = best->relaxed ? local_limit_budget(search, BRIEF) : search->options.max_iterations;
    try_from(search, best, guess, solver, MONOTONE);
    search->options.max_iterations = allowed;
    if (!local_is_settled(search, best) && !best->relaxed)
        try_from(search, best, rolled, solver, PATIENT);
    if (!local_is_settled(search, best) && !best->relaxed && search->fallbacks & TRY_IPOPT)
        try_ipopt(search, best, guess);
}

void search_briefly(Search *search, Candidate *candidate) {
    local_descend(search, candidate, FAIL_FAST);
    search_improve(search, candidate, false);
}

void search_optimum(Search *search, Candidate *candidate, const double *guess) {
    const bool warm = candidate->point.warm || candidate->point.mu > 0;
    const ArenaMark mark = arena_mark(search->arena);
    guess = COPY(search->arena, double, guess ? guess : candidate->point.w,
                 search->shooting->program->first_value);
    search->seems_feasible = false;
    local_descend(search, candidate, FAIL_FAST);
    if (candidate->outcome.status == NLP_CONVERGED && !warm && candidate->outcome.nonconvex &&
        !local_is_spent(search))
        try_from(search, candidate, guess, candidate->solver, MONOTONE);
    else if (candidate->outcome.status == NLP_CONVERGED && !warm &&
             candidate->outcome.convex_since > WANDERING && !local_is_spent(search))
        try_aside(search, candidate, roll_out(search, guess), FAIL_FAST);
    if (warm && !local_is_settled(search, candidate))
        try_from(search, candidate, guess, candidate->solver, PATIENT);
    if (!local_is_settled(search, candidate))
        recover(search, candidate, guess);
    if (nlp_is_solved(candidate->outcome.status) && !warm && !local_is_spent(search))
        confirm_horizon(search, candidate, guess);
    if (search->fallbacks & TRY_MOVES)
        search_improve(search, candidate, warm);
    if (!candidate->relaxed)
        arena_rewind(search->arena, mark);
}
