#include "fit/fit.h"

#include "base/numbers.h"
#include "fit/noise_limits.h"
#include "fit/start_test.h"
#include "optimize/levenberg.h"

/* Scales the prior on single steps; at 1, the cart-pole's and pendulum's errors were 1.7 times larger. */
static const double ANCHORED_PRIOR = 0.2;
/* Of the noise, for a known start. With no hidden state it can be tighter: at 0.02, the noisy cart-pole's
 * starts still absorbed errors, and its plan missed by 1.4% and not 0.2%. */
static const double PINNED_DEVIATION = 0.02, TIGHTLY_PINNED = 0.002;
/* Stands in for a hidden state's noise, as a fraction of the loss; a round choice. */
static const double HIDDEN_NOISE = 0.01;
static const double HIDDEN_DEVIATION = 3; /* of a hidden state's start, over its size; a round choice */
static const double LEAST_SIZE = 1e-100;  /* of a state: its square must not underflow */
/* A function's weights have long valleys, along which its curve hardly changes. So their tolerance is so many
 * times a stage's, and at least this, for each error's worth of independent data. */
static const double FUNCTION_TOLERANCE_RATIO = 20, LEAST_FUNCTION_TOLERANCE = 0.3;
enum { PATIENCE = 12 }; /* iterations without a lower validation loss; more only cost time */

typedef struct {
    const Fitter *fitter;
    const Rollout *rollout;
    const double *anchors;          /* the start states, where they are not unknowns */
    double *weights;                /* per residual */
    double *counts, *scratch;       /* per channel */
    double *precision, *prior_mean; /* the prior, per unknown */
    double *prior_weight;           /* the same precision, on the scale of the weighted errors */
    bool *known;                    /* of a network's starts, per trajectory and state, */
    double *evidence;               /* and room to test them */
    double dof_fraction;            /* of the residuals, that the unknowns leave free */
    double *joint_weight;           /* of the flow's prior, on the scale of the weighted errors */
} Likelihood;

static bool evaluate(void *context, const double *x, double *residuals) {
    const Likelihood *likelihood = context;
    const Rollout *rollout = likelihood->rollout;
    const double *starts = rollout->windows.anchored ? likelihood->anchors : x + rollout->structure.shared;
    if (!rollout_run(rollout, x, starts))
        return false;
    for (int i = 0; i < rollout->structure.residuals; i++)
        residuals[i] = likelihood->weights[i] * rollout->errors[i];
    return true;
}

static bool linearize(void *context, NormalEquations *normal) {
    const Likelihood *likelihood = context;
    return rollout_linearize(likelihood->rollout, likelihood->weights, normal);
}

void fit_weights(const Estimate *estimate, const Rollout *rollout, double discount, double *weights) {
    for (int i = 0; i < rollout->structure.residuals; i++) {
        const double discounted = discount < 1 ? pow(discount, rollout->ages[i] / 2.0) : 1;
        weights[i] = discounted * estimate->loss / estimate->noise[rollout->channels[i]];
    }
}

NormalEquations *fit_linearize(Arena *arena, const Estimate *estimate, const Rollout *rollout,
                               BlockStructure structure) {
    double *weights = RESERVE(arena, double, structure.residuals);
    fit_weights(estimate, rollout, 1, weights);
    NormalEquations *normal = normal_create(arena, structure, 0);
    normal_clear(normal, false);
    if (!rollout_linearize(rollout, weights, normal))
        return NULL;
    normal_finish(normal);
    if (structure.shared > 0)
        prior_add(rollout->flow->prior, estimate_prior_weight(estimate), estimate->parameters, normal);
    return normal;
}

/* Channels of known noise keep their ratios, and share a factor that is estimated. So the loss still tells
 * how well the model fits. */
static void pool_known_noise(const Likelihood *likelihood, double *squares) {
    const Records *records = likelihood->rollout->flow->records;
    const Channel *of = records->channels;
    double sum = 0, count = 0, largest = 0;
    for (int i = 0; i < records->channel_count; i++)
        largest = greater(of[i].noise / of[i].spread, largest);
    for (int i = 0; i < records->channel_count; i++)
        if (of[i].noise > 0) {
            sum += squares[i] / square(of[i].noise / of[i].spread / largest);
            count += likelihood->counts[i];
        }
    const double variance = greater(sum / greater(1, count), square(MIN_NOISE));
    for (int i = 0; i < records->channel_count; i++)
        if (of[i].noise > 0)
            squares[i] =
                variance * square(of[i].noise / of[i].spread / largest) * greater(1, likelihood->counts[i]);
}

