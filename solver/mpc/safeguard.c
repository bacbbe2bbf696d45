#include "mpc/safeguard.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/row_measures.h"
#include "mpc/realtime.h"

/* The tolerances rest on closed loops of random plants, as in tests/solver/mpc/test_safeguard.c. */
/* Of the plan's cost: a change that is not worth a test, and what recent steps together may lose by their
 * models' errors. Each step forgets a tenth of that, so a rare kick may take it all, and steady noise little.
 */
static const double NEGLIGIBLE = 2e-3, LOSS = 0.03, LOSS_KEPT = 0.9;
/* Of a state's range: a change whose square is the error allowed at a limit, so that it is not worth a test;
 * one after which the integration is tested out of turn; and the most that its defects may add up to. */
static const double SHORT = 0.03, LONG = 0.1, DRIFT = 0.7;
/* The further error that a step may have, of the room left to a limit; and the most for its integration. */
static const double ROOM_SHARE = 0.2, MOST_ERROR = 1e-2;
/* Each iteration leaves about the curvature that it missed, over that which it had, of its error. */
static const double SLOWEST_CONTRACTION = 0.7;

enum { MOST_QPS = 8 };        /* about the work of a warm solve by Newton's method */
enum { MOST_PATIENCE = 256 }; /* steps; one wasted attempt in so many costs nothing */

/* Of a plan whose cost has this magnitude. */
static double cost_at_stake(const Replanner *replanner, double magnitude) {
    return greater(magnitude, workspace_settled_cost(replanner));
}

/* How far a state moves in a plan, or did in the trial. Its scale is how far it could, which may be far more.
 */
static double range_of(const Replanner *replanner, const double *w, int state) {
    const Program *program = replanner->shooting->program;
    const double scale = *program_row(program, program->scale, state), least = replanner->least_scales[state];
    if (least == 0 || least >= scale)
        return scale;
    return clamp(row_span(program_row(program, w, state), program->stages + 1), least, scale);
}

/* The most that the latest QP changed a state, over its range. */
static double step_length(const Replanner *replanner) {
    const Program *program = &replanner->sqp->program;
    double length = 0;
    for (int i = 0; i < program->states; i++) {
        const double change = row_largest(program_row(program, replanner->sqp->step, i), program->stages + 1);
        if (change > length * lesser(replanner->least_scales[i], program->scale[i * program->stride]))
            length = greater(change / range_of(replanner, replanner->point.w, i), length);
    }
    return length;
}

/* The quadratic term of the latest QP's cost. */
static double modelled_curvature(const Qp *qp) {
    const int count = qp->program.first_value;
    row_clear(qp->scratch, (size_t)count);
    nlp_add_hessian_product(qp->nlp, qp->step, qp->scratch);
    return fabs(cblas_ddot(count, qp->step, 1, qp->scratch, 1)) / 2;
}

/* The least distance of the plan from a limit that an error in its states could break, over its scale. */
static double least_room(const Replanner *replanner, const double *w) {
    const Program *program = replanner->shooting->program;
    double least = INFINITY;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < program->terms[t].constraints; i++) {
            const ConstraintRow *row = &replanner->shooting->constraints.rows[t].items[i];
            const int first = program_value_row(program, &program->terms[t], i),
                      count =
                          constraint_is_binding(row) && row->kind != ROW_RATE ? program->terms[t].nodes : 0;
            VECTORIZE(reduction(min : least))
            for (int at = first; at < first + count; at++)
                least = lesser(lesser(w[at] - program->lower[at], program->upper[at] - w[at]) /
                                   program->scale[at],
                               least);
        }
    return greater(least, 0);
}

static double allowed_error(const Replanner *replanner, const double *w) {
    return ERROR_AT_LIMIT + ROOM_SHARE * least_room(replanner, w);
}

/* How the true program differs from the QP, at the QP's solution. Nothing is finite if the equations are not.
 */
typedef struct {
    double magnitude;        /* of the cost */
    double missed_curvature; /* the Lagrangian, less the QP's cost */
    double defect;           /* the worst of any equation or limit, over its range */
    double drift;            /* the worst sum of a state's defects, over its range or else its change */
} ModelError;

static void add_state_defects(const Replanner *replanner, const double *defects, ModelError *error) {
    const Program *program = &replanner->sqp->program;
    for (int i = 0; i < program->states; i++) {
        const double *row = program_row(program, defects, i),
                     range = range_of(replanner, replanner->point.w, i),
                     change = row_largest(program_row(program, replanner->sqp->step, i), program->stages + 1);
        error->defect = greater(row_largest(row, program->stages) / range, error->defect);
        error->drift = greater(cblas_dasum(program->stages, row, 1) / greater(change, range), error->drift);
    }
}

/* One pass over the plan, without derivatives. */
static ModelError measure_error(const Replanner *replanner, double modelled_cost) {
    const Qp *qp = replanner->sqp;
    const int count = qp->program.constraint_count;
    double *defects = qp->scratch;
    row_clear(defects, (size_t)count);
    const double cost = nlp_evaluate(qp->nlp, replanner->point.w, defects);
    const double lagrangian = cost + cblas_ddot(count, replanner->point.multipliers, 1, defects, 1);
    if (!isfinite(lagrangian))
        return (ModelError){NAN, NAN, NAN, NAN};
    ModelError error = {qp->nlp->cost_magnitude, lagrangian - modelled_cost,
                        .defect =
                            qp->nlp->kernels->norms(defects, qp->nlp->inverse_constraint_scale, count).max};
    add_state_defects(replanner, defects, &error);
    return error;
}

