/* Solving G(z, y) = 0 for a step's end y, and differentiating the solution.
 *
 * By the implicit function theorem, S = dy/dz = -Gy^-1 Gz. The weighted Hessian is [I S'] H [I; S], where H
 * is the defect map's, with those weights on G that make the weighted sum stationary in y. The defects are
 * evaluated for a whole tile; the algebra needs pivoting, so it goes lane by lane. */
#include <string.h>

#include "base/numbers.h"
#include "integrate/implicit.h"

enum { MOST_ITERATIONS = 30 };      /* Newton's method takes a handful, if it converges at all */
static const double SOLVED = 1e-10; /* a correction this small, relatively, leaves only rounding behind */

typedef struct {
    const Map *defect, *step;
    int n, variables; /* of y, and of z */
    double **inputs;  /* of the defect map, for one tile; y and the weights are our own rows */
    Rows ends, weights, results;
    /* For one lane. */
    double *jacobian; /* of the defect map: a row of (z, y) per output */
    double *lu, *vector, *tangents, *product;
    int *pivots;
    bool settled[TILE];
} ImplicitStep;

/* With partial pivoting. A singular matrix leaves infinities, which fail the lane. */
static void factor(double *a, int n, int *pivots) {
    for (int j = 0; j < n; j++) {
        pivots[j] = j;
        for (int i = j + 1; i < n; i++)
            pivots[j] = fabs(a[i * n + j]) > fabs(a[pivots[j] * n + j]) ? i : pivots[j];
        for (int k = 0; k < n; k++) {
            const double swapped = a[pivots[j] * n + k];
            a[pivots[j] * n + k] = a[j * n + k];
            a[j * n + k] = swapped;
        }
        for (int i = j + 1; i < n; i++) {
            const double multiplier = a[i * n + j] /= a[j * n + j];
            for (int k = j + 1; k < n; k++)
                a[i * n + k] -= multiplier * a[j * n + k];
        }
    }
}

static void substitute(const ImplicitStep *solver, double *x) {
    const int n = solver->n;
    for (int i = 0; i < n; i++) {
        const double swapped = x[solver->pivots[i]];
        x[solver->pivots[i]] = x[i];
        x[i] = swapped;
        for (int k = 0; k < i; k++)
            x[i] -= solver->lu[i * n + k] * x[k];
    }
    for (int i = n - 1; i >= 0; i--) {
        for (int k = i + 1; k < n; k++)
            x[i] -= solver->lu[i * n + k] * x[k];
        x[i] /= solver->lu[i * n + i];
    }
}

static double *jacobian_row(const ImplicitStep *solver, int output) {
    return solver->jacobian + (size_t)output * solver->defect->shape.variables;
}

/* Takes a lane's Jacobian, and factors -Gy or its transpose. */
static void load_lane(const ImplicitStep *solver, int lane, bool transposed) {
    const Map *defect = solver->defect;
    const int n = solver->n;
    for (int i = 0; i < defect->jacobian.count; i++)
        jacobian_row(solver, defect->jacobian.items[i].row)[defect->jacobian.items[i].column] =
            solver->results[defect->outputs + i][lane];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            solver->lu[transposed ? j * n + i : i * n + j] = -jacobian_row(solver, i)[solver->variables + j];
    factor(solver->lu, n, solver->pivots);
}

/* One Newton step. Whether it was the last that the lane needs. */
static bool correct_lane(const ImplicitStep *solver, int lane) {
    double *change = solver->vector, largest = 0;
    load_lane(solver, lane, false);
    for (int i = 0; i < solver->n; i++) {
        change[i] = solver->results[i][lane];
        largest = greater(fabs(solver->ends[i][lane]), largest);
    }
    substitute(solver, change);
    bool settled = true;
    for (int i = 0; i < solver->n; i++) {
        const double end = solver->ends[i][lane] += change[i];
        settled &= !(fabs(change[i]) >
                     SOLVED * (fabs(end) + fabs(solver->inputs[i][lane]) + 1e-4 * lesser(largest, 1)));
    }
    return settled;
}

static void solve_tile(ImplicitStep *solver, Rows inputs, int first, int lanes) {
    const Map *defect = solver->defect;
    for (int i = 0; i < solver->step->shape.inputs; i++)
        solver->inputs[i < solver->variables ? i : i + solver->n] = inputs[i] + first;
    for (int i = 0; i < solver->n; i++)
        memcpy(solver->ends[i], solver->inputs[i], (size_t)lanes * sizeof(double));
    memset(solver->settled, 0, sizeof solver->settled);
    int open = lanes;
    for (int iteration = 0; open > 0 && iteration < MOST_ITERATIONS; iteration++) {
        kernel_run(defect->differentiate, solver->inputs, solver->results, lanes);
        for (int k = 0; k < lanes; k++)
            if (!solver->settled[k])
                open -= solver->settled[k] = correct_lane(solver, k);
    }
    for (int k = 0; open > 0 && k < lanes; k++)
        for (int i = 0; !solver->settled[k] && i < solver->n; i++)
            solver->ends[i][k] = NAN;
}

static void write_values(const ImplicitStep *solver, Rows outputs, int first, int lanes) {
    for (int i = 0; i < solver->step->outputs; i++)
        memcpy(outputs[i] + first, i < solver->n ? solver->ends[i] : solver->results[i],
               (size_t)lanes * sizeof(double));
}

/* The algebra is no part of a tape, so it needs stopping too. */
static bool is_stopped(const ImplicitStep *solver, Rows outputs, int count, int lanes) {
    const bool stopped = monitor_stopped(solver->step->monitor);
    for (int i = 0; stopped && i < count; i++)
        row_fill(outputs[i], lanes, NAN);
    return stopped;
}

