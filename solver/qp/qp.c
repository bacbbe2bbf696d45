#include "qp/qp.h"

#include "base/numbers.h"
#include "nlp/scaling.h"

/* Over the cost's scale and the limit's. A multiplier of a hundred then misses a limit by 1e-7 of its scale,
 * and the recursion, which loses as many digits as a row's rigidity has, keeps seven. A control's loses none.
 */
static const double ROW_RIGIDITY = 1e9, CONTROL_RIGIDITY = 1e10;
/* The first is for a variable that nothing depends on, and shows in no other. The second and third are
 * Ipopt's. */
static const double LEAST_DAMPING = 1e-12, FIRST_DAMPING = 1e-4, DAMPING_GROWTH = 8, MOST_DAMPING = 1e10;

static int data_rows(const Program *program) {
    int most = 0;
    for (const Term *term = program->terms; term < program->terms + TERM_COUNT; term++)
        most = max_int(most, term->map ? term->map->shape.inputs - term->map->shape.variables : 0);
    return most;
}

static int first_limit(const Program *program) {
    return program->states * program->stride;
}

/* An array with room in front, for by_constraint(). */
static double *per_limit(Arena *arena, const Program *program) {
    return NEW(arena, double, program->variable_count) + first_limit(program);
}

/* The same array, in which the rows' entries are found by their constraints' indices. */
static double *by_constraint(const Program *program, double *limits) {
    return limits + (ptrdiff_t)(program->controls - program->states) * program->stride;
}

static QpLimits create_limits(Arena *arena, const Qp *qp) {
    const int first = first_limit(&qp->program), count = qp->program.variable_count - first;
    Rows rows = rows_create(arena, 6, count);
    return (QpLimits){count,
                      rows[0],
                      rows[1],
                      rows[2],
                      rows[3],
                      qp->nlp->scale + first,
                      .stiffness = rows[4],
                      .force = per_limit(arena, &qp->program),
                      .change = qp->step + first,
                      .multiplier = rows[5]};
}

static void connect_problem(Arena *arena, Qp *qp) {
    const Program *program = &qp->program;
    const int n = program->states, variables = n + program->controls;
    qp->condensed = condensed_create(arena, qp->nlp, by_constraint(program, qp->stiffness),
                                     (CondensedForm){.free_start = true});
    Riccati *riccati = condensed_problem(qp->condensed);
    riccati->start = qp->start;
    rows_list(riccati->gradient, qp->gradient, variables, (size_t)program->stride);
    rows_list(riccati->offset, qp->constraints, n, (size_t)program->stride);
    rows_list(riccati->step, qp->step, variables, (size_t)program->stride);
    rows_list(riccati->multipliers, qp->costates, n, (size_t)program->stride);
}

Qp *qp_create(Arena *arena, const Program *program, const Map *step, const double *unused_data) {
    const int variables = program->variable_count, constraints = program->constraint_count;
    Qp *qp = NEW(arena, Qp, 1);
    *qp = (Qp){.program = *program,
               .unused_data = unused_data,
               .weights = NEW(arena, double, constraints),
               .constraints = NEW(arena, double, constraints),
               .penalty = NEW(arena, double, constraints),
               .damping = LEAST_DAMPING,
               .curvature = NEW(arena, double, program->first_value),
               .stiffness = per_limit(arena, program),
               .start = NEW(arena, double, program->states),
               .gradient = NEW(arena, double, program->first_value),
               .step = NEW(arena, double, variables),
               .costates = NEW(arena, double, constraints)};
    qp->program.terms[TERM_STEP].map = step;
    qp->nlp = nlp_create(arena, &qp->program, NULL);
    qp->origin = NEW(arena, double, qp->nlp->variable_count);
    qp->data = NEW(arena, double, (size_t)data_rows(&qp->program) * program->stride);
    qp->limits = create_limits(arena, qp);
    qp->scratch = NEW(arena, double, (size_t)QP_SCRATCH_PER_LIMIT * qp->limits.count + 2 * (size_t)variables);
    connect_problem(arena, qp);
    return qp;
}

/* Copies, and returns whether that changed anything. */
static bool renew(double *copy, const double *source, int count) {
    const bool changed = memcmp(copy, source, (size_t)count * sizeof(double)) != 0;
    if (changed)
        row_copy(copy, source, (size_t)count);
    return changed;
}

static bool renew_origin(Qp *qp, const NlpPoint *point) {
    const Program *program = &qp->program;
    const int first = program->terms[TERM_PATH].offset;
    bool changed = renew(qp->origin, point->w, program->first_value);
    changed |= renew(qp->weights + first, point->multipliers + first, program->constraint_count - first);
    for (int i = 0, rows = data_rows(program); i < rows; i++)
        if (program->data[i] != qp->unused_data &&
            renew(program_row(program, qp->data, i), program->data[i], program->stages + 1))
            changed = qp->data_moved = true;
    return changed;
}

static void weigh_row(const Qp *qp, int variable, int nodes, double rigidity) {
    const QpLimits *limits = &qp->limits;
    const int first = variable - first_limit(&qp->program);
    for (int i = first; i < first + nodes; i++)
        limits->rigidity[i] = rigidity * qp->cost_scale / square(limits->scale[i]);
}

