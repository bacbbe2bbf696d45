#include "train/tuning.h"

#include <string.h>

#include "base/numbers.h"
#include "fit/noise.h"
#include "fit/schedule.h"
#include "fit/validation.h"
#include "network/network_weights.h"
#include "train/committee.h"
#include "train/first_network.h"
#include "train/minibatch.h"

enum { SHORTEST_WINDOW = 16, CATCH_UP_GROWTH = 8, CATCH_UP_ITERATIONS = 5 };
/* How many times errors may grow with the windows, in a network that is good. */
static const double DRIFT = 3;

/* A network can always gain a little more, so it stops at this gain in log-likelihood per measurement,
 * of so many rows at most. */
static const double TOLERANCE = 1e-3;
enum { TOLERATED_ROWS = 1000 };
static const double VALIDATION_SHARE = 0.2;
static const double DECAY = 5, HIDDEN_DECAY = 3; /* the inverse variance of the weights' prior */
static const double TUNING_SHARE = 0.85;         /* of the work, where data is held back */

enum { QUORUM = 3, STEP_COST = 150 /* a step's own work is as that of this many more weights */ };
static const double COMMITTEE_WORK = 4e9, COMMITTEE_SHARE = 0.85;
static const double ELIGIBLE = 3; /* times the best merit */

static const Accuracy ACCURACY = {0.3, 256};
/* The iterations for a new network; for start_from, on exact data and on other; for the consensus; and for
 * all the data, after some was held back. */
static const Schedule FRESH = {.first_iterations = 80, .iterations = 15, .last_iterations = 20};
static const Schedule CONTINUED = {.first_iterations = 20, .iterations = 5, .last_iterations = 10};
static const Schedule CAUGHT_UP = {.first_iterations = 5, .iterations = 5, .last_iterations = 15};
static const Schedule STUDYING = {.first_iterations = 30, .iterations = 10, .last_iterations = 10};
static const Schedule FINISHING = {.first_iterations = 0, .iterations = 5, .last_iterations = 20};

static const DescentRule RULES[] = {[OPTIMIZER_ADAM] = DESCENT_ADAM,
                                    [OPTIMIZER_SGD] = DESCENT_SGD,
                                    [OPTIMIZER_MOMENTUM] = DESCENT_MOMENTUM,
                                    [OPTIMIZER_NESTEROV] = DESCENT_NESTEROV};

typedef struct {
    Arena *arena;
    const TrainRequest *request;
    const Records *records;
    Split split;
    Fitter fitter; /* what all attempts share */
} Tuner;

typedef struct {
    Model *model;
    Fitter fitter;
    Estimate estimate;
    bool sound;
    double merit; /* its level on held-back data, or failing that on the rest; the lower the better */
} Attempt;

static Attempt begin_attempt(const Tuner *tuner, Fitter fitter, Model *model, const Records *records) {
    Arena *arena = tuner->arena;
    const Learned learned = {.weights = true,
                             .only_runs = tuner->request->optimizer != OPTIMIZER_LEVENBERG_MARQUARDT};
    fitter.flow = flow_create(arena, records, model, learned);
    fitter.network = &model->network;
    double *weights = RESERVE(arena, double, fitter.flow->parameters);
    network_get_weights(&model->network, weights);
    return (Attempt){model, fitter, estimate_create(arena, fitter.flow, weights), false, INFINITY};
}

/* The schedule gives the iterations. A fit that was on some windows goes on there, if it can. */
static bool run_schedule(const Tuner *tuner, Attempt *attempt, Schedule schedule) {
    const Records *records = tuner->records;
    const int resumed = attempt->estimate.window;
    schedule.longest = MAX_WINDOW;
    schedule.tolerance = TOLERANCE * min_int(records->rows, TOLERATED_ROWS) * records->channel_count;
    schedule.accuracy = ACCURACY;
    /* A network that is good already gains most from whole runs, which bring out the errors that grow. */
    schedule.content_with_steps = !tuner->request->start_from;
    schedule.shortest = resumed;
    attempt->estimate.window = 0;
    if (resumed > 0 && schedule_run(tuner->arena, &attempt->fitter, schedule, &attempt->estimate))
        return true;
    schedule.shortest = records->hidden_count > 0 ? SHORTEST_WINDOW : ONE_STEP;
    return schedule_run(tuner->arena, &attempt->fitter, schedule, &attempt->estimate);
}

