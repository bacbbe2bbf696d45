/* Updates come in rounds. Between them the weights are held, to measure the loss and, where the measurements
 * will not do as start states, to fit those. Both climb the likelihood that fit.c does. */
#include "train/minibatch.h"

#include <cblas.h>
#include <string.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/moments.h"
#include "fit/noise.h"
#include "fit/schedule.h"
#include "fit/validation.h"
#include "network/network_weights.h"
#include "train/backprop.h"

enum {
    DEFAULT_UPDATES = 10000,
    DEFAULT_BATCH = 32,
    DEFAULT_WINDOW = 10,
    HIDDEN_WINDOW = 128,
    FEWEST_ROUNDS = 3,
    MOST_ROUNDS = 40,
    EPOCHS_PER_ROUND = 100, /* where the data is short enough, so that the updates take most of the time */
    PATIENCE = 12,          /* rounds without a better fit to held-back data */
    SCORED_ROWS = 1000,
    REFINED_ROWS = 300,
    START_ITERATIONS = 1,
};
static const double DEFAULT_RATES[] = {
    [DESCENT_ADAM] = 0.01, [DESCENT_SGD] = 0.1, [DESCENT_MOMENTUM] = 0.02, [DESCENT_NESTEROV] = 0.02};
static const double USUAL_WIDTH = 100; /* wider layers get a lower default rate */
static const double LONGEST_GRADIENT =
    1; /* longer ones are cut back, so that one wild window cannot ruin the fit */
static const Accuracy ACCURACY = {0.3, 64};

typedef struct {
    Arena *arena;
    Fitter *fitter;
    const Model *model;
    const Flow *held; /* with the weights held as they are */
    MinibatchPlan plan;
    Estimate *estimate;
    Windows windows;
    const double *measured; /* the first path */
    bool fits_starts;
    double motion; /* the loss is relative to this, so that learning rates need no units */

    Descent descent;
    Random random;
    int updates, done;
    double began, fraction; /* of the way down to a rate of zero */
    bool hurried;           /* by the deadline */
} Course;

static MinibatchOptions settle(MinibatchPlan plan, const Records *records, const Network *network) {
    const MinibatchOptions given = plan.options;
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
                                                   : DEFAULT_RATES[plan.rule] * USUAL_WIDTH / widest};
}

/* The level of a model in which nothing moves. */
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

/* Measures the estimate, and readies it for another round. False if it blows up, or the monitor says to stop.
 */
static bool review(Course *course) {
    const Fitter *fitter = course->fitter;
    const Records *records = course->held->records;
    Estimate *estimate = course->estimate, judged = *estimate;
    const Windows sample = windows_thin(course->arena, course->windows, 1 + REFINED_ROWS / estimate->window);
    flow_set_parameters(fitter->flow, estimate->parameters);
    if (substeps_refine(course->arena, course->held, sample, ACCURACY, &judged, fitter->monitor) ==
        INTEGRATION_BLOWS_UP)
        return false;
    const bool trained = fitter->iterations > 0; /* before that, the model could not say where to start */
    course->fits_starts =
        trained && noise_judge(course->arena, course->held, &judged, fitter->monitor) != NOISE_NONE;
    schedule_fit_starts(course->arena, course->held, course->fits_starts ? records->rows : SCORED_ROWS,
                        trained ? START_ITERATIONS : 0, fitter->monitor, &judged);
    if (fitter->validation)
        judged.score = validation_score(course->arena, fitter->validation, &judged, fitter->monitor);
    if (!isfinite(judged.level) || monitor_stopped(fitter->monitor))
        return false;
    *estimate = judged;
    curve_add(fitter->curve,
              (LossPoint){fitter->iterations, estimate->window, estimate->level, estimate->score});
    return true;
}

/* The rate falls as a cosine. If the deadline would cut that short, the clock sets the pace instead. */
static double next_rate(Course *course) {
    const Monitor *monitor = course->fitter->monitor;
    const double *progress = course->plan.progress;
    double share = (double)course->done / course->updates;
    if (monitor && monitor->deadline > 0) {
        const double late = 2 * (clock_seconds() - course->began) / (monitor->deadline - course->began) - 1;
        course->hurried |= late > share;
        share = lesser(1, greater(share, late));
    }
    course->fraction = progress[0] + share * (progress[1] - progress[0]);
    return course->plan.options.learning_rate * (1 + cos(M_PI * course->fraction)) / 2;
}

/* The gradient of the prior, on the scale of a mean squared error. */
static void add_prior(const Course *course, double *gradient) {
    const Fitter *fitter = course->fitter;
    const Records *records = course->held->records;
    const double pull = 2 * fitter->decay * square(course->estimate->level / course->motion) / records->rows /
                        records->channel_count;
    cblas_daxpy(course->descent.size, pull, course->estimate->parameters, 1, gradient, 1);
    cblas_daxpy(course->descent.size, -pull, fitter->first_weights, 1, gradient, 1);
}

