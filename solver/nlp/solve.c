#include "nlp/solve.h"

#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "nlp/redundancy.h"
#include "nlp/scaling.h"

enum { MOST_TIGHTENINGS = 12 }; /* only a guard: each shrinks some scale tenfold or more */
/* Of its first scale. A cost whose least value is zero would otherwise fall with its scale for ever. */
static const double NEGLIGIBLE_COST = 1e-8;
/* A released target is met if the check would pass it. Up to the second, it may be missed by integration
 * error. */
static const double TARGET_MET = 5e-7, TARGET_NEAR = 1e-3;
enum { BRIEF_ITERATIONS = 30 }; /* ample from next to a solution */
/* Towards an infimum, each further digit of the cost takes as long a move as the last, or longer. Four digits
 * more than the sixteen that NEGLIGIBLE_COST allows are then a quarter further. */
static const double FOUR_DIGITS = 1e-4, RECEDING = 1.15;
/* Times its first scale. A cost that vanishes only with a variable this large is taken to fall for ever. */
static const double FAR_GROWN = 1e12;

NlpPoint nlp_point_create(Arena *arena, const Program *program, const Elasticity *elasticity) {
    const int n = program->variable_count + 2 * nlp_elastic_count(program, elasticity),
              m = program->constraint_count;
    return (NlpPoint){.variable_count = n,
                      .constraint_count = m,
                      .w = NEW(arena, double, n),
                      .multipliers = NEW(arena, double, m),
                      .lower_dual = NEW(arena, double, n),
                      .upper_dual = NEW(arena, double, n)};
}

void nlp_point_copy(const NlpPoint *from, NlpPoint *to) {
    const size_t bytes = (size_t)from->variable_count * sizeof(double);
    memcpy(to->w, from->w, bytes);
    memcpy(to->lower_dual, from->lower_dual, bytes);
    memcpy(to->upper_dual, from->upper_dual, bytes);
    memcpy(to->multipliers, from->multipliers, (size_t)from->constraint_count * sizeof(double));
    to->cost_scale = from->cost_scale;
    to->mu = from->mu;
    to->warm = from->warm;
}

/* A solve, over all the runs of its solver. */
typedef struct {
    Arena *arena;
    NlpSolver *solver;
    Nlp *nlp;
    NlpOptions left; /* its max_iterations counts down */
    NlpPoint *point;
} NlpRuns;

static NlpOutcome run_once(NlpRuns *runs, int most_iterations) {
    nlp_take_cost_scale(runs->nlp, runs->point->cost_scale);
    NlpOptions options = runs->left;
    options.max_iterations = min_int(most_iterations, options.max_iterations);
    const ArenaMark mark = arena_mark(runs->arena);
    const NlpOutcome outcome = runs->solver(runs->arena, runs->nlp, &options, runs->point);
    arena_rewind(runs->arena, mark);
    runs->left.max_iterations -= outcome.iterations;
    runs->point->warm = nlp_is_solved(outcome.status);
    return outcome;
}

static NlpOutcome run_with_new_bounds(NlpRuns *runs, int most_iterations) {
    nlp_take_bounds(runs->nlp);
    runs->point->warm = false;
    runs->point->mu = CLOSE_MU;
    return run_once(runs, most_iterations);
}

static NlpPoint copy_of(const NlpRuns *runs) {
    NlpPoint copy = nlp_point_create(runs->arena, runs->nlp->program, NULL);
    nlp_point_copy(runs->point, &copy);
    return copy;
}

/* If the solver stops to release targets, it runs again without them. One that then does not follow was only
 * hard to move, or else the integration keeps it out of reach, which is for the check to find. */
static NlpOutcome run(NlpRuns *runs) {
    Nlp *nlp = runs->nlp;
    const bool releasable = nlp->targets == TARGETS_RELEASABLE;
    NlpOutcome outcome = run_once(runs, INT_MAX);
    if (!releasable || nlp->targets != TARGETS_RELEASED)
        return outcome;
    const NlpPoint stopped = copy_of(runs);
    outcome = run_with_new_bounds(runs, 3 * BRIEF_ITERATIONS);
    const double miss = runs->point->warm ? redundancy_miss(nlp, runs->point->w) : INFINITY;
    if (miss <= TARGET_MET)
        return outcome;
    const NlpPoint released = copy_of(runs);
    nlp->targets = TARGETS_IMPOSED;
    if (miss > TARGET_NEAR)
        nlp_point_copy(&stopped, runs->point);
    const NlpOutcome imposed = run_with_new_bounds(runs, miss > TARGET_NEAR ? INT_MAX : BRIEF_ITERATIONS);
    if (miss > TARGET_NEAR ||
        (runs->point->warm && fabs(imposed.cost - outcome.cost) <= TARGET_NEAR * nlp->cost_magnitude))
        return imposed;
    nlp->targets = TARGETS_RELEASED;
    nlp_take_bounds(nlp);
    nlp_point_copy(&released, runs->point);
    return outcome;
}