/* Against channels whose noise is estimated, it is the known levels themselves that count. */
static void impose_known_noise(const Records *records, double *noise) {
    bool all = true;
    for (int i = 0; i < records->channel_count; i++)
        all &= records->channels[i].noise > 0;
    for (int i = 0; !all && i < records->channel_count; i++)
        if (records->channels[i].noise > 0)
            noise[i] = records->channels[i].noise / records->channels[i].spread;
}

/* From the latest run. */
static void estimate_noise(const Likelihood *likelihood, Estimate *estimate) {
    const Rollout *rollout = likelihood->rollout;
    const int channels = rollout->flow->records->channel_count, total = rollout->structure.residuals;
    double *squares = likelihood->scratch;
    row_fill(squares, channels, 0);
    for (int i = 0; i < total; i++)
        squares[rollout->channels[i]] += square(rollout->errors[i]);
    pool_known_noise(likelihood, squares);
    double most = 0, logs = 0;
    for (int i = 0; i < channels; i++) {
        estimate->noise[i] =
            sqrt(squares[i] / (likelihood->dof_fraction * greater(1, likelihood->counts[i])));
        most = greater(estimate->noise[i], most);
    }
    const Channel *of = rollout->flow->records->channels;
    const double least = rollout->flow->network ? greater(NETWORK_MIN_NOISE, most / NETWORK_NOISE_RANGE)
                                                : greater(MIN_NOISE, most / NOISE_RANGE);
    for (int i = 0; i < channels; i++) {
        if (of[i].noise == 0)
            estimate->noise[i] = greater(estimate->noise[i], least);
        logs += likelihood->counts[i] * log(estimate->noise[i]);
    }
    estimate->loss = exp(logs / max_int(1, total));
    impose_known_noise(rollout->flow->records, estimate->noise);
}

/* That of an AR(1) process with the errors' lag-one correlation c: (1 + c) / (1 - c). */
static double correlation_time(const Likelihood *likelihood) {
    const Rollout *rollout = likelihood->rollout;
    double *previous = likelihood->scratch, products = 0, squares = 0;
    row_fill(previous, rollout->flow->records->channel_count, 0);
    for (int i = 0; i < rollout->structure.residuals; i++) {
        const int channel = rollout->channels[i];
        const double error = likelihood->weights[i] * rollout->errors[i];
        products += error * previous[channel];
        squares += error * error;
        previous[channel] = error;
    }
    return products > 0 ? (squares + products) / (squares - products) : 1;
}

/* A start that is fitted to noisy data can absorb almost any error in a network's unstable modes. Fixing it
 * lowered free-run errors by 14% on three noisy systems. A prior does that, since the test's answer changes
 * as the fit improves. */
static void pin_declared_starts(const Likelihood *likelihood, const Estimate *estimate) {
    const Rollout *rollout = likelihood->rollout;
    const Records *records = rollout->flow->records;
    const size_t n = (size_t)rollout->flow->states;
    const double pinned = records->hidden_count > 0 ? PINNED_DEVIATION : TIGHTLY_PINNED;
    start_test_network(records, estimate->noise, likelihood->evidence, likelihood->known);
    for (size_t i = 0; i < n; i++) {
        const Variable *state = &records->system->spec.states[i];
        const int channel = names_find(NAMES(records->channels, records->channel_count), state->name);
        if (isnan(state->initial) || (channel < 0 && records->start != START_INITIAL))
            continue;
        const double noise = channel < 0 ? HIDDEN_NOISE * estimate->loss * greater(1, fabs(state->initial))
                                         : estimate->noise[channel] * records->channels[channel].spread;
        for (int window = 0; window < rollout->windows.count; window++) {
            const int row = rollout->windows.items[window].first, run = records_run_of(records, row);
            const size_t at = rollout->structure.shared + window * n + i;
            if (row != records->runs[run].first)
                continue;
            likelihood->precision[at] = likelihood->known[run * n + i] ? 1 / square(pinned * noise) : 0;
            likelihood->prior_mean[at] = state->initial;
        }
    }
}

/* A fast state forgets its start at once, so if it is hidden, a step would move that start far beyond where
 * its linearisation holds. A prior about the stage's first guess prevents that. It is several times as wide
 * as the state ever gets, start included, so a start that the data does call for is not held back.
 * In a fit of parameters it also tames starts that the sensors can hardly tell apart, as along a heated rod.
 */
