#include "train/network_fit.h"

#include "base/numbers.h"
#include "base/random.h"
#include "data/positive.h"
#include "fit/noise.h"
#include "fit/schedule.h"
#include "network/network_weights.h"
#include "network/relevance.h"
#include "train/initial_network.h"
#include "train/minibatch.h"
#include "train/validation.h"

enum { SHORTEST_WINDOW = 16 }; /* with hidden states, which need some rows to show in the measurements */
/* For estimate_starts(). Only starts are fitted, so the windows can grow faster than in a schedule. */
enum { START_GROWTH = 8, START_ITERATIONS = 5 };
static const double MAX_LOSS_GROWTH = 3;

/* A network can always gain a little more, so it stops at this gain in log-likelihood per measurement,
 * counting at most TOLERATED_ROWS. It is a change of 0.1% in the loss. */
static const double TOLERANCE = 1e-3;
enum { TOLERATED_ROWS = 1000 };
/* Of the weights' prior: higher is smoother. On the cascaded tanks, 3 was 2 to 10% better than 5. */
static const double PRIOR_PRECISION = 5, HIDDEN_PRECISION = 3;
static const double SPLIT_PROGRESS = 0.85; /* of the work, before held-back data joins the rest */

static const SubstepAccuracy ACCURACY = {0.3, 256}; /* which adds under 5% to independent errors of fit */
/* Limits on iterations, which trade accuracy for time: for a new network; for start_from; for that with its
 * starts fitted, which needs 20% fewer; and for all the data after some was held back. */
static const Schedule FRESH = {.first_iterations = 80, .iterations = 15, .last_iterations = 20};
static const Schedule CONTINUED = {.first_iterations = 20, .iterations = 5, .last_iterations = 10};
static const Schedule RESUMED = {.first_iterations = 5, .iterations = 5, .last_iterations = 15};
static const Schedule FINISHING = {.first_iterations = 0, .iterations = 5, .last_iterations = 20};

static const DescentRule RULES[] = {[OPTIMIZER_ADAM] = DESCENT_ADAM,
                                    [OPTIMIZER_SGD] = DESCENT_SGD,
                                    [OPTIMIZER_MOMENTUM] = DESCENT_MOMENTUM,
                                    [OPTIMIZER_NESTEROV] = DESCENT_NESTEROV};

typedef struct {
    Arena *arena;
    const TrainRequest *request;
    const Records *records;
    DataSplit split;
    Fitter fitter; /* what all its fits share */
} Trainer;

typedef struct {
    Model *model;
    Fitter fitter;
    Estimate estimate;
    bool finite;
} NetworkFit;

static NetworkFit create_fit(const Trainer *trainer, Fitter fitter, Model *model, const Records *records) {
    Arena *arena = trainer->arena;
    const Learned learned = {.weights = true,
                             .only_runs = trainer->request->optimizer != OPTIMIZER_LEVENBERG_MARQUARDT};
    fitter.flow = flow_create(arena, records, model, learned);
    double *weights = RESERVE(arena, double, fitter.flow->parameters);
    network_get_weights(&model->network, weights);
    return (NetworkFit){model, fitter, estimate_create(arena, fitter.flow, weights), false};
}

/* Only the iterations of `schedule` are set. A fit resumes at its last length of window, if it can. */
static bool run_schedule(const Trainer *trainer, NetworkFit *fit, Schedule schedule) {
    const Records *records = trainer->records;
    const int resumed = fit->estimate.window;
    schedule.longest = MAX_WINDOW;
    schedule.tolerance = TOLERANCE * min_int(records->rows, TOLERATED_ROWS) * records->channel_count;
    schedule.accuracy = ACCURACY;
    /* A network that is good already gains most from whole runs, which bring out the errors that grow. */
    schedule.stop_if_noiseless = !trainer->request->start_from;
    schedule.shortest = resumed;
    fit->estimate.window = 0;
    if (resumed > 0 && schedule_run(trainer->arena, &fit->fitter, schedule, &fit->estimate))
        return true;
    schedule.shortest = records->hidden_count > 0 ? SHORTEST_WINDOW : ONE_STEP;
    return schedule_run(trainer->arena, &fit->fitter, schedule, &fit->estimate);
}

/* Does the fraction of all the work between `from` and `to`. */
static void improve(Trainer *trainer, NetworkFit *fit, Schedule schedule, double from, double to) {
    const TrainRequest *request = trainer->request;
    Fitter *fitter = &fit->fitter;
    fitter->iterations = trainer->fitter.iterations;
    schedule.progress[0] = from;
    schedule.progress[1] = to;
    const MinibatchSchedule minibatches = {RULES[request->optimizer],
                                           request->minibatch,
                                           {from, to},
                                           request->seed + (uint64_t)fitter->iterations};
    fit->finite |= request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT
                       ? run_schedule(trainer, fit, schedule)
                       : minibatch_run(trainer->arena, fitter, fit->model, minibatches, &fit->estimate);
    flow_set_parameters(fitter->flow, fit->estimate.parameters);
    trainer->fitter.iterations = fitter->iterations;
}

/* Short windows of noisy data would bias a network that is good already. So it is fixed while its starts are
 * fitted on ever longer ones, for as long as its loss hardly grows. That halves the time to continue it. */
