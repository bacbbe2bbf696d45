#include "mpc/safeguard.h"

#include <cblas.h>

#include "base/numbers.h"
#include "mpc/realtime.h"
#include "nlp/scaling.h"

/* The tolerances rest on closed loops of random plants, as in tests/solver/mpc/test_safeguard.c. */
/* Of the plan's cost: a change that is not worth a test, and what a step may lose by its model's errors. Only
 * its first control acts, so the plant loses far less. */
static const double NEGLIGIBLE = 2e-3, LOSS = 0.03;
/* Of a state's range: a change that is not worth a test, and the most that its defects may add up to. */
static const double SHORT = 1e-2, DRIFT = 0.7;
/* The further error that a step may have, of the room left to a limit; and the most for its integration. */
static const double ROOM_SHARE = 0.2, MOST_ERROR = 1e-2;
/* Each iteration leaves about the curvature that it missed, over that which it had, of its error. */
static const double SLOWEST_CONTRACTION = 0.7;

enum { MOST_QPS = 5 };        /* about the work of a warm solve by Newton's method */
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
    return clamp(scaling_span(program_row(program, w, state), program->stages + 1), least, scale);
}

static double largest(const double *row, int count) {
    double most = 0;
    VECTORIZE(reduction(max : most))
    for (int k = 0; k < count; k++)
        most = greater(fabs(row[k]), most);
    return most;
}

/* Whether the latest QP changed no state by much. */
static bool is_short(const Replanner *replanner) {
    const Program *program = &replanner->sqp->program;
    for (int i = 0; i < program->states; i++) {
        const double change = largest(program_row(program, replanner->sqp->step, i), program->stages + 1);
        if (change > SHORT * replanner->least_scales[i] &&
            change > SHORT * range_of(replanner, replanner->point.w, i))
            return false;
    }
    return true;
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
                     change = largest(program_row(program, replanner->sqp->step, i), program->stages + 1);
        error->defect = greater(largest(row, program->stages) / range, error->defect);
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

typedef enum { STEP_TRUSTED, STEP_UNFINISHED, STEP_DIVERGING } Judgement;

/* Along a step whose model has the curvature q and misses e, the least cost lies e^2 / (q + e) lower. */
static Judgement judge(const Replanner *replanner, ModelError error, double curvature) {
    const double stake = cost_at_stake(replanner, error.magnitude), missed = fabs(error.missed_curvature);
    if (!(error.missed_curvature <= greater(SLOWEST_CONTRACTION * curvature, NEGLIGIBLE * stake)))
        return STEP_DIVERGING;
    return square(missed) <= LOSS * stake * (curvature + missed) && error.drift <= DRIFT &&
                   (error.defect <= ERROR_AT_LIMIT ||
                    error.defect <= allowed_error(replanner, replanner->point.w))
               ? STEP_TRUSTED
               : STEP_UNFINISHED;
}

/* Solves one QP. The outcome is that of the true program, as far as it had to be looked at. */
static Judgement take_step(Replanner *replanner, NlpOutcome *outcome, Replan *replan) {
    const NlpOutcome step = realtime_solve(replanner);
    replan->iterations += step.iterations;
    if (step.status != NLP_CONVERGED)
        return STEP_DIVERGING;
    *outcome = step;
    const double curvature = modelled_curvature(replanner->sqp);
    if (is_short(replanner) &&
        curvature <= NEGLIGIBLE * cost_at_stake(replanner, replanner->sqp->cost_magnitude))
        return STEP_TRUSTED;
    replanner->safeguard.changed = true;
    const ModelError error = measure_error(replanner, step.cost);
    outcome->violation = error.defect;
    return judge(replanner, error, curvature);
}

/* Gauss-Newton is left out for twice as many steps each time that it fails, and forgiven as it succeeds. */
static void note_attempt(Safeguard *safeguard, bool trusted) {
    safeguard->rest = trusted ? 0 : safeguard->patience;
    safeguard->patience =
        trusted ? max_int(safeguard->patience - 1, 0) : min_int(2 * safeguard->patience + 1, MOST_PATIENCE);
}

NlpOutcome safeguard_iterate(Replanner *replanner, const StoredPlan *plan, Replan *replan) {
    Safeguard *safeguard = &replanner->safeguard;
    NlpOutcome outcome = {.status = NLP_STALLED};
    if (safeguard->rest > 0) {
        safeguard->rest--;
        return outcome;
    }
    safeguard->changed = false;
    realtime_start(replanner, plan);
    Judgement judgement = take_step(replanner, &outcome, replan);
    for (int count = 1; judgement == STEP_UNFINISHED && count < MOST_QPS; count++) {
        realtime_linearize(replanner);
        judgement = take_step(replanner, &outcome, replan);
    }
    if (judgement != STEP_TRUSTED && monitor_stopped(replanner->options.solver.monitor)) {
        outcome.status = NLP_STOPPED;
        return outcome;
    }
    note_attempt(safeguard, judgement == STEP_TRUSTED);
    outcome.status = judgement == STEP_TRUSTED ? NLP_CONVERGED : NLP_STALLED;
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
