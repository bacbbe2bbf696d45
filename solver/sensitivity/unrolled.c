/* A move goes from the origin by what was found at an earlier point (w, y):
 *
 *     ascent = W c(w),    g = the Lagrangian's gradient at (w, y + ascent),
 *     w' = origin - length T g, within its bounds,    y' = the origin's y + length ascent.
 *
 * The first move of an iteration looks at the origin itself, and the second at where the first led. */
#include "sensitivity/unrolled.h"

#include <cblas.h>

#include "base/numbers.h"

typedef struct {
    PrimalDual seen;      /* w, and y + ascent */
    double shortening;    /* of the ascent */
    double *gain, *carry; /* the derivatives of each w' in its g and in its origin */
} Move;

struct Unrolled {
    const PrimalDualState *state;
    Move *moves;
    int count;
};

static bool advance(Arena *arena, PrimalDualState *state, Move *move) {
    const Iterate *iterate = &state->iterate;
    const Nlp *nlp = iterate->nlp;
    const int n = nlp->variable_count;
    *move = (Move){{COPY(arena, double, iterate->w, n),
                    COPY(arena, double, iterate->multipliers, nlp->constraint_count)},
                   lesser(PRIMAL_DUAL_RADIUS / state->sizes.correction_norm, 1),
                   NEW(arena, double, n),
                   NEW(arena, double, n)};
    if (!primal_dual_step(state))
        return false;
    for (int i = 0; i < n; i++) {
        move->carry[i] = iterate->w[i] > nlp->lower[i] && iterate->w[i] < nlp->upper[i];
        const bool cut_short = fabs(state->descent[i]) > 0.999999 * PRIMAL_DUAL_RADIUS * iterate->scale[i];
        move->gain[i] = cut_short ? 0 : -PRIMAL_DUAL_LENGTH * state->sizes.descent[i] * move->carry[i];
    }
    return true;
}

const Unrolled *unrolled_run(Arena *arena, PrimalDualState *state, int iterations) {
    const Unrolled unrolled = {state, NEW(arena, Move, 2 * iterations), 2 * iterations};
    if (!primal_dual_differentiate(state))
        return NULL;
    for (int i = 0; i < unrolled.count; i++) {
        if (i % 2 == 0)
            primal_dual_set_origin(state);
        if (!advance(arena, state, &unrolled.moves[i]))
            return NULL;
    }
    return COPY(arena, Unrolled, &unrolled, 1);
}

/* From the adjoint of where a move led: adds to that of its origin, that of the point that it looked at, and
 * the unknowns'. */
static void undo(Arena *arena, const Unrolled *unrolled, const Move *move, const KktDerivatives *kkt,
                 PrimalDual led, PrimalDual origin, PrimalDual seen, double *gradient) {
    Nlp *nlp = unrolled->state->iterate.nlp;
    const NlpKernels *kernels = nlp->kernels;
    const int n = nlp->variable_count, m = nlp->constraint_count;
    const ArenaMark mark = arena_mark(arena);
    kernels->add_product(origin.w, move->carry, led.w, n);
    kernels->combine(origin.multipliers, origin.multipliers, 1, led.multipliers, m);

    const PrimalDual conditions = primal_dual_zeros(arena, nlp); /* the adjoints of g and c */
    double *ascent = NEW(arena, double, m);
    nlp_differentiate(nlp, move->seen.w, 1, move->seen.multipliers, NEW(arena, double, m));
    kernels->add_product(conditions.w, move->gain, led.w, n);
    nlp_add_jacobian_product(nlp, conditions.w, ascent);
    kernels->combine(seen.multipliers, seen.multipliers, 1, ascent, m);
    kernels->combine(ascent, ascent, PRIMAL_DUAL_LENGTH, led.multipliers, m);
    gram_solve(unrolled->state->sizes.gram, ascent, conditions.multipliers);
    cblas_dscal(m, move->shortening, conditions.multipliers, 1);

    nlp_add_hessian_product(nlp, conditions.w, seen.w);
    nlp_add_transposed_product(nlp, conditions.multipliers, seen.w);
    kkt_pull_back(kkt, move->seen, conditions, gradient);
    arena_rewind(arena, mark);
}

double *unrolled_pull_back(Arena *arena, const Unrolled *unrolled, const KktDerivatives *kkt,
                           const double *loss_gradient) {
    const Nlp *nlp = unrolled->state->iterate.nlp;
    double *gradient = NEW(arena, double, kkt_unknown_count(kkt));
    PrimalDual end = primal_dual_zeros(arena, nlp);
    row_copy(end.w, loss_gradient, nlp->variable_count);
    for (int i = unrolled->count - 2; i >= 0; i -= 2) {
        const PrimalDual origin = primal_dual_zeros(arena, nlp), ahead = primal_dual_zeros(arena, nlp);
        undo(arena, unrolled, &unrolled->moves[i + 1], kkt, end, origin, ahead, gradient);
        undo(arena, unrolled, &unrolled->moves[i], kkt, ahead, origin, origin, gradient);
        end = origin;
    }
    return gradient;
}
