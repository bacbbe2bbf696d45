#include "train/network_fit.h"

#include <string.h>

#include "base/numbers.h"
#include "fit/noise.h"
#include "fit/schedule.h"
#include "network/network_weights.h"
#include "train/ensemble.h"
#include "train/initial_network.h"
#include "train/minibatch.h"
#include "train/validation.h"

enum { SHORTEST_WINDOW = 16, START_GROWTH = 8, START_ITERATIONS = 5 };
/* How many times errors may grow with the windows, in a network that is good. */
static const double MAX_LOSS_GROWTH = 3;

/* A network can always gain a little more, so it stops at this gain in log-likelihood per measurement,
 * of so many rows at most. */
static const double TOLERANCE = 1e-3;
enum { TOLERATED_ROWS = 1000 };
static const double VALIDATION_FRACTION = 0.2;
static const double PRIOR_PRECISION = 5,
                    HIDDEN_PRECISION = 3;  /* the inverse variance of the weights' prior */
static const double SPLIT_PROGRESS = 0.85; /* of the work, where data is held back */

enum { MIN_MEMBERS = 3, STEP_COST = 150 /* a step's own work is as that of this many more weights */ };
static const double ENSEMBLE_WORK = 4e9, ENSEMBLE_PROGRESS = 0.85;
static const double MEMBER_LOSS_RATIO = 3; /* times the best merit */

static const SubstepAccuracy ACCURACY = {0.3, 256};
/* The iterations for a new network; for start_from, on exact data and on other; for the consensus; and for
 * all the data, after some was held back. */
static const Schedule FRESH = {.first_iterations = 80, .iterations = 15, .last_iterations = 20};
static const Schedule CONTINUED = {.first_iterations = 20, .iterations = 5, .last_iterations = 10};
static const Schedule CONTINUED_NOISY = {.first_iterations = 5, .iterations = 5, .last_iterations = 15};
static const Schedule DISTILLING = {.first_iterations = 30, .iterations = 10, .last_iterations = 10};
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
    Fitter fitter; /* what all attempts fraction */
} NetworkFit;

typedef struct {
    Model *model;
    Fitter fitter;
    Estimate estimate;
    bool finite;
    double rank_loss; /* its level on held-back data, or failing that on the rest; the lower the better */
} Candidate;

static Candidate create_candidate(const NetworkFit *fit, Fitter fitter, Model *model,
                                  const Records *records) {
    Arena *arena = fit->arena;
    const Learned learned = {.weights = true,
                             .only_runs = fit->request->optimizer != OPTIMIZER_LEVENBERG_MARQUARDT};
    fitter.flow = flow_create(arena, records, model, learned);
    fitter.network = &model->network;
    double *weights = RESERVE(arena, double, fitter.flow->parameters);
    network_get_weights(&model->network, weights);
    return (Candidate){model, fitter, estimate_create(arena, fitter.flow, weights), false, INFINITY};
}

/* The schedule gives the iterations. A fit that was on some windows goes on there, if it can. */
static bool run_schedule(const NetworkFit *fit, Candidate *candidate, Schedule schedule) {
    const Records *records = fit->records;
    const int resumed = candidate->estimate.window;
    schedule.longest = MAX_WINDOW;
    schedule.tolerance = TOLERANCE * min_int(records->rows, TOLERATED_ROWS) * records->channel_count;
    schedule.accuracy = ACCURACY;
    /* A network that is good already gains most from whole runs, which bring out the errors that grow. */
    schedule.stop_if_noiseless = !fit->request->start_from;
    schedule.shortest = resumed;
    candidate->estimate.window = 0;
    if (resumed > 0 && schedule_run(fit->arena, &candidate->fitter, schedule, &candidate->estimate))
        return true;
    schedule.shortest = records->hidden_count > 0 ? SHORTEST_WINDOW : ONE_STEP;
    return schedule_run(fit->arena, &candidate->fitter, schedule, &candidate->estimate);
}

/* Does the fraction of all the work between `from` and `to`. */
static void improve(NetworkFit *fit, Candidate *candidate, Schedule schedule, double from, double to) {
    const TrainRequest *request = fit->request;
    Fitter *fitter = &candidate->fitter;
    fitter->iterations = fit->fitter.iterations;
    schedule.progress[0] = from;
    schedule.progress[1] = to;
    const MinibatchSchedule minibatches = {RULES[request->optimizer],
                                           request->minibatch,
                                           {from, to},
                                           request->seed + (uint64_t)fitter->iterations};
    candidate->finite |=
        request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT
            ? run_schedule(fit, candidate, schedule)
            : minibatch_run(fit->arena, fitter, candidate->model, minibatches, &candidate->estimate);
    flow_set_parameters(fitter->flow, candidate->estimate.parameters);
    fit->fitter.iterations = fitter->iterations;
}

