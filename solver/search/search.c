#include "search/search.h"

#include <string.h>

#include "base/numbers.h"
#include "model/kinks.h"
#include "search/smoothing.h"
#include "transcribe/guess.h"
#include "transcribe/transcription.h"

enum { PATIENCE = 300 }; /* any one attempt may take this many iterations, or more */
enum { MOST_ESCAPES = 3, MOST_DETOURS = 3 };
static const double NUDGE = 0.05, DETOUR = 0.25, MET = 1e-6, PRICE = 100, CLOSE_MU = 1e-4;

static NlpSolver *const SOLVERS[SOLVER_COUNT] = {[SOLVER_RICCATI] = interior_solve,
                                                 [SOLVER_IPOPT] = ipopt_solve,
                                                 [SOLVER_SQP] = sqp_solve,
                                                 [SOLVER_INEXACT_NEWTON] = inexact_newton_solve,
                                                 [SOLVER_AUGMENTED_LAGRANGIAN] = augmented_lagrangian_solve,
                                                 [SOLVER_EXTRAGRADIENT] = extragradient_solve,
                                                 [SOLVER_AGDA] = agda_solve};

typedef enum { IMPATIENT, PATIENT, STEADY } Manner;

static Candidate create_candidate(const Search *search) {
    return (Candidate){.point = nlp_point_create(search->arena, search->shooting->program, NULL),
                       .status = NLP_STALLED};
}

Candidate search_first_guess(const Search *search) {
    Candidate candidate = create_candidate(search);
    candidate.solver = search->request->solver == SOLVER_AUTO ? SOLVER_RICCATI : search->request->solver;
    guess_lines(search->shooting, &search->request->guess, candidate.point.w);
    if (guess_is_a_plan(search->shooting, &search->request->guess))
        candidate.point.mu = CLOSE_MU;
    return candidate;
}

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
    const double fraction = (search->start + progress->fraction) / max_int(1, search->request->starts);
    monitor_report(
        search->options.monitor,
        (Progress){progress->phase, fraction, search->iterations + progress->iteration, progress->objective});
}

typedef struct {
    Arena *arena;
    const Shooting *shooting;
    const Elasticity *elasticity;
    NlpSolver *solver;
    const NlpOptions *options;
    NlpPoint *point;
    NlpOutcome outcome;
} Solve;

static void run_solver(void *context) {
    Solve *solve = context;
    Arena *arena = solve->arena;
    const ArenaMark mark = arena_mark(arena);
    solve->outcome =
        solve->elasticity
            ? nlp_solve(arena, solve->solver, nlp_create(arena, solve->shooting->program, solve->elasticity),
                        solve->options, solve->point)
            : transcription_solve(arena, solve->shooting, solve->solver, solve->options, solve->point);
    arena_rewind(arena, mark);
}

/* An attempt leaves iterations for the later ones. A patient one may need several times the memory of the
 * first, for restoration or for Ipopt, and just fails without it. */
static NlpOutcome run(Search *search, const Shooting *shooting, const Elasticity *elasticity, Solver solver,
                      Manner manner, NlpPoint *point) {
    NlpOptions options = search->options;
    Monitor watcher;
    if (options.monitor && options.monitor->report) {
        watcher = (Monitor){options.monitor->deadline, options.monitor->cancelled, report_overall, search};
        options.monitor = &watcher;
    }
    options.fail_fast = manner == IMPATIENT;
    options.monotone = manner == STEADY;
    const int left = options.max_iterations - search->iterations;
    options.max_iterations = min_int(left, max_int(PATIENCE, left / 3));
    Solve solve = {search->arena,
                   shooting,
                   elasticity,
                   SOLVERS[solver],
                   &options,
                   point,
                   {.status = NLP_STALLED, .cost = NAN, .violation = NAN}};
    if (manner == IMPATIENT)
        run_solver(&solve);
    else
        search->cramped |= !footprint_attempt(search->arena, run_solver, &solve);
    search->iterations += solve.outcome.iterations;
    return solve.outcome;
}

static void solve(Search *search, Candidate *candidate, Manner manner) {
    const NlpOutcome outcome =
        run(search, search->shooting, NULL, candidate->solver, manner, &candidate->point);
    search->seems_feasible |= outcome.violation <= MET && outcome.status != NLP_UNDEFINED;
    candidate->status =
        outcome.status == NLP_INFEASIBLE && search->seems_feasible ? NLP_STALLED : outcome.status;
    candidate->cost = outcome.cost;
    candidate->rugged = outcome.nonconvex;
}

