/* The filter's unknowns are the states' deviations from the model's predicted ones, and then each channel's
 * coloured noise, if there is any. Its arrays have a lane innermost: the first for the levels as they are,
 * and one more for a change in each unknown. */
#include "noise/innovations.h"

#include "base/row_sums.h"
#include "base/simd.h"
#include "base/small_product.h"

/* Of a level. Starts are uncertain by up to 1e5 times the noise, so variances keep only six digits. */
static const double DIFFERENCE = 1e-3;
/* More states or channels than this keep the ratios of their levels, or the work would grow as the fourth
 * power. */
enum { MOST_APART = 12 };
enum { POLL_EVERY = 64 };

struct InnovationFilter {
    const Linearized *model;
    LevelUnknowns unknowns;
    const double *scales;
    const Monitor *monitor;
    size_t states, channels, parameters, size;
    size_t lanes;                           /* in the run under way */
    double *white, *coloured, *colour_time; /* these four are the levels, with lanes */
    double *process;
    double *mean, *covariance, *scratch;
    double *square; /* the states' part of a transition */
    double *gain, *innovation, *variance, *decay;
    double *sensitivity, *next_sensitivity, *slope; /* in the parameters: of the mean, and of an innovation */
};

static void add_unknowns(LevelUnknowns *unknowns, ptrdiff_t first, int count) {
    for (int i = 0; i < count; i++)
        unknowns->of_level[first + i] = i > 0 && count > MOST_APART ? unknowns->count - 1 : unknowns->count++;
}

LevelUnknowns innovations_unknowns(Arena *arena, const Flow *flow, NoiseKind kind) {
    const Levels levels = levels_create(arena, flow);
    const int channels = flow->records->channel_count;
    LevelUnknowns unknowns = {kind, 0, RESERVE(arena, int, levels.count)};
    for (int i = 0; i < levels.count; i++)
        unknowns.of_level[i] = -1;
    add_unknowns(&unknowns, levels.white - levels.all, channels);
    if (kind & NOISE_COLOURED) {
        add_unknowns(&unknowns, levels.coloured - levels.all, channels);
        add_unknowns(&unknowns, levels.colour_time - levels.all, channels);
    }
    if (kind & NOISE_PROCESS)
        add_unknowns(&unknowns, levels.process - levels.all,
                     flow->states - records_constant_states(flow->records));
    return unknowns;
}

static int size_of(const Flow *flow, NoiseKind kind) {
    return flow->states + (kind & NOISE_COLOURED ? flow->records->channel_count : 0);
}

double innovations_work(const Flow *flow, LevelUnknowns unknowns) {
    const double size = size_of(flow, unknowns.kind), channels = flow->records->channel_count;
    return (1 + unknowns.count) * square(size) * (2 * flow->states + channels) +
           square(size) * flow->parameters + channels * square(flow->parameters + unknowns.count);
}

BlockStructure innovations_structure(Arena *arena, const Linearized *model, LevelUnknowns unknowns) {
    const int residuals = 2 * model->measurements;
    return (BlockStructure){.shared = model->flow->parameters + unknowns.count,
                            .blocks = 1,
                            .residuals = residuals,
                            .block_ends = COPY(arena, int, &residuals, 1)};
}

InnovationFilter *innovations_create(Arena *arena, const Linearized *model, LevelUnknowns unknowns,
                                     const double *scales, const Monitor *monitor) {
    const Flow *flow = model->flow;
    const size_t n = (size_t)flow->states, channels = (size_t)flow->records->channel_count;
    const size_t size = (size_t)size_of(flow, unknowns.kind), lanes = 1 + (size_t)unknowns.count;
    InnovationFilter *filter = NEW(arena, InnovationFilter, 1);
    *filter = (InnovationFilter){.model = model,
                                 .unknowns = unknowns,
                                 .scales = scales,
                                 .monitor = monitor,
                                 .states = n,
                                 .channels = channels,
                                 .parameters = (size_t)flow->parameters,
                                 .size = size,
                                 .white = NEW(arena, double, (3 * channels + n) * lanes),
                                 .mean = NEW(arena, double, (size * lanes)),
                                 .covariance = NEW(arena, double, (size * size * lanes)),
                                 .scratch = NEW(arena, double, (size * size * lanes)),
                                 .square = RESERVE(arena, double, (n * n)),
                                 .gain = NEW(arena, double, (size * lanes)),
                                 .innovation = NEW(arena, double, lanes),
                                 .variance = NEW(arena, double, lanes),
                                 .decay = NEW(arena, double, lanes),
                                 .sensitivity = NEW(arena, double, (size * flow->parameters)),
                                 .next_sensitivity = NEW(arena, double, (n * flow->parameters)),
                                 .slope = NEW(arena, double, flow->parameters)};
    return filter;
}

