/* The linear-quadratic regulator, with coefficients that may vary in time.
 *
 * With z = [x; 1], the cost to go is z'Pz / 2. Over y = [z; u], let the running cost be y'Cy / 2, and the
 * rate of z, or its next value, be Fy. Each form of Riccati's equation minimises some y'Qy over u:
 *
 *     continuous time   Q = C + F'P[I 0] + its transpose    and the least is  -z'(dP/dt)z
 *     over a step       Q = C + F'P[k+1]F                   and the least is  z'P[k]z
 *
 * The minimiser, u = -Kz, gives the gains. */
#include "base/blas.h"
#include "base/numbers.h"
#include "indirect/indirect.h"
#include "transcribe/probe.h"

/* A hundredth of a plan's tolerance, for entries of P above NOISE of their scale. */
static const double TOLERANCE = 1e-10, NOISE = 1e-6;
enum { MOST_TRIES = 20000 }; /* per step: ends the approach to a finite escape time */

typedef struct {
    const IndirectProblem *problem;
    int n, m, nz, ny; /* the lengths of x, u, z and y */
    Probe field, step;
    int node;               /* whose settings hold */
    bool convex;            /* whether every Q so far had a minimum */
    double *origin;         /* x = 0, u = 0 */
    double *f, *pf, *q, *p; /* F, PF, Q, and scratch for a P; by rows */
    Rows values;            /* P at each node */
} Regulator;

static double *entry(double *matrix, int columns, int row, int column) {
    return matrix + (size_t)row * columns + column;
}

/* Where a variable of a map is in y. */
static int place(const Regulator *r, int variable) {
    return variable + (variable >= r->n);
}

/* Reads F and, into Q, C off a map's derivatives at the origin. Its last output is the cost. */
static void read_coefficients(const Regulator *r, const Probe *probe, double time) {
    const Map *map = probe->map;
    const int cost = map->outputs - 1, one = r->n, ny = r->ny;
    probe_load(probe, r->node, r->origin);
    row_fill(probe->inputs[r->problem->shooting->ode.clock], LANE_BLOCK, time);
    kernel_run(map->differentiate, probe->inputs, probe->outputs, LANE_BLOCK);
    row_fill(r->f, r->nz * ny, 0);
    row_fill(r->q, ny * ny, 0);

    int output = 0;
    for (; output < cost; output++)
        *entry(r->f, ny, output, one) = probe_output(probe, output);
    *entry(r->q, ny, one, one) = 2 * probe_output(probe, output++);
    for (int i = 0; i < map->jacobian.count; i++, output++) {
        const int row = map->jacobian.items[i].row, column = place(r, map->jacobian.items[i].column);
        if (row < cost)
            *entry(r->f, ny, row, column) = probe_output(probe, output);
        else
            *entry(r->q, ny, one, column) = *entry(r->q, ny, column, one) = probe_output(probe, output);
    }
    for (int i = 0; i < map->hessian.count; i++, output++) {
        const int row = place(r, map->hessian.items[i].row), column = place(r, map->hessian.items[i].column);
        *entry(r->q, ny, row, column) = *entry(r->q, ny, column, row) = probe_output(probe, output);
    }
}

/* Gauss-Jordan elimination of the controls. Q's rows for z become the least form, and those for u, K. */
static void minimize(Regulator *r) {
    for (int pivot = r->nz; pivot < r->ny; pivot++) {
        double *row = entry(r->q, r->ny, pivot, 0);
        r->convex &= !(row[pivot] <= 0);
        cblas_dscal(r->ny, 1 / row[pivot], row, 1);
        for (int i = 0; i < r->ny; i++)
            if (i != pivot)
                cblas_daxpy(r->ny, -*entry(r->q, r->ny, i, pivot), row, 1, entry(r->q, r->ny, i, 0), 1);
    }
}

static void multiply_pf(const Regulator *r, const double *p) {
    WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, r->nz, r->ny, r->nz, 1, p, r->nz,
                                 r->f, r->ny, 0, r->pf, r->ny));
}

static void minimize_at_instant(Regulator *r, double time, const double *p) {
    read_coefficients(r, &r->field, time);
    multiply_pf(r, p);
    for (int i = 0; i < r->nz; i++)
        for (int j = 0; j < r->ny; j++) {
            *entry(r->q, r->ny, i, j) += *entry(r->pf, r->ny, i, j);
            *entry(r->q, r->ny, j, i) += *entry(r->pf, r->ny, i, j);
        }
    minimize(r);
}