/* Readies a solution for another run, with a lower scale for the cost. */
static void lower_cost_scale(const NlpRuns *runs, double cost_scale) {
    NlpPoint *point = runs->point;
    nlp_take_bounds(runs->nlp);
    point->mu = 0.1 * runs->left.tolerance * point->cost_scale / cost_scale;
    point->cost_scale = cost_scale;
    point->warm = point->mu < 1e-3;
    point->mu *= point->warm;
}

/* Whether the latest run took a variable markedly further from the guess. One that nothing curves in is
 * passed over: a barrier pushes it from its only bound for no gain. */
static bool has_receded(const NlpRuns *runs, const double *guess) {
    const Nlp *nlp = runs->nlp;
    const Program *program = nlp->program;
    for (const Term *term = program->terms; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; term->map && i < term->map->hessian.count; i++) {
            const int row = term->map->hessian.items[i].row, first = row * program->stride;
            double before = 0, after = 0;
            for (int at = first; at < first + program_row_nodes(program, row); at++) {
                before = greater(fabs(nlp->origin[at] - guess[at]), before);
                after = greater(fabs(runs->point->w[at] - guess[at]), after);
            }
            if (after > RECEDING * before && after > 0.1 * nlp->scale[first])
                return true;
        }
    return false;
}

/* A cost such as exp(-u) meets any tolerance, but each tighter one further away. */
static bool is_infimum(NlpRuns *runs, const double *guess) {
    const NlpPoint solution = copy_of(runs);
    lower_cost_scale(runs, FOUR_DIGITS * solution.cost_scale);
    const NlpStatus status = run_once(runs, BRIEF_ITERATIONS).status;
    if (status != NLP_UNDEFINED && has_receded(runs, guess))
        return true;
    nlp_point_copy(&solution, runs->point);
    return false;
}

/* The cost's scale is per stage, so its floor allows for one stage's rounding. A terminal cost has all of its
 * rounding at one node, and a run may stall at its very minimum. The scale that it needs is then the stages'
 * sum; 0 if that is no lower than `earlier`, at which a run had converged, or the failure is of another kind.
 */
static double scale_above_rounding(const NlpRuns *runs, NlpOutcome outcome, double earlier) {
    const double scale = runs->point->cost_scale * runs->nlp->program->stages;
    return outcome.status == NLP_STALLED && outcome.violation <= NLP_FEASIBLE && scale < earlier ? scale : 0;
}

static NlpOutcome run_until_tight(NlpRuns *runs) {
    NlpPoint *point = runs->point;
    const double *guess = COPY(runs->arena, double, point->w, runs->nlp->program->first_value);
    double least_cost_scale = NEGLIGIBLE_COST * lesser(point->cost_scale, 1), earlier_scale = 0;
    bool receded = false;
    for (int round = 0;; round++) {
        NlpOutcome outcome = run(runs);
        const double raised = scale_above_rounding(runs, outcome, earlier_scale);
        if (raised > 0) {
            point->cost_scale = least_cost_scale = raised;
            outcome = run_with_new_bounds(runs, BRIEF_ITERATIONS);
        }
        if (!point->warm || runs->nlp->elasticity.weight > 0)
            return outcome;
        receded |= round > 0 && has_receded(runs, guess);
        double cost_scale = point->cost_scale;
        if (!scaling_tighten(runs->arena, runs->nlp, point->w, NLP_FEASIBLE, least_cost_scale, &cost_scale)) {
            /* A scale is only ever lowered tenfold or more, so it may end that far above its floor. */
            const bool vanished =
                point->cost_scale <= 10 * least_cost_scale && scaling_growth(runs->nlp->program) > FAR_GROWN;
            outcome.status =
                vanished || (receded && is_infimum(runs, guess)) ? NLP_UNBOUNDED : outcome.status;
            return outcome;
        }
        outcome.status = NLP_STALLED;
        if (round == MOST_TIGHTENINGS)
            return outcome;
        earlier_scale = point->cost_scale;
        lower_cost_scale(runs, cost_scale);
    }
}

NlpOutcome nlp_solve(Arena *arena, NlpSolver *solver, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    if (!point->warm)
        point->cost_scale = scaling_estimate(arena, nlp, point->w);
    const ArenaMark mark = arena_mark(arena);
    redundancy_allow(arena, nlp);
    NlpRuns runs = {arena, solver, nlp, *options, point};
    NlpOutcome outcome = run_until_tight(&runs);
    outcome.iterations = options->max_iterations - runs.left.max_iterations;
    point->warm = nlp_is_solved(outcome.status);
    nlp->targets = TARGETS_IMPOSED;
    arena_rewind(arena, mark);
    return outcome;
}
