#include "indirect/continuous_adjoint.h"

#include <cblas.h>

#include "base/numbers.h"
#include "network/network_gradient.h"
#include "network/network_weights.h"
#include "transcribe/builder.h"
#include "transcribe/probe.h"

/* A stable system is unstable backwards. Checkpoints put the state right before its errors have grown. */
enum { CHECKPOINTS = 50, PARTS = TILE / LANE_BLOCK };

struct ContinuousAdjoint {
    const Shooting *shooting;
    PolicyEvaluator evaluator;
    int n, m, weights; /* the last of one network */
    const Map *field;  /* with first derivatives */
    double **arguments, **derivatives, clock[LANE_BLOCK];
    Probe forwards, backwards, end;
    double *point, *back; /* [x, u], and [x, costate, u, -t] */
    Rows checkpoints;
    int spacing; /* of those, in steps */
    /* A tile of steps. */
    double *times;
    Rows controls, slopes;
    WeightGradient **gradients;
    double *sums;
};

void held_control_times(const Shooting *shooting, int first, int lanes, double *times) {
    for (int k = 0; k < lanes; k++) {
        const int step = min_int(first + k, shooting->program->stages - 1);
        times[k] = shooting->times[step] + shooting->durations[step] / 2;
    }
}

static Interval bounds_at(const Shooting *shooting, int control, int step) {
    return (Interval){shooting_control(shooting, shooting->program->lower, control)[step],
                      shooting_control(shooting, shooting->program->upper, control)[step]};
}

void held_controls(const Shooting *shooting, const PolicyEvaluator *evaluator, int first, int lanes,
                   double *times, Rows controls) {
    held_control_times(shooting, first, lanes, times);
    policy_evaluate(evaluator, &times, controls, lanes);
    for (int i = 0; i < shooting->program->controls; i++)
        for (int k = 0; k < min_int(lanes, shooting->program->stages - first); k++) {
            const Interval bounds = bounds_at(shooting, i, first + k);
            controls[i][k] = clamp(controls[i][k], bounds.min, bounds.max);
        }
}

/* In reversed time: from [x, costate, u, -t, the shooting's data] to [-f, dH/dx, dH/du]. */
static void adjoint_field(void *context, Rows inputs, Rows outputs, int lanes) {
    ContinuousAdjoint *a = context;
    const Map *field = a->field;
    const int n = a->n, clock = n + a->m;
    for (int i = 0; i < field->shape.inputs; i++)
        a->arguments[i] = inputs[i + (i >= n ? n : 0) + (i > clock)];
    a->arguments[clock] = a->clock;
    for (int k = 0; k < lanes; k++)
        a->clock[k] = -inputs[n + clock][k];
    kernel_run(field->differentiate, a->arguments, a->derivatives, lanes);
    for (int i = 0; i < n; i++)
        for (int k = 0; k < lanes; k++)
            outputs[i][k] = -a->derivatives[i][k];
    for (int i = 0; i < field->shape.variables; i++)
        row_fill(outputs[n + i], lanes, 0);
    for (int i = 0; i < field->jacobian.count; i++) {
        const Entry entry = field->jacobian.items[i];
        const double *slope = a->derivatives[field->outputs + i];
        for (int k = 0; k < lanes; k++)
            outputs[n + entry.column][k] += (entry.row < n ? inputs[n + entry.row][k] : 1) * slope[k];
    }
}

static const Map *step_backwards(Arena *arena, ContinuousAdjoint *a) {
    const int clock = 2 * a->n + a->m;
    Map *field = NEW(arena, Map, 1);
    *field = (Map){.shape = {a->field->shape.inputs + a->n + 1, clock + 1, 0},
                   .outputs = clock,
                   .evaluate = {adjoint_field, a}};
    return stepper_create(arena, (Ode){field, 2 * a->n, clock, false}, &INTEGRATORS[INTEGRATOR_RK4],
                          (Substep){a->shooting->substeps, NAN})
        .map;
}

ContinuousAdjoint *continuous_adjoint_create(Arena *arena, const Shooting *shooting, const Policy *policy) {
    const Program *program = shooting->program;
    const Map *field = builder_ode(arena, shooting, 1).field, *end = program->terms[TERM_END].map;
    const int n = program->states, m = program->controls, weights = network_weight_count(policy->networks);
    ContinuousAdjoint *a = NEW(arena, ContinuousAdjoint, 1);
    *a = (ContinuousAdjoint){.shooting = shooting,
                             .evaluator = policy_evaluator_create(arena, policy),
                             .n = n,
                             .m = m,
                             .weights = weights,
                             .field = field,
                             .arguments = NEW(arena, double *, field->shape.inputs),
                             .derivatives = rows_create(arena, map_derivative_outputs(field), LANE_BLOCK),
                             .forwards = probe_create(arena, shooting, shooting->step),
                             .end = end ? probe_create(arena, shooting, end) : (Probe){0},
                             .point = NEW(arena, double, n + m),
                             .back = NEW(arena, double, 2 * n + m + 1),
                             .checkpoints = rows_create(arena, CHECKPOINTS, round_up(n, LANE_BLOCK)),
                             .spacing = (program->stages + CHECKPOINTS - 1) / CHECKPOINTS,
                             .times = NEW(arena, double, TILE),
                             .controls = rows_create(arena, m, TILE),
                             .slopes = rows_create(arena, m, TILE),
                             .gradients = NEW(arena, WeightGradient *, m),
                             .sums = RESERVE(arena, double, (LANE_BLOCK * weights))};
    a->backwards = probe_create(arena, shooting, step_backwards(arena, a));
    for (int i = 0; i < m; i++)
        a->gradients[i] = weight_gradient_create(arena, &policy->networks[i], PARTS, LANE_BLOCK);
    return a;
}

