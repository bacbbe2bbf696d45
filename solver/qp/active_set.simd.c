/* The primal-dual active-set method, which is Newton's method on the limits' piecewise linear multipliers.
 *
 * Each limit is on one of five pieces: 0 within its range, 1 held at its upper end, 2 beyond that and paying
 * its penalty, and -1 and -2 likewise below. After a step, all that are on the wrong piece move to the next.
 */
#include "qp/methods.h"

#include <float.h>

#include "base/numbers.h"

/* Over a limit's scale, and a multiplier's: an error too small to move to another piece for. */
static const double SLIGHT_CHANGE = 1e-7, SLIGHT_MULTIPLIER = 1e-8;
/* Past these, Mehrotra's method is quicker. A setback is a step that moves more limits than some earlier one.
 */
enum { MOST_STEPS = 8, MOST_SETBACKS = 1 };

/* An interior point leaves a limit both some room and some multiplier. The larger, for its scale, decides. */
static void guess_pieces(const Qp *qp, double *pieces) {
    const QpLimits l = qp->limits;
    const double per_cost = 1 / qp->cost_scale;
    VECTORIZE()
    for (int i = 0; i < l.count; i++) {
        const double size = fabs(l.multiplier[i]), sign = l.multiplier[i] < 0 ? -1 : 1;
        const double lower = l.lower[i], upper = l.upper[i], room = sign < 0 ? -lower : upper;
        const double compliance = square(l.scale[i]) * per_cost;
        const bool held = (size * compliance > greater(room, 0)) | (lower == upper);
        const double piece = (l.penalty[i] - size) * compliance <= greater(-room, 0) ? 2 * sign : sign;
        pieces[i] = (held & (l.rigidity[i] > 0)) ? piece : 0;
    }
}

static void take_pieces(const Qp *qp, const double *pieces) {
    const QpLimits l = qp->limits;
    VECTORIZE()
    for (int i = 0; i < l.count; i++) {
        const double piece = pieces[i], lower = l.lower[i], upper = l.upper[i], rigidity = l.rigidity[i];
        const double holding = -rigidity * (piece < 0 ? lower : upper), paying = piece / 2 * l.penalty[i];
        l.stiffness[i] = fabs(piece) == 1 ? rigidity : 0;
        l.force[i] = fabs(piece) == 1 ? holding : piece == 0 ? 0 : paying;
    }
}

/* Finds the multipliers too. Returns how many limits moved. */
static double move_pieces(const Qp *qp, double *pieces) {
    const QpLimits l = qp->limits;
    const double slight = SLIGHT_MULTIPLIER * qp->cost_scale;
    double moved = 0;
    VECTORIZE(reduction(+ : moved))
    for (int i = 0; i < l.count; i++) {
        const double piece = pieces[i], level = fabs(piece), change = l.change[i], force = l.force[i];
        const double lower = l.lower[i], upper = l.upper[i], rigidity = l.rigidity[i], scale = l.scale[i];
        const bool two_sided = (level == 0) | ((level == 1) & (lower == upper));
        const double sign = copysign(1, two_sided ? change - upper : piece);
        const double beyond = sign * (change - (sign < 0 ? lower : upper)), pull = rigidity * beyond;
        const double rounding = 4 * DBL_EPSILON * rigidity * fabs(change), penalty = l.penalty[i];
        const double to_rise = level == 0 ? SLIGHT_CHANGE * scale * rigidity : penalty,
                     to_fall = level == 1 ? -slight / scale : penalty;
        const double rise = ((level < 2) & (pull > to_rise)) ? 1 : 0,
                     fall = ((level > 0) & (pull + rounding < to_fall)) ? 1 : 0;
        pieces[i] = sign * (level + rise - fall);
        l.multiplier[i] = level == 1 ? sign * pull : force;
        moved += rise + fall;
    }
    return moved;
}

static void prepare(Qp *qp) {
    guess_pieces(qp, qp->scratch);
    take_pieces(qp, qp->scratch);
    qp_factor(qp);
}

static NlpStatus solve(Qp *qp, const Monitor *monitor, int *iterations) {
    double *pieces = qp->scratch;
    guess_pieces(qp, pieces);
    double fewest = INFINITY;
    for (int steps = 0, setbacks = 0; steps < MOST_STEPS && setbacks <= MOST_SETBACKS; steps++) {
        if (monitor_stopped(monitor))
            return NLP_STOPPED;
        take_pieces(qp, pieces);
        if (!qp_factor(qp))
            return NLP_UNDEFINED;
        qp_newton_step(qp);
        ++*iterations;
        const double moved = move_pieces(qp, pieces);
        if (moved == 0)
            return NLP_CONVERGED;
        setbacks += moved > fewest;
        fewest = lesser(moved, fewest);
    }
    return NLP_ITERATION_LIMIT;
}

const QpMethod SIMD_NAME(qp_active_set) = {prepare, solve};