static double time_at(const Regulator *r, int node) {
    return shooting_time(r->problem->shooting, r->problem->point->w, node);
}

static void minimize_over_step(Regulator *r) {
    read_coefficients(r, &r->step, time_at(r, r->node));
    *entry(r->f, r->ny, r->n, r->n) = 1;
    multiply_pf(r, r->values[r->node + 1]);
    WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, r->ny, r->ny, r->nz, 1, r->f, r->ny,
                                 r->pf, r->ny, 1, r->q, r->ny));
    minimize(r);
}

/* Q's rows and columns for z, made exactly symmetric: rounding errors that are not would grow. */
static void take_form(const Regulator *r, double *p) {
    for (int i = 0; i < r->nz; i++)
        for (int j = 0; j < r->nz; j++)
            *p++ = (*entry(r->q, r->ny, i, j) + *entry(r->q, r->ny, j, i)) / 2;
}

/* The differential equation as a kernel, from P and a clock that shows -t. Only its first lane counts. */
static void run_backwards(void *context, Rows inputs, Rows outputs, int lanes) {
    Regulator *r = context;
    const int count = r->nz * r->nz;
    for (int i = 0; i < count; i++)
        r->p[i] = inputs[i][0];
    minimize_at_instant(r, -inputs[count][0], r->p);
    take_form(r, r->p);
    for (int i = 0; i < count; i++)
        row_fill(outputs[i], lanes, r->p[i]);
}

typedef struct {
    Stepper stepper;
    Rows inputs, outputs;
} RiccatiIntegration;

static RiccatiIntegration prepare_integration(Arena *arena, Regulator *r) {
    const Program *program = r->problem->shooting->program;
    const int count = r->nz * r->nz;
    Map *equation = NEW(arena, Map, 1);
    *equation = (Map){.shape.inputs = count + 1, .outputs = count, .evaluate = {run_backwards, r}};
    double *scales = RESERVE(arena, double, count);
    row_fill(scales, count, NOISE * r->problem->point->cost_scale * program->stages);
    for (int i = 0; i < r->n; i++) {
        const double scale = *program_row(program, program->scale, i);
        cblas_dscal(r->nz, 1 / scale, entry(scales, r->nz, i, 0), 1);
        cblas_dscal(r->nz, 1 / scale, entry(scales, r->nz, 0, i), r->nz);
    }
    const Stepper stepper = stepper_create(arena, (Ode){equation, count, count, false},
                                           &INTEGRATORS[INTEGRATOR_ADAPTIVE], (Substep){1, NAN});
    *stepper.control = (ErrorControl){TOLERANCE, scales, 1, .most_steps = MOST_TRIES};
    return (RiccatiIntegration){stepper, rows_create(arena, count + 2, LANE_BLOCK),
                                rows_create(arena, count, LANE_BLOCK)};
}

static void integrate_step(Regulator *r, const RiccatiIntegration *integration) {
    const int count = r->nz * r->nz;
    const Shooting *shooting = r->problem->shooting;
    const double *later = r->values[r->node + 1];
    for (int p = shooting->piece_count - 1; p >= 0; p--, later = r->values[r->node]) {
        const Piece *piece = r->field.piece = &shooting->pieces[p];
        for (int i = 0; i < count; i++)
            integration->inputs[i][0] = later[i];
        integration->inputs[count][0] = -piece->times[r->node] - piece->durations[r->node];
        integration->inputs[count + 1][0] = piece->durations[r->node];
        stepper_run(integration->stepper, integration->inputs, integration->outputs, 1);
        for (int i = 0; i < count; i++)
            r->values[r->node][i] = integration->outputs[i][0];
    }
}