/* Does the share of all the work between `from` and `to`. */
static void improve(Tuner *tuner, Attempt *attempt, Schedule schedule, double from, double to) {
    const TrainRequest *request = tuner->request;
    Fitter *fitter = &attempt->fitter;
    fitter->iterations = tuner->fitter.iterations;
    schedule.progress[0] = from;
    schedule.progress[1] = to;
    const MinibatchPlan plan = {RULES[request->optimizer],
                                request->minibatch,
                                {from, to},
                                request->seed + (uint64_t)fitter->iterations};
    attempt->sound |= request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT
                          ? run_schedule(tuner, attempt, schedule)
                          : minibatch_run(tuner->arena, fitter, attempt->model, plan, &attempt->estimate);
    flow_set_parameters(fitter->flow, attempt->estimate.parameters);
    tuner->fitter.iterations = fitter->iterations;
}

/* Short windows of noisy data would only bias a network that is good already. So it is held while its starts
 * are fitted on ever longer ones, for as long as its errors hardly grow. */
static void catch_up(Arena *arena, Attempt *attempt) {
    const Records *records = attempt->fitter.flow->records;
    const ArenaMark mark = arena_mark(arena);
    const Flow *held = flow_create(arena, records, attempt->model, (Learned){0});
    const size_t size = (size_t)records->rows * held->states;
    const int longest = min_int(MAX_WINDOW, windows_longest_run(records));
    Estimate trial = estimate_create(arena, held, NULL);
    double allowed = INFINITY;
    for (int window = SHORTEST_WINDOW; trial.window < longest; window *= CATCH_UP_GROWTH) {
        trial.window = min_int(window, longest);
        schedule_fit_starts(arena, held, records->rows, CATCH_UP_ITERATIONS, attempt->fitter.monitor, &trial);
        if (!(trial.level < allowed))
            break;
        allowed = lesser(allowed, DRIFT * trial.level);
        attempt->estimate.window = trial.window;
        memcpy(attempt->estimate.path, trial.path, size * sizeof *trial.path);
    }
    arena_rewind(arena, mark);
}

static Attempt start(Tuner *tuner, uint64_t seed, double from, double to) {
    Arena *arena = tuner->arena;
    Model *model = NEW(arena, Model, 1);
    *model =
        (Model){.kind = MODEL_NEURAL, .network = first_network(arena, tuner->request, tuner->records, seed)};
    Fitter fitter = tuner->fitter;
    fitter.decay = tuner->records->hidden_count > 0 ? HIDDEN_DECAY : DECAY;
    fitter.first_weights = first_weights(arena, &model->network, tuner->records);
    if (tuner->split.held.records.rows > 0)
        fitter.validation = validation_create(arena, &tuner->split.held.records, model);
    Attempt attempt = begin_attempt(tuner, fitter, model,
                                    fitter.validation ? &tuner->split.training.records : tuner->records);
    const bool continued = tuner->request->start_from;
    if (continued &&
        (tuner->records->hidden_count > 0 ||
         noise_judge(arena, attempt.fitter.flow, &attempt.estimate, fitter.monitor) == NOISE_CERTAIN))
        catch_up(arena, &attempt);
    improve(tuner, &attempt,
            !continued                    ? FRESH
            : attempt.estimate.window > 0 ? CAUGHT_UP
                                          : CONTINUED,
            from, to);
    if (!monitor_stopped(fitter.monitor))
        attempt.merit = given_or(attempt.estimate.score, attempt.estimate.level);
    return attempt;
}

static void copy_path(const Selection *part, const double *path, double *whole) {
    const size_t n = (size_t)part->records.system->spec.state_count;
    for (int row = 0; row < part->records.rows; row++)
        memcpy(whole + part->origins[row] * n, path + row * n, n * sizeof *whole);
}

/* Goes on with all the data. The status stays that of the tuning, unless time runs out. */
static Attempt finish(Tuner *tuner, const Attempt *tuned, double from, double to) {
    Validation *validation = tuned->fitter.validation;
    Attempt whole = begin_attempt(tuner, tuned->fitter, tuned->model, tuner->records);
    whole.fitter.validation = NULL;
    whole.sound = tuned->sound;
    whole.merit = tuned->merit;
    whole.estimate.window = tuned->estimate.window;
    whole.estimate.substeps = tuned->estimate.substeps;
    if (tuner->records->hidden_count > 0 || tuner->request->optimizer == OPTIMIZER_LEVENBERG_MARQUARDT) {
        copy_path(&tuner->split.training, tuned->estimate.path, whole.estimate.path);
        copy_path(&tuner->split.held, validation->estimate.path, whole.estimate.path);
    }
    if (tuned->sound && !monitor_stopped(tuner->fitter.monitor))
        improve(tuner, &whole, FINISHING, from, to);
    if (whole.estimate.status != FIT_TIME_LIMIT &&
        (tuned->estimate.status == FIT_EARLY_STOP || tuned->estimate.status == FIT_TIME_LIMIT))
        whole.estimate.status = tuned->estimate.status;
    return whole;
}

