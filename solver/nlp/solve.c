#include "nlp/solve.h"

#include <string.h>

#include "base/numbers.h"
#include "nlp/scaling.h"

enum { MOST_TIGHTENINGS = 12 }; /* only a guard: each shrinks some scale tenfold or more */
/* Of its first scale. A cost whose least value is zero would otherwise fall with its scale for ever. */
static const double NEGLIGIBLE_COST = 1e-8;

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

NlpOutcome nlp_solve(Arena *arena, NlpSolver *solver, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    if (!point->warm)
        point->cost_scale = scaling_estimate(arena, nlp, point->w);
    NlpOptions left = *options;
    const double least_cost_scale = NEGLIGIBLE_COST * lesser(point->cost_scale, 1);
    for (int round = 0;; round++) {
        const double cost_scale = point->cost_scale;
        nlp_take_cost_scale(nlp, cost_scale);
        const ArenaMark mark = arena_mark(arena);
        NlpOutcome outcome = solver(arena, nlp, &left, point);
        arena_rewind(arena, mark);
        left.max_iterations -= outcome.iterations;
        outcome.iterations = options->max_iterations - left.max_iterations;

        point->warm = nlp_is_solved(outcome.status);
        if (!point->warm || nlp->elasticity.weight > 0 ||
            !scaling_tighten(arena, nlp, point->w, NLP_FEASIBLE, least_cost_scale, &point->cost_scale))
            return outcome;
        outcome.status = NLP_STALLED;
        if (round == MOST_TIGHTENINGS)
            return outcome;
        nlp_take_bounds(nlp);
        point->mu = 0.1 * options->tolerance * cost_scale / point->cost_scale;
        point->warm = point->mu < 1e-3;
        point->mu *= point->warm;
    }
}
