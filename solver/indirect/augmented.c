#include "indirect/augmented.h"

#include <string.h>

#include "base/numbers.h"

static const double FIRST_WEIGHT = 0.1, WEIGHT_GROWTH = 3, ENOUGH_PROGRESS = 0.5;
static const double HOPELESS_WEIGHT = 1e10;

Augmented augmented_create(Arena *arena, Nlp *nlp, const NlpPoint *point) {
    return (Augmented){.nlp = nlp,
                       .prices = COPY(arena, double, point->multipliers, nlp->constraint_count),
                       .weight = FIRST_WEIGHT * point->cost_scale * nlp->program->stages,
                       .most_weight = HOPELESS_WEIGHT * point->cost_scale * nlp->program->stages,
                       .last_miss = INFINITY,
                       .constraints = NEW(arena, double, nlp->constraint_count)};
}

static void add_limit(const Augmented *augmented, const Term *term, int limit, double *multipliers,
                      AugmentedMerit *merit) {
    const Program *program = augmented->nlp->program;
    for (int k = 0; k < term->nodes; k++) {
        const int row = term_row(term, limit) + k, at = program_value_row(program, term, limit) + k;
        const double scale = program->scale[at],
                     stiffness = augmented->weight / (term->nodes * square(scale));
        const double price = augmented->prices[row],
                     shifted = augmented->constraints[row] + price / stiffness;
        multipliers[row] = stiffness * (shifted - clamp(shifted, program->lower[at], program->upper[at]));
        const double change = multipliers[row] - price;
        merit->merit += change * (multipliers[row] + price) / (2 * stiffness);
        merit->unsettled += square(change) / stiffness;
        merit->miss = greater(merit->miss, fabs(change) / (stiffness * scale));
    }
}

AugmentedMerit augmented_evaluate(const Augmented *augmented, const double *w, double *multipliers) {
    const Term *terms = augmented->nlp->program->terms;
    /* The variables for the limits' values stay at zero, so the constraints are the values themselves. */
    const double cost = nlp_evaluate(augmented->nlp, w, augmented->constraints);
    AugmentedMerit merit = {.cost = cost, .merit = cost};
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < terms[t].constraints; i++)
            add_limit(augmented, &terms[t], i, multipliers, &merit);
    return merit;
}

bool augmented_correct(Augmented *augmented, const double *multipliers, AugmentedMerit merit) {
    memcpy(augmented->prices, multipliers, (size_t)augmented->nlp->constraint_count * sizeof(double));
    if (merit.miss > ENOUGH_PROGRESS * augmented->last_miss)
        augmented->weight *= WEIGHT_GROWTH;
    augmented->last_miss = merit.miss;
    return augmented->weight < augmented->most_weight;
}