void search_solve_once(Search *search, Candidate *candidate) {
    solve(search, candidate, PATIENT);
}

static Candidate restart(const Search *search, const double *w, Solver solver) {
    Candidate candidate = create_candidate(search);
    candidate.solver = solver;
    copy_trajectory(search, candidate.point.w, w);
    return candidate;
}

static bool is_stationary(const Candidate *candidate) {
    return candidate->status == NLP_CONVERGED || candidate->status == NLP_SADDLE;
}

/* A symmetric problem can hold every iterate on a ridge. A nudge slides off it; if it slides back instead,
 * the cost was only flat there. */
static void escape_saddle(Search *search, Candidate *candidate) {
    const bool descends = candidate->solver != SOLVER_INEXACT_NEWTON; /* which saddles can attract */
    for (int i = 0; i < MOST_ESCAPES && candidate->status == NLP_SADDLE; i++) {
        const ArenaMark mark = arena_mark(search->arena);
        Candidate nudged = restart(search, candidate->point.w, candidate->solver);
        guess_perturb(search->shooting, NUDGE, &search->random, nudged.point.w);
        solve(search, &nudged, PATIENT);
        const double noise = MET * candidate->point.cost_scale * search->shooting->program->stages;
        if (descends && is_stationary(&nudged) && fabs(nudged.cost - candidate->cost) <= noise)
            nudged.status = NLP_CONVERGED;
        if (nudged.status == NLP_UNBOUNDED ||
            (is_stationary(&nudged) && nudged.cost <= candidate->cost + noise))
            adopt(candidate, &nudged);
        arena_rewind(search->arena, mark);
    }
}

static bool attempt(Search *search, Candidate *candidate, Manner manner) {
    solve(search, candidate, manner);
    escape_saddle(search, candidate);
    return nlp_is_solved(candidate->status);
}

/* How much an outcome tells the user. */
static int worth(const Candidate *candidate) {
    static const int WORTH[] = {[NLP_UNDEFINED] = 0,       [NLP_STALLED] = 1,     [NLP_STOPPED] = 1,
                                [NLP_ITERATION_LIMIT] = 2, [NLP_SADDLE] = 3,      [NLP_INFEASIBLE] = 3,
                                [NLP_UNBOUNDED] = 5,       [NLP_APPROXIMATE] = 6, [NLP_CONVERGED] = 7};
    return WORTH[candidate->status] + (candidate->relaxed != NULL);
}

static bool is_better(const Candidate *candidate, const Candidate *other) {
    return worth(candidate) > worth(other) ||
           (nlp_is_solved(candidate->status) && candidate->status == other->status &&
            candidate->cost < other->cost);
}

static bool is_settled(const Search *search, const Candidate *best) {
    return nlp_is_solved(best->status) || best->status == NLP_UNBOUNDED || is_spent(search);
}

static void try_from(Search *search, Candidate *best, const double *start, Solver solver, Manner manner) {
    const ArenaMark mark = arena_mark(search->arena);
    Candidate other = restart(search, start, solver);
    attempt(search, &other, manner);
    if (is_better(&other, best))
        adopt(best, &other);
    arena_rewind(search->arena, mark);
}

/* Follows the dynamics and the controls' bounds, and breaks the other limits as little as it can. */
static void try_closest(Search *search, Candidate *best, const double *start) {
    const Shooting *hard = search->shooting;
    ShootingOptions options = hard->options;
    options.relaxed = true;
    const Shooting *soft = shooting_create(search->arena, hard->scenario, options);
    if (soft->limits[TERM_PATH].count + soft->limits[TERM_END].count == 0)
        return;
    soft->program->first_scales = hard->program->first_scales;
    const Elasticity elasticity = {soft->program->terms[TERM_PATH].offset, PRICE};
    NlpPoint point = nlp_point_create(search->arena, soft->program, &elasticity);
    copy_trajectory(search, point.w, start);
    const Solver solver = best->solver == SOLVER_IPOPT ? SOLVER_RICCATI : best->solver;
    const NlpOutcome outcome = run(search, soft, &elasticity, solver, PATIENT, &point);
    if (outcome.status == NLP_CONVERGED && outcome.cost <= MET * PRICE)
        try_from(search, best, point.w, best->solver, PATIENT);
    else if (outcome.status == NLP_CONVERGED && !search->seems_feasible)
        *best = (Candidate){.point = point,
                            .status = NLP_INFEASIBLE,
                            .solver = best->solver,
                            .relaxed = soft,
                            .shelved = best->point};
}

/* Aimed straight at an obstacle, the closest plan stops in front of it, and no small step does better. A
 * start that already lies to one side goes round. */
