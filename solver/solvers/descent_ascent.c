/* Descent-ascent on the Lagrangian: the variables descend and the multipliers ascend. In the alternating form
 * the multipliers see the variables' new values. In extragradient (Korpelevich 1976) both look a step ahead,
 * and then move from where they were by the gradients there. The step sizes use the Hessian and a
 * factorisation.
 *
 * Where the Lagrangian is flat or concave in the variables, the iteration circles the solution or leaves it.
 * So it is augmented by c'W c / 2, with W the multipliers' step size, which moves no solution. Its gradient
 * in the variables is then the plain one at multipliers + W c; those are the iterate's. */
#include "solvers/descent_ascent.h"

#include "base/numbers.h"
#include "solvers/list.h"

static const double LEAST_DAMPING = 1e-4, MOST_DAMPING = 1e12; /* as in active_set.c, but never negligible */
static const double APPROXIMATE = 1e-4; /* the root of the usual tolerance: the cost's error is its square */
static const double LEAST_DISTANCE = 1e-13; /* from a reparametrised variable to its bound: above rounding */
/* In iterations. A refresh factors, so it must be rare; a cycle must fit in a WATCH_PERIOD. */
enum { REFRESH_PERIOD = 20, WATCH_PERIOD = 100, GRACE = 500 };

/* With two bounds, w = lower + (upper - lower) sigmoid(z); with one, its distance is exp(z). Returns w after
 * the change in z that would move it by `step` if that map were linear, but no more than 1. */
static double move_reparametrised(double w, double step, double lower, double upper, double scale) {
    const double margin = LEAST_DISTANCE * lesser(scale, upper - lower);
    const double below = greater(w - lower, margin), above = greater(upper - w, margin);
    const double z = clamp(step * (1 / below + 1 / above), -1, 1);
    const double change = z == 0 ? step : expm1(z) / (1 / below + exp(z) / above);
    return clamp(w + change, lower + margin, upper - margin);
}

/* Moves the variables from the origin, against the latest gradient. */
static void descend(PrimalDualState *state) {
    const Iterate *iterate = &state->iterate;
    const Nlp *nlp = iterate->nlp;
    for (int i = 0; i < nlp->variable_count; i++) {
        const double scale = iterate->scale[i], from = state->origin[i];
        if (scale == 0)
            continue;
        const double wanted = -PRIMAL_DUAL_LENGTH * state->sizes.descent[i] * nlp->lagrangian_gradient[i];
        const double step = clamp(wanted, -PRIMAL_DUAL_RADIUS * scale, PRIMAL_DUAL_RADIUS * scale);
        iterate->w[i] = iterate->options->bounding == BOUNDING_PROJECTION
                            ? clamp(from + step, nlp->lower[i], nlp->upper[i])
                            : move_reparametrised(from, step, nlp->lower[i], nlp->upper[i], scale);
        state->descent[i] = iterate->w[i] - from;
    }
    state->step_norm = iterate_norm(iterate, state->descent);
}

/* Moves the multipliers from the origin, along the latest ascent. */
static void ascend(PrimalDualState *state) {
    const Nlp *nlp = state->iterate.nlp;
    nlp->kernels->combine(state->multipliers, state->origin_multipliers, PRIMAL_DUAL_LENGTH, state->ascent,
                          nlp->constraint_count);
}

static void find_ascent(PrimalDualState *state) {
    Iterate *iterate = &state->iterate;
    nlp_evaluate(iterate->nlp, iterate->w, iterate->constraints);
    step_sizes_ascend(&state->sizes, iterate, PRIMAL_DUAL_RADIUS, state->ascent);
}

/* After find_ascent(). False unless it is finite. */
static bool find_gradient(PrimalDualState *state) {
    Iterate *iterate = &state->iterate;
    iterate->nlp->kernels->combine(iterate->multipliers, state->multipliers, 1, state->ascent,
                                   iterate->nlp->constraint_count);
    return iterate_differentiate(iterate);
}

bool primal_dual_differentiate(PrimalDualState *state) {
    find_ascent(state);
    return find_gradient(state);
}

/* An iteration, from gradients to gradients. False if it left where the functions are defined. */
typedef bool PrimalDualIteration(PrimalDualState *state);

static bool alternating_iteration(PrimalDualState *state) {
    descend(state);
    find_ascent(state);
    ascend(state);
    return find_gradient(state);
}

bool primal_dual_step(PrimalDualState *state) {
    descend(state);
    ascend(state);
    return primal_dual_differentiate(state);
}

static bool extragradient_iteration(PrimalDualState *state) {
    const bool ahead_is_defined = primal_dual_step(state);
    return ahead_is_defined && primal_dual_step(state);
}