static void restrain_hidden_starts(const Likelihood *likelihood, const Estimate *estimate) {
    const Rollout *rollout = likelihood->rollout;
    const Records *records = rollout->flow->records;
    const size_t n = (size_t)rollout->flow->states;
    for (int i = 0; i < records->hidden_count; i++) {
        const int state = names_find(system_states(records->system), records->hidden[i]);
        double size = 0;
        for (int row = 0; row < records->rows; row++)
            size = greater(fabs(estimate->path[row * n + state]), size);
        for (int window = 0; window < rollout->windows.count; window++) {
            const size_t at = rollout->structure.shared + window * n + state;
            likelihood->precision[at] = size > LEAST_SIZE ? 1 / square(HIDDEN_DEVIATION * size) : 0;
        }
    }
}

static void update_weights(const Likelihood *likelihood, Estimate *estimate) {
    const Fitter *fitter = likelihood->fitter;
    fit_weights(estimate, likelihood->rollout, discount_factor(fitter->discount, fitter->iterations),
                likelihood->weights);
    const BlockStructure structure = likelihood->rollout->structure;
    const Network *network = fitter->flow->network;
    const bool stiff = likelihood->rollout->integrator == INTEGRATOR_RADAU;
    if (structure.block_size > 0 && (network ? stiff && network->residual : stiff || structure.shared > 0))
        restrain_hidden_starts(likelihood, estimate);
    if (fitter->flow->network && structure.shared > 0 && structure.block_size > 0)
        pin_declared_starts(likelihood, estimate);
    const double variance = square(estimate->loss);
    estimate->correlation_time = correlation_time(likelihood);
    const double inflation = likelihood->rollout->windows.anchored ? 1 : estimate_inflation(estimate);
    *likelihood->joint_weight = estimate_prior_weight(estimate);
    for (int i = 0; i < structure_unknowns(structure); i++)
        likelihood->prior_weight[i] =
            variance * (i < structure.shared ? inflation : 1) * likelihood->precision[i];
}

/* The prior is centred on the initial weights, since at zero the hidden layers have no gradient. A
 * hidden state means only what the network makes of it, so its starts are held near where the input scaling
 * expects them. That lowers the error of predictions from a short warm-up by 15%. */
static void set_network_prior(const Likelihood *likelihood, const Network *network) {
    const Fitter *fitter = likelihood->fitter;
    const BlockStructure structure = likelihood->rollout->structure;
    const Records *records = fitter->flow->records;
    for (int i = 0; fitter->prior_mean && i < structure.shared; i++) {
        likelihood->precision[i] = fitter->prior_precision * given_at(fitter->prior_factors, i, 1) *
                                   (structure.block_size == 0 ? ANCHORED_PRIOR : 1);
        likelihood->prior_mean[i] = fitter->prior_mean[i];
    }
    if (network->residual || !network->input_offset || structure.block_size == 0)
        return;
    for (int i = 0; i < network->state_count; i++) {
        if (names_find(NAMES(records->hidden, records->hidden_count), network->states[i]) < 0 ||
            !isnan(given_at(network->asinh_scale, i, NAN)))
            continue;
        const int state = names_find(system_states(records->system), network->states[i]);
        /* A stored linear model has no scales, only the range of its data. */
        const double scale =
            given_at(network->input_scale, i,
                     network->data_min ? (network->data_max[i] - network->data_min[i]) / 4 : 0);
        for (int window = 0; scale != 0 && window < structure.blocks; window++) {
            const int at = structure.shared + window * structure.block_size + state;
            likelihood->precision[at] = 1 / square(scale);
            likelihood->prior_mean[at] = network->input_offset[i];
        }
    }
}

