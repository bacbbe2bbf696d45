#include "train/linear.h"

#include "base/capacity.h"
#include "data/moments.h"
#include "data/reading.h"
#include "data/selection.h"
#include "fit/substeps.h"
#include "train/black_box.h"

/* Of the fastest pole, in a substep. RK4 then errs by about 1e-4 of a radian for each. */
static const double RADIANS = 0.33;

/* Nanoseconds for a baseline, per state and step that the fit's iterations took: about a tenth of their cost.
 */
static const double BASELINE_WORK = 10;

static int order_of(const TrainRequest *request) {
    return request->free_order ? request->order : request->system->spec.state_count;
}

static bool check(Arena *arena, const TrainRequest *request, const Records *records, Error *error) {
    const int order = order_of(request);
    if (order > MAX_ORDER)
        return error_invalid(error, "system", "a linear model has at most %d states, and the system has %d",
                             MAX_ORDER, order);
    for (const Channel *channel = records->channels; channel < records->channels + records->channel_count;
         channel++)
        if (channel->state == NOT_A_STATE &&
            !system_output_is_learned(request->system,
                                      names_find(system_outputs(request->system), channel->name)))
            return error_invalid(error, "dataset",
                                 "a linear model cannot be fitted through the expression of the output '%s'; "
                                 "make that {\"learned\": true}, or leave its column out",
                                 channel->name);
    if (records->channel_count == 0 || linear_is_possible(arena, records, max_int(order, 1)))
        return true;
    return error_invalid(
        error, "dataset",
        "there are too few measurements for a linear model of order %d: it needs two for each "
        "of its parameters, and each further trajectory takes one for each state",
        max_int(order, 1));
}

static void write_rate(const StateSpace *space, int state, const int *columns, Network *network) {
    const size_t n = (size_t)space->order, m = (size_t)space->inputs;
    double *row = network->linear + (size_t)state * network_width(network);
    row_copy(row, space->a + state * n, n);
    for (size_t j = 0; j < m; j++)
        row[columns[j]] = space->b[state * m + j];
    network->output_scale[state] = network->input_scale[state];
    network->output_offset[state] = network->input_scale[state] * space->drift[state] +
                                    (space->discrete ? network->input_offset[state] : 0);
}

static void write_output(const StateSpace *space, int output, int index, const int *columns,
                         Network *network) {
    const size_t n = (size_t)space->order, m = (size_t)space->inputs;
    double *row = network->linear + (size_t)index * network_width(network);
    row_copy(row, space->c + output * n, n);
    for (size_t j = 0; j < m; j++)
        row[columns[j]] = space->d[output * m + j];
    network->output_scale[index] = space->output_scale[output];
    network->output_offset[index] = space->output_offset[output];
}

/* A named state that is hidden has no units of its own. So they are chosen to start it where the system does,
 * and to keep it well within its bounds. */
static void place_hidden_state(const Records *records, const StateSpace *space, int index, Network *network) {
    static const double ROOM = 0.5; /* the share of the way to a bound that its path may take */
    const Variable *state = &records->system->spec.states[index];
    const Moments path = moments_of(space->path + index, records->rows, space->order);
    double value = estimate_default_state(state), anchor = isnan(state->initial) ? 0 : space->path[index];
    if (!(value > state->min && value < state->max)) {
        const double middle = (state->min + state->max) / 2;
        value = isfinite(middle) ? middle : isfinite(state->min) ? state->min + 1 : state->max - 1;
        anchor = 0;
    }
    const double most = ROOM * lesser((state->max - value) / greater(1, path.max - anchor),
                                      (value - state->min) / greater(1, anchor - path.min));
    network->input_scale[index] = isfinite(most) && most > 0 ? most : 1;
    network->input_offset[index] = value - anchor * network->input_scale[index];
}

int *linear_columns(Arena *arena, const Records *records, const StateSpace *space, const Network *network) {
    int *columns = NEW(arena, int, space->order + space->inputs);
    for (int i = 0; i < space->order + space->inputs; i++)
        for (columns[i] = min_int(i, space->order);
             i >= space->order && strcmp(network_input_name(network, columns[i]),
                                         records_forcing_name(records, i - space->order)) != 0;)
            columns[i]++;
    return columns;
}