static void weigh_limits(Qp *qp, double cost_scale) {
    const Program *program = &qp->program;
    const QpLimits *limits = &qp->limits;
    const int controls = program->controls * program->stride;
    nlp_take_cost_scale(qp->nlp, qp->cost_scale = cost_scale);
    for (int at = first_limit(program); at < program->first_value; at += program->stride)
        weigh_row(qp, at, program->stages, CONTROL_RIGIDITY);
    for (const Term *term = program->terms + TERM_PATH; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++)
            weigh_row(qp, program_value_row(program, term, i), term->nodes, ROW_RIGIDITY);
    row_fill(limits->penalty, limits->count, INFINITY);
    for (int i = 0; i < qp->nlp->slacks[1].count; i++)
        if (qp->nlp->elastic_weights[i] > 0)
            limits->penalty[controls + i] = qp->nlp->elastic_weights[i];
    qp->factored = false;
}

double qp_linearize(Qp *qp, const NlpPoint *point, double cost_scale) {
    const Program *program = &qp->program;
    const bool outdated = renew_origin(qp, point) || !qp->linearized;
    if (qp->ahead)
        qp->wasted = outdated ? qp->wasted + 1 : 0;
    qp->ahead = false;
    if (outdated) {
        qp->cost = nlp_expand(qp->nlp, qp->origin, qp->weights, qp->constraints);
        /* A map that was stopped gives NaN, which it would not give again. */
        qp->linearized = isfinite(qp->cost) && !monitor_stopped(program->terms[TERM_STEP].map->monitor);
        qp->cost_magnitude = qp->nlp->cost_magnitude;
        qp->factored = false;
    }
    qp->nlp->cost_magnitude = qp->cost_magnitude;
    bool changed = renew(qp->nlp->scale, program->scale, program->variable_count);
    changed |= program->penalty && renew(qp->penalty, program->penalty, program->constraint_count);
    cost_scale = greater(scaling_cost_size(qp->nlp), cost_scale);
    if (changed || cost_scale != qp->cost_scale)
        weigh_limits(qp, cost_scale);
    if (qp->damping > LEAST_DAMPING)
        qp->factored = false;
    qp->damping = LEAST_DAMPING;
    return cost_scale;
}

/* Returns whether other states are free at the first node than when it was factored. */
static bool renew_free_starts(Qp *qp) {
    const Program *program = &qp->program;
    bool changed = false, any_free = false;
    for (int at = 0; at < first_limit(program); at += program->stride) {
        const bool free = program->lower[at] < program->upper[at];
        changed |= free != (qp->curvature[at] < FIXED_CURVATURE);
        any_free |= free;
    }
    condensed_problem(qp->condensed)->free_start = any_free;
    return changed;
}

static void fill_curvature(Qp *qp) {
    const Program *program = &qp->program;
    const int first = first_limit(program);
    for (int at = 0; at < program->first_value; at += program->stride) {
        row_fill(qp->curvature + at, program->stride,
                 qp->damping * qp->cost_scale / square(qp->nlp->scale[at]));
        if (at < first && program->lower[at] == program->upper[at])
            qp->curvature[at] = FIXED_CURVATURE;
    }
    qp->nlp->kernels->combine(qp->curvature + first, qp->curvature + first, 1, qp->stiffness,
                              program->first_value - first);
}

/* Returns the last node at which the limits' stiffness is not what was factored, or -1. */
static int renew_stiffness(Qp *qp) {
    const Program *program = &qp->program;
    const int ends = program_value_row(program, &program->terms[TERM_END], 0) - first_limit(program);
    const double *wanted = qp->limits.stiffness;
    int last = renew(qp->stiffness + ends, wanted + ends, qp->limits.count - ends) ? program->stages : -1;
    for (int at = 0; qp->factored && at < ends; at += program->stride)
        for (int k = program->stages - 1; k > last; k--)
            last = qp->stiffness[at + k] == wanted[at + k] ? last : k;
    row_copy(qp->stiffness, wanted, (size_t)ends);
    return last;
}

bool qp_factor(Qp *qp) {
    const int last = max_int(renew_stiffness(qp), renew_free_starts(qp) ? 0 : -1);
    if (last < 0 && qp->factored)
        return true;
    Riccati *riccati = condensed_problem(qp->condensed);
    riccati->kept_nodes = qp->factored ? qp->program.stages - last : 0;
    while (qp->damping <= MOST_DAMPING) {
        fill_curvature(qp);
        if (condensed_factor(qp->condensed, qp->curvature))
            return qp->factored = true;
        riccati->kept_nodes = 0;
        qp->damping = greater(DAMPING_GROWTH * qp->damping, FIRST_DAMPING);
    }
    return qp->factored = false;
}

void qp_newton_step(Qp *qp) {
    const Program *program = &qp->program;
    const Nlp *nlp = qp->nlp;
    const int first = first_limit(program), controls = program->first_value - first;
    row_copy(qp->gradient, nlp->cost_gradient, (size_t)first);
    nlp->kernels->combine(qp->gradient + first, nlp->cost_gradient + first, 1, qp->limits.force, controls);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        nlp_add_transposed(nlp, t, by_constraint(program, qp->limits.force), qp->gradient);
    for (int i = 0, at = 0; i < program->states; i++, at += program->stride) {
        qp->start[i] = program->lower[at] < program->upper[at] ? 0 : program->lower[at] - qp->origin[at];
        qp->gradient[at] -= FIXED_CURVATURE * qp->start[i];
    }
    condensed_solve(qp->condensed);
    row_clear(qp->step + program->first_value, (size_t)(program->variable_count - program->first_value));
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        nlp_add_applied(nlp, t, qp->step, by_constraint(program, qp->limits.change));
}