static void evaluate(void *context, Rows inputs, Rows outputs, int all_lanes) {
    ImplicitStep *solver = context;
    for (int first = 0; first < all_lanes && !is_stopped(solver, outputs, solver->step->outputs, all_lanes);
         first += TILE) {
        const int lanes = min_int(TILE, all_lanes - first);
        solve_tile(solver, inputs, first, lanes);
        kernel_run(solver->defect->evaluate, solver->inputs, solver->results, lanes);
        write_values(solver, outputs, first, lanes);
    }
}

static void find_defect_weights(const ImplicitStep *solver, Rows given, int first, int lane) {
    double *weights = solver->vector;
    load_lane(solver, lane, true);
    for (int j = 0; j < solver->n; j++)
        weights[j] = given[j][first + lane];
    for (int i = solver->n; i < solver->step->outputs; i++) {
        solver->weights[i][lane] = given[i][first + lane];
        for (int j = 0; j < solver->n; j++)
            weights[j] += solver->weights[i][lane] * jacobian_row(solver, i)[solver->variables + j];
    }
    substitute(solver, weights);
    for (int j = 0; j < solver->n; j++)
        solver->weights[j][lane] = weights[j];
}

/* `tangents` has a row per variable of z: the derivatives of (z, y) in it. */
static void write_jacobian(const ImplicitStep *solver, Rows jacobian, int first, int lane) {
    const int n = solver->n, count = solver->variables;
    load_lane(solver, lane, false);
    for (int v = 0; v < count; v++) {
        double *derivatives = solver->tangents + v * (count + n) + count;
        for (int i = 0; i < n; i++)
            derivatives[i] = jacobian_row(solver, i)[v];
        substitute(solver, derivatives);
        for (int i = 0; i < solver->step->outputs; i++) {
            double derivative = i < n ? derivatives[i] : jacobian_row(solver, i)[v];
            for (int j = 0; i >= n && j < n; j++)
                derivative += jacobian_row(solver, i)[count + j] * derivatives[j];
            jacobian[i * count + v][first + lane] = derivative;
        }
    }
}

static void write_hessian(const ImplicitStep *solver, Rows hessian, int first, int lane) {
    const Pattern *pattern = &solver->defect->hessian;
    Rows entries = solver->results + solver->defect->outputs + solver->defect->jacobian.count;
    const int width = solver->variables + solver->n;
    for (int v = 0; v < solver->variables; v++) {
        const double *tangent = solver->tangents + v * width;
        memset(solver->product, 0, (size_t)width * sizeof(double));
        for (int i = 0; i < pattern->count; i++) {
            const Entry entry = pattern->items[i];
            solver->product[entry.row] += entries[i][lane] * tangent[entry.column];
            solver->product[entry.column] +=
                entry.row == entry.column ? 0 : entries[i][lane] * tangent[entry.row];
        }
        for (int w = 0; w <= v; w++) {
            double total = solver->product[w];
            for (int j = solver->variables; j < width; j++)
                total += solver->product[j] * solver->tangents[w * width + j];
            (*hessian++)[first + lane] = total;
        }
    }
}

static void differentiate(void *context, Rows inputs, Rows outputs, int all_lanes) {
    ImplicitStep *solver = context;
    const Map *step = solver->step;
    for (int first = 0; first < all_lanes; first += TILE) {
        const int lanes = min_int(TILE, all_lanes - first);
        solve_tile(solver, inputs, first, lanes);
        for (int k = 0; step->shape.order == 2 && k < lanes; k++)
            find_defect_weights(solver, inputs + step->shape.inputs, first, k);
        kernel_run(solver->defect->differentiate, solver->inputs, solver->results, lanes);
        write_values(solver, outputs, first, lanes);
        for (int k = 0; k < lanes; k++) {
            if (k % LANE_BLOCK == 0 && is_stopped(solver, outputs, map_derivative_outputs(step), all_lanes))
                return;
            write_jacobian(solver, outputs + step->outputs, first, k);
            if (step->shape.order == 2)
                write_hessian(solver, outputs + step->outputs + step->jacobian.count, first, k);
        }
    }
}

const Map *implicit_substep(Arena *arena, Ode ode, const void *rule, Substep substep) {
    const Map *defect = implicit_defect_map(arena, ode, rule, substep);
    const int states = ode.states;
    const int width = defect->shape.variables, variables = width - states;
    ImplicitStep *solver = NEW(arena, ImplicitStep, 1);
    Map *step = NEW(arena, Map, 1);
    *step = (Map){.shape = {defect->shape.inputs - states, variables, defect->shape.order},
                  .outputs = defect->outputs,
                  .evaluate = {evaluate, solver},
                  .differentiate = {differentiate, solver},
                  .monitor = defect->monitor};
    map_make_dense(arena, step);
    *solver = (ImplicitStep){.defect = defect,
                             .step = step,
                             .n = states,
                             .variables = variables,
                             .inputs = NEW(arena, double *, defect->shape.inputs + defect->outputs),
                             .ends = rows_create(arena, states, TILE),
                             .weights = rows_create(arena, defect->outputs, TILE),
                             .results = rows_create(arena, map_derivative_outputs(defect), TILE),
                             .jacobian = NEW(arena, double, defect->outputs *width),
                             .lu = NEW(arena, double, states *states),
                             .vector = NEW(arena, double, states),
                             .tangents = NEW(arena, double, variables *width),
                             .product = NEW(arena, double, width),
                             .pivots = NEW(arena, int, states)};
    memcpy(solver->inputs + variables, solver->ends, (size_t)states * sizeof(double *));
    memcpy(solver->inputs + defect->shape.inputs, solver->weights,
           (size_t)defect->outputs * sizeof(double *));
    for (int v = 0; v < variables; v++)
        solver->tangents[v * width + v] = 1;
    return step;
}