static void set_levels(InnovationFilter *filter, Levels levels, size_t lanes) {
    filter->lanes = lanes;
    filter->coloured = filter->white + filter->channels * lanes;
    filter->colour_time = filter->coloured + filter->channels * lanes;
    filter->process = filter->colour_time + filter->channels * lanes;
    for (int i = 0; i < levels.count; i++)
        for (size_t lane = 0; lane < lanes; lane++) {
            const bool changed = lane > 0 && filter->unknowns.of_level[i] == (int)lane - 1;
            filter->white[i * lanes + lane] = levels.all[i] * (changed ? 1 + DIFFERENCE : 1);
        }
}

static double *covariance_at(const InnovationFilter *filter, size_t i, size_t j) {
    return filter->covariance + (i * filter->size + j) * filter->lanes;
}

static void open_stretch(const InnovationFilter *filter) {
    const size_t n = filter->states, lanes = filter->lanes;
    row_clear(filter->mean, filter->size * lanes);
    row_clear(filter->covariance, filter->size * filter->size * lanes);
    row_clear(filter->sensitivity, filter->size * filter->parameters);
    for (size_t i = 0; i < n; i++)
        row_fill(covariance_at(filter, i, i), (int)lanes, square(filter->scales[i]));
    for (size_t i = n; i < filter->size; i++)
        row_copy(covariance_at(filter, i, i), filter->coloured + (i - n) * lanes, lanes);
}

/* Multiplies the first rows of a matrix, which are so many `columns` long, by the transition of the states.
 */
static void transform(const InnovationFilter *filter, const double *transition, double *rows, size_t columns,
                      double *scratch) {
    const size_t n = filter->states, width = (size_t)filter->model->width;
    for (size_t i = 0; i < n; i++)
        row_copy(filter->square + i * n, transition + i * width + filter->parameters, n);
    small_product((SmallProduct){(int)n, (int)n, (int)columns, filter->square, rows, .c = scratch});
    row_copy(rows, scratch, n * columns);
}

/* Copies the lower triangle to the upper, or with `swap` transposes the covariance. */
static void reflect(const InnovationFilter *filter, bool swap) {
    for (size_t i = 0; i < filter->size; i++)
        for (size_t j = 0; j < i; j++) {
            double *lower = covariance_at(filter, i, j), *upper = covariance_at(filter, j, i);
            for (size_t lane = 0; lane < filter->lanes; lane++) {
                const double kept = swap ? upper[lane] : lower[lane];
                upper[lane] = lower[lane];
                lower[lane] = kept;
            }
        }
}

static void add_process_noise(const InnovationFilter *filter, double duration) {
    for (size_t i = 0; i < filter->states; i++)
        row_add_scaled(covariance_at(filter, i, i), duration, filter->process + i * filter->lanes,
                       filter->lanes);
}

static void decay_colour(const InnovationFilter *filter, size_t channel, double duration) {
    const size_t at = filter->states + channel, lanes = filter->lanes;
    double *decay = filter->decay;
    for (size_t lane = 0; lane < lanes; lane++) {
        const double *time = filter->colour_time + channel * lanes;
        decay[lane] = lane > 0 && time[lane] == time[0] ? decay[0] : exp(-duration / time[lane]);
        filter->mean[at * lanes + lane] *= decay[lane];
        for (size_t j = 0; j < filter->size; j++) {
            covariance_at(filter, at, j)[lane] *= decay[lane];
            covariance_at(filter, j, at)[lane] *= decay[lane];
        }
        covariance_at(filter, at, at)[lane] +=
            filter->coloured[channel * lanes + lane] * (1 - square(decay[lane]));
    }
    for (size_t j = 0; j < filter->parameters; j++)
        filter->sensitivity[at * filter->parameters + j] *= decay[0];
}

