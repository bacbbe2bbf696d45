/* The information is Gauss-Newton's J'J over the fit's own windows, with their starts unknown. The prior
 * gives each weight about the size of those beside it.
 *
 * Though drawn rates are linear in the weights, trajectories are not. A change of the hidden states' basis
 * has no effect to first order, and so a huge variance, and draws along it would be no fit at all. So the
 * least informed directions are damped, just enough that draws act on the data as J says they do. */
#include "laplace/weight_spread.h"

#include <cblas.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/moments.h"
#include "fit/schedule.h"
#include "laplace/error_weights.h"
#include "network/network_weights.h"
#include "posterior/moved_network.h"

enum {
    MOST_WEIGHTS = 3000, /* factoring their information takes a few tenths of a second */
    /* Random ones, if the weights are more. They give any standard deviation to about an eighth. */
    DIRECTIONS = 32,
    TRIALS = 2,           /* draws that test a damping */
    MOST_DAMPING = 15,    /* it is the prior's precision times 0, or ten to some power up to this */
    MOST_ROWS = 4000,     /* longer data is sampled, */
    ERRORS_PER_WEIGHT = 4 /* but not to fewer errors than this */
};

/* Multiplications for J'J, which the sample keeps to: some tens of milliseconds. */
static const double WORK = 5e8;
/* Of the prior, over the size of the fitted weights, which training has shrunk. On a noisy spring, bands at
 * 95% held 85 to 93% with 1, and 92 to 100% with 3. */
static const double PRIOR_WIDTH = 2;
/* Of the squares of a draw's effect, the most that its second-order part may add. */
static const double MOST_CURVATURE = 0.25;
static const double NEGLIGIBLE = 0.5; /* a sum of such squares, in variances of an error */
static const double RIDGE = 1e-12;    /* of the diagonal, against rounding */

typedef struct {
    Arena *arena;
    const Model *model;
    const Records *records;
    const Estimate *estimate;
    const Monitor *monitor;
    Uncertainty result;

    const Network *network; /* the model's, with at least one layer */
    const Rollout *rollout, *tester;
    double *tested; /* the weights of the tester's network */
    NormalEquations *normal;
    double thinning;                   /* how many times as many rows the data has as the rollout */
    int size;                          /* of the unknowns: the weights, and then the windows' starts */
    const double *centre;              /* those as fitted */
    double *errors, *weights, *effect; /* per error; the first are at the centre */
    double *diagonal, *prior, *extra, *draw, *scratch; /* per unknown */
} Laplace;

/* A linear model becomes one layer, so that its offsets are weights too. */
static const Model *trainable_copy(Arena *arena, const Model *model) {
    Model *copy = COPY(arena, Model, model, 1);
    Network *network = &copy->network;
    *network = network_copy(arena, network);
    if (network->layer_count == 0) {
        const int height = network_height(network);
        const Layer layer = {height, network_width(network), network->linear, NEW(arena, double, height),
                             ACTIVATION_NONE};
        network->layers = COPY(arena, Layer, &layer, 1);
        network->layer_count = 1;
        network->linear = NULL;
        copy->kind = MODEL_NEURAL;
    }
    return copy;
}

/* Also says how many times as many rows the data has. */
static Windows sample_windows(const Laplace *work, const Flow *flow, double *thinning) {
    const Records *records = work->records;
    const double count = flow->parameters, n = flow->states, channels = records->channel_count;
    const double per_row =
        channels * count * count / 2 +
        work->estimate->substeps * n * (n * count + 8 * network_weight_count(flow->network));
    const int rows =
        (int)greater(lesser(WORK / per_row, MOST_ROWS), ERRORS_PER_WEIGHT * count / channels) + 8;
    const int window = work->estimate->window;
    const int length =
        records->rows > rows ? min_int(window, max_int(rows / LANE_BLOCK, 8 * flow->states)) : window;
    const Windows all = length == ONE_STEP ? windows_of_transitions(work->arena, records)
                                           : windows_cut(work->arena, records, length);
    const double share = lesser(1, (double)rows / records->rows);
    const Windows sample = windows_thin(work->arena, all, (int)ceil(share * all.count));
    *thinning = (double)windows_rows(all) / max_int(windows_rows(sample), 1);
    return sample;
}

/* Of some weights, and others that act beside them. */
static void set_precision(const Laplace *work, int first, int count, int other, int other_count) {
    const double squares = cblas_ddot(count, work->centre + first, 1, work->centre + first, 1) +
                           cblas_ddot(other_count, work->centre + other, 1, work->centre + other, 1);
    const double precision = (count + other_count) / greater(square(PRIOR_WIDTH) * squares, 1e-100);
    for (int i = 0; i < count + other_count; i++)
        work->prior[i < count ? first + i : other + i - count] = precision;
}