/* An input with no column has no effect, and a measured state has the units of its channel. */
Network linear_network(Arena *arena, const TrainRequest *request, const Records *records,
                       const StateSpace *space) {
    Network network = black_box_shape(arena, request->system, request->free_order ? space->order : 0);
    const int n = space->order, width = network_width(&network), height = network_height(&network);
    network.linear = NEW(arena, double, (height * width));
    network.input_offset = NEW(arena, double, width);
    network.output_offset = NEW(arena, double, height);
    row_fill(network.input_scale = NEW(arena, double, width), width, 1);
    row_fill(network.output_scale = NEW(arena, double, height), height, 1);
    double *dead_times = NEW(arena, double, width - n);
    const int *columns = linear_columns(arena, records, space, &network) + n;
    for (int i = 0; !request->free_order && i < n; i++)
        place_hidden_state(records, space, i, &network);
    for (int j = 0; j < space->inputs; j++) {
        network.input_offset[columns[j]] = space->input_offset[j];
        network.input_scale[columns[j]] = space->input_scale[j];
        dead_times[columns[j] - n] = space->dead_times[j];
        network.dead_times = space->dead_times[j] > 0 ? dead_times : network.dead_times;
    }
    for (int i = 0; i < space->outputs; i++) {
        const Channel *channel = &records->channels[i];
        if (channel->state == NOT_A_STATE) {
            write_output(space, i,
                         n + names_find(NAMES(network.outputs, network.output_count), channel->name), columns,
                         &network);
        } else {
            network.input_offset[channel->state] = space->output_offset[i];
            network.input_scale[channel->state] = space->output_scale[i];
        }
    }
    for (int i = 0; i < n; i++)
        write_rate(space, i, columns, &network);
    return network;
}

static NoiseLevels noise_levels(Arena *arena, const Records *records, const StateSpace *space,
                                const Network *network) {
    const NoiseLevels noise = {.measurement = NEW(arena, NamedValue, space->outputs),
                               .process = NEW(arena, NamedValue, space->order),
                               .measurement_count = space->outputs,
                               .process_count = space->order};
    for (int i = 0; i < space->outputs; i++)
        noise.measurement[i] = (NamedValue){records->channels[i].name, space->measurement_noise[i]};
    for (int i = 0; i < space->order; i++)
        noise.process[i] =
            (NamedValue){network->states[i], network->input_scale[i] * space->process_noise[i]};
    return noise;
}

LinearModels linear_models(Arena *arena, const TrainRequest *request, const Records *records,
                           bool every_order, const Monitor *monitor) {
    monitor_report(monitor, (Progress){.phase = "identifying", .objective = NAN});
    LinearOptions options = {.order = order_of(request),
                             .no_dead_times = !black_box_may_delay(request->system),
                             .every_order = every_order && order_of(request) == 0};
    int *states = NEW(arena, int, records->channel_count);
    for (int i = 0; i < records->channel_count; i++) {
        states[i] = records->channels[i].state;
        options.no_feedthrough |= states[i] != NOT_A_STATE;
    }
    LinearModels models;
    if (!linear_identify(arena, records, options, monitor, &models) ||
        (options.no_feedthrough && !state_space_measure_states(arena, &models.best, records->rows, states)))
        arena_raise(arena, ERROR_INVALID, "the data that is left does not determine a linear model");
    if (models.order_count == 0)
        models = (LinearModels){models.best, COPY(arena, StateSpace, &models.best, 1), 1};
    return models;
}

const Records *linear_read_again(Arena *arena, const TrainRequest *request, const Model *model, int rows) {
    Records *records = NEW(arena, Records, 1);
    Error error;
    const System *system = black_box_system(arena, request->system, &model->network, &error);
    if (!system || !records_read(arena, system, model, &request->data, records, &error))
        arena_raise(arena, error.kind, "%s", error.message);
    if (records->rows != rows)
        *records = records_near_bounds(arena, records);
    return records;
}