static void try_detours(Search *search, Candidate *best, const double *guess) {
    const int allowed = search->options.max_iterations;
    for (int i = 0; i < MOST_DETOURS && !is_settled(search, best); i++) {
        const ArenaMark mark = arena_mark(search->arena);
        double *aside = COPY(search->arena, double, guess, search->shooting->program->first_value);
        guess_perturb(search->shooting, DETOUR, &search->random, aside);
        search->options.max_iterations = min_int(allowed, search->iterations + PATIENCE / 3);
        try_from(search, best, aside, best->solver, IMPATIENT);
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
    try_from(search, best, rolled, solver, IMPATIENT);
    if (!is_settled(search, best))
        try_closest(search, best, rolled);
    if (best->relaxed && search->shooting->limits[TERM_PATH].count > 0)
        try_detours(search, best, guess);
    if (is_settled(search, best) || solver != SOLVER_RICCATI)
        return;

    /* The closest plan is only locally so: it gets a second opinion, but not a long one. */
    const int allowed = search->options.max_iterations;
    if (best->relaxed)
        search->options.max_iterations = min_int(allowed, search->iterations + PATIENCE / 3);
    try_from(search, best, guess, solver, STEADY);
    search->options.max_iterations = allowed;
    if (!is_settled(search, best) && !best->relaxed)
        try_from(search, best, rolled, solver, PATIENT);
    if (!is_settled(search, best) && !best->relaxed && search->request->solver == SOLVER_AUTO)
        try_from(search, best, guess, SOLVER_IPOPT, PATIENT);
}

/* On a kink, a solve goes round in circles, so it gets only a short try before the kinks are rounded off. */
static bool attempt_kinked(Search *search, Candidate *candidate, const double *guess) {
    const int allowed = search->options.max_iterations;
    search->options.max_iterations = min_int(allowed, search->iterations + PATIENCE / 3);
    const bool found = candidate->status != NLP_APPROXIMATE && attempt(search, candidate, IMPATIENT);
    search->options.max_iterations = allowed;
    if (found || is_spent(search))
        return found;
    Candidate rounded = restart(search, guess, candidate->solver);
    smoothing_solve(search, &rounded);
    if (rounded.status == NLP_APPROXIMATE)
        adopt(candidate, &rounded);
    else if (candidate->status == NLP_APPROXIMATE)
        candidate->status = NLP_STALLED;
    return false;
}

void search_optimum(Search *search, Candidate *candidate) {
    const bool warm = candidate->point.warm || candidate->point.mu > 0;
    const ArenaMark mark = arena_mark(search->arena);
    const double *guess =
        COPY(search->arena, double, candidate->point.w, search->shooting->program->first_value);
    search->seems_feasible = false;
    const bool kinked =
        candidate->solver <= SOLVER_IPOPT && system_has_kinks(search->shooting->scenario->system);
    const bool found =
        kinked ? attempt_kinked(search, candidate, guess) : attempt(search, candidate, IMPATIENT);
    if (found && !warm && candidate->rugged && !is_spent(search))
        try_from(search, candidate, guess, candidate->solver, STEADY);
    if (warm && !is_settled(search, candidate))
        try_from(search, candidate, guess, candidate->solver, PATIENT);
    if (!is_settled(search, candidate))
        recover(search, candidate, guess);
    if (!candidate->relaxed)
        arena_rewind(search->arena, mark);
}

static void try_start(Search *search, Candidate *best) {
    const Program *program = search->shooting->program;
    const ArenaMark mark = arena_mark(search->arena);
    const double *scales = COPY(search->arena, double, program->scale, program->variable_count);
    Candidate candidate = search_first_guess(search);
    candidate.point.mu = 0;
    guess_perturb(search->shooting, 1, &search->random, candidate.point.w);
    if (search->start % 2)
        guess_roll_out(search->arena, search->shooting, candidate.point.w);
    if (attempt(search, &candidate, IMPATIENT) && is_better(&candidate, best))
        adopt(best, &candidate);
    else
        memcpy(program->scale, scales, (size_t)program->variable_count * sizeof(double));
    arena_rewind(search->arena, mark);
}

void search_more_starts(Search *search, Candidate *best) {
    const int allowed = search->options.max_iterations;
    for (int start = 1; start < search->request->starts && !monitor_stopped(search->options.monitor);
         start++) {
        search->options.max_iterations = search->iterations + allowed;
        search->start = start;
        try_start(search, best);
    }
    if (search->start > 0) /* each start has its own allowance, and so has what follows */
        search->options.max_iterations = search->iterations + allowed;
}
