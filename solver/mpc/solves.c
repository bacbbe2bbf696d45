#include "mpc/solves.h"

#include <string.h>

#include "base/numbers.h"
#include "base/row_measures.h"
#include "mpc/verdict.h"
#include "nlp/scaling.h"
#include "search/improve.h"
#include "search/search.h"
#include "transcribe/guess.h"

/* A plan whose motion has grown or shrunk this much is scaled afresh. It trades cold solves against digits.
 */
static const double RESCALE = 100;
static const double STRAYED = 10;   /* scales grow only by some hundred at a time */
static const double AT_REST = 1e-5; /* of a scale: less motion than this may be a solver's error */
/* Several times what a good start takes; past them, starting afresh is quicker. */
enum { WARM_ITERATIONS = 60 };

static NlpOutcome run_solver(Replanner *replanner, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    nlp->growth = 1;
    const ArenaMark mark = arena_mark(replanner->arena);
    const NlpOutcome outcome = interior_solve(replanner->arena, nlp, options, point);
    arena_rewind(replanner->arena, mark);
    /* A new set point can raise the cost, and with it what limits are worth. */
    if (outcome.status == NLP_CONVERGED)
        replanner->elastic_scale = greater(scaling_cost_size(nlp), replanner->elastic_scale);
    return outcome;
}

NlpOutcome solve_warm(Replanner *replanner, Replan *replan) {
    NlpOptions options = replanner->options.solver;
    options.max_iterations = WARM_ITERATIONS;
    const NlpOutcome outcome = run_solver(replanner, replanner->nlp, &options, &replanner->point);
    replan->iterations += outcome.iterations;
    return outcome;
}

/* A kink that is rounded off widely can be too stiff for RK4, and the estimate is then so large that any
 * point would pass for a solution. So the true program's bounds it, unless that is blind to a jump. */
static double estimate_cost(const Replanner *replanner, Arena *arena, Nlp *nlp, const double *w) {
    const bool bounded = nlp != replanner->nlp && !replanner->shooting->scenario->system->has_jumps;
    const double most = bounded ? RESCALE * scaling_estimate(arena, replanner->nlp, w) : INFINITY;
    return lesser(scaling_estimate(arena, nlp, w), most);
}

/* Unlike a plan's, a controller's tolerances do not follow its cost down as that nears zero. */
static NlpOutcome solve_for_search(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                                   const NlpOptions *options, NlpPoint *point) {
    (void)solver;
    Replanner *replanner = context;
    Nlp *nlp = shooting == replanner->shooting ? replanner->nlp : nlp_create(arena, shooting->program, NULL);
    const double estimate = point->warm ? 0 : estimate_cost(replanner, arena, nlp, point->w), mu = point->mu;
    if (!point->warm) {
        const double usual = greater(scaling_cost_size(nlp), 100 * replanner->usual_cost);
        point->cost_scale = clamp(usual, 1e-4 * estimate, estimate);
        replanner->elastic_scale = clamp(replanner->usual_cost, estimate, RESCALE * estimate);
    }
    nlp_take_cost_scale(nlp, replanner->elastic_scale);
    const NlpOutcome first = run_solver(replanner, nlp, options, point);
    if (first.status != NLP_STALLED || point->cost_scale >= estimate)
        return first;
    /* The cost of resting says nothing of what it will cost to meet a limit that has moved. */
    point->warm = false;
    point->mu = mu;
    point->cost_scale = estimate;
    NlpOptions rest = *options;
    rest.max_iterations -= first.iterations;
    const double growth = nlp->growth;
    NlpOutcome second = run_solver(replanner, nlp, &rest, point);
    second.iterations += first.iterations;
    nlp->growth *= growth;
    return second;
}

static Search begin_search(Replanner *replanner) {
    return (Search){replanner->arena, replanner->shooting,       solve_for_search,
                    replanner,        TRY_SMOOTHING | TRY_MOVES, .options = replanner->options.solver};
}

static NlpOutcome end_search(Replanner *replanner, const Search *search, const Candidate *candidate,
                             Replan *replan) {
    replanner->point = candidate->point;
    replan->iterations += search->iterations;
    return candidate->outcome;
}

NlpOutcome solve_improve(Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    const double elastic_scale = replanner->elastic_scale;
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, outcome, .solver = SOLVER_RICCATI};
    search_improve(&search, &candidate, true);
    if (candidate.outcome.cost == outcome.cost)
        replanner->elastic_scale = elastic_scale;
    return end_search(replanner, &search, &candidate, replan);
}

