/* Mehrotra's predictor-corrector method. Each end of a limit's range has a multiplier y, and
 *
 *   the distance inside it + excess + y / rigidity = slack,   slack * y = mu,   excess * (penalty - y) = mu.
 *
 * Eliminating the three leaves the limit a stiffness and a force. The other equations are linear, so a step
 * of some length removes that part of their residuals, and those need never be formed. */
#include "qp/methods.h"

#include "base/names.h"
#include "base/numbers.h"

/* These rest on the closed loops of bench/realtime.py and the programs of tests/solver/qp. Each mu is over
 * the cost's scale. It starts as for a plan that was only shifted, else for a new one, else for elastic
 * limits that give way. A short step shows that the solution is further from the guess than that. */
static const double FIRST_MUS[] = {1e-4, 10, 1e6}, SHORT_LENGTH = 0.2;
/* A QP need be no more exact than its linearisation. */
static const double LAST_MU = 1e-6, LAST_RESIDUAL = 1e-2, LAST_ERROR = 1e-5;
static const double OFF_CENTRE = 1e3;    /* times mu, the most that an excess starts at, times its reserve */
static const double TO_BOUNDARY = 0.995; /* Mehrotra's */
enum { MOST_STEPS = 50 };                /* twice what one in a hundred of those programs takes */

/* The lower or the upper ends of all limits. An end that is not there has no multiplier, and one that is hard
 * no excess; each then has a partner of 1. */
typedef struct {
    double sign;
    const double *end;
    double *slack, *dual, *excess, *reserve; /* the last is the penalty less the multiplier */
    double *slack_step, *dual_step, *excess_step;
    double *inverse; /* of the compliance: how fast the multiplier falls with the distance */
    double *resting; /* the multiplier's step if the limit's change were 0 */
} RangeEnds;

typedef struct {
    Qp *qp;
    RangeEnds ends[2];
    double *step, *costates; /* the iterate's */
    double pairs, mu;
    double residual; /* over the first */
    double error;    /* how far the iterate fell short of the latest Newton step, over its scale */
} Mehrotra;

/* Of a product that is too small, the smaller factor is raised, or both if neither is clearly the larger. */
static void start_ends(Mehrotra *method, RangeEnds e) {
    const QpLimits l = method->qp->limits;
    const double mu = method->mu, root = sqrt(mu / method->qp->cost_scale);
    double pairs = 0;
    VECTORIZE(reduction(+ : pairs))
    for (int i = 0; i < l.count; i++) {
        const double room = e.sign * e.end[i], guess = greater(e.sign * l.multiplier[i], 0),
                     penalty = l.penalty[i];
        const double used = ((l.rigidity[i] > 0) & (room < INFINITY)) ? 1 : 0,
                     soft = penalty < INFINITY ? used : 0;
        const double near = root * l.scale[i], slack = greater(room, lesser(mu / guess, near));
        const double least_reserve = lesser(mu / greater(-room, near), penalty / 2);
        const double dual = lesser(greater(guess, mu / slack), penalty - least_reserve),
                     reserve = greater(penalty - dual, least_reserve);
        const double centred = greater(slack, mu / dual),
                     excess = clamp(-room, mu / reserve, OFF_CENTRE * mu / reserve);
        e.slack[i] = used > 0 ? centred : 1;
        e.dual[i] = used > 0 ? dual : 0;
        e.reserve[i] = soft > 0 ? reserve : 1;
        e.excess[i] = soft > 0 ? excess : 0;
        e.slack_step[i] = e.dual_step[i] = e.excess_step[i] = 0;
        pairs += used + soft;
    }
    method->pairs += pairs;
}