/* Short windows of noisy data would only bias a network that is good already. So it is held while its starts
 * are fitted on ever longer ones, for as long as its errors hardly grow. */
static void estimate_starts(Arena *arena, Candidate *candidate) {
    const Records *records = candidate->fitter.flow->records;
    const ArenaMark mark = arena_mark(arena);
    const Flow *held = flow_create(arena, records, candidate->model, (Learned){0});
    const size_t size = (size_t)records->rows * held->states;
    const int longest = min_int(MAX_WINDOW, windows_longest_run(records));
    Estimate trial = estimate_create(arena, held, NULL);
    double allowed = INFINITY;
    for (int window = SHORTEST_WINDOW; trial.window < longest; window *= START_GROWTH) {
        trial.window = min_int(window, longest);
        schedule_fit_starts(arena, held, records->rows, START_ITERATIONS, candidate->fitter.monitor, &trial);
        if (!(trial.loss < allowed))
            break;
        allowed = lesser(allowed, MAX_LOSS_GROWTH * trial.loss);
        candidate->estimate.window = trial.window;
        memcpy(candidate->estimate.path, trial.path, size * sizeof *trial.path);
    }
    arena_rewind(arena, mark);
}

static Candidate fit_split(NetworkFit *fit, uint64_t seed, double from, double to) {
    Arena *arena = fit->arena;
    Model *model = NEW(arena, Model, 1);
    *model =
        (Model){.kind = MODEL_NEURAL, .network = initial_network(arena, fit->request, fit->records, seed)};
    Fitter fitter = fit->fitter;
    fitter.prior_precision = fit->records->hidden_count > 0 ? HIDDEN_PRECISION : PRIOR_PRECISION;
    fitter.prior_mean = initial_weights(arena, &model->network, fit->records);
    if (fit->split.held.records.rows > 0)
        fitter.validator = validator_create(arena, &fit->split.held.records, model);
    Candidate candidate = create_candidate(
        fit, fitter, model, fitter.validator.loss ? &fit->split.training.records : fit->records);
    const bool continued = fit->request->start_from;
    if (continued &&
        (fit->records->hidden_count > 0 ||
         noise_test(arena, candidate.fitter.flow, &candidate.estimate, fitter.monitor) == NOISE_CERTAIN))
        estimate_starts(arena, &candidate);
    improve(fit, &candidate,
            !continued                      ? FRESH
            : candidate.estimate.window > 0 ? CONTINUED_NOISY
                                            : CONTINUED,
            from, to);
    if (!monitor_stopped(fitter.monitor))
        candidate.rank_loss = given_or(candidate.estimate.validation_loss, candidate.estimate.loss);
    return candidate;
}

static void copy_path(const RowSelection *part, const double *path, double *whole) {
    const size_t n = (size_t)part->records.system->spec.state_count;
    for (int row = 0; row < part->records.rows; row++)
        memcpy(whole + part->origins[row] * n, path + row * n, n * sizeof *whole);
}

/* Goes on with all the data. The status stays that of the tuning, unless time runs out. */
static Candidate fit_whole(NetworkFit *fit, const Candidate *validated, double from, double to) {
    Candidate whole = create_candidate(fit, validated->fitter, validated->model, fit->records);
    whole.fitter.validator = (Validator){0};
    whole.finite = validated->finite;
    whole.rank_loss = validated->rank_loss;
    whole.estimate.window = validated->estimate.window;
    whole.estimate.substeps = validated->estimate.substeps;
    if (fit->records->hidden_count > 0 || fit->request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT) {
        copy_path(&fit->split.training, validated->estimate.path, whole.estimate.path);
        copy_path(&fit->split.held, validator_path(validated->fitter.validator), whole.estimate.path);
    }
    if (validated->finite && !monitor_stopped(fit->fitter.monitor))
        improve(fit, &whole, FINISHING, from, to);
    if (whole.estimate.status != FIT_TIME_LIMIT &&
        (validated->estimate.status == FIT_EARLY_STOP || validated->estimate.status == FIT_TIME_LIMIT))
        whole.estimate.status = validated->estimate.status;
    return whole;
}

