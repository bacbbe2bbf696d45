/* Updates come in rounds. Between them the weights are fixed, to measure the loss and, where the measurements
 * will not do as start states, to fit those. Both raise the likelihood of fit/fit.h. */
#include "train/minibatch.h"

#include <cblas.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/moments.h"
#include "fit/noise.h"
#include "fit/schedule.h"
#include "network/network_weights.h"
#include "train/backprop.h"

/* Round choices, which keep the evaluations rare and small, so that updates take most of the time. */
enum {
    DEFAULT_UPDATES = 10000,
    DEFAULT_BATCH = 32,
    DEFAULT_WINDOW = 10,
    HIDDEN_WINDOW = 128,
    MIN_ROUNDS = 3,
    MAX_ROUNDS = 40,
    EPOCHS_PER_ROUND = 100, /* where the data is short enough */
    PATIENCE = 12,          /* rounds without a better fit to held-back data */
    SCORED_ROWS = 1000,
    REFINED_ROWS = 300,
    START_ITERATIONS = 1,
};
static const double DEFAULT_RATES[] = {
    [DESCENT_ADAM] = 0.01, [DESCENT_SGD] = 0.1, [DESCENT_MOMENTUM] = 0.02, [DESCENT_NESTEROV] = 0.02};
static const double USUAL_WIDTH = 100;     /* wider layers sum more changes, so they get lower rates */
static const double MAX_GRADIENT_NORM = 1; /* clipped to this, one diverging window cannot ruin the fit */
static const SubstepAccuracy ACCURACY = {0.3, 64};

typedef struct {
    Arena *arena;
    Fitter *fitter;
    const Model *model;
    const Flow *frozen; /* with the weights fixed */
    MinibatchSchedule schedule;
    Estimate *estimate;
    Windows windows;
    double *measured; /* the first path */
    bool fits_starts;
    double motion; /* the loss is relative to this, so that learning rates need no units */

    Descent descent;
    Random random;
    int updates, done;
    double began, fraction; /* of the way down to a rate of zero */
    bool clock_paced;       /* the deadline, not the count of updates, lowered the rate */
} SgdRun;

static MinibatchOptions with_defaults(MinibatchOptions given, DescentRule rule, const Records *records,
                                      const Network *network) {
    double widest = USUAL_WIDTH;
    for (int i = 0; i < network->layer_count; i++)
        widest = greater(widest, network->layers[i].inputs);
    return (MinibatchOptions){.updates = given.updates ? given.updates : DEFAULT_UPDATES,
                              .batch_size = given.batch_size ? given.batch_size : DEFAULT_BATCH,
                              .window = given.window                ? given.window
                                        : records->hidden_count > 0 ? HIDDEN_WINDOW
                                                                    : DEFAULT_WINDOW,
                              .learning_rate = given.learning_rate > 0
                                                   ? given.learning_rate
                                                   : DEFAULT_RATES[rule] * USUAL_WIDTH / widest};
}

/* The loss of a model in which nothing moves. */
static double measure_motion(const Records *records, Windows windows) {
    Moments squares = {0};
    for (const Span *span = windows.items; span < windows.items + windows.count; span++)
        for (int i = 0; i < records->channel_count; i++) {
            double first = NAN;
            for (int row = span->first; row < span->end; row++) {
                const double measured = records_measured(records, row)[i] / records->channels[i].spread;
                first = given_or(first, measured);
                moments_add(&squares, square(measured - first));
            }
        }
    return squares.mean > 0 ? sqrt(squares.mean) : 1;
}