static Likelihood create_likelihood(Arena *arena, const Fitter *fitter, const Rollout *rollout,
                                    const double *anchors) {
    const int channels = fitter->flow->records->channel_count, size = structure_unknowns(rollout->structure);
    const Flow *flow = fitter->flow;
    const size_t starts = flow->network ? ((size_t)flow->records->run_count + 1) * flow->states : 0;
    /* Each unknown that the data settles costs a degree of freedom, but a tenth of them always remain. */
    const double dof_fraction =
        greater(0.1, 1 - (estimate_unknowns(rollout) - (flow->prior ? flow->prior->determined : 0)) /
                             rollout->structure.residuals);
    const Likelihood likelihood = {.fitter = fitter,
                                   .rollout = rollout,
                                   .anchors = anchors,
                                   .weights = RESERVE(arena, double, rollout->structure.residuals),
                                   .scratch = NEW(arena, double, channels),
                                   .counts = NEW(arena, double, channels),
                                   .precision = NEW(arena, double, size),
                                   .prior_mean = NEW(arena, double, size),
                                   .prior_weight = NEW(arena, double, size),
                                   .known = NEW(arena, bool, starts),
                                   .evidence = RESERVE(arena, double, starts),
                                   .dof_fraction = dof_fraction,
                                   .joint_weight = NEW(arena, double, 1)};
    for (int i = 0; i < rollout->structure.residuals; i++)
        likelihood.counts[rollout->channels[i]]++;
    row_copy(likelihood.prior_mean + rollout->structure.shared, anchors, size - rollout->structure.shared);
    if (fitter->flow->network)
        set_network_prior(&likelihood, fitter->flow->network);
    return likelihood;
}

/* Takes over the latest run, which was at `unknowns`. */
static void accept_run(const Likelihood *likelihood, const double *unknowns, Estimate *estimate) {
    const Rollout *rollout = likelihood->rollout;
    row_copy(estimate->parameters, unknowns, rollout->structure.shared);
    if (!rollout->windows.anchored)
        rollout_get_path(rollout, estimate->path);
    const Records *records = rollout->flow->records;
    const size_t n = (size_t)rollout->flow->states, tied = (size_t)rollout->structure.tied;
    for (int i = 0; tied > 0 && i < rollout->windows.count; i++) { /* a sample may lack the first window */
        const int opening = records->runs[records_run_of(records, rollout->windows.items[i].first)].first;
        row_copy(estimate->path + (opening + 1) * n - tied,
                 unknowns + rollout->structure.shared + (i + 1) * n - tied, tied);
    }
    estimate_noise(likelihood, estimate);
    update_weights(likelihood, estimate);
}

double fit_validation_loss(Arena *arena, const Fitter *fitter, const Estimate *estimate) {
    const Validator validator = fitter->validator;
    return validator.loss ? validator.loss(arena, validator.context, estimate, fitter->monitor) : NAN;
}

/* The iterate with the lowest validation loss so far. */
typedef struct {
    double *unknowns;
    double loss;
    int iteration;
    double latest; /* the validation loss of the last iteration */
} BestIterate;

/* Reports and records an iteration. False when it is time to stop early. */
static bool record_iteration(Arena *arena, const Likelihood *likelihood, const Estimate *estimate,
                             double fraction, const double *unknowns, BestIterate *best) {
    const Fitter *fitter = likelihood->fitter;
    const double loss = fit_validation_loss(arena, fitter, estimate);
    monitor_report(fitter->monitor, (Progress){fitter->phase, fraction, fitter->iterations, estimate->loss});
    if (monitor_stopped(fitter->monitor))
        return true;
    curve_add(fitter->curve, (LossPoint){fitter->iterations, estimate->window, estimate->loss, loss});
    best->latest = loss;
    if (!(loss > best->loss)) {
        *best = (BestIterate){best->unknowns, loss, fitter->iterations, loss};
        row_copy(best->unknowns, unknowns, structure_unknowns(likelihood->rollout->structure));
    }
    /* Single steps never stop early, since a few outliers rule their validation loss. */
    return likelihood->rollout->windows.anchored || fitter->iterations - best->iteration < PATIENCE;
}

typedef struct {
    double *lower, *upper; /* per window and state; NULL for none */
} BlockBounds;

/* Training keeps each trajectory's start within its bounds, and constant states in every window. It moves the
 * estimate there. What a hidden state means to a network without equations is the network's own affair. */
static BlockBounds block_bounds_impose(Arena *arena, const Fitter *fitter, Windows windows,
                                       Estimate *estimate) {
    const Flow *flow = fitter->flow;
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, moving = n - records_constant_states(records);
    if (windows.anchored || (flow->parameters == 0 && moving == n))
        return (BlockBounds){0};
    const BlockBounds bounds = {RESERVE(arena, double, (n * windows.count)),
                                RESERVE(arena, double, (n * windows.count))};
    const Interval open = {-INFINITY, INFINITY};
    for (size_t i = 0; i < n; i++) {
        const char *name = records->system->spec.states[i].name;
        const bool arbitrary = flow->network && !flow->network->residual &&
                               names_find(NAMES(records->hidden, records->hidden_count), name) >= 0;
        const Interval own = arbitrary ? open : start_bounds(records, estimate, (int)i);
        for (int window = 0; window < windows.count; window++) {
            const int row = windows.items[window].first;
            const double value = estimate->path[row * n + i];
            const Interval range = i >= moving && fitter->holds_constants ? (Interval){value, value}
                                   : i >= moving || row == records->runs[records_run_of(records, row)].first
                                       ? own
                                       : open;
            bounds.lower[window * n + i] = range.min;
            bounds.upper[window * n + i] = range.max;
            estimate->path[row * n + i] = clamp(value, range.min, range.max);
        }
    }
    return bounds;
}