static Mehrotra start(Qp *qp, double mu) {
    const QpLimits *limits = &qp->limits;
    const size_t variables = (size_t)qp->program.variable_count;
    Mehrotra method = {qp, .step = qp->scratch, .costates = qp->scratch + variables,
                       .mu = mu * qp->cost_scale, .residual = 1};
    row_clear(qp->scratch, 2 * variables);
    double *rows[QP_SCRATCH_PER_LIMIT], **r = rows;
    rows_list(rows, qp->scratch + 2 * variables, QP_SCRATCH_PER_LIMIT, (size_t)limits->count);
    for (int side = 0; side < 2; side++, r += QP_SCRATCH_PER_LIMIT / 2) {
        method.ends[side] = (RangeEnds){2 * side - 1, side ? limits->upper : limits->lower,
                                        r[0],         r[1],
                                        r[2],         r[3],
                                        r[4],         r[5],
                                        r[6],         r[7],
                                        r[8]};
        start_ends(&method, method.ends[side]);
    }
    return method;
}

static bool factor(const Mehrotra *method) {
    const QpLimits l = method->qp->limits;
    row_clear(l.stiffness, (size_t)l.count);
    for (int side = 0; side < 2; side++) {
        const RangeEnds e = method->ends[side];
        VECTORIZE()
        for (int i = 0; i < l.count; i++) {
            const double compliance = e.slack[i] / e.dual[i] + e.excess[i] / e.reserve[i] + 1 / l.rigidity[i];
            l.stiffness[i] += e.inverse[i] = 1 / compliance;
        }
    }
    return qp_factor(method->qp);
}

/* Leaves in the steps of the slack and the excess what these would become if the multiplier stayed. */
static void add_forces(QpLimits l, RangeEnds e, double mu, double correction) {
    VECTORIZE()
    for (int i = 0; i < l.count; i++) {
        const double dual = e.dual[i], bend = correction * e.dual_step[i];
        const double slack = (mu - bend * e.slack_step[i]) / dual,
                     soft = (mu + bend * e.excess_step[i]) / e.reserve[i];
        const double excess = e.excess[i] > 0 ? soft : 0;
        const double resting = (slack - excess - dual / l.rigidity[i] - e.sign * e.end[i]) * e.inverse[i];
        e.slack_step[i] = dual > 0 ? slack : 1;
        e.excess_step[i] = excess;
        e.resting[i] = dual > 0 ? resting : 0;
        l.force[i] += e.sign * (dual + e.resting[i]);
    }
}

/* Returns the rate at which the step nears a boundary, which one of length 1/rate reaches. */
static double complete_step(QpLimits l, RangeEnds e) {
    double rate = 0;
    VECTORIZE(reduction(max : rate))
    for (int i = 0; i < l.count; i++) {
        const double step = e.dual_step[i] = e.resting[i] + e.sign * e.inverse[i] * l.change[i];
        const double of_dual = step / e.dual[i], of_reserve = step / e.reserve[i];
        const double growth = e.dual[i] > 0 ? of_dual : 0, fall = e.excess[i] > 0 ? of_reserve : 0;
        e.slack_step[i] -= e.slack[i] * (1 + growth);
        e.excess_step[i] -= e.excess[i] * (1 - fall);
        rate = greater(greater(-growth, fall), rate);
        rate = greater(-e.slack_step[i] / e.slack[i], rate);
        rate = greater(-e.excess_step[i] / e.excess[i], rate); /* NaN without one, which is passed over */
    }
    return rate;
}

/* Towards a mu, with a part of the second-order terms of the step before. Returns as above. */
static double find_step(const Mehrotra *method, double mu, double correction) {
    const QpLimits limits = method->qp->limits;
    row_clear(limits.force, (size_t)limits.count);
    for (int side = 0; side < 2; side++)
        add_forces(limits, method->ends[side], mu, correction);
    qp_newton_step(method->qp);
    return greater(complete_step(limits, method->ends[0]), complete_step(limits, method->ends[1]));
}

static double mu_after(const Mehrotra *method, double length) {
    const int count = method->qp->limits.count;
    double sum = 0;
    for (int side = 0; side < 2; side++) {
        const RangeEnds e = method->ends[side];
        VECTORIZE(reduction(+ : sum))
        for (int i = 0; i < count; i++)
            sum += (e.slack[i] + length * e.slack_step[i]) * (e.dual[i] + length * e.dual_step[i]) +
                   (e.excess[i] + length * e.excess_step[i]) * (e.reserve[i] - length * e.dual_step[i]);
    }
    return sum / greater(method->pairs, 1);
}