/* Updates the loss, the substeps and the starts. False on a blow-up, or if the monitor says to stop. */
static bool evaluate(SgdRun *run) {
    const Fitter *fitter = run->fitter;
    const Records *records = run->frozen->records;
    Estimate *estimate = run->estimate, evaluated = *estimate;
    const Windows sample = windows_thin(run->arena, run->windows, 1 + REFINED_ROWS / estimate->window);
    flow_set_parameters(fitter->flow, estimate->parameters);
    const Fitter frozen = {.flow = run->frozen, .integrator = fitter->integrator, .monitor = fitter->monitor};
    if (substeps_refine(run->arena, &frozen, sample, ACCURACY, &evaluated) == SUBSTEPS_BLOW_UP)
        return false;
    const bool trained = fitter->iterations > 0; /* before that, the model could not say where to start */
    run->fits_starts =
        trained && noise_test(run->arena, run->frozen, &evaluated, fitter->monitor) != NOISE_NONE;
    schedule_fit_starts(run->arena, run->frozen, run->fits_starts ? records->rows : SCORED_ROWS,
                        trained ? START_ITERATIONS : 0, fitter->monitor, &evaluated);
    evaluated.validation_loss = fit_validation_loss(run->arena, fitter, &evaluated);
    if (!isfinite(evaluated.loss) || monitor_stopped(fitter->monitor))
        return false;
    *estimate = evaluated;
    curve_add(fitter->curve,
              (LossPoint){fitter->iterations, estimate->window, estimate->loss, estimate->validation_loss});
    return true;
}

/* The rate falls as a cosine. If the deadline would cut that short, the clock sets the pace instead. */
static double next_rate(SgdRun *run) {
    const Monitor *monitor = run->fitter->monitor;
    const double *progress = run->schedule.progress;
    double fraction = (double)run->done / run->updates;
    if (monitor && monitor->deadline > 0) {
        const double late = 2 * (clock_seconds() - run->began) / (monitor->deadline - run->began) - 1;
        run->clock_paced |= late > fraction;
        fraction = lesser(1, greater(fraction, late));
    }
    run->fraction = progress[0] + fraction * (progress[1] - progress[0]);
    return run->schedule.options.learning_rate * (1 + cos(M_PI * run->fraction)) / 2;
}

/* The gradient of the prior, on the scale of a mean squared error. */
static void add_prior(const SgdRun *run, double *gradient) {
    const Fitter *fitter = run->fitter;
    const Records *records = run->frozen->records;
    const double factor = 2 * fitter->prior_precision * square(run->estimate->loss / run->motion) /
                          records->rows / records->channel_count;
    cblas_daxpy(run->descent.size, factor, run->estimate->parameters, 1, gradient, 1);
    cblas_daxpy(run->descent.size, -factor, fitter->prior_mean, 1, gradient, 1);
}

/* Radau's steps are those that it takes now. They stay for a round, as RK4's do. */
static WindowGrid grid_for_round(const SgdRun *run) {
    Estimate now = *run->estimate;
    if (now.integration.integrator == INTEGRATOR_RK4)
        return window_grid_create(run->arena, run->frozen->records, run->windows, now.integration.substeps);
    now.path = run->fits_starts ? now.path : run->measured;
    flow_set_parameters(run->fitter->flow, now.parameters);
    return rollout_grid(
        estimate_run(run->arena, run->frozen, &now, run->windows, now.integration, run->fitter->monitor)
            .rollout);
}

static void run_round(SgdRun *run, int until) {
    Arena *arena = run->arena;
    Fitter *fitter = run->fitter;
    const Estimate *estimate = run->estimate;
    const Records *records = run->frozen->records;
    const MinibatchOptions options = run->schedule.options;
    const int size = run->descent.size;
    Backprop *backprop = backprop_create(arena, records, run->model, estimate->integration.integrator,
                                         grid_for_round(run), options.batch_size, fitter->monitor);
    int *lanes = RESERVE(arena, int, options.batch_size);
    double *weights = RESERVE(arena, double, records->channel_count);
    double *gradient = RESERVE(arena, double, size);
    for (int i = 0; i < records->channel_count; i++)
        weights[i] = estimate->loss / estimate->noise[i] / run->motion;

    for (; run->done < until && !monitor_stopped(fitter->monitor); run->done++, fitter->iterations++) {
        for (int k = 0; k < options.batch_size; k++)
            lanes[k] = random_index(&run->random, run->windows.count);
        const double epoch = floor((double)fitter->iterations * options.batch_size / run->windows.count);
        const Minibatch batch = {lanes, options.batch_size, run->fits_starts ? estimate->path : run->measured,
                                 weights, discount_factor(fitter->discount, epoch)};
        flow_set_parameters(fitter->flow, estimate->parameters);
        if (!isfinite(backprop_run(backprop, batch, gradient)))
            continue;
        add_prior(run, gradient);
        const double length = sqrt(cblas_ddot(size, gradient, 1, gradient, 1));
        if (!isfinite(length))
            continue;
        cblas_dscal(size, lesser(1, MAX_GRADIENT_NORM / length), gradient, 1);
        descent_step(&run->descent, next_rate(run), gradient, estimate->parameters);
        monitor_report(fitter->monitor,
                       (Progress){fitter->phase, run->fraction, fitter->iterations, estimate->loss});
    }
}