/* The last layer's rows are taken apart, since the rates may differ widely in size. */
static void set_prior(const Laplace *work) {
    const Network *network = work->network;
    const Layer *last = &network->layers[network->layer_count - 1];
    const int hidden = work->result.count - network_last_weights(network);
    const int biases = hidden + last->outputs * last->inputs,
              width = network->linear ? network_width(network) : 0;
    const Layer *layer = network->layers;
    for (int first = 0; first < hidden; layer++) {
        set_precision(work, first, layer->outputs * (layer->inputs + 1), 0, 0);
        first += layer->outputs * (layer->inputs + 1);
    }
    for (int i = 0; i < last->outputs; i++) {
        const int row = hidden + i * last->inputs;
        set_precision(work, row, last->inputs, biases + last->outputs + i * width, width);
        work->prior[biases + i] = work->prior[row];
    }
}

/* A start may be about as far off as its state moves. */
static void set_start_prior(const Laplace *work) {
    const int n = work->rollout->flow->states;
    for (int state = 0; state < n; state++) {
        const double spread =
            moments_spread(moments_of(work->estimate->path + state, work->records->rows, n));
        for (int i = work->result.count + state; i < work->size; i += n)
            work->prior[i] = spread > 0 ? 1 / square(PRIOR_WIDTH * spread) : 1;
    }
}

/* For running draws. Their networks all have one shape. */
static const Rollout *create_tester(const Laplace *work, const Model *trainable) {
    Model *model = COPY(work->arena, Model, trainable, 1);
    model->network = network_moved(work->arena, work->network, work->prior, work->result.count);
    const Flow *flow =
        flow_create(work->arena, work->records, model, (Learned){.weights = true, .only_runs = true});
    const Integration integration = work->estimate->integration;
    if (integration.integrator == INTEGRATOR_RADAU && !flow_add_radau(flow))
        return NULL;
    return rollout_create(work->arena, flow, work->rollout->windows, integration, work->monitor);
}

static void allocate(Laplace *work, EstimateRun run) {
    Arena *arena = work->arena;
    const BlockStructure structure = run.rollout->structure;
    work->rollout = run.rollout;
    work->centre = run.unknowns;
    work->size = structure_unknowns(structure);
    work->normal = normal_create(arena, structure, 0);
    work->errors = COPY(arena, double, run.rollout->errors, structure.residuals);
    work->weights = RESERVE(arena, double, structure.residuals);
    work->effect = RESERVE(arena, double, structure.residuals);
    work->diagonal = RESERVE(arena, double, work->size);
    work->prior = NEW(arena, double, work->size);
    work->extra = RESERVE(arena, double, work->size);
    work->draw = RESERVE(arena, double, work->size);
    work->scratch = RESERVE(arena, double, work->size);
}

/* It allocates even when stopped, for dry runs. */
static bool linearize(Laplace *work) {
    Arena *arena = work->arena;
    const Model *copy = trainable_copy(arena, work->model);
    work->network = &copy->network;
    const bool last_layer = work->result.count == network_last_weights(work->network);
    const Flow *flow =
        flow_create(arena, work->records, copy, (Learned){.weights = true, .last_layer = last_layer});
    Estimate estimate = *work->estimate;
    estimate.parameters = RESERVE(arena, double, network_weight_count(&copy->network));
    network_get_weights(&copy->network, estimate.parameters);
    estimate.parameters += network_weight_count(&copy->network) - flow->parameters;
    const Windows windows = sample_windows(work, flow, &work->thinning);
    const EstimateRun run =
        estimate_run(arena, flow, &estimate, windows, estimate.integration, work->monitor);
    const BlockStructure structure = run.rollout->structure;
    allocate(work, run);
    if (!(work->tester = create_tester(work, copy)))
        return false;
    work->tested = RESERVE(arena, double, work->tester->flow->parameters);
    if (!run.finite || structure.residuals == 0)
        return false;
    error_weights(arena, run.rollout, work->thinning, network_last_weights(work->network), work->weights);
    normal_clear(work->normal, false);
    if (!rollout_linearize(run.rollout, work->weights, work->normal))
        return false;
    normal_finish(work->normal);
    normal_diagonal(work->normal, work->diagonal);
    set_prior(work);
    set_start_prior(work);
    return true;
}

static bool factor(const Laplace *work, double damping) {
    for (int i = 0; i < work->size; i++)
        work->extra[i] = (1 + damping) * work->prior[i] + RIDGE * work->diagonal[i];
    return normal_factor(work->normal, work->extra, work->monitor);
}

/* Turns independent scores in `draw` into a change of all unknowns. The damping is no belief, so what it
 * holds is taken out of the draw, rather than left with its variance. */
static void shape_draw(const Laplace *work, double damping) {
    const int count = work->rollout->structure.shared;
    normal_draw(work->normal, work->draw);
    for (int i = 0; i < work->size; i++)
        work->scratch[i] = i < count ? damping * work->prior[i] * work->draw[i] : 0;
    normal_solve(work->normal, work->scratch);
    cblas_daxpy(work->size, -1, work->scratch, 1, work->draw, 1);
}

static bool run_draw(const Laplace *work, double sign) {
    const int count = work->result.count;
    for (int i = 0; i < work->size; i++)
        work->scratch[i] = sign * work->draw[i] + (i < count ? 0 : work->centre[i]);
    const ArenaMark mark = arena_mark(work->arena);
    const Network moved = network_moved(work->arena, work->network, work->scratch, count);
    network_get_weights(&moved, work->tested);
    arena_rewind(work->arena, mark);
    return rollout_run(work->tester, work->tested,
                       (work->rollout->windows.anchored ? work->centre : work->scratch) + count);
}