static const bool *list_logarithms(Arena *arena, const Fitter *fitter, BlockStructure structure) {
    if (!fitter->logarithmic)
        return NULL;
    bool *logarithmic = NEW(arena, bool, structure_unknowns(structure));
    for (int i = 0; i < structure.shared; i++)
        logarithmic[i] = fitter->logarithmic[i];
    for (int block = 0; block < structure.blocks; block++)
        for (int i = 0; i < structure.tied; i++)
            logarithmic[structure.shared + (block + 1) * structure.block_size - structure.tied + i] =
                fitter->logarithmic[structure.shared + i];
    return logarithmic;
}

static double tolerance_of(const Flow *flow, FitStage stage, const Estimate *estimate) {
    return flow->prior ? greater(FUNCTION_TOLERANCE_RATIO * stage.tolerance, LEAST_FUNCTION_TOLERANCE) *
                             estimate->correlation_time
                       : stage.tolerance;
}

void fit_stage(Arena *arena, Fitter *fitter, FitStage stage, Estimate *estimate) {
    static const FitStatus STATUS[] = {[STEP_TAKEN] = FIT_ITERATION_LIMIT,
                                       [STEP_CONVERGED] = FIT_CONVERGED,
                                       [STEP_STUCK] = FIT_STALLED,
                                       [STEP_STOPPED] = FIT_TIME_LIMIT};
    const ArenaMark mark = arena_mark(arena);
    const Flow *flow = fitter->flow;
    const BlockBounds bounds = block_bounds_impose(arena, fitter, stage.windows, estimate);
    const EstimateRun run =
        estimate_run(arena, flow, estimate, stage.windows, estimate->integration, fitter->monitor);
    const Rollout *rollout = run.rollout;
    double *unknowns = run.unknowns;
    Likelihood likelihood = create_likelihood(arena, fitter, rollout, unknowns + flow->parameters);
    const LeastSquares problem = {.structure = rollout->structure,
                                  .evaluate = evaluate,
                                  .linearize = linearize,
                                  .context = &likelihood,
                                  .lower = fitter->lower,
                                  .upper = fitter->upper,
                                  .prior_weight = likelihood.prior_weight,
                                  .prior_mean = likelihood.prior_mean,
                                  .uniform_scale = fitter->flow->network != NULL,
                                  .block_lower = bounds.lower,
                                  .block_upper = bounds.upper,
                                  .logarithmic = list_logarithms(arena, fitter, rollout->structure),
                                  .joint_prior = flow->prior,
                                  .joint_weight = likelihood.joint_weight};
    Levenberg *solver = levenberg_create(arena, problem, fitter->monitor);

    StepOutcome outcome = run.finite ? STEP_TAKEN : STEP_STOPPED;
    BestIterate best = {RESERVE(arena, double, structure_unknowns(rollout->structure)), INFINITY,
                        fitter->iterations, NAN};
    bool improving = true;
    for (int done = 0; outcome != STEP_STOPPED; done++) {
        accept_run(&likelihood, unknowns, estimate);
        const double fraction =
            stage.progress[0] + (stage.progress[1] - stage.progress[0]) * done / max_int(1, stage.iterations);
        improving = record_iteration(arena, &likelihood, estimate, fraction, unknowns, &best);
        if (!improving || outcome != STEP_TAKEN || done == stage.iterations)
            break;
        outcome =
            levenberg_step(solver, unknowns, tolerance_of(flow, stage, estimate) * square(estimate->loss));
        fitter->iterations++;
    }
    estimate->status = improving ? STATUS[outcome] : FIT_EARLY_STOP;
    estimate->validation_loss = best.loss;
    if (best.loss < best.latest && !rollout->windows.anchored &&
        evaluate(&likelihood, best.unknowns, RESERVE(arena, double, rollout->structure.residuals)))
        accept_run(&likelihood, best.unknowns, estimate);
    arena_rewind(arena, mark);
}
