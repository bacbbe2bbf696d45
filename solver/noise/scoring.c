#include "noise/scoring.h"

#include "noise/constant_states.h"
#include "noise/marginal.h"

/* Bounds on the work, in all and for one trial step; round choices. */
enum { MOST_ITERATIONS = 100, MOST_RELINEARIZATIONS = 6 };
enum { PROBES = 5 }; /* each a tenth of the one before; weaker noise than the last hardly moves an estimate */
/* Of the log-likelihood: a gain that moves no parameter by over a seventh of its standard error. Levels alone
 * are wanted only roughly. */
static const double TOLERANCE = 0.01, LEVELS_TOLERANCE = 0.1;
/* Of the information's diagonal. Beyond the most, a step gains nothing that matters. */
static const double FIRST_DAMPING = 1e-4, LEAST_DAMPING = 1e-10, MOST_DAMPING = 1e4;
static const double LEVEL_FACTOR = 10; /* the most that a level changes by in one step */
/* Added to a level's information. One that has fallen to nothing has no other. */
static const double LEVEL_RIDGE = 0.02;
static const double LEAST_WHITE = 1e-11; /* a variance, in squared spreads, that rounding leaves room for */
static const double LAST_SECONDS = 0.1;  /* before a deadline, which are kept for the last run */
static const double HELD = 1e100;        /* added to the diagonal, this fixes an unknown's step */

/* The model is linearised anew while constant states move by over this share of their scales, which is 3% of
 * their size. Its error is then about a thirtieth of their last move. */
static const double CONSTANTS_TOLERANCE = 0.001;
/* Of the cost, for each such value. It changes with the slopes in them, so it only tells a wild move. */
static const double CONSTANT_SLACK = 2;
enum { MOST_CONSTANT_MOVES = 10, MOST_HALVINGS = 4 };

/* Parameters and levels, and what the filter makes of them. */
typedef struct {
    double *parameters, *path;
    Levels levels;
    NormalEquations *normal;
    double cost;
} ScoringPoint;

typedef struct {
    Fitter *fitter;
    Linearized model;
    LevelUnknowns unknowns;
    BlockStructure structure;
    InnovationFilter *filter;
    const double *least_process, *scales;
    int constants; /* values of constant states, over all the stretches */
    ScoringPoint now, trial;
    double *step, *least, *most, *extra, *scratch; /* per unknown */
} Scoring;

static ScoringPoint point_create(Arena *arena, const Scoring *scoring, const FilterFit *fit) {
    const Flow *flow = scoring->model.flow;
    const ScoringPoint point = {COPY(arena, double, fit->parameters, flow->parameters),
                                linearized_path(arena, &scoring->model, fit->path),
                                levels_create(arena, flow), normal_create(arena, scoring->structure, 0),
                                INFINITY};
    row_copy(point.levels.all, fit->levels.all, point.levels.count);
    return point;
}

/* Whether the cost is below `wanted`. Linearises along the filter's path until that has settled enough to
 * tell, which takes one run for a linear model. */
static bool evaluate(const Scoring *scoring, ScoringPoint *point, double wanted) {
    point->cost = INFINITY;
    for (int runs = 0; linearized_update(&scoring->model, point->parameters, point->path); runs++) {
        const double before = point->cost;
        point->cost =
            innovations_run(scoring->filter, point->levels,
                            (FilterOutputs){point->path, .normal = runs > 0 ? point->normal : NULL});
        const double change = fabs(point->cost - before);
        if (!isfinite(point->cost))
            return false;
        const double margin = isfinite(wanted) ? fabs(point->cost - wanted) / 10 : 0;
        if (runs == MOST_RELINEARIZATIONS || change < greater(TOLERANCE, margin))
            return point->cost < wanted;
    }
    return false;
}