/* A draw and its opposite part the effect on the errors into an odd and an even one. */
static bool acts_linearly(const Laplace *work, double damping) {
    const Rollout *rollout = work->tester;
    Random random = {0};
    double odd = 0, even = 0;
    if (!factor(work, damping))
        return false;
    for (int trial = 0; trial < TRIALS && even <= TRIALS * MOST_CURVATURE * odd + NEGLIGIBLE; trial++) {
        for (int i = 0; i < work->result.count; i++)
            work->draw[i] = random_normal(&random);
        shape_draw(work, damping);
        if (!run_draw(work, 1))
            return false;
        row_copy(work->effect, rollout->errors, rollout->structure.residuals);
        if (!run_draw(work, -1))
            return false;
        for (int i = 0; i < rollout->structure.residuals; i++) {
            odd += square(work->weights[i] * (work->effect[i] - rollout->errors[i]));
            even += square(work->weights[i] * (work->effect[i] + rollout->errors[i] - 2 * work->errors[i]));
        }
    }
    return even <= MOST_CURVATURE * odd + NEGLIGIBLE;
}

static double least_damping(const Laplace *work) {
    if (acts_linearly(work, 0))
        return 0;
    int too_little = 0, enough = MOST_DAMPING + 1;
    while (enough - too_little > 1) {
        const int power = (enough + too_little) / 2;
        *(acts_linearly(work, pow(10, power)) ? &enough : &too_little) = power;
    }
    return pow(10, enough);
}

static bool keep_draw(const Laplace *work, double scale, float *direction) {
    bool finite = true;
    for (int i = 0; i < work->result.count; i++) {
        direction[i] = (float)(scale * work->draw[i] * network_change_unit(&work->model->network, i));
        finite &= isfinite(direction[i]) != 0;
    }
    return finite;
}

/* Training may stop short of the best weights: early, by its prior, or in the noise of minibatches. The
 * step that remains is an error of known size, but for the share that a sample shows by chance. */
static double remaining_step(const Laplace *work) {
    const double *gradient = normal_gradient(work->normal);
    const int count = work->rollout->structure.shared;
    row_copy(work->draw, gradient, work->size);
    normal_solve(work->normal, work->draw);
    const double gain = cblas_ddot(work->size, gradient, 1, work->draw, 1);
    const double chance = count * (work->thinning - 1);
    return gain > chance ? sqrt(1 - chance / gain) : 0;
}

static bool find_directions(Laplace *work) {
    if (!linearize(work))
        return false;
    const double damping = least_damping(work);
    if (monitor_stopped(work->monitor) || !factor(work, damping))
        return false;
    const Uncertainty *result = &work->result;
    const int drawn = result->direction_count - 1;
    const bool exact = drawn == result->count;
    Random random = {1};
    bool finite = keep_draw(work, remaining_step(work), result->directions);
    for (int k = 0; k < drawn; k++) {
        for (int i = 0; i < result->count; i++)
            work->draw[i] = exact ? i == k : random_normal(&random);
        shape_draw(work, damping);
        finite &= keep_draw(work, exact ? 1 : 1 / sqrt(DIRECTIONS),
                            result->directions + (size_t)(k + 1) * result->count);
    }
    return finite;
}

static void assess(void *context) {
    Laplace *work = context;
    Uncertainty *result = &work->result;
    result->direction_count = 1 + (result->count < MAX_DIRECTIONS ? result->count : DIRECTIONS);
    result->directions = RESERVE(work->arena, float, (size_t)result->direction_count * result->count);
    const ArenaMark mark = arena_mark(work->arena);
    if (!find_directions(work))
        *result = (Uncertainty){0};
    arena_rewind(work->arena, mark);
}

/* Noise moves the hidden layers too, and the last alone gives bands half as wide as they should be.
 * Without noise the errors are misfit, whose size the last layer can show at far less cost. A ReLU's
 * derivative in its weights has jumps, which no plan could follow. */
static int uncertain_weights(const Network *network, const Estimate *estimate) {
    const int last = network_last_weights(network), all = network_weight_count(network);
    bool smooth = true;
    for (int i = 0; i < network->layer_count; i++)
        smooth &= network->layers[i].activation != ACTIVATION_RELU;
    return smooth && all <= MAX_UNCERTAIN_WEIGHTS && estimate->window != ONE_STEP ? max_int(all, last) : last;
}

Uncertainty weight_spread(Arena *arena, const Model *model, const Records *records, const Estimate *estimate,
                          const Monitor *monitor) {
    const int count = uncertain_weights(&model->network, estimate);
    Laplace work = {arena, model, records, estimate, monitor, .result = {.count = count}};
    return count <= MOST_WEIGHTS && estimate->window > 0 && footprint_attempt(arena, assess, &work)
               ? work.result
               : (Uncertainty){0};
}