/* Ends with the weights that did best on held-back data; without any, the latest that did not blow up. */
static FitStatus run_rounds(SgdRun *run) {
    Estimate *estimate = run->estimate;
    const double epochs = (double)run->updates * run->schedule.options.batch_size / run->windows.count;
    const int rounds = min_int(run->updates, clamp_to_int(epochs / EPOCHS_PER_ROUND, MIN_ROUNDS, MAX_ROUNDS));
    double *best = COPY(run->arena, double, estimate->parameters, run->descent.size);
    double best_loss = estimate->validation_loss;
    FitStatus status = FIT_ITERATION_LIMIT;
    for (int round = 1, best_round = 0; round <= rounds && status == FIT_ITERATION_LIMIT; round++) {
        const ArenaMark mark = arena_mark(run->arena);
        run_round(run, (int)((long)run->updates * round / rounds));
        const bool finite = evaluate(run);
        arena_rewind(run->arena, mark);
        const bool stopped = monitor_stopped(run->fitter->monitor);
        /* Weights cut short have no loss, but are kept if they follow the best or had the lowest rates. */
        if (stopped ? round == best_round + 1 || run->clock_paced
                    : finite && !(estimate->validation_loss > best_loss)) {
            row_copy(best, estimate->parameters, run->descent.size);
            best_loss = estimate->validation_loss;
            best_round = round;
        }
        status = stopped                          ? FIT_TIME_LIMIT
                 : !finite                        ? FIT_STALLED
                 : round - best_round >= PATIENCE ? FIT_EARLY_STOP
                                                  : status;
    }
    row_copy(estimate->parameters, best, run->descent.size);
    estimate->validation_loss = best_loss;
    return run->clock_paced ? FIT_TIME_LIMIT : status;
}

bool minibatch_run(Arena *arena, Fitter *fitter, const Model *model, MinibatchSchedule schedule,
                   Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Records *records = fitter->flow->records;
    schedule.options = with_defaults(schedule.options, schedule.rule, records, &model->network);
    estimate->window = schedule.options.window + 1;
    SgdRun run = {.arena = arena,
                  .fitter = fitter,
                  .model = model,
                  .frozen = flow_create(arena, records, model, (Learned){0}),
                  .schedule = schedule,
                  .estimate = estimate,
                  .windows = schedule_windows(arena, records, estimate->window),
                  .measured =
                      COPY(arena, double, estimate->path, (size_t)records->rows * fitter->flow->states),
                  .descent = descent_create(arena, schedule.rule, fitter->flow->parameters),
                  .random = {schedule.seed},
                  .updates = (int)(rint(schedule.progress[1] * schedule.options.updates) -
                                   rint(schedule.progress[0] * schedule.options.updates)),
                  .began = clock_seconds()};
    run.motion = measure_motion(records, run.windows);
    const bool runs = evaluate(&run);
    estimate->status = runs ? run_rounds(&run) : FIT_TIME_LIMIT;
    arena_rewind(arena, mark);
    return runs;
}

void minibatch_dry_run(Arena *arena, const Records *records, const Model *model, MinibatchOptions options,
                       Estimate *estimate) {
    options = with_defaults(options, DESCENT_ADAM, records, &model->network);
    const int window = options.window + 1;
    const Flow *frozen = flow_create(arena, records, model, (Learned){0});
    estimate_create(arena, frozen, NULL); /* for the first path */
    descent_create(arena, DESCENT_ADAM, network_weight_count(&model->network));
    backprop_create(arena, records, model, estimate->integration.integrator,
                    window_grid_create(arena, records, schedule_windows(arena, records, window), 1),
                    options.batch_size, NULL);
    estimate->window = window;
    schedule_fit_starts(arena, frozen, records->rows, 0, &OUT_OF_TIME, estimate);
}