NlpOutcome solve_on_kink(Replanner *replanner, Replan *replan) {
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, {.status = NLP_APPROXIMATE}, .solver = SOLVER_RICCATI};
    search_optimum(&search, &candidate, NULL);
    return end_search(replanner, &search, &candidate, replan);
}

static double span_of(const Replanner *replanner, int state) {
    const Program *program = replanner->shooting->program;
    return row_span(program_row(program, replanner->point.w, state), program->stages + 1);
}

/* The most that a state moves in the latest solution, over its least scale; at least 1, unless none has one.
 */
static double relative_motion(const Replanner *replanner) {
    double most = 0;
    for (int i = 0; i < replanner->shooting->program->states; i++)
        if (replanner->least_scales[i] > 0)
            most = greater(greater(span_of(replanner, i) / replanner->least_scales[i], 1), most);
    return most;
}

bool solve_kept_prices(const Replanner *replanner, const StoredPlan *plan) {
    const Program *program = replanner->shooting->program;
    int grown = 0;
    VECTORIZE(reduction(+ : grown))
    for (int i = program->first_value; i < program->variable_count; i++)
        grown += program->scale[i] > STRAYED * plan->scales[i];
    return grown == 0;
}

bool solve_knows_motion(const Replanner *replanner) {
    return relative_motion(replanner) > 0;
}

bool solve_suits_scales(const Replanner *replanner) {
    const double motion = relative_motion(replanner);
    return motion < RESCALE * replanner->cold_motion && replanner->cold_motion < RESCALE * motion;
}

/* A controller that was made at rest learns its scales from the first plan that moves. */
static void note_motion(Replanner *replanner) {
    const Program *program = replanner->shooting->program;
    const bool unknown = relative_motion(replanner) == 0;
    for (int i = 0; unknown && i < program->states; i++)
        if (span_of(replanner, i) > AT_REST * program->first_scales[i])
            replanner->least_scales[i] = span_of(replanner, i);
    /* The next step is then scaled afresh, by what was learnt. */
    replanner->cold_motion = unknown ? 0 : relative_motion(replanner);
}

NlpOutcome solve_cold(Replanner *replanner, const double *carried, Replan *replan) {
    const Shooting *shooting = replanner->shooting;
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, .solver = SOLVER_RICCATI};
    candidate.point.warm = false;
    candidate.point.mu = carried ? CLOSE_MU : 0;
    row_fill(shooting->program->first_scales, shooting->step->shape.variables, 0);
    guess_lines(shooting, &(PlanSeries){0}, candidate.point.w);
    if (carried)
        memcpy(candidate.point.w, carried, (size_t)shooting->program->first_value * sizeof(double));
    search_optimum(&search, &candidate, NULL);
    if (nlp_is_solved(candidate.outcome.status) && replanner->nlp->growth > 1) {
        /* The guess said too little of the motion, and so of what the limits are worth. */
        candidate.point.warm = false;
        candidate.point.mu = CLOSE_MU;
        row_fill(shooting->program->first_scales, shooting->step->shape.variables, 0);
        search_optimum(&search, &candidate, NULL);
    }
    replan->cold |= !carried;
    const NlpOutcome outcome = end_search(replanner, &search, &candidate, replan);
    if (nlp_is_solved(outcome.status))
        note_motion(replanner);
    return outcome;
}

NlpOutcome solve_detours(Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    const Shooting *shooting = replanner->shooting;
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, outcome, .solver = SOLVER_RICCATI};
    double *guess = NEW(replanner->arena, double, shooting->program->variable_count);
    guess_lines(shooting, &(PlanSeries){0}, guess);
    for (int i = 0; i < SEARCH_DETOURS && verdict_misses_target(replanner); i++)
        search_detour(&search, &candidate, guess);
    return end_search(replanner, &search, &candidate, replan);
}

bool solve_sequence(Replanner *replanner, const NlpPoint *relaxed, NlpOutcome outcome, Replan *replan) {
    Search search = begin_search(replanner);
    nlp_point_copy(relaxed, &replanner->point);
    const RoundingResult result = rounding_find(
        &search, &(Candidate){*relaxed, outcome, .solver = SOLVER_RICCATI},
        (Rounding){workspace_effort(replanner), replanner->receding->held, &replanner->sequence, NULL},
        replanner->point.w);
    replan->iterations += search.iterations;
    return result != ROUNDING_NONE;
}