static void load_tile(ContinuousAdjoint *a, int first) {
    held_controls(a->shooting, &a->evaluator, first, TILE, a->times, a->controls);
}

static void add_cost(RunCost *cost, double part) {
    cost->total += part;
    cost->magnitude += fabs(part);
}

static RunCost run_forwards(ContinuousAdjoint *a) {
    RunCost cost = {0};
    row_copy(a->point, a->shooting->scenario->initial, a->n);
    for (int k = 0; k < a->shooting->program->stages; k++) {
        if (k % TILE == 0)
            load_tile(a, k);
        if (k % a->spacing == 0)
            row_copy(a->checkpoints[k / a->spacing], a->point, a->n);
        for (int i = 0; i < a->m; i++)
            a->point[a->n + i] = a->controls[i][k % TILE];
        probe_advance(&a->forwards, k, a->point, a->n);
        add_cost(&cost, probe_output(&a->forwards, a->n));
    }
    return cost;
}

/* Starts the costate at the slope of the terminal cost, and returns that cost. */
static double start_backwards(const ContinuousAdjoint *a) {
    const Map *end = a->end.map;
    row_copy(a->back, a->point, a->n);
    row_fill(a->back + a->n, a->n, 0);
    if (!end)
        return 0;
    probe_load(&a->end, a->shooting->program->stages, a->point);
    kernel_run(end->differentiate, a->end.inputs, a->end.outputs, LANE_BLOCK);
    for (int i = 0; i < end->jacobian.count; i++)
        if (end->jacobian.items[i].row == end->outputs - 1)
            a->back[a->n + end->jacobian.items[i].column] = probe_output(&a->end, end->outputs + i);
    return probe_output(&a->end, end->outputs - 1);
}

static void step_back(ContinuousAdjoint *a, int k) {
    double *controls = a->back + (size_t)2 * a->n;
    for (int i = 0; i < a->m; i++) {
        controls[i] = a->controls[i][k % TILE];
        a->slopes[i][k % TILE] = 0;
    }
    for (int p = a->shooting->piece_count - 1; p >= 0; p--) {
        const Piece *piece = a->backwards.piece = &a->shooting->pieces[p];
        controls[a->m] = -piece->times[k] - piece->durations[k];
        probe_advance(&a->backwards, k, a->back, 2 * a->n);
        for (int i = 0; i < a->m; i++)
            a->slopes[i][k % TILE] += probe_output(&a->backwards, 2 * a->n + i);
    }
    if (k % a->spacing == 0)
        row_copy(a->back, a->checkpoints[k / a->spacing], a->n);
    for (int i = 0; i < a->m; i++) {
        const Interval bounds = bounds_at(a->shooting, i, k);
        const double slope = a->slopes[i][k % TILE];
        const bool blocked = slope > 0 ? controls[i] <= bounds.min : controls[i] >= bounds.max;
        a->slopes[i][k % TILE] = blocked ? 0 : slope;
    }
}

static void pull_back_tile(ContinuousAdjoint *a, double *gradient) {
    for (int i = 0; i < a->m; i++, gradient += a->weights) {
        weight_gradient_load(a->gradients[i], &a->times, LANE_BLOCK);
        weight_gradient_pull_back(a->gradients[i], &a->slopes[i], a->sums, (size_t)a->weights);
        for (size_t k = 0; k < LANE_BLOCK; k++)
            cblas_daxpy(a->weights, 1, a->sums + k * a->weights, 1, gradient, 1);
        row_fill(a->slopes[i], TILE, 0);
    }
}

RunCost continuous_adjoint_run(ContinuousAdjoint *a, double *gradient) {
    RunCost cost = run_forwards(a);
    add_cost(&cost, start_backwards(a));
    row_fill(gradient, a->m * a->weights, 0);
    for (int k = a->shooting->program->stages - 1; k >= 0; k--) {
        step_back(a, k);
        if (k % TILE > 0)
            continue;
        pull_back_tile(a, gradient);
        if (k > 0)
            load_tile(a, k - TILE);
    }
    return cost;
}
