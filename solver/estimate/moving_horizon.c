#include "estimate/moving_horizon.h"

#include "base/blas.h"
#include "base/numbers.h"
#include "interior/interior.h"

/* The cost is a log-likelihood, and an unknown's scale is so many of its deviations. So the tolerance leaves
 * it a millionth of a deviation from the optimum, and a few thousandths from a bound that it only just
 * touches. */
static const double TOLERANCE = 1e-4, SCALE_DEVIATIONS = 100;
static const double LEAST_SCALE = 1e-4;     /* of its magnitude, or rounding would hide the tolerance */
static const double WARM_BARRIER = 1e-2;    /* when the bounds that hold may change */
static const double NEARLY_FEASIBLE = 1e-3; /* a tenth of a deviation: an unfinished solve may be used */
/* Bounds the work in a controller's step; a round choice. */
enum { MOST_ITERATIONS = 50 };

double moving_horizon_most_bytes(const System *system, int unknowns, int length) {
    /* The stage's derivatives and the Riccati recursion's matrices, twice over for restoration. */
    const double width = 2.0 * unknowns + 2 * LANE_BLOCK, matrices = 12;
    const double rows =
        matrices * square(width) + (unknowns + 4.0) * system->spec.output_count + 2.0 * system->symbol_count;
    return window_bytes(system, unknowns, length) + sizeof(double) * rows * (length + 3.0 * LANE_BLOCK);
}

MovingHorizon *moving_horizon_create(Arena *arena, const Kalman *filter, int length, const Monitor *monitor) {
    const int count = filter->process->unknowns;
    MovingHorizon *horizon = NEW(arena, MovingHorizon, 1);
    horizon->window = window_create(arena, filter->process, length);
    horizon->stage = stage_map_create(arena, &horizon->window, filter->noise, &horizon->monitor);
    horizon->program = program_create(arena, count, length + 2, &horizon->stage->map, NULL, NULL, NULL);
    horizon->point = nlp_point_create(arena, horizon->program, NULL);
    horizon->outer = monitor;
    horizon->oldest =
        (OldestStep){NEW(arena, double, filter->channels), NEW(arena, double, filter->channels *count),
                     NEW(arena, double, count), NEW(arena, double, count *count)};
    horizon->scratch = NEW(arena, double, count *count);
    horizon->nlp = nlp_create(arena, horizon->program, NULL);

    horizon->arena = arena_create_child(arena);
    for (int i = 0; i < count; i++) /* the start is fixed, as it will be */
        *program_row(horizon->program, horizon->program->lower, i) =
            *program_row(horizon->program, horizon->program->upper, i) = 0;
    nlp_take_bounds(horizon->nlp);
    const ArenaMark mark = arena_mark(horizon->arena);
    const size_t before = arena_used(horizon->arena);
    interior_dry_run(horizon->arena, horizon->nlp);
    const size_t room = arena_used(horizon->arena) - before;
    arena_rewind(horizon->arena, mark);
    arena_keep_room(horizon->arena, room + room / 8);
    return horizon;
}

/* The window becomes one step with nothing measured, at which this is believed. */
static void begin_window(MovingHorizon *horizon, Belief belief, double time) {
    Window *window = &horizon->window;
    window->count = 0;
    belief_copy(window->arrival, belief);
    *window_add(window, belief.mean, time)->leg_count = 0;
}

/* Takes the oldest step's measurements and the way on from it into the arrival cost, as a Kalman filter
 * would, but linearised at that step's latest estimate, which has the benefit of the whole window. */
static void absorb_oldest(MovingHorizon *horizon, const double *noise) {
    Window *window = &horizon->window;
    const WindowStep *step = window_step(window, 0);
    const OldestStep oldest = horizon->oldest;
    const Belief arrival = window->arrival;
    const int count = arrival.count;
    stage_map_linearize_oldest(horizon->stage, oldest);
    for (int c = 0; c < window->channels; c++)
        if (!isnan(step->measured[c])) {
            const double residual =
                unwrapped(step->measured[c] - oldest.expected[c], system_wraps(window->process->system, c));
            belief_observe(arrival,
                           (Observation){step->unknowns, oldest.sensitivity + c * count, residual, noise[c]},
                           horizon->scratch);
        }
    cblas_daxpy(count, -1, step->unknowns, 1, arrival.mean, 1);
    for (int i = 0; i < count; i++)
        oldest.next[i] += cblas_ddot(count, oldest.transition + i * count, 1, arrival.mean, 1);
    row_copy(arrival.mean, oldest.next, count);
    covariance_transform(count, oldest.transition, arrival.covariance, 0, horizon->scratch);
    const double *root = window_step(window, 1)->root;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            arrival.covariance[i * count + j] +=
                cblas_ddot(min_int(i, j) + 1, root + i * count, 1, root + j * count, 1);
    window_drop_oldest(window);
    row_clear(window_step(window, 0)->noise, count);
}

void moving_horizon_predict(MovingHorizon *horizon, Kalman *filter, double from, double to) {
    Window *window = &horizon->window;
    if (window->count == 0)
        begin_window(horizon, filter->now.belief, from);
    Passage passage = {window_step(window, window->count)->legs, .capacity = window->most_legs};
    if (!kalman_predict(filter, from, to, &passage) || passage.count > passage.capacity) {
        moving_horizon_forget(horizon);
        return;
    }
    const WindowStep *step = window_add(window, filter->now.belief.mean, to);
    *step->leg_count = passage.count;
    covariance_root(filter->now.belief.count, filter->drifted, step->root);
    if (window->count > window->length + 1)
        absorb_oldest(horizon, filter->noise);
    if (!belief_is_finite(window->arrival))
        moving_horizon_forget(horizon);
}

