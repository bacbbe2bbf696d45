#include "indirect/augmented.h"

#include "base/numbers.h"

/* Weights are in units of the whole cost. They start low and grow slowly, only when a round fails to halve
 * the violation, because a heavy penalty slows the sweeps. At the last, the cost no longer counts. */
static const double FIRST_WEIGHT = 0.1, WEIGHT_GROWTH = 3, ENOUGH_PROGRESS = 0.5, HOPELESS_WEIGHT = 1e10;

AugmentedLagrangian augmented_create(Arena *arena, Nlp *nlp, const NlpPoint *point) {
    return (AugmentedLagrangian){.nlp = nlp,
                                 .estimates = COPY(arena, double, point->multipliers, nlp->constraint_count),
                                 .weight = FIRST_WEIGHT * point->cost_scale * nlp->program->stages,
                                 .most_weight = HOPELESS_WEIGHT * point->cost_scale * nlp->program->stages,
                                 .last_miss = INFINITY,
                                 .constraints = NEW(arena, double, nlp->constraint_count)};
}

static void add_limit(const AugmentedLagrangian *augmented, const Term *term, int limit, double *multipliers,
                      AugmentedMerit *merit) {
    const Program *program = augmented->nlp->program;
    for (int k = 0; k < term->nodes; k++) {
        const int row = term_row(term, limit) + k, at = program_value_row(program, term, limit) + k;
        const double scale = program->scale[at], weight = augmented->weight / (term->nodes * square(scale));
        const double estimate = augmented->estimates[row],
                     shifted = augmented->constraints[row] + estimate / weight;
        multipliers[row] = weight * (shifted - clamp(shifted, program->lower[at], program->upper[at]));
        const double change = multipliers[row] - estimate;
        merit->merit += change * (multipliers[row] + estimate) / (2 * weight);
        merit->pending += square(change) / weight;
        merit->miss = greater(merit->miss, fabs(change) / (weight * scale));
    }
}

AugmentedMerit augmented_evaluate(const AugmentedLagrangian *augmented, const double *w,
                                  double *multipliers) {
    const Term *terms = augmented->nlp->program->terms;
    /* The variables for the limits' values stay at zero, so the constraints are the values themselves. */
    const double cost = nlp_evaluate(augmented->nlp, w, augmented->constraints);
    AugmentedMerit merit = {.cost = cost, .merit = cost};
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < terms[t].constraints; i++)
            add_limit(augmented, &terms[t], i, multipliers, &merit);
    return merit;
}

bool augmented_update(AugmentedLagrangian *augmented, const double *multipliers, AugmentedMerit merit) {
    row_copy(augmented->estimates, multipliers, augmented->nlp->constraint_count);
    if (merit.miss > ENOUGH_PROGRESS * augmented->last_miss)
        augmented->weight *= WEIGHT_GROWTH;
    augmented->last_miss = merit.miss;
    return augmented->weight < augmented->most_weight;
}