static void blend(double *from, const double *to, double length, int count) {
    VECTORIZE()
    for (int i = 0; i < count; i++)
        from[i] += length * (to[i] - from[i]);
}

static double newton_length(const Mehrotra *method) {
    const Qp *qp = method->qp;
    const double *target = qp->step, *step = method->step, *scale = qp->nlp->scale;
    const int count = qp->program.variable_count;
    double length = 0;
    VECTORIZE(reduction(max : length))
    for (int i = 0; i < count; i++)
        length = greater(fabs(target[i] - step[i]) / scale[i], length);
    return length;
}

static void advance(Mehrotra *method, double length) {
    const Qp *qp = method->qp;
    method->mu = mu_after(method, length);
    method->residual *= 1 - length;
    method->error = (1 - length) * newton_length(method);
    blend(method->step, qp->step, length, qp->program.variable_count);
    blend(method->costates, qp->costates, length, qp->program.constraint_count);
    for (int side = 0; side < 2; side++) {
        const RangeEnds e = method->ends[side];
        VECTORIZE()
        for (int i = 0; i < qp->limits.count; i++) {
            e.slack[i] += length * e.slack_step[i];
            e.dual[i] += length * e.dual_step[i];
            e.reserve[i] -= e.excess[i] > 0 ? length * e.dual_step[i] : 0;
            e.excess[i] += length * e.excess_step[i];
        }
    }
}

static void finish(const Mehrotra *method) {
    const Qp *qp = method->qp;
    row_copy(qp->step, method->step, (size_t)qp->program.variable_count);
    row_copy(qp->costates, method->costates, (size_t)qp->program.constraint_count);
    qp->nlp->kernels->combine(qp->limits.multiplier, method->ends[1].dual, -1, method->ends[0].dual,
                              qp->limits.count);
}

static void prepare(Qp *qp) {
    const Mehrotra method = start(qp, FIRST_MUS[0]);
    factor(&method);
}

/* Returns the length of the step, or NaN. */
static double iterate(Mehrotra *method) {
    const Qp *qp = method->qp;
    const double damping = qp->damping;
    if (!isfinite(method->mu) || !factor(method))
        return NAN;
    method->residual = qp->damping > damping ? 1 : method->residual;
    const double reach = 1 / greater(find_step(method, 0, 0), 1);
    const double fall = mu_after(method, reach) / method->mu;
    const double mu = greater(method->mu * lesser(fall * fall * fall, 1), LAST_MU / 10 * qp->cost_scale);
    /* The second-order terms of a predictor that fell far short mislead, and can make the method cycle. */
    const double length = lesser(TO_BOUNDARY / find_step(method, mu, lesser(2 * reach, 1)), 1);
    advance(method, length);
    return length;
}

static bool has_converged(const Mehrotra *method) {
    return method->mu <= LAST_MU * method->qp->cost_scale && method->residual <= LAST_RESIDUAL &&
           method->error <= LAST_ERROR;
}

static NlpStatus solve(Qp *qp, const Monitor *monitor, int *iterations) {
    Mehrotra method = start(qp, FIRST_MUS[0]);
    for (int steps = 0, starts = 1; !has_converged(&method); steps++) {
        if (monitor_stopped(monitor))
            return NLP_STOPPED;
        if (steps == MOST_STEPS)
            return NLP_ITERATION_LIMIT;
        const double length = iterate(&method);
        if (isnan(length))
            return NLP_UNDEFINED;
        ++*iterations;
        if (length < SHORT_LENGTH && method.residual > LAST_RESIDUAL && starts < COUNT_OF(FIRST_MUS))
            method = start(qp, FIRST_MUS[starts++]);
    }
    finish(&method);
    return NLP_CONVERGED;
}

const QpMethod SIMD_NAME(qp_mehrotra) = {prepare, solve};
