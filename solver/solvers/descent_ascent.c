/* First-order methods, which treat the Lagrangian as a state: the variables descend and the multipliers
 * ascend. In alternating descent-ascent the multipliers answer the variables' new values. In extragradient
 * (Korpelevich 1976) both look a step ahead, and then move from where they were by the gradients there.
 *
 * Where the Lagrangian is flat or concave in the variables, such play circles the solution or leaves it. So
 * it is augmented by c'W c / 2, with W the multipliers' step size, which moves no solution. Its gradient in
 * the variables is then the plain one at multipliers + W c; those are the iterate's. */
#include "solvers/descent_ascent.h"

#include <string.h>

#include "base/numbers.h"
#include "solvers/table.h"

static const double LEAST_DAMPING = 1e-4, MOST_DAMPING = 1e12;
static const double APPROXIMATE = 1e-4; /* the stationarity that will do, if the tolerance is slow to come */
static const double LEAST_DISTANCE = 1e-13; /* of its scale, from a reparametrised variable to its bound */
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
    state->reach = iterate_norm(iterate, state->descent);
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
    step_sizes_ascend(&state->sizes, iterate, iterate->constraints, PRIMAL_DUAL_RADIUS, state->ascent);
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

static bool play_in_turn(PrimalDualState *state) {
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

static bool play_with_lookahead(PrimalDualState *state) {
    const bool ahead_is_defined = primal_dual_step(state);
    return ahead_is_defined && primal_dual_step(state);
}

/* Long steps call for more damping, as in a trust region, and short ones for less. */
bool primal_dual_refresh(PrimalDualState *state) {
    StepSizes *sizes = &state->sizes;
    const double factor = state->reach > 0.9 * PRIMAL_DUAL_RADIUS  ? 2
                          : state->reach < PRIMAL_DUAL_RADIUS / 10 ? 0.7
                                                                   : 1;
    sizes->damping = greater(factor * sizes->damping, state->least_damping);
    state->travelled = 0;
    if (sizes->damping > MOST_DAMPING || !step_sizes_refresh(sizes, &state->iterate))
        return false;
    return primal_dual_differentiate(state);
}

/* Variables that keep meeting and leaving their bounds can hold the play in an orbit. Shorter steps end it.
 */
static void watch_for_circling(PrimalDualState *state) {
    const Iterate *iterate = &state->iterate;
    const int n = iterate->nlp->variable_count;
    iterate->nlp->kernels->combine(state->landmark, state->landmark, -1, iterate->w, n);
    const double error = greater(iterate->stationarity, iterate->violation);
    const bool circling = iterate_norm(iterate, state->landmark) < 0.2 * state->path;
    if (circling && error > state->landmark_error / 2)
        state->least_damping = 4 * state->sizes.damping;
    else if (!circling)
        state->least_damping = greater(state->least_damping / 2, LEAST_DAMPING);
    memcpy(state->landmark, iterate->w, (size_t)n * sizeof(double));
    state->landmark_error = error;
    state->path = 0;
}

void primal_dual_set_origin(PrimalDualState *state) {
    const Nlp *nlp = state->iterate.nlp;
    memcpy(state->origin, state->iterate.w, (size_t)nlp->variable_count * sizeof(double));
    memcpy(state->origin_multipliers, state->multipliers, (size_t)nlp->constraint_count * sizeof(double));
}

static bool advance(PrimalDualState *state, PrimalDualIteration *play) {
    Iterate *iterate = &state->iterate;
    const size_t variables = (size_t)iterate->nlp->variable_count * sizeof(double),
                 constraints = (size_t)iterate->nlp->constraint_count * sizeof(double);
    if (iterate->iterations % WATCH_PERIOD == 0)
        watch_for_circling(state);
    if ((iterate->iterations % REFRESH_PERIOD == 1 || state->travelled > PRIMAL_DUAL_RADIUS / 2) &&
        !primal_dual_refresh(state))
        return false;
    primal_dual_set_origin(state);
    if (play(state)) {
        state->travelled += state->reach;
        state->path += state->reach;
        return true;
    }
    memcpy(iterate->w, state->origin, variables);
    memcpy(state->multipliers, state->origin_multipliers, constraints);
    memcpy(iterate->multipliers, state->multipliers, constraints);
    state->sizes.damping *= 10;
    return iterate_differentiate(iterate) && primal_dual_refresh(state);
}

PrimalDualState primal_dual_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    const int n = nlp->variable_count, m = nlp->constraint_count;
    PrimalDualState state = {.iterate = iterate_begin(arena, nlp, options, point),
                             .sizes = step_sizes_create(arena, nlp),
                             .least_damping = LEAST_DAMPING,
                             .landmark = NEW(arena, double, n),
                             .landmark_error = INFINITY,
                             .ascent = NEW(arena, double, m),
                             .origin = RESERVE(arena, double, n),
                             .origin_multipliers = RESERVE(arena, double, m),
                             .descent = NEW(arena, double, n)};
    state.multipliers = COPY(arena, double, point->multipliers, m);
    return state;
}

static NlpOutcome solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point,
                        PrimalDualIteration *play) {
    PrimalDualState state = primal_dual_begin(arena, nlp, options, point);
    Iterate *iterate = &state.iterate;
    NlpStatus status = NLP_STALLED;
    /* Once the point will do, the tolerance gets as long again as that took, and a little more. */
    for (int rough = 0; iterate_continues(iterate, &status) && advance(&state, play);) {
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
    return solve(arena, nlp, options, point, play_with_lookahead);
}

NlpOutcome agda_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    return solve(arena, nlp, options, point, play_in_turn);
}