/* One network from start to finish, as the fraction of the work between `from` and `to`. */
static Candidate train_one(NetworkFit *fit, uint64_t seed, double from, double to) {
    if (fit->split.held.records.rows == 0)
        return fit_split(fit, seed, from, to);
    const double validated_at = from + SPLIT_PROGRESS * (to - from);
    const Candidate validated = fit_split(fit, seed, from, validated_at);
    return fit_whole(fit, &validated, validated_at, to);
}

/* As many as a fixed amount of arithmetic pays for. Long data allows few, and needs few. */
static int ensemble_size(const NetworkFit *fit) {
    const TrainRequest *request = fit->request;
    const Records *records = fit->records;
    if (records->hidden_count == 0 || request->start_from ||
        request->optimizer != OPTIMIZER_LEVENBERG_MARQUARDT)
        return 1;
    const Network shape = initial_network_shape(fit->arena, request, records);
    const double work =
        (double)records->rows * records->channel_count * square(network_weight_count(&shape) + STEP_COST);
    return clamp_to_int(ENSEMBLE_WORK / work, 1, MAX_MEMBERS);
}

/* Fits the ensemble's spokesman to the data and the consensus together. */
static Candidate distil(NetworkFit *fit, Candidate representative, const Consensus *consensus, double from) {
    Candidate student =
        create_candidate(fit, representative.fitter, representative.model, &consensus->records);
    student.estimate.path = consensus->path;
    student.estimate.window = representative.estimate.window;
    improve(fit, &student, DISTILLING, from, 1);
    representative.estimate.parameters = student.estimate.parameters;
    representative.estimate.path = student.estimate.path; /* whose first rows are the real ones */
    representative.estimate.substeps = student.estimate.substeps;
    return representative;
}

/* Networks that are clearly worse than the best have lost their way, and get no say. */
static Candidate combine(NetworkFit *fit, const Candidate *candidates, int count, double from) {
    int best = 0, indices[MAX_MEMBERS], admitted = 0;
    for (int i = 1; i < count; i++)
        best = candidates[i].rank_loss < candidates[best].rank_loss ? i : best;
    EnsembleMember members[MAX_MEMBERS];
    for (int i = 0; i < count; i++)
        if (candidates[i].finite &&
            candidates[i].rank_loss <= MEMBER_LOSS_RATIO * candidates[best].rank_loss) {
            members[admitted] = (EnsembleMember){candidates[i].model, &candidates[i].estimate};
            indices[admitted++] = i;
        }
    Random random = {fit->request->seed};
    Consensus *consensus = NEW(fit->arena, Consensus, 1);
    if (admitted < MIN_MEMBERS || !ensemble_consensus(fit->arena, fit->records, members, admitted, &random,
                                                      fit->fitter.monitor, consensus))
        return candidates[best];
    return distil(fit, candidates[indices[consensus->representative]], consensus, from);
}

bool network_fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                 FitResult *result) {
    /* What an earlier network was fitted to would be no test of it. */
    const double fraction = request->validation   ? *request->validation
                            : request->start_from ? 0
                                                  : VALIDATION_FRACTION;
    NetworkFit fit = {arena,
                      request,
                      records,
                      validation_split(arena, records, fraction),
                      {.discount = request->discount,
                       .curve = NEW(arena, LossCurve, 1),
                       .monitor = monitor,
                       .phase = "training"}};
    const int size = ensemble_size(&fit);
    const double stride = size > 1 ? ENSEMBLE_PROGRESS / size : 1;
    const double last_start =
        monitor && monitor->deadline > 0 ? (clock_seconds() + monitor->deadline) / 2 : INFINITY;
    Candidate candidates[MAX_MEMBERS];
    Random seeds = {request->seed};
    int count = 0;
    do {
        candidates[count] = train_one(&fit, random_bits(&seeds) >> 32, count * stride, (count + 1) * stride);
    } while (++count < size && clock_seconds() < last_start && !monitor_stopped(monitor));

    Candidate best = combine(&fit, candidates, count, ENSEMBLE_PROGRESS);
    if (count < size || monitor_stopped(monitor))
        best.estimate.status = FIT_TIME_LIMIT;
    *result = (FitResult){*best.model,
                          best.fitter.flow,
                          best.estimate,
                          fit.fitter.iterations,
                          request->optimizer,
                          fit.fitter.curve,
                          fit.split.held.records.rows};
    return best.finite;
}