/* Adds F Q + Q F', times a duration. */
static void add_crossed_noise(const InnovationFilter *filter, const double *transition, double duration) {
    for (size_t i = 0; i < filter->states; i++)
        for (size_t j = 0; j < filter->states; j++) {
            const double factor = duration * transition[i * filter->model->width + filter->parameters + j];
            row_add_scaled(covariance_at(filter, i, j), factor, filter->process + j * filter->lanes,
                           filter->lanes);
            row_add_scaled(covariance_at(filter, j, i), factor, filter->process + j * filter->lanes,
                           filter->lanes);
        }
}

/* Within an interval, the transition is taken to go linearly from I to F. The process noise then sums to
 * (F Q F' + Q) / 3 + (F Q + Q F') / 6 in unit time, which is exact for a force on a mass; the trapezoidal
 * rule biased a damping by three standard errors. A discrete step adds its own noise at its end. */
static void predict(const InnovationFilter *filter, int node) {
    const Linearized *model = filter->model;
    const Records *records = model->flow->records;
    const size_t n = filter->states, lanes = filter->lanes, count = filter->parameters;
    const double *transition = model->transitions + node * n * model->width;
    const double duration =
        records->time[linearized_row(model, node)] - records->time[model->intervals.items[node].first];
    const double within = greater(0, duration - records->system->spec.discrete);
    if (linearized_opens(model, node))
        open_stretch(filter);
    else
        for (size_t i = 0; i < n; i++) {
            const double shift = model->predicted[(node - 1) * n + i] - model->origins[node * n + i];
            for (size_t lane = 0; lane < lanes; lane++)
                filter->mean[i * lanes + lane] += shift;
        }
    transform(filter, transition, filter->mean, lanes, filter->scratch);
    add_process_noise(filter, within / 3);
    transform(filter, transition, filter->covariance, filter->size * lanes, filter->scratch);
    reflect(filter, true);
    transform(filter, transition, filter->covariance, filter->size * lanes, filter->scratch);
    reflect(filter, false);
    add_process_noise(filter, duration - 2 * within / 3);
    add_crossed_noise(filter, transition, within / 6);
    for (size_t i = n; i < filter->size; i++)
        decay_colour(filter, i - n, duration);
    if (lanes == 1)
        return;
    transform(filter, transition, filter->sensitivity, count, filter->next_sensitivity);
    for (size_t i = 0; i < n; i++)
        row_add_scaled(filter->sensitivity + i * count, 1, transition + i * model->width, count);
}

/* How much a channel's reading changes with one of the filter's unknowns. */
static double reading_slope(const InnovationFilter *filter, const double *slopes, size_t channel, size_t i) {
    return i < filter->states ? slopes[filter->parameters + i] : i == filter->states + channel;
}

/* Sets `innovation`, as the model less the measurement, with its `variance`; and updates by them. */
static void observe(const InnovationFilter *filter, size_t channel, double error, const double *slopes) {
    const size_t size = filter->size, lanes = filter->lanes;
    double *gain = filter->gain, *innovation = filter->innovation, *variance = filter->variance;
    row_clear(gain, size * lanes);
    row_clear(variance, lanes);
    row_fill(innovation, (int)lanes, error);
    for (size_t i = 0; i < size; i++) {
        const double slope = reading_slope(filter, slopes, channel, i);
        if (slope != 0) {
            row_add_scaled(gain, slope, covariance_at(filter, i, 0), size * lanes);
            row_add_scaled(innovation, slope, filter->mean + i * lanes, lanes);
        }
    }
    for (size_t i = 0; i < size; i++)
        row_add_scaled(variance, reading_slope(filter, slopes, channel, i), gain + i * lanes, lanes);
    for (size_t lane = 0; lane < lanes; lane++)
        variance[lane] = greater(0, variance[lane]) + filter->white[channel * lanes + lane];
    const double *unscaled = memcpy(filter->scratch, gain, size * lanes * sizeof *gain);
    for (size_t i = 0; i < size; i++) {
        double *own = gain + i * lanes, *mean = filter->mean + i * lanes;
        VECTORIZE()
        for (size_t lane = 0; lane < lanes; lane++) {
            own[lane] /= variance[lane];
            mean[lane] -= own[lane] * innovation[lane];
        }
        for (size_t j = 0; j < size; j++) {
            double *entry = covariance_at(filter, i, j);
            VECTORIZE()
            for (size_t lane = 0; lane < lanes; lane++)
                entry[lane] -= own[lane] * unscaled[j * lanes + lane];
        }
    }
}