static Integration integration_for(const TrainRequest *request, const Records *records, double fastest) {
    if (records->system->spec.discrete)
        return integration_by_rk4(1);
    if (request->integrator == INTEGRATOR_RADAU)
        return substeps_first_radau(MAX_SUBSTEPS);
    double duration = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        duration += records->time[run->end - 1] - records->time[run->first];
    const double interval = duration / max_int(1, records->rows - records->run_count);
    return integration_by_rk4(clamp_to_int(ceil(fastest * interval / RADIANS), 1, MAX_SUBSTEPS));
}

static Estimate as_estimate(Arena *arena, const Flow *flow, const StateSpace *space) {
    const Records *records = flow->records;
    const size_t n = (size_t)space->order;
    Estimate estimate = estimate_create(arena, flow, NULL);
    for (size_t at = 0; at < n * records->rows; at++)
        estimate.path[at] =
            flow->network->input_offset[at % n] + flow->network->input_scale[at % n] * space->path[at];
    estimate.loss = 1;
    estimate.correlation_time = space->correlation_time;
    for (int i = 0; i < space->outputs; i++) {
        estimate.noise[i] = space->rmse[i] / records->channels[i].spread;
        estimate.loss *= pow(estimate.noise[i], 1.0 / space->outputs);
    }
    estimate.window = windows_longest_run(records);
    return estimate;
}

FitResult linear_result(Arena *arena, const TrainRequest *request, const Records *records, Model fitted,
                        const StateSpace *space) {
    const Model *model = COPY(arena, Model, &fitted, 1);
    const Flow *flow =
        flow_create(arena, linear_read_again(arena, request, model, records->rows), model, (Learned){0});
    FitResult result = {.model = *model,
                        .flow = flow,
                        .estimate = as_estimate(arena, flow, space),
                        .iterations = space->iterations,
                        .optimizer = OPTIMIZER_LEVENBERG_MARQUARDT,
                        .curve = NEW(arena, LossCurve, 1)};
    Estimate *estimate = &result.estimate;
    black_box_remember_range(arena, flow->records, estimate->path, NULL, &result.model.network);
    estimate->integration = integration_for(request, records, space->fastest);
    estimate->substeps = estimate->integration.substeps;
    estimate->status = space->converged ? FIT_CONVERGED : FIT_ITERATION_LIMIT;
    return result;
}

static bool fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                FitResult *result) {
    const StateSpace space = linear_models(arena, request, records, false, monitor).best;
    Model model = {.kind = MODEL_LINEAR, .network = linear_network(arena, request, records, &space)};
    model.noise = noise_levels(arena, records, &space, &model.network);
    *result = linear_result(arena, request, records, model, &space);
    result->linear_rmse = space.rmse;
    Estimate *estimate = &result->estimate;
    if (monitor_stopped(monitor))
        estimate->status = FIT_TIME_LIMIT;
    curve_add(result->curve, (LossPoint){space.iterations, estimate->window, estimate->loss, NAN});
    return true;
}

const Learner LINEAR_LEARNER = {.check = check, .fit = fit};

NamedValue *baseline_percent(Arena *arena, const FitResult *fit, const Monitor *monitor) {
    const Records *records = fit->flow->records;
    const double steps = (double)fit->iterations * records->rows * fit->estimate.substeps;
    const double *rmse =
        fit->linear_rmse
            ? fit->linear_rmse
            : linear_baseline(arena, records, BASELINE_WORK * steps * fit->flow->states, monitor);
    if (!rmse)
        return NULL;
    NamedValue *percent = NEW(arena, NamedValue, records->channel_count);
    for (int i = 0; i < records->channel_count; i++) {
        const Moments measured = moments_of(records->measured + i, records->rows, records->channel_count);
        percent[i] =
            (NamedValue){records->channels[i].name,
                         measured.max > measured.min ? 100 * (1 - rmse[i] / moments_spread(measured)) : NAN};
    }
    return percent;
}