/* Long steps call for more damping, as in a trust region, and short ones for less. */
bool primal_dual_refresh(PrimalDualState *state) {
    StepSizes *sizes = &state->sizes;
    const double factor = state->step_norm > 0.9 * PRIMAL_DUAL_RADIUS  ? 2
                          : state->step_norm < PRIMAL_DUAL_RADIUS / 10 ? 0.7
                                                                       : 1;
    sizes->damping = greater(factor * sizes->damping, state->least_damping);
    state->travelled = 0;
    if (sizes->damping > MOST_DAMPING || !step_sizes_refresh(sizes, &state->iterate))
        return false;
    return primal_dual_differentiate(state);
}

/* Variables that keep meeting and leaving their bounds can trap the iteration in a cycle. Shorter steps end
 * it: without this, agda took a third more iterations on the benchmarks. */
static void damp_cycles(PrimalDualState *state) {
    const Iterate *iterate = &state->iterate;
    const int n = iterate->nlp->variable_count;
    iterate->nlp->kernels->combine(state->watched, state->watched, -1, iterate->w, n);
    const double error = greater(iterate->stationarity, iterate->violation);
    const bool cycling = iterate_norm(iterate, state->watched) < 0.2 * state->path;
    if (cycling && error > state->watched_error / 2)
        state->least_damping = 4 * state->sizes.damping;
    else if (!cycling)
        state->least_damping = greater(state->least_damping / 2, LEAST_DAMPING);
    row_copy(state->watched, iterate->w, n);
    state->watched_error = error;
    state->path = 0;
}

void primal_dual_set_origin(PrimalDualState *state) {
    const Nlp *nlp = state->iterate.nlp;
    row_copy(state->origin, state->iterate.w, nlp->variable_count);
    row_copy(state->origin_multipliers, state->multipliers, nlp->constraint_count);
}

static bool advance(PrimalDualState *state, PrimalDualIteration *iteration) {
    Iterate *iterate = &state->iterate;
    if (iterate->iterations % WATCH_PERIOD == 0)
        damp_cycles(state);
    if ((iterate->iterations % REFRESH_PERIOD == 1 || state->travelled > PRIMAL_DUAL_RADIUS / 2) &&
        !primal_dual_refresh(state))
        return false;
    primal_dual_set_origin(state);
    if (iteration(state)) {
        state->travelled += state->step_norm;
        state->path += state->step_norm;
        return true;
    }
    row_copy(iterate->w, state->origin, iterate->nlp->variable_count);
    row_copy(state->multipliers, state->origin_multipliers, iterate->nlp->constraint_count);
    row_copy(iterate->multipliers, state->multipliers, iterate->nlp->constraint_count);
    state->sizes.damping *= 10;
    return iterate_differentiate(iterate) && primal_dual_refresh(state);
}

PrimalDualState primal_dual_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    const int n = nlp->variable_count, m = nlp->constraint_count;
    const Iterate iterate = iterate_begin(arena, nlp, options, point); /* which may clear the multipliers */
    return (PrimalDualState){.iterate = iterate,
                             .multipliers = COPY(arena, double, point->multipliers, m),
                             .sizes = step_sizes_create(arena, nlp),
                             .least_damping = LEAST_DAMPING,
                             .watched = NEW(arena, double, n),
                             .watched_error = INFINITY,
                             .ascent = NEW(arena, double, m),
                             .origin = RESERVE(arena, double, n),
                             .origin_multipliers = RESERVE(arena, double, m),
                             .descent = NEW(arena, double, n)};
}

static NlpOutcome solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point,
                        PrimalDualIteration *iteration) {
    PrimalDualState state = primal_dual_begin(arena, nlp, options, point);
    Iterate *iterate = &state.iterate;
    NlpStatus status = NLP_STALLED;
    /* Once the point will do, the tolerance gets as long again as that took, and a little more. */
    for (int rough = 0; iterate_continues(iterate, &status) && advance(&state, iteration);) {
        if (!iterate_is_within(iterate, APPROXIMATE))
            rough = iterate->iterations;
        else if (iterate->iterations > 2 * rough + GRACE)
            break;
    }
    if ((status == NLP_STALLED || status == NLP_ITERATION_LIMIT) && iterate_is_within(iterate, APPROXIMATE))
        status = NLP_APPROXIMATE;
    return iterate_end(arena, iterate, status);
}

NlpOutcome extragradient_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    return solve(arena, nlp, options, point, extragradient_iteration);
}

NlpOutcome agda_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    return solve(arena, nlp, options, point, alternating_iteration);
}