/* One network from start to finish, as the share of the work between `from` and `to`. */
static Attempt train_one(Tuner *tuner, uint64_t seed, double from, double to) {
    if (tuner->split.held.records.rows == 0)
        return start(tuner, seed, from, to);
    const double tuned_at = from + TUNING_SHARE * (to - from);
    const Attempt tuned = start(tuner, seed, from, tuned_at);
    return finish(tuner, &tuned, tuned_at, to);
}

/* As many as a fixed amount of arithmetic pays for. Long data allows few, and needs few. */
static int committee_size(const Tuner *tuner) {
    const TrainRequest *request = tuner->request;
    const Records *records = tuner->records;
    if (records->hidden_count == 0 || request->start_from ||
        request->optimizer != OPTIMIZER_LEVENBERG_MARQUARDT)
        return 1;
    const Network shape = first_network_shape(tuner->arena, request, records);
    const double work =
        (double)records->rows * records->channel_count * square(network_weight_count(&shape) + STEP_COST);
    return clamp_to_int(COMMITTEE_WORK / work, 1, MOST_MEMBERS);
}

/* Fits the committee's spokesman to the data and the consensus together. */
static Attempt learn_consensus(Tuner *tuner, Attempt spokesman, const Consensus *consensus, double from) {
    Attempt student = begin_attempt(tuner, spokesman.fitter, spokesman.model, &consensus->records);
    student.estimate.path = consensus->path;
    student.estimate.window = spokesman.estimate.window;
    improve(tuner, &student, STUDYING, from, 1);
    spokesman.estimate.parameters = student.estimate.parameters;
    spokesman.estimate.path = student.estimate.path; /* whose first rows are the real ones */
    spokesman.estimate.substeps = student.estimate.substeps;
    return spokesman;
}

/* Networks that are clearly worse than the best have lost their way, and get no say. */
static Attempt settle_committee(Tuner *tuner, const Attempt *attempts, int count, double from) {
    int best = 0, seats[MOST_MEMBERS], seated = 0;
    for (int i = 1; i < count; i++)
        best = attempts[i].merit < attempts[best].merit ? i : best;
    Member members[MOST_MEMBERS];
    for (int i = 0; i < count; i++)
        if (attempts[i].sound && attempts[i].merit <= ELIGIBLE * attempts[best].merit) {
            members[seated] = (Member){attempts[i].model, &attempts[i].estimate};
            seats[seated++] = i;
        }
    Random random = {tuner->request->seed};
    Consensus *consensus = NEW(tuner->arena, Consensus, 1);
    if (seated < QUORUM || !committee_consult(tuner->arena, tuner->records, members, seated, &random,
                                              tuner->fitter.monitor, consensus))
        return attempts[best];
    return learn_consensus(tuner, attempts[seats[consensus->spokesman]], consensus, from);
}

bool tuning_fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                Lesson *lesson) {
    /* What an earlier network was fitted to would be no test of it. */
    const double share = request->validation   ? *request->validation
                         : request->start_from ? 0
                                               : VALIDATION_SHARE;
    Tuner tuner = {arena,
                   request,
                   records,
                   validation_split(arena, records, share),
                   {.discount = request->discount,
                    .curve = NEW(arena, LossCurve, 1),
                    .monitor = monitor,
                    .phase = "training"}};
    const int size = committee_size(&tuner);
    const double stride = size > 1 ? COMMITTEE_SHARE / size : 1;
    const double recess =
        monitor && monitor->deadline > 0 ? (clock_seconds() + monitor->deadline) / 2 : INFINITY;
    Attempt attempts[MOST_MEMBERS];
    Random seeds = {request->seed};
    int count = 0;
    do {
        attempts[count] = train_one(&tuner, random_bits(&seeds) >> 32, count * stride, (count + 1) * stride);
    } while (++count < size && clock_seconds() < recess && !monitor_stopped(monitor));

    Attempt best = settle_committee(&tuner, attempts, count, COMMITTEE_SHARE);
    if (count < size || monitor_stopped(monitor))
        best.estimate.status = FIT_TIME_LIMIT;
    *lesson = (Lesson){*best.model,
                       best.fitter.flow,
                       best.estimate,
                       tuner.fitter.iterations,
                       request->optimizer,
                       tuner.fitter.curve,
                       tuner.split.held.records.rows};
    return best.sound;
}