static void bound_step(const Scoring *scoring) {
    const Fitter *fitter = scoring->fitter;
    for (int i = 0; i < scoring->structure.shared; i++) {
        const bool level = i >= fitter->flow->parameters;
        scoring->least[i] = level           ? 1 / LEVEL_FACTOR - 1
                            : fitter->lower ? fitter->lower[i] - scoring->now.parameters[i]
                                            : -INFINITY;
        scoring->most[i] = level           ? LEVEL_FACTOR - 1
                           : fitter->upper ? fitter->upper[i] - scoring->now.parameters[i]
                                           : INFINITY;
    }
}

/* Of the unknowns that are not held, the one that meets its bound first along the step; or -1. */
static int first_blocked(const Scoring *scoring) {
    int first = -1;
    double nearest = 1;
    for (int i = 0; i < scoring->structure.shared; i++) {
        const double step = scoring->step[i], reach = clamp(step, scoring->least[i], scoring->most[i]) / step;
        if (scoring->extra[i] != HELD && reach < nearest) {
            nearest = reach;
            first = i;
        }
    }
    return first;
}

/* Sets `step`, holding each unknown that would pass a bound at that bound. Returns the gain that it promises.
 */
static double solve_step(const Scoring *scoring, double damping) {
    NormalEquations *normal = scoring->now.normal;
    const int size = scoring->structure.shared, count = scoring->fitter->flow->parameters;
    const double *gradient = normal_gradient(normal);
    double *step = scoring->step, *extra = scoring->extra, *right = scoring->scratch;
    normal_diagonal(normal, extra);
    for (int i = 0; i < size; i++) {
        extra[i] = i >= count     ? LEVEL_RIDGE + damping * (1 + extra[i])
                   : extra[i] > 0 ? damping * extra[i]
                                  : HELD;
        right[i] = -gradient[i];
    }
    for (int blocked = 0; blocked >= 0;) {
        if (!normal_factor(normal, extra, scoring->fitter->monitor))
            return NAN;
        normal_solve(normal, memcpy(step, right, (size_t)size * sizeof *step));
        if ((blocked = first_blocked(scoring)) >= 0) {
            extra[blocked] = HELD;
            right[blocked] = HELD * clamp(step[blocked], scoring->least[blocked], scoring->most[blocked]);
        }
    }
    double *curved = scoring->scratch, gain = 0;
    normal_multiply(normal, step, curved);
    for (int i = 0; i < size; i++)
        gain -= step[i] * (gradient[i] + curved[i] / 2);
    return gain;
}

static bool try_step(Scoring *scoring) {
    const Fitter *fitter = scoring->fitter;
    const Flow *flow = fitter->flow;
    const ScoringPoint now = scoring->now;
    ScoringPoint *trial = &scoring->trial;
    for (int i = 0; i < flow->parameters; i++)
        trial->parameters[i] =
            clamp(now.parameters[i] + scoring->step[i], given_at(fitter->lower, i, -INFINITY),
                  given_at(fitter->upper, i, INFINITY));
    for (int i = 0; i < now.levels.count; i++) {
        const int unknown = scoring->unknowns.of_level[i];
        trial->levels.all[i] =
            now.levels.all[i] * (unknown < 0 ? 1 : 1 + scoring->step[flow->parameters + unknown]);
    }
    for (int i = 0; i < flow->records->channel_count; i++)
        trial->levels.white[i] = greater(trial->levels.white[i], LEAST_WHITE);
    for (int i = 0; i < flow->states; i++)
        trial->levels.process[i] = greater(trial->levels.process[i], scoring->least_process[i]);
    row_copy(trial->path, now.path, (size_t)scoring->model.intervals.count * flow->states);
    if (!evaluate(scoring, trial, now.cost))
        return false;
    scoring->now = *trial;
    *trial = now;
    return true;
}

