#include "subspace/refine.h"

#include <string.h>

/* Each is a share of an unknown's own curvature. The ridge is on the step, so it biases no solution. It is
 * needed because an offset, a drift and a start can stand for each other. */
static const double RIDGE = 1e-12, FIRST_DAMPING = 1e-5, LEAST_DAMPING = 1e-12, MOST_DAMPING = 1e3;
static const double FROZEN = 1e30;
/* An unknown with less curvature than this has no effect, like the gain of a constant input. */
static const double NO_EFFECT = 1e-20;

/* A linearisation, and the point to which solving for the linear unknowns has since moved. */
typedef struct {
    NormalEquations *normal;
    double *values, *gradient, *curvature;
    double cost;
    double projected; /* what that solve gained: the more, the less the derivatives in the poles still hold */
} RefinePoint;

typedef struct {
    ModalRun *run;
    const OutputWeight *weights;
    const ModalUnknown *unknowns;
    int count;
    double *extra, *step;
    int passes;
} RefineWork;

static RefinePoint point_create(Arena *arena, const RefineWork *work) {
    return (RefinePoint){.normal = normal_create(arena, modal_run_structure(work->run), 0),
                         .values = NEW(arena, double, work->count),
                         .gradient = NEW(arena, double, work->count),
                         .curvature = NEW(arena, double, work->count)};
}

void modal_refine_dry_run(Arena *arena, ModalRun *run) {
    const RefineWork work = {.run = run, .count = structure_unknowns(modal_run_structure(run))};
    point_create(arena, &work);
    point_create(arena, &work);
}

static bool is_held(const ModalUnknown *unknown, double value, double gradient) {
    return gradient > 0 ? value <= unknown->lower : value >= unknown->upper;
}

/* Writes the step, and returns what it is expected to gain. */
static double solve(RefineWork *work, const RefinePoint *point, double damping) {
    for (int attempt = 0; attempt < 4; attempt++) {
        const double ridge = RIDGE * pow(1e3, attempt);
        for (int i = 0; i < work->count; i++) {
            const ModalUnknown *unknown = &work->unknowns[i];
            const bool held = is_held(unknown, point->values[i], point->gradient[i]);
            work->extra[i] = point->curvature[i] < NO_EFFECT
                                 ? FROZEN
                                 : point->curvature[i] * (ridge + (unknown->linear ? 0
                                                                   : held          ? FROZEN
                                                                                   : damping));
            work->step[i] = -point->gradient[i];
        }
        if (!normal_factor(point->normal, work->extra, NULL))
            continue;
        normal_solve(point->normal, work->step);
        double gain = 0;
        for (int i = 0; i < work->count; i++)
            gain += work->step[i] * (work->extra[i] * work->step[i] - point->gradient[i]);
        return gain;
    }
    memset(work->step, 0, (size_t)work->count * sizeof *work->step);
    return 0;
}

static void store(const RefineWork *work, const double *values) {
    for (int i = 0; i < work->count; i++)
        *work->unknowns[i].value = values[i];
}

/* Linearises at the point's values, and solves for the linear unknowns. */
static void project(RefineWork *work, RefinePoint *point) {
    store(work, point->values);
    const double squares = modal_run_linearize(work->run, work->weights, point->normal);
    work->passes++;
    normal_diagonal(point->normal, point->curvature);
    const double *gradient = normal_gradient(point->normal);
    memcpy(point->gradient, gradient, (size_t)work->count * sizeof *gradient);
    point->projected = solve(work, point, FROZEN);
    /* The difference is good only to the ridge's share of its terms. */
    point->cost = greater(1e2 * RIDGE * squares, squares - point->projected);
    normal_multiply(point->normal, work->step, point->gradient);
    for (int i = 0; i < work->count; i++) {
        point->values[i] += work->unknowns[i].linear ? work->step[i] : 0;
        point->gradient[i] += gradient[i];
    }
}

RefineOutcome modal_refine(Arena *arena, ModalRun *run, const OutputWeight *weights, RefineLimits limits,
                           const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    const int count = structure_unknowns(modal_run_structure(run));
    RefineWork work = {
        run, weights, modal_run_unknowns(run), count, NEW(arena, double, count), NEW(arena, double, count),
        0};
    RefinePoint point = point_create(arena, &work), trial = point_create(arena, &work);
    for (int i = 0; i < count; i++)
        point.values[i] = *work.unknowns[i].value;
    project(&work, &point);
    RefineOutcome outcome = {0};
    double damping = FIRST_DAMPING, stale = 1;
    int slow_steps = 0;
    while (!outcome.converged && outcome.iterations < limits.iterations && !monitor_stopped(monitor)) {
        if (point.projected > stale * point.cost)
            project(&work, &point);
        const double expected = solve(&work, &point, damping), negligible = limits.tolerance * point.cost;
        if (expected < negligible && damping <= FIRST_DAMPING &&
            solve(&work, &point, LEAST_DAMPING) < negligible) {
            outcome.converged = true;
            break;
        }
        solve(&work, &point, damping);
        for (int i = 0; i < count; i++)
            trial.values[i] =
                clamp(point.values[i] + work.step[i], work.unknowns[i].lower, work.unknowns[i].upper);
        project(&work, &trial);
        outcome.iterations++;
        const double gain = point.cost - trial.cost;
        if (gain > 0) {
            const RefinePoint better = trial;
            trial = point;
            point = better;
            damping = greater(LEAST_DAMPING, damping * (gain > 0.5 * expected   ? 0.1
                                                        : gain > 0.1 * expected ? 1
                                                                                : 3));
            slow_steps = gain < negligible ? slow_steps + 1 : 0;
        } else {
            damping = greater(damping * 20, 1e-3 * FIRST_DAMPING);
        }
        stale = gain > 0 ? 1 : 0.01;
        outcome.converged = slow_steps == 2 || damping > MOST_DAMPING;
    }
    store(&work, point.values);
    outcome.passes = work.passes;
    arena_rewind(arena, mark);
    return outcome;
}
