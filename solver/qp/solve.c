#include "qp/solve.h"

#include "base/numbers.h"
#include "qp/methods.h"

/* One new set point wastes one preparation. With a new forecast at every step, 3% of the work is wasted. */
enum { MOST_WASTED = 2, RETRY_PERIOD = 32 };
enum { MOST_PATIENCE = 127 }; /* QPs; fewer than one in a hundred then pays for both methods */
/* Of its penalty. With a smaller multiplier, what a limit is missed by is only the method's error. */
static const double PAYING = 0.9;

static void take_limits(const Qp *qp, const NlpPoint *point) {
    const Program *program = &qp->program;
    const QpLimits *limits = &qp->limits;
    const NlpKernels *kernels = qp->nlp->kernels;
    const int first = program->variable_count - limits->count, controls = program->first_value - first,
              rows = limits->count - controls;
    kernels->combine(limits->lower, program->lower + first, -1, qp->origin + first, controls);
    kernels->combine(limits->upper, program->upper + first, -1, qp->origin + first, controls);
    kernels->combine(limits->multiplier, point->upper_dual + first, -1, point->lower_dual + first, controls);
    kernels->combine(limits->lower + controls, program->lower + program->first_value, -1,
                     qp->constraints + first, rows);
    kernels->combine(limits->upper + controls, program->upper + program->first_value, -1,
                     qp->constraints + first, rows);
    row_copy(limits->multiplier + controls, point->multipliers + first, (size_t)rows);
}

bool qp_is_worth_preparing(Qp *qp) {
    qp->idle = qp->wasted >= MOST_WASTED ? (qp->idle + 1) % RETRY_PERIOD : 0;
    return qp->idle == 0;
}

void qp_prepare(Qp *qp, const NlpPoint *point) {
    qp->ahead = true;
    take_limits(qp, point);
    (qp->rest > 0 ? SIMD_SELECT(qp_mehrotra) : SIMD_SELECT(qp_active_set))->prepare(qp);
}

static double model_cost(const Qp *qp) {
    const int count = qp->program.first_value;
    const double *gradient = qp->nlp->cost_gradient, *step = qp->step;
    double *curved = qp->gradient, change = 0;
    row_clear(curved, (size_t)count);
    nlp_add_hessian_product(qp->nlp, step, curved);
    VECTORIZE(reduction(+ : change))
    for (int i = 0; i < count; i++)
        change += step[i] * (gradient[i] + curved[i] / 2);
    return qp->cost + change;
}

/* Writes how far the soft limits gave way, beyond what their rigidity allows, and returns what that costs. */
static double write_excesses(const Qp *qp, NlpPoint *point) {
    const QpLimits *l = &qp->limits;
    const SlackGroup group = qp->nlp->slacks[1];
    const int first = l->count - group.count;
    const double *weights = qp->nlp->elastic_weights;
    double *excess = point->w + group.variable, *dual = point->lower_dual + group.variable, cost = 0;
    VECTORIZE(reduction(+ : cost))
    for (int i = 0; i < group.count; i++) {
        const double weight = weights[i], multiplier = l->multiplier[first + i];
        const double change = l->change[first + i], give = fabs(multiplier) / l->rigidity[first + i];
        const bool pays = (weight > 0) & (fabs(multiplier) > PAYING * weight);
        const double over = greater(change - l->upper[first + i] - give, 0),
                     under = greater(l->lower[first + i] - change - give, 0);
        excess[i] = pays ? over : 0;
        excess[group.count + i] = pays ? under : 0;
        dual[i] = greater(weight - multiplier, 0);
        dual[group.count + i] = greater(weight + multiplier, 0);
        cost += weight * (excess[i] + excess[group.count + i]);
    }
    return cost;
}

/* In the form that an NLP's solvers can start from. Returns the cost. */
static double write_point(const Qp *qp, NlpPoint *point) {
    const Program *program = &qp->program;
    const QpLimits *limits = &qp->limits;
    const NlpKernels *kernels = qp->nlp->kernels;
    const int first = program->variable_count - limits->count, controls = program->first_value - first,
              rows = limits->count - controls;
    kernels->combine(point->w, qp->origin, 1, qp->step, program->first_value);
    kernels->combine(point->w + program->first_value, qp->constraints + first, 1, limits->change + controls,
                     rows);
    for (int at = 0; at < first; at += program->stride)
        point->w[at] = clamp(point->w[at], program->lower[at], program->upper[at]);
    VECTORIZE()
    for (int i = first; i < program->variable_count; i++) {
        const double multiplier = limits->multiplier[i - first];
        point->w[i] = clamp(point->w[i], program->lower[i], program->upper[i]);
        point->lower_dual[i] = greater(-multiplier, 0);
        point->upper_dual[i] = greater(multiplier, 0);
    }
    row_copy(point->multipliers, qp->costates, (size_t)first);
    row_copy(point->multipliers + first, limits->multiplier + controls, (size_t)rows);
    return write_excesses(qp, point);
}

/* A program on which the active-set method fails once tends to make it fail again, as a long arc on a state's
 * limit does. So it sits out twice as many QPs each time. */
static NlpStatus run_methods(Qp *qp, const Monitor *monitor, const NlpPoint *point, int *iterations) {
    if (qp->rest > 0) {
        qp->rest--;
    } else {
        take_limits(qp, point);
        const NlpStatus status = SIMD_SELECT(qp_active_set)->solve(qp, monitor, iterations);
        if (status != NLP_ITERATION_LIMIT) {
            qp->patience /= 2;
            return status;
        }
        qp->rest = qp->patience;
        qp->patience = min_int(2 * qp->patience + 1, MOST_PATIENCE);
    }
    take_limits(qp, point);
    return SIMD_SELECT(qp_mehrotra)->solve(qp, monitor, iterations);
}

NlpOutcome qp_solve(Qp *qp, const Monitor *monitor, NlpPoint *point) {
    NlpOutcome outcome = {.status = monitor_stopped(monitor) ? NLP_STOPPED : NLP_UNDEFINED,
                          .violation = INFINITY};
    if (!qp->linearized)
        return outcome;
    outcome.status = run_methods(qp, monitor, point, &outcome.iterations);
    if (outcome.status != NLP_CONVERGED)
        return outcome;
    outcome.cost = model_cost(qp);
    if (!isfinite(outcome.cost)) {
        outcome.status = NLP_UNDEFINED;
        return outcome;
    }
    outcome.cost += write_point(qp, point);
    outcome.violation = 0;
    return outcome;
}