/* Along a step whose model has the curvature q and misses e, the least cost lies e^2 / (q + e) lower. A step
 * that is accepted is charged for that. */
static bool accept_step(Replanner *replanner, ModelError error, double curvature) {
    const double stake = cost_at_stake(replanner, error.magnitude), missed = fabs(error.missed_curvature);
    const double loss =
        replanner->safeguard.loss + (missed > 0 ? square(missed) / (curvature + missed) / stake : 0);
    const bool accurate =
        error.missed_curvature <= greater(SLOWEST_CONTRACTION * curvature, NEGLIGIBLE * stake) &&
        loss <= LOSS && error.drift <= DRIFT &&
        (error.defect <= ERROR_AT_LIMIT || error.defect <= allowed_error(replanner, replanner->point.w));
    if (accurate)
        replanner->safeguard.loss = loss;
    return accurate;
}

typedef struct {
    enum { CONVERGING, TRUSTED, FAILED } state;
    NlpOutcome outcome; /* of the latest QP that was solved */
    double length;      /* of its step, over the states' ranges */
} GaussNewton;

static void take_step(Replanner *replanner, GaussNewton *iteration, Replan *replan) {
    const NlpOutcome outcome = realtime_solve(replanner);
    replan->iterations += outcome.iterations;
    if (outcome.status != NLP_CONVERGED) {
        iteration->state = outcome.status == NLP_STOPPED ? CONVERGING : FAILED;
        return;
    }
    const double curvature = modelled_curvature(replanner->sqp), before = iteration->length;
    *iteration = (GaussNewton){TRUSTED, outcome, step_length(replanner)};
    const bool cheap = curvature <= NEGLIGIBLE * cost_at_stake(replanner, replanner->sqp->cost_magnitude);
    if (cheap && iteration->length <= SHORT)
        return;
    replanner->safeguard.changed |= !cheap || iteration->length > LONG;
    const ModelError error = measure_error(replanner, outcome.cost);
    if (!accept_step(replanner, error, curvature))
        iteration->state =
            iteration->length < before && (isfinite(error.defect) || workspace_is_late(replanner))
                ? CONVERGING
                : FAILED;
}

/* Gauss-Newton is left out for twice as many steps each time that it fails, and forgiven as it succeeds. */
static void note_attempt(Safeguard *safeguard, bool trusted) {
    safeguard->rest = trusted ? 0 : safeguard->patience;
    safeguard->patience =
        trusted ? max_int(safeguard->patience - 1, 0) : min_int(2 * safeguard->patience + 1, MOST_PATIENCE);
}

NlpOutcome safeguard_iterate(Replanner *replanner, const StoredPlan *plan, Replan *replan) {
    Safeguard *safeguard = &replanner->safeguard;
    GaussNewton iteration = {CONVERGING, {.status = NLP_STALLED}, INFINITY};
    const bool own = plan->state == STORED_SOLVED || safeguard->cut_short;
    safeguard->cut_short = false;
    safeguard->loss *= LOSS_KEPT;
    if (!own || safeguard->rest > 0) {
        safeguard->rest = max_int(safeguard->rest - 1, 0);
        return iteration.outcome;
    }
    safeguard->changed = plan->state != STORED_SOLVED;
    realtime_start(replanner, plan);
    take_step(replanner, &iteration, replan);
    for (int count = 1; iteration.state == CONVERGING && count < MOST_QPS && !workspace_is_late(replanner);
         count++) {
        realtime_linearize(replanner);
        take_step(replanner, &iteration, replan);
    }
    NlpOutcome outcome = iteration.outcome;
    if (iteration.state != TRUSTED && workspace_is_late(replanner)) {
        /* A QP's answer, which meets its own equations, is better to follow than a plan for another state. */
        safeguard->cut_short = true;
        return (NlpOutcome){NLP_STOPPED, .iterations = iteration.state == FAILED ? 0 : outcome.iterations};
    }
    note_attempt(safeguard, iteration.state == TRUSTED);
    outcome.status = iteration.state == TRUSTED ? NLP_CONVERGED : NLP_STALLED;
    return outcome;
}

/* A test covers a block of lanes, so no step of a plan is followed before it has been in one. */
bool safeguard_is_due(Replanner *replanner) {
    Safeguard *safeguard = &replanner->safeguard;
    const bool due = safeguard->changed || ++safeguard->untested >= LANE_BLOCK ||
                     replanner->receding->adaptation.shortfall > 1;
    safeguard->untested = due ? 0 : safeguard->untested;
    safeguard->changed = true; /* unless the next solve says otherwise */
    return due;
}

double safeguard_shortfall(const Replanner *replanner, const double *w) {
    if (!replanner->finer_step)
        return 0;
    const int n = replanner->shooting->scenario->system->spec.state_count;
    double *ranges = RESERVE(replanner->arena, double, n);
    for (int i = 0; i < n; i++)
        ranges[i] = range_of(replanner, w, i);
    const double error = adaptation_error(replanner->arena, replanner->shooting, replanner->finer_step, w,
                                          ranges, receding_steps(replanner->receding));
    return error / lesser(allowed_error(replanner, w), MOST_ERROR);
}