/* Fills in P and the gains, from the end. Stops at the node where that fails. */
static bool solve_backwards(Regulator *r, double *gains) {
    const IndirectProblem *problem = r->problem;
    const Program *program = problem->shooting->program;
    const bool discrete = problem->shooting->scenario->system->spec.discrete;
    const RiccatiIntegration integration =
        discrete ? (RiccatiIntegration){0} : prepare_integration(problem->arena, r);
    const int steps = r->node = program->stages;
    if (program->terms[TERM_END].map) {
        const Probe end = probe_create(problem->arena, problem->shooting, program->terms[TERM_END].map);
        read_coefficients(r, &end, time_at(r, steps));
        take_form(r, r->values[steps]);
    }
    while (r->node-- > 0) {
        if (discrete) {
            minimize_over_step(r);
            take_form(r, r->values[r->node]);
        } else {
            integrate_step(r, &integration);
            minimize_at_instant(r, time_at(r, r->node), r->values[r->node]);
        }
        if (monitor_stopped(problem->options.monitor) || !r->convex ||
            !isfinite(cblas_dasum(r->nz * r->nz, r->values[r->node], 1)))
            return false;
        for (int i = 0; i < r->m * r->nz; i++)
            *entry(gains, steps, i, r->node) = 0 - *entry(r->q, r->ny, r->nz + i / r->nz, i % r->nz);
        monitor_report(problem->options.monitor, (Progress){"solving", 1 - (double)r->node / steps, 0, NAN});
    }
    return true;
}

/* A row of a matrix times z. */
static double times_state(const Regulator *r, const double *row, const double *x) {
    return cblas_ddot(r->n, row, 1, x, 1) + row[r->n];
}

/* The control that is best to hold over a step, given the cost to go at its end. Holding what the gains give
 * at its start would lag by half a step, and high gains would make that unstable. */
static void feed_back(void *context, int node, double *point) {
    Regulator *r = context;
    r->node = node;
    minimize_over_step(r);
    for (int i = 0; i < r->m; i++)
        point[r->n + i] = -times_state(r, entry(r->q, r->ny, r->nz + i, 0), point);
}

static void write_costates(const Regulator *r) {
    const Program *program = r->problem->shooting->program;
    const NlpPoint *point = r->problem->point;
    for (int k = 1; k <= program->stages; k++) {
        cblas_dcopy(r->n, point->w + k, program->stride, r->p, 1);
        for (int i = 0; i < r->n; i++)
            program_row(program, point->multipliers, i)[k - 1] =
                times_state(r, entry(r->values[k], r->nz, i, 0), r->p);
    }
}

NlpOutcome lqr_solve(IndirectProblem *problem) {
    Arena *arena = problem->arena;
    const Shooting *shooting = problem->shooting;
    const Program *program = shooting->program;
    const int n = program->states, m = program->controls, nz = n + 1, ny = nz + m;
    Regulator r = {problem,
                   n,
                   m,
                   nz,
                   ny,
                   .field = probe_create(arena, shooting, shooting->ode.field),
                   .step = probe_create(arena, shooting, shooting->step),
                   .convex = true,
                   .origin = NEW(arena, double, ny),
                   .f = NEW(arena, double, (nz * ny)),
                   .pf = NEW(arena, double, (nz * ny)),
                   .q = NEW(arena, double, (ny * ny)),
                   .p = NEW(arena, double, (nz * nz)),
                   .values = rows_create(arena, program->stages + 1, round_up(nz * nz, LANE_BLOCK))};
    PlanLaw *law = &problem->result->law;
    double *gains =
        law->gains ? law->gains : NEW(problem->lasting, double, ((size_t)m * nz * program->stages));
    law->gains = NULL;
    if (!solve_backwards(&r, gains)) {
        if (monitor_stopped(problem->options.monitor))
            return (NlpOutcome){.status = NLP_STOPPED};
        problem->result->reason = arena_printf(
            problem->lasting, "the Riccati equation has no solution back to t = %g: %s", time_at(&r, r.node),
            r.convex ? "the cost has no minimum, or a coefficient is not finite"
                     : "the cost does not rise with the square of every control");
        return (NlpOutcome){.status = NLP_UNBOUNDED};
    }
    law->gains = gains;
    const Probe step = probe_create(arena, shooting, shooting->step);
    probe_run(&step, feed_back, &r, problem->point->w);
    write_costates(&r);
    /* In discrete time the equation is exact for the program. */
    return (NlpOutcome){
        .status = shooting->scenario->system->spec.discrete ? NLP_CONVERGED : NLP_APPROXIMATE,
        .iterations = 1,
        .cost = nlp_evaluate(problem->nlp, problem->point->w, NEW(arena, double, program->constraint_count))};
}