static void run_round(Course *course, int until) {
    Arena *arena = course->arena;
    Fitter *fitter = course->fitter;
    const Estimate *estimate = course->estimate;
    const Records *records = course->held->records;
    const MinibatchOptions options = course->plan.options;
    const int size = course->descent.size;
    Backprop *backprop =
        backprop_create(arena, records, course->model,
                        grid_lay(arena, records, course->windows, estimate->substeps), fitter->monitor);
    int *lanes = RESERVE(arena, int, options.batch_size);
    double *weights = RESERVE(arena, double, records->channel_count),
           *gradient = RESERVE(arena, double, size);
    for (int i = 0; i < records->channel_count; i++)
        weights[i] = estimate->level / estimate->noise[i] / course->motion;

    for (; course->done < until && !monitor_stopped(fitter->monitor); course->done++, fitter->iterations++) {
        for (int k = 0; k < options.batch_size; k++)
            lanes[k] = random_index(&course->random, course->windows.count);
        const double epoch = floor((double)fitter->iterations * options.batch_size / course->windows.count);
        const Minibatch batch = {lanes, options.batch_size,
                                 course->fits_starts ? estimate->path : course->measured, weights,
                                 discount_factor(fitter->discount, epoch)};
        flow_set_parameters(fitter->flow, estimate->parameters);
        if (!isfinite(backprop_run(backprop, batch, gradient)))
            continue;
        add_prior(course, gradient);
        const double length = sqrt(cblas_ddot(size, gradient, 1, gradient, 1));
        if (!isfinite(length))
            continue;
        cblas_dscal(size, lesser(1, LONGEST_GRADIENT / length), gradient, 1);
        descent_step(&course->descent, next_rate(course), gradient, estimate->parameters);
        monitor_report(fitter->monitor,
                       (Progress){fitter->phase, course->fraction, fitter->iterations, estimate->level});
    }
}

/* Ends with the weights that did best on held-back data; without any, the latest that did not blow up. */
static FitStatus run_rounds(Course *course) {
    Estimate *estimate = course->estimate;
    const size_t bytes = (size_t)course->descent.size * sizeof(double);
    const double epochs = (double)course->updates * course->plan.options.batch_size / course->windows.count;
    const int rounds =
        min_int(course->updates, clamp_to_int(epochs / EPOCHS_PER_ROUND, FEWEST_ROUNDS, MOST_ROUNDS));
    double *best = COPY(course->arena, double, estimate->parameters, course->descent.size),
           best_score = estimate->score;
    FitStatus status = FIT_ITERATION_LIMIT;
    for (int round = 1, best_round = 0; round <= rounds && status == FIT_ITERATION_LIMIT; round++) {
        const ArenaMark mark = arena_mark(course->arena);
        run_round(course, (int)((long)course->updates * round / rounds));
        const bool sound = review(course);
        arena_rewind(course->arena, mark);
        const bool stopped = monitor_stopped(course->fitter->monitor);
        /* Cut short, the latest weights are unscored, but they have had the benefit of the lowest rates. */
        if (stopped ? round == best_round + 1 || course->hurried : sound && !(estimate->score > best_score)) {
            memcpy(best, estimate->parameters, bytes);
            best_score = estimate->score;
            best_round = round;
        }
        status = stopped                          ? FIT_TIME_LIMIT
                 : !sound                         ? FIT_STALLED
                 : round - best_round >= PATIENCE ? FIT_EARLY_STOP
                                                  : status;
    }
    memcpy(estimate->parameters, best, bytes);
    estimate->score = best_score;
    return course->hurried ? FIT_TIME_LIMIT : status;
}

bool minibatch_run(Arena *arena, Fitter *fitter, const Model *model, MinibatchPlan plan, Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Records *records = fitter->flow->records;
    plan.options = settle(plan, records, &model->network);
    estimate->window = plan.options.window + 1;
    Course course = {.arena = arena,
                     .fitter = fitter,
                     .model = model,
                     .held = flow_create(arena, records, model, (Learned){0}),
                     .plan = plan,
                     .estimate = estimate,
                     .windows = schedule_windows(arena, records, estimate->window),
                     .measured =
                         COPY(arena, double, estimate->path, (size_t)records->rows * fitter->flow->states),
                     .descent = descent_create(arena, plan.rule, fitter->flow->parameters),
                     .random = {plan.seed},
                     .updates = (int)(rint(plan.progress[1] * plan.options.updates) -
                                      rint(plan.progress[0] * plan.options.updates)),
                     .began = clock_seconds()};
    course.motion = measure_motion(records, course.windows);
    const bool runs = review(&course);
    estimate->status = runs ? run_rounds(&course) : FIT_TIME_LIMIT;
    arena_rewind(arena, mark);
    return runs;
}

void minibatch_dry_run(Arena *arena, const Records *records, const Model *model, MinibatchOptions options,
                       Estimate *estimate) {
    const int window = settle((MinibatchPlan){.options = options}, records, &model->network).window + 1;
    const Flow *held = flow_create(arena, records, model, (Learned){0});
    estimate_create(arena, held, NULL); /* for the first path */
    descent_create(arena, DESCENT_ADAM, network_weight_count(&model->network));
    backprop_create(arena, records, model,
                    grid_lay(arena, records, schedule_windows(arena, records, window), 1), NULL);
    estimate->window = window;
    schedule_fit_starts(arena, held, records->rows, 0, &OUT_OF_TIME, estimate);
}