static void set_scales(const MovingHorizon *horizon, const Kalman *filter) {
    const Program *program = horizon->program;
    const Belief belief = filter->now.belief;
    for (int i = 0; i < belief.count; i++) {
        const double deviation = sqrt(greater(belief_variance(belief, i), 0)),
                     usual = i < filter->process->ode.states ? filter->scales[i] : filter->lost_deviation[i];
        const double scale = greater(lesser(SCALE_DEVIATIONS * deviation, greater(usual, deviation)),
                                     LEAST_SCALE * (fabs(belief.mean[i]) + usual));
        row_fill(program_row(program, program->scale, i), program->stride, program->first_scales[i] = scale);
        row_fill(program_row(program, program->scale, belief.count + i), program->stride,
                 program->first_scales[belief.count + i] = 1);
    }
}

/* Node k + 1 is step k. Past the latest step, the nodes are free and the stages do nothing. */
static void load_unknown(const MovingHorizon *horizon, int i) {
    const Window *window = &horizon->window;
    const Program *program = horizon->program;
    const NlpPoint *point = &horizon->point;
    const int first = i * program->stride, noise = (program->states + i) * program->stride;
    point->w[first] = program->lower[first] = program->upper[first] = window->arrival.mean[i];
    for (int k = 0, at = first + 1; k < program->stages; k++, at++) {
        const bool real = k < window->count;
        const WindowStep *step = window_step(window, real ? k : window->count - 1);
        const double room = NLP_FEASIBLE * program->scale[at]; /* only the start may be fixed */
        program->lower[at] = real ? step->lower[i] : -INFINITY;
        program->upper[at] = real ? greater(step->upper[i], step->lower[i] + room) : INFINITY;
        point->w[at] = step->unknowns[i];
        point->w[noise + k] = real ? step->noise[i] : 0;
    }
}

static void keep_solution(const MovingHorizon *horizon) {
    const Program *program = horizon->program;
    const NlpPoint *point = &horizon->point;
    for (int k = 0; k < horizon->window.count; k++) {
        const WindowStep *step = window_step(&horizon->window, k);
        for (int i = 0; i < program->states; i++) {
            step->unknowns[i] =
                clamp(program_row(program, point->w, i)[k + 1], step->lower[i], step->upper[i]);
            step->noise[i] = program_row(program, point->w, program->states + i)[k];
        }
    }
}

/* Whether some step is on a bound or beyond it, to within a thousandth of the scale. */
static bool touches_bounds(const MovingHorizon *horizon) {
    const Program *program = horizon->program;
    bool touches = false;
    for (int i = 0; i < program->states; i++)
        for (int at = i * program->stride + 1; at <= i * program->stride + horizon->window.count; at++)
            touches |= lesser(horizon->point.w[at] - program->lower[at],
                              program->upper[at] - horizon->point.w[at]) < 1e-3 * program->scale[at];
    return touches;
}

static NlpOutcome solve(MovingHorizon *horizon, const Kalman *filter) {
    const Window *window = &horizon->window;
    covariance_root(window->arrival.count, window->arrival.covariance, window_step(window, 0)->root);
    stage_map_load(horizon->stage);
    set_scales(horizon, filter);
    for (int i = 0; i < horizon->program->states; i++)
        load_unknown(horizon, i);
    horizon->nlp->growth = 1;
    nlp_take_scales(horizon->nlp);
    nlp_take_bounds(horizon->nlp);
    horizon->point.cost_scale = 1;
    horizon->point.warm = false;
    horizon->point.mu = touches_bounds(horizon) ? WARM_BARRIER : TOLERANCE / 11;

    horizon->monitor = monitor_silenced(horizon->outer);
    if (horizon->monitor.deadline > 0)
        horizon->monitor.deadline = (horizon->monitor.deadline + clock_seconds()) / 2;
    const NlpOptions options = {TOLERANCE, MOST_ITERATIONS, .monitor = &horizon->monitor};
    const ArenaMark mark = arena_mark(horizon->arena);
    const NlpOutcome outcome = interior_solve(horizon->arena, horizon->nlp, &options, &horizon->point);
    arena_rewind(horizon->arena, mark);
    horizon->monitor = (Monitor){0};
    return outcome;
}

void moving_horizon_measure(MovingHorizon *horizon, Kalman *filter, const double *measurements, double time) {
    Window *window = &horizon->window;
    const int count = filter->now.belief.count;
    const KalmanUpdate update = kalman_measure(filter, measurements, time);
    if (update == UPDATE_RESTARTED) {
        moving_horizon_forget(horizon);
        return;
    }
    if (window->count <= 1)
        begin_window(horizon, filter->prior.belief, time);
    const WindowStep *latest = window_latest(window);
    for (int c = 0; c < window->channels; c++)
        latest->measured[c] = update == UPDATE_TAKEN ? measurements[c] : NAN;
    row_copy(latest->lower, filter->lower, count);
    row_copy(latest->upper, filter->upper, count);

    const NlpOutcome outcome = horizon->outcome = solve(horizon, filter);
    const bool finite = isfinite(outcome.cost + outcome.violation);
    if (finite)
        keep_solution(horizon);
    if (finite &&
        (nlp_is_solved(outcome.status) || (outcome.iterations > 0 && outcome.violation <= NEARLY_FEASIBLE)))
        row_copy(filter->now.belief.mean, latest->unknowns, count);
    else if (outcome.status == NLP_STOPPED || outcome.status == NLP_ITERATION_LIMIT)
        row_copy(latest->unknowns, filter->now.belief.mean, count); /* the next step carries on */
    else
        moving_horizon_forget(horizon);
}
