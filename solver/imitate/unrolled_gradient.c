/* Algorithm 7 of Howe (2021). No plan is ever solved: each update takes a few more iterations of
 * extragradient from where the last one ended, back-propagates through them, and takes a step of Adam. Each
 * stage goes back to the first guess. */
#include <cblas.h>

#include "base/numbers.h"
#include "data/moments.h"
#include "imitate/gradient_method.h"
#include "optimize/descent.h"
#include "sensitivity/unrolled.h"

/* Round figures that trade time for loss. The rate falls geometrically to LAST_FRACTION of its first. */
enum { STAGES = 15, DEFAULT_UPDATES = 1500, UNROLLED_ITERATIONS = 5 };
static const double PARAMETER_RATE = 0.03, WEIGHT_RATE = 0.02, LAST_FRACTION = 0.01;

static PrimalDualState begin(const ImitationProblem *problem, InnerProblem *inner,
                             const NlpOptions *options) {
    row_copy(inner->point.w, inner->reference, inner->point.variable_count);
    inner_scale(problem->arena, inner, &inner->point);
    return primal_dual_begin(problem->arena, inner->nlp, options, &inner->point);
}

/* False if the iteration left where the functions are defined. */
static bool add_gradient(const ImitationProblem *problem, const InnerProblem *inner, PrimalDualState *state,
                         Moments *errors, double *gradient) {
    const LearnedModel *learned = problem->learned;
    const Unrolled *unrolled = iterate_differentiate(&state->iterate) && primal_dual_refresh(state)
                                   ? unrolled_run(problem->arena, state, UNROLLED_ITERATIONS)
                                   : NULL;
    if (!unrolled)
        return false;
    double *slopes = NEW(problem->arena, double, inner->nlp->variable_count);
    for (const Residual *term = inner->shown.items; term < inner->shown.items + inner->shown.count; term++) {
        const double error = term->weight * (state->iterate.w[term->at] - term->target);
        moments_add(errors, square(error));
        slopes[term->at] = term->weight * error;
    }
    const double *own = unrolled_pull_back(problem->arena, unrolled, inner->kkt, slopes) +
                        learned->request->system->spec.state_count;
    const bool finite = isfinite(cblas_dasum(learned->count, own, 1));
    for (int i = 0; finite && i < learned->count; i++)
        gradient[i] += learned_slope(learned, i) * own[i];
    return finite;
}

/* False once an iteration has failed, which only a fresh start can mend. */
static bool update(ImitationProblem *problem, PrimalDualState *states, Descent *descent, double rate) {
    const LearnedModel *learned = problem->learned;
    const ArenaMark mark = arena_mark(problem->arena);
    double *gradient = NEW(problem->arena, double, learned->count);
    Moments errors = {0};
    bool defined = true;
    for (int i = 0; defined && i < problem->count; i++) {
        const ArenaMark part = arena_mark(problem->arena);
        defined = !monitor_stopped(problem->monitor) &&
                  add_gradient(problem, problem->items[i], &states[i], &errors, gradient);
        problem->items[i]->point.warm = defined;
        problem->record->solves++;
        arena_rewind(problem->arena, part);
    }
    problem->record->failed_solves += !defined && !monitor_stopped(problem->monitor);
    if (defined) {
        descent_step(descent, rate, gradient, learned->x);
        for (int i = 0; learned->lower && i < learned->count; i++)
            learned->x[i] = clamp(learned->x[i], learned->lower[i], learned->upper[i]);
        imitation_set(problem, learned->x);
        imitation_report(problem, sqrt(errors.mean));
    }
    arena_rewind(problem->arena, mark);
    return defined;
}

bool unrolled_gradient_stage(ImitationProblem *problem, int stage) {
    const LearnedModel *learned = problem->learned;
    const MinibatchOptions asked = learned->request->minibatch;
    const long updates = asked.updates ? asked.updates : DEFAULT_UPDATES;
    const double first_rate = asked.learning_rate > 0     ? asked.learning_rate
                              : learned->unknowns.weights ? WEIGHT_RATE
                                                          : PARAMETER_RATE;
    if (stage >= STAGES)
        return false;
    const ArenaMark mark = arena_mark(problem->arena);
    const NlpOptions options = {0};
    PrimalDualState *states = NEW(problem->arena, PrimalDualState, problem->count);
    for (int i = 0; i < problem->count; i++)
        states[i] = begin(problem, problem->items[i], &options);
    Descent descent = descent_create(problem->arena, DESCENT_ADAM, learned->count);
    for (long i = updates * stage / STAGES; i < updates * (stage + 1) / STAGES; i++)
        if (!update(problem, states, &descent, first_rate * pow(LAST_FRACTION, (double)i / (double)updates)))
            break;
    arena_rewind(problem->arena, mark);
    return true;
}