static FitStatus iterate(Scoring *scoring) {
    const double tolerance = scoring->fitter->flow->parameters > 0 ? TOLERANCE : LEVELS_TOLERANCE;
    double damping = FIRST_DAMPING;
    bool refused = false; /* the latest step */
    const Monitor early = monitor_extended(scoring->fitter->monitor, -LAST_SECONDS);
    for (int done = 0; done < MOST_ITERATIONS;) {
        if (monitor_stopped(&early))
            return FIT_TIME_LIMIT;
        bound_step(scoring);
        const double gain = solve_step(scoring, damping);
        /* A small gain proves nothing while it is the damping that keeps steps short. */
        const bool small = gain >= 0 && gain < tolerance;
        if (damping > MOST_DAMPING || (small && (refused || damping <= LEAST_DAMPING)))
            return FIT_CONVERGED;
        if (small) {
            damping /= 10;
            continue;
        }
        refused = !(gain > 0 && try_step(scoring));
        damping = refused ? greater(FIRST_DAMPING, 10 * damping) : greater(LEAST_DAMPING, damping / 10);
        done += !refused;
        scoring->fitter->iterations += !refused;
    }
    return FIT_ITERATION_LIMIT;
}

/* Linearises nearer to the filter's estimates of the constant states. False if it stays where it was. */
static bool move_constants(Arena *arena, Scoring *scoring) {
    const Linearized *model = &scoring->model;
    const ScoringPoint now = scoring->now;
    ScoringPoint *trial = &scoring->trial;
    const size_t size = (size_t)model->intervals.count * model->flow->states;
    const ArenaMark mark = arena_mark(arena);
    const double *origins = COPY(arena, double, model->origins, size);
    row_copy(trial->parameters, now.parameters, model->flow->parameters);
    row_copy(trial->levels.all, now.levels.all, now.levels.count);
    bool moved = false;
    for (int halvings = 0; !moved && halvings <= MOST_HALVINGS; halvings++) {
        row_copy(trial->path, now.path, size);
        if (constants_approach(model, scoring->scales, ldexp(1, -halvings), trial->path) <
            CONSTANTS_TOLERANCE)
            break;
        constants_adopt(model, trial->path);
        moved = evaluate(scoring, trial, INFINITY) &&
                trial->cost < now.cost + CONSTANT_SLACK * scoring->constants;
        if (!moved)
            row_copy(model->origins, origins, size);
    }
    arena_rewind(arena, mark);
    if (moved) {
        scoring->now = *trial;
        *trial = now;
    }
    return moved;
}

/* A channel seldom shows more than one level of process noise, so the others cost nothing. */
static int count_free_levels(const Scoring *scoring) {
    const NoiseKind kind = scoring->unknowns.kind;
    const int per_channel = 1 + (kind & NOISE_PROCESS ? 1 : 0) + (kind & NOISE_COLOURED ? 2 : 0);
    return min_int(scoring->unknowns.count, per_channel * scoring->model.flow->records->channel_count);
}

static void write_fit(Arena *arena, Scoring *scoring, FilterFit *fit) {
    const Flow *flow = scoring->model.flow;
    const ScoringPoint *best = &scoring->now;
    const size_t n = (size_t)flow->states;
    if (!linearized_update(&scoring->model, best->parameters, best->path) ||
        !isfinite(innovations_run(scoring->filter, best->levels,
                                  (FilterOutputs){best->path, .residuals = fit->residuals})))
        return;
    fit->cost = best->cost;
    fit->free_levels = count_free_levels(scoring);
    row_copy(fit->parameters, best->parameters, flow->parameters);
    row_copy(fit->levels.all, best->levels.all, best->levels.count);
    constants_approach(&scoring->model, scoring->scales, 1, best->path);
    constants_spread(&scoring->model, best->path);
    for (int node = 0; node < scoring->model.intervals.count; node++)
        row_copy(fit->path + linearized_row(&scoring->model, node) * n, best->path + node * n, n);
    for (int i = 0; i < scoring->structure.shared; i++)
        scoring->extra[i] = i < flow->parameters ? 0 : LEVEL_RIDGE;
    const FilterOptimum optimum = {
        &scoring->model, scoring->filter, best->parameters,
        best->levels,    fit->cost,       {best->normal, scoring->structure, scoring->extra, 1, flow->prior}};
    marginal_covariance(arena, optimum, scoring->fitter->monitor, fit->covariance);
    if (fit->constant_variances)
        innovations_run(
            scoring->filter, best->levels,
            (FilterOutputs){best->path, NULL, best->normal, fit->covariance, fit->constant_variances});
}

