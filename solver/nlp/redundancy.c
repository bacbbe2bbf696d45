#include "nlp/redundancy.h"

#include <cblas.h>
#include <string.h>

#include "base/numbers.h"

/* A conserved quantity shows only where the equations nearly hold, and then only about as exactly as they do.
 */
static const double NEARLY_FEASIBLE = 1e-3, DEPENDENT = 1e-2, SOLVED = 1e-8;
/* An unstable mode makes targets look dependent too, so only a solve that is slow is tested. */
enum { FIRST_TEST = 20, PERIOD = 4 };

typedef struct Redundancy {
    int count, length; /* of the targets, and of each one's derivatives */
    int *targets;
    bool *dependent;
    Rows slopes;
    double *costates;
} Redundancy;

static int value_of(const Nlp *nlp, int target) {
    return program_value_row(nlp->program, &nlp->program->terms[TERM_END], target);
}

static bool is_imposed(const Nlp *nlp, int target) {
    const Program *program = nlp->program;
    return nlp->lower[value_of(nlp, target)] == nlp->upper[value_of(nlp, target)] &&
           !(program->penalty && program->penalty[term_row(&program->terms[TERM_END], target)] > 0);
}

static double free_scale(const Nlp *nlp, int variable) {
    return nlp->lower[variable] < nlp->upper[variable] ? nlp->scale[variable] : 0;
}

/* A target's scaled derivatives in each stage's controls and then in the start, by the adjoint recursion. */
static void differentiate_target(const Nlp *nlp, int target, double *costate, double *before,
                                 double *slopes) {
    const Program *program = nlp->program;
    const int n = program->states, m = program->controls;
    const Pattern *end = &program->terms[TERM_END].map->jacobian,
                  *step = &program->terms[TERM_STEP].map->jacobian;
    row_fill(costate, n, 0);
    for (int i = 0; i < end->count; i++)
        if (end->items[i].row == target && end->items[i].column < n)
            costate[end->items[i].column] =
                nlp->work[TERM_END].jacobian[i][0] / nlp->scale[value_of(nlp, target)];
    for (int k = program->stages - 1; k >= 0; k--) {
        row_fill(before, n + m, 0);
        for (int i = 0; i < step->count && step->items[i].row < n; i++)
            before[step->items[i].column] +=
                costate[step->items[i].row] * nlp->work[TERM_STEP].jacobian[i][k];
        for (int j = 0; j < m; j++)
            slopes[k * m + j] = before[n + j] * free_scale(nlp, (n + j) * program->stride + k);
        memcpy(costate, before, (size_t)n * sizeof(double));
    }
    for (int i = 0; i < n; i++)
        slopes[program->stages * m + i] = costate[i] * free_scale(nlp, i * program->stride);
}

/* To unit length, so that the targets' scales do not decide; but one that all but vanishes stays short. */
static void normalise(Rows slopes, int count, int length) {
    double longest = 0;
    for (int i = 0; i < count; i++)
        longest = greater(cblas_dnrm2(length, slopes[i], 1), longest);
    for (int i = 0; i < count && longest > 0; i++)
        cblas_dscal(length, 1 / greater(cblas_dnrm2(length, slopes[i], 1), 10 * DEPENDENT * longest),
                    slopes[i], 1);
}

/* Gram-Schmidt, taking the longest row first. Marks the rows that add next to nothing to those taken. */
static bool mark_dependent(Rows slopes, int count, int length, bool *dependent) {
    double first = 0;
    for (int left = count; left > 0; left--) {
        int best = -1;
        double longest = -1;
        for (int i = 0; i < count; i++) {
            const double norm = dependent[i] ? cblas_dnrm2(length, slopes[i], 1) : -1;
            best = norm > longest ? i : best;
            longest = greater(norm, longest);
        }
        first = greater(longest, first);
        if (!(longest > DEPENDENT * first))
            return first > 0 && isfinite(first);
        dependent[best] = false;
        for (int i = 0; i < count; i++)
            if (dependent[i])
                cblas_daxpy(length, -cblas_ddot(length, slopes[i], 1, slopes[best], 1) / square(longest),
                            slopes[best], 1, slopes[i], 1);
    }
    return false;
}

void redundancy_allow(Arena *arena, Nlp *nlp) {
    const Program *program = nlp->program;
    const int all = program->terms[TERM_END].constraints,
              length = program->stages * program->controls + program->states;
    int *targets = NEW(arena, int, all), count = 0;
    for (int i = 0; i < all; i++)
        if (is_imposed(nlp, i))
            targets[count++] = i;
    if (count < 2 || nlp->elasticity.weight > 0)
        return;
    const Redundancy redundancy = {count,
                                   length,
                                   targets,
                                   NEW(arena, bool, count),
                                   rows_create(arena, count, length),
                                   NEW(arena, double, 2 * program->states + program->controls)};
    nlp->redundancy = COPY(arena, Redundancy, &redundancy, 1);
    nlp->targets = TARGETS_RELEASABLE;
}

bool redundancy_release(Nlp *nlp, int iteration, double violation) {
    if (nlp->targets != TARGETS_RELEASABLE || iteration < FIRST_TEST || iteration % PERIOD != 0 ||
        violation <= SOLVED || !(violation < NEARLY_FEASIBLE))
        return false;
    const Redundancy *own = nlp->redundancy;
    for (int i = 0; i < own->count; i++) {
        differentiate_target(nlp, own->targets[i], own->costates, own->costates + nlp->program->states,
                             own->slopes[i]);
        own->dependent[i] = true;
    }
    normalise(own->slopes, own->count, own->length);
    if (!mark_dependent(own->slopes, own->count, own->length, own->dependent))
        return false;
    for (int i = 0; i < own->count; i++)
        nlp->released[own->targets[i]] = own->dependent[i];
    nlp->targets = TARGETS_RELEASED;
    return true;
}

double redundancy_miss(const Nlp *nlp, const double *w) {
    double most = 0;
    for (int i = 0; i < nlp->program->terms[TERM_END].constraints; i++) {
        const int at = value_of(nlp, i);
        most = greater(nlp->released[i] ? fabs(w[at] - nlp->program->lower[at]) / nlp->scale[at] : 0, most);
    }
    return most;
}