static void estimate_starts(Arena *arena, NetworkFit *fit) {
    const Records *records = fit->fitter.flow->records;
    const ArenaMark mark = arena_mark(arena);
    const Flow *held = flow_create(arena, records, fit->model, (Learned){0});
    const size_t size = (size_t)records->rows * held->states;
    const int longest = min_int(MAX_WINDOW, windows_longest_run(records));
    Estimate trial = estimate_create(arena, held, NULL);
    double allowed = INFINITY;
    for (int window = SHORTEST_WINDOW; trial.window < longest; window *= START_GROWTH) {
        trial.window = min_int(window, longest);
        schedule_fit_starts(arena, held, records->rows, START_ITERATIONS, fit->fitter.monitor, &trial);
        if (!(trial.loss < allowed))
            break;
        allowed = lesser(allowed, MAX_LOSS_GROWTH * trial.loss);
        fit->estimate.window = trial.window;
        row_copy(fit->estimate.path, trial.path, size);
    }
    arena_rewind(arena, mark);
}

/* Noisy data says little of a network's many weights, so there the prior prefers a simple one. */
static void set_prior(const Trainer *trainer, const Network *network, Fitter *fitter) {
    double *means = initial_weights(trainer->arena, network, trainer->records);
    fitter->prior_precision = trainer->records->hidden_count > 0 ? HIDDEN_PRECISION : PRIOR_PRECISION;
    fitter->prior_mean = means;
    if (!network->prior.known || !noise_on_all_states(trainer->records))
        return;
    double *factors = RESERVE(trainer->arena, double, network_weight_count(network));
    row_fill(factors, network_weight_count(network), 1);
    relevance_free_linear(network, factors);
    if (trainer->request->start_from)
        relevance_shrink_groups(network, fitter->prior_precision, means, factors);
    fitter->prior_factors = factors;
}

static NetworkFit fit_split(Trainer *trainer, uint64_t seed, double from, double to) {
    Arena *arena = trainer->arena;
    const Network network = initial_network(arena, trainer->request, trainer->records, seed);
    Model *model = COPY(arena, Model, &((Model){.kind = MODEL_NEURAL, .network = network}), 1);
    Fitter fitter = trainer->fitter;
    set_prior(trainer, &model->network, &fitter);
    if (trainer->split.held.records.rows > 0)
        fitter.validator = validator_create(arena, &trainer->split.held.records, model);
    NetworkFit fit = create_fit(trainer, fitter, model,
                                fitter.validator.loss ? &trainer->split.training.records : trainer->records);
    const bool continued = trainer->request->start_from;
    if (continued && (trainer->records->hidden_count > 0 ||
                      noise_test(arena, fit.fitter.flow, &fit.estimate, fitter.monitor) == NOISE_CERTAIN))
        estimate_starts(arena, &fit);
    improve(trainer, &fit, !continued ? FRESH : fit.estimate.window > 0 ? RESUMED : CONTINUED, from, to);
    return fit;
}

static void copy_path(const RowSelection *part, const double *path, double *whole) {
    const size_t n = (size_t)part->records.system->spec.state_count;
    for (int row = 0; row < part->records.rows; row++)
        row_copy(whole + part->origins[row] * n, path + row * n, n);
}

/* Goes on with all the data. The status stays that of the validated fit, unless time runs out. */
static NetworkFit fit_whole(Trainer *trainer, const NetworkFit *validated, double from, double to) {
    NetworkFit whole = create_fit(trainer, validated->fitter, validated->model, trainer->records);
    whole.fitter.validator = (Validator){0};
    whole.finite = validated->finite;
    whole.estimate.window = validated->estimate.window;
    whole.estimate.integration = validated->estimate.integration;
    whole.estimate.substeps = validated->estimate.substeps;
    if (trainer->records->hidden_count > 0 || trainer->request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT) {
        copy_path(&trainer->split.training, validated->estimate.path, whole.estimate.path);
        copy_path(&trainer->split.held, validator_path(validated->fitter.validator), whole.estimate.path);
    }
    if (validated->finite && !monitor_stopped(trainer->fitter.monitor))
        improve(trainer, &whole, FINISHING, from, to);
    if (whole.estimate.status != FIT_TIME_LIMIT &&
        (validated->estimate.status == FIT_EARLY_STOP || validated->estimate.status == FIT_TIME_LIMIT))
        whole.estimate.status = validated->estimate.status;
    return whole;
}

bool network_fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                 FitResult *result) {
    /* What an earlier network was fitted to would be no test of it. */
    const double fraction = request->validation   ? *request->validation
                            : request->start_from ? 0
                                                  : DEFAULT_VALIDATION;
    if (request->start_from && noise_on_all_states(records)) {
        const Records kept = records_keep_positive(arena, records, &request->start_from->noise);
        records = COPY(arena, Records, &kept, 1);
    }
    Trainer trainer = {arena,
                       request,
                       records,
                       validation_split(arena, records, fraction),
                       {.integrator = request->integrator,
                        .discount = request->discount,
                        .curve = NEW(arena, LossCurve, 1),
                        .monitor = monitor,
                        .phase = "training"}};
    const int held_back = trainer.split.held.records.rows;
    NetworkFit fit = fit_split(&trainer, random_bits(&(Random){request->seed}) >> 32, 0,
                               held_back > 0 ? SPLIT_PROGRESS : 1);
    if (held_back > 0)
        fit = fit_whole(&trainer, &fit, SPLIT_PROGRESS, 1);
    if (monitor_stopped(monitor))
        fit.estimate.status = FIT_TIME_LIMIT;
    *result = (FitResult){*fit.model,
                          fit.fitter.flow,
                          fit.estimate,
                          trainer.fitter.iterations,
                          request->optimizer,
                          trainer.fitter.curve,
                          .held_back_rows = held_back};
    return fit.finite;
}