static Scoring *scoring_create(Arena *arena, Fitter *fitter, const Estimate *estimate, Windows stretches,
                               const double *scales, const FilterFit *fit) {
    Scoring *scoring = NEW(arena, Scoring, 1);
    *scoring =
        (Scoring){.fitter = fitter,
                  .least_process = fit->least_process,
                  .model = linearized_create(arena, fitter->flow, estimate, stretches, fitter->monitor),
                  .unknowns = innovations_unknowns(arena, fitter->flow, fit->kind)};
    scoring->structure = innovations_structure(arena, &scoring->model, scoring->unknowns);
    scoring->now = point_create(arena, scoring, fit);
    scoring->trial = point_create(arena, scoring, fit);
    constants_adopt(&scoring->model, scoring->now.path);
    scoring->constants = stretches.count * records_constant_states(fitter->flow->records);
    scoring->scales = constants_scales(arena, &scoring->model, scales);
    scoring->filter =
        innovations_create(arena, &scoring->model, scoring->unknowns, scoring->scales, fitter->monitor);
    double **vectors[] = {&scoring->step, &scoring->least, &scoring->most, &scoring->extra,
                          &scoring->scratch};
    for (int i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = NEW(arena, double, scoring->structure.shared);
    return scoring;
}

void scoring_run(Arena *arena, Fitter *fitter, const Estimate *estimate, Windows stretches,
                 const double *scales, FilterFit *fit) {
    const ArenaMark mark = arena_mark(arena);
    Scoring *scoring = scoring_create(arena, fitter, estimate, stretches, scales, fit);
    fit->cost = INFINITY;
    if (evaluate(scoring, &scoring->now, INFINITY)) {
        fit->status = iterate(scoring);
        for (int moves = 0;
             scoring->constants > 0 && moves < MOST_CONSTANT_MOVES && move_constants(arena, scoring); moves++)
            fit->status = iterate(scoring);
        write_fit(arena, scoring, fit);
    }
    arena_rewind(arena, mark);
}

double scoring_cost(Arena *arena, const Fitter *fitter, const Estimate *estimate, Windows stretches,
                    const double *scales, const FilterFit *fit) {
    const ArenaMark mark = arena_mark(arena);
    Scoring *scoring =
        scoring_create(arena, COPY(arena, Fitter, fitter, 1), estimate, stretches, scales, fit);
    const double cost = evaluate(scoring, &scoring->now, INFINITY) ? scoring->now.cost : INFINITY;
    arena_rewind(arena, mark);
    return cost;
}

double scoring_probe(Arena *arena, const Fitter *fitter, const Estimate *estimate, Windows stretches,
                     const double *scales, Levels levels) {
    const ArenaMark mark = arena_mark(arena);
    const Flow *flow = fitter->flow;
    const Linearized model = linearized_create(arena, flow, estimate, stretches, fitter->monitor);
    InnovationFilter *filter =
        innovations_create(arena, &model, innovations_unknowns(arena, flow, NOISE_PROCESS),
                           constants_scales(arena, &model, scales), fitter->monitor);
    const FilterOutputs outputs = {.path = linearized_path(arena, &model, estimate->path)};
    const Levels tried = levels_create(arena, flow);
    row_copy(tried.white, levels.white, flow->records->channel_count);
    double gain = 0;
    if (linearized_update(&model, estimate->parameters, outputs.path)) {
        const double without = innovations_run(filter, tried, outputs);
        for (int probe = 1; probe <= PROBES; probe++) {
            for (int i = 0; i < flow->states; i++)
                tried.process[i] = levels.process[i] * pow(10, -probe);
            gain = greater(without - innovations_run(filter, tried, outputs), gain);
        }
    }
    arena_rewind(arena, mark);
    return gain;
}