/* With an innovation e of variance S, the information is de' de / S + dS' dS / (2 S^2). */
static void add_derivatives(const InnovationFilter *filter, size_t channel, const double *slopes,
                            NormalEquations *normal) {
    const size_t count = filter->parameters, lanes = filter->lanes;
    row_copy(filter->slope, slopes, count);
    for (size_t i = 0; i < filter->size; i++)
        row_add_scaled(filter->slope, reading_slope(filter, slopes, channel, i),
                       filter->sensitivity + i * count, count);
    for (size_t i = 0; i < filter->size; i++)
        row_add_scaled(filter->sensitivity + i * count, -filter->gain[i * lanes], filter->slope, count);

    const double *innovation = filter->innovation, *variance = filter->variance, weight = 1 / sqrt(*variance);
    double *row = normal_add_row(normal, weight * *innovation);
    row_add_scaled(row, weight, filter->slope, count);
    for (size_t lane = 1; lane < lanes; lane++)
        row[count + lane - 1] = weight / DIFFERENCE * (innovation[lane] - *innovation);
    row = normal_add_row(normal, M_SQRT1_2 * (1 - square(weight * *innovation)));
    for (size_t lane = 1; lane < lanes; lane++)
        row[count + lane - 1] = M_SQRT1_2 / DIFFERENCE * square(weight) * (variance[lane] - *variance);
}

/* Returns the place after them. */
static double *write_constant_variances(const InnovationFilter *filter, const double *covariance,
                                        double *variances) {
    const size_t count = filter->parameters;
    for (size_t i = filter->states - records_constant_states(filter->model->flow->records);
         i < filter->states; i++) {
        const double *slopes = filter->sensitivity + i * count;
        *variances = *covariance_at(filter, i, i);
        for (size_t at = 0; at < count * count; at++)
            *variances += slopes[at / count] * covariance[at] * slopes[at % count];
        variances++;
    }
    return variances;
}

double innovations_run(InnovationFilter *filter, Levels levels, FilterOutputs outputs) {
    const Linearized *model = filter->model;
    const size_t n = filter->states, channels = filter->channels;
    set_levels(filter, levels, outputs.normal ? 1 + (size_t)filter->unknowns.count : 1);
    if (outputs.normal)
        normal_clear(outputs.normal, false);
    double total = 0;
    for (int node = 0; node < model->intervals.count; node++) {
        if (node % POLL_EVERY == 0 && monitor_stopped(filter->monitor))
            return NAN;
        predict(filter, node);
        for (size_t i = 0; i < channels; i++) {
            const double error = model->errors[node * channels + i];
            const double *slopes = model->slopes + (node * channels + i) * model->width;
            if (isnan(error))
                continue;
            observe(filter, i, error, slopes);
            total += square(*filter->innovation) / *filter->variance + log(*filter->variance);
            if (outputs.residuals)
                outputs.residuals[linearized_row(model, node) * channels + i] =
                    *filter->innovation / sqrt(*filter->variance);
            if (outputs.normal)
                add_derivatives(filter, i, slopes, outputs.normal);
        }
        for (size_t i = 0; i < n; i++)
            outputs.path[node * n + i] = model->predicted[node * n + i] + filter->mean[i * filter->lanes];
        if (outputs.constant_variances &&
            (node + 1 == model->intervals.count || linearized_opens(model, node + 1)))
            outputs.constant_variances =
                write_constant_variances(filter, outputs.covariance, outputs.constant_variances);
    }
    if (outputs.normal) {
        normal_finish(outputs.normal);
        prior_add(model->flow->prior, 1, model->parameters, outputs.normal);
    }
    return total / 2 + prior_cost(model->flow->prior, model->parameters);
}
