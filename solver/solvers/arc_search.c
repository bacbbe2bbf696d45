#include "solvers/arc_search.h"

#include "solvers/merit.h"

enum { MOST_HALVINGS = 10, MOST_CORRECTIONS = 3 }; /* past these, more damping is tried instead */

static bool try_length(Iterate *iterate, ActiveSet *set, double length, AcceptanceTest *accepts,
                       const void *context) {
    const Nlp *nlp = iterate->nlp;
    const NlpKernels *kernels = nlp->kernels;
    const int n = nlp->variable_count, m = nlp->constraint_count;
    kernels->combine(iterate->trial, iterate->w, length, set->step, n);
    kernels->combine(iterate->trial_multipliers, iterate->multipliers, length, set->multiplier_step, m);
    double last_miss = INFINITY, *misses = iterate->trial_constraints;
    for (int corrections = 0; !accepts(context, length, iterate_try(iterate)); corrections++) {
        kernels->combine(misses, misses, -1, iterate->constraints, m);
        kernels->combine(misses, misses, -length, set->change, m);
        const double miss = merit_violation(nlp, misses);
        if (corrections == MOST_CORRECTIONS || !(miss < last_miss / 2))
            return false;
        last_miss = miss;
        kernels->combine(iterate->trial, iterate->trial, 1, active_set_correct(set, misses), n);
    }
    return iterate_accept(iterate);
}

/* The damping falls after a full step, stays after half of one, and otherwise rises. The factors are round
 * choices: larger ones adapt in fewer iterations, but overshoot. */
bool arc_search(Iterate *iterate, ActiveSet *set, AcceptanceTest *accepts, const void *context) {
    for (int halvings = 0; halvings <= MOST_HALVINGS; halvings++)
        if (try_length(iterate, set, ldexp(1, -halvings), accepts, context))
            return halvings == 1 || active_set_damp(set, halvings == 0 ? 1.0 / 6 : 4);
    return active_set_damp(set, 30);
}
