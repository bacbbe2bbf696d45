/* The rates are the equations, if the network is residual, plus gains times the network's outputs. Each time
 * that they are evaluated, a slot records what it takes to pull an adjoint back through them. */
#include "train/backprop.h"

#include <cblas.h>
#include <string.h>

#include "base/numbers.h"
#include "base/simd.h"
#include "fit/flow.h"
#include "network/network_tape.h"
#include "network/network_weights.h"

enum { LANES = TAPE_LANES };

/* Vectors of states are rows of LANES, one after the other. */
struct Backprop {
    const Records *records;
    const Network *network;
    const Tableau *tableau;
    const Monitor *monitor;
    WindowGrid grid;
    int states;
    int *driven;                          /* per output of the network: its state */
    const Map *feed, *equations, *sensor; /* there may be no equations */
    NetworkTape *tape;

    Rows inputs; /* of the maps: states, forcing, time */
    Rows fed, outputs, results, readings;
    /* Per slot: the gains, their slopes times the outputs, and the entries of the equations' Jacobian. */
    double *slots;
    size_t slot_size;
    double *durations, *pulls; /* per point of a window; the latter is the loss's gradient in its states */
    double *state, *stages;    /* the latter: each stage's rates, or on the way back its adjoint */
    double *rate_adjoint;

    double squares;
    int errors;
};

Backprop *backprop_create(Arena *arena, const Records *records, const Model *model, WindowGrid grid,
                          const Monitor *monitor) {
    const Network *network = &model->network;
    const int n = records->system->spec.state_count, longest = grid.lanes[0].count;
    Binding binding = flow_bind(arena, records, model, (Learned){0}, monitor);
    Backprop *work = NEW(arena, Backprop, 1);
    *work = (Backprop){.records = records,
                       .network = network,
                       .tableau = flow_tableau(records->system),
                       .monitor = monitor,
                       .grid = grid,
                       .states = n,
                       .driven = NEW(arena, int, network->state_count),
                       .feed = binding_network_feed(&binding),
                       .sensor = flow_sensor(arena, records, &binding),
                       .inputs = rows_create(arena, binding.shape.inputs, LANES),
                       .outputs = rows_create(arena, network->state_count, LANES),
                       .durations = RESERVE(arena, double, (size_t)longest *LANES),
                       .pulls = RESERVE(arena, double, (size_t)longest *n *LANES),
                       .state = RESERVE(arena, double, (n * LANES)),
                       .stages = RESERVE(arena, double, (MOST_STAGES * n * LANES)),
                       .rate_adjoint = RESERVE(arena, double, (n * LANES))};
    for (int i = 0; i < network->state_count; i++)
        work->driven[i] = network_symbol(network, records->system, i);
    if (network->residual) {
        work->equations = binding_compile(&binding, records->system->dynamics, n);
        work->results = rows_create(arena, map_derivative_outputs(work->equations), LANES);
    }
    work->fed = rows_create(arena, work->feed->outputs, LANES);
    work->readings = rows_create(arena, map_derivative_outputs(work->sensor), LANES);
    const int slots = longest * work->tableau->stages;
    work->slot_size =
        (size_t)LANES * (2 * network->state_count + (work->equations ? work->equations->jacobian.count : 0));
    work->slots = RESERVE(arena, double, (slots * work->slot_size));
    work->tape = network_tape_create(arena, network, slots);
    return work;
}

/* sum += factor * a * b, lane by lane. */
static void add_row(double *sum, double factor, const double *a, const double *b) {
    VECTORIZE()
    for (int k = 0; k < LANES; k++)
        sum[k] += factor * a[k] * b[k];
}

/* sum += factor * duration * vector */
static void add_step(const Backprop *work, double *sum, double factor, const double *duration,
                     const double *vector) {
    for (int at = 0; factor != 0 && at < work->states * LANES; at += LANES)
        add_row(sum + at, factor, duration, vector + at);
}

/* A discrete system's rate is its next state less the present one. */
static void start_rates(const Backprop *work, const double *present, double *rates) {
    const bool discrete = work->records->system->spec.discrete;
    for (int at = 0; at < work->states * LANES; at++)
        rates[at] = discrete ? -present[at] : 0;
}

static void find_rates(const Backprop *work, int slot, double *rates) {
    const Network *network = work->network;
    const int size = work->states * LANES, outputs = network->state_count * LANES;
    double *gains = work->slots + slot * work->slot_size, *swells = gains + outputs;
    start_rates(work, work->inputs[0], rates);
    if (work->equations) {
        kernel_run(work->equations->differentiate, work->inputs, work->results, LANES);
        cblas_daxpy(size, 1, work->results[0], 1, rates, 1);
        memcpy(swells + outputs, work->results[0] + size,
               (size_t)work->equations->jacobian.count * LANES * sizeof *rates);
    }
    kernel_run(work->feed->evaluate, work->inputs, work->fed, LANES);
    network_tape_forward(work->tape, slot, work->fed, work->outputs);
    memcpy(gains, work->fed[network_width(network)], (size_t)outputs * sizeof *gains);
    for (int i = 0; i < network->state_count; i++, gains += LANES, swells += LANES) {
        const bool logarithmic = network->asinh_scale && !isnan(network->asinh_scale[i]);
        const double *x = work->inputs[work->driven[i]];
        add_row(rates + work->driven[i] * LANES, 1, gains, work->outputs[i]);
        for (int k = 0; k < LANES; k++) /* the gain sqrt(x^2 + c^2) has the slope x / gain */
            swells[k] = logarithmic ? work->outputs[i][k] * x[k] / gains[k] : 0;
    }
}

/* From the rates' adjoint to the states'. The rows of the forward pass hold adjoints here. */
static void pull_rates_back(const Backprop *work, int slot, const double *adjoint, double *result) {
    const int count = work->network->state_count;
    const double *gains = work->slots + slot * work->slot_size, *swells = gains + count * LANES;
    const double *slopes = swells + count * LANES;
    start_rates(work, adjoint, result);
    for (int i = 0; work->equations && i < work->equations->jacobian.count; i++) {
        const Entry entry = work->equations->jacobian.items[i];
        add_row(result + entry.column * LANES, 1, slopes + i * LANES, adjoint + entry.row * LANES);
    }
    for (int i = 0; i < count; i++)
        for (int k = 0; k < LANES; k++)
            work->outputs[i][k] = gains[i * LANES + k] * adjoint[work->driven[i] * LANES + k];
    network_tape_backward(work->tape, slot, work->outputs, work->fed);
    for (int i = 0; i < count; i++)
        for (int k = 0, at = work->driven[i] * LANES; k < LANES;
             k++, at++) /* asinh(x / c) has the slope 1 / gain */
            result[at] += work->fed[i][k] / gains[i * LANES + k] + swells[i * LANES + k] * adjoint[at];
}

/* From the states and the time in the maps' inputs. */
static void step_forwards(const Backprop *work, int step) {
    const Tableau *tableau = work->tableau;
    const size_t size = (size_t)work->states * LANES;
    const double *duration = work->durations + (size_t)step * LANES;
    double *clock = work->inputs[work->states + work->records->forcing_count], start[LANES];
    memcpy(start, clock, sizeof start);
    for (int i = 0; i < tableau->stages; i++) {
        memcpy(work->inputs[0], work->state, size * sizeof(double));
        for (int j = 0; j < i; j++)
            add_step(work, work->inputs[0], tableau->a[i][j], duration, work->stages + j * size);
        for (int k = 0; k < LANES; k++)
            clock[k] = start[k] + tableau->c[i] * duration[k];
        find_rates(work, step * tableau->stages + i, work->stages + i * size);
    }
    for (int i = 0; i < tableau->stages; i++)
        add_step(work, work->state, tableau->b[i], duration, work->stages + i * size);
}

/* Adds what the pull at the step's end makes of that at its start. */
static void step_backwards(const Backprop *work, int step) {
    const Tableau *tableau = work->tableau;
    const size_t size = (size_t)work->states * LANES;
    const double *duration = work->durations + (size_t)step * LANES;
    double *pull = work->pulls + step * size;
    cblas_daxpy((int)size, 1, pull + size, 1, pull, 1);
    for (int i = tableau->stages - 1; i >= 0; i--) {
        row_fill(work->rate_adjoint, (int)size, 0);
        add_step(work, work->rate_adjoint, tableau->b[i], duration, pull + size);
        for (int j = i + 1; j < tableau->stages; j++)
            add_step(work, work->rate_adjoint, tableau->a[j][i], duration, work->stages + j * size);
        pull_rates_back(work, step * tableau->stages + i, work->rate_adjoint, work->stages + i * size);
        cblas_daxpy((int)size, 1, work->stages + i * size, 1, pull, 1);
    }
}

static void compare(Backprop *work, const Minibatch *batch, const WindowPoint *point, int lane,
                    double *pull) {
    const Records *records = work->records;
    const Pattern *slopes = &work->sensor->jacobian;
    const double fading = batch->discount < 1 ? pow(batch->discount, point->age) : 1;
    for (int i = 0, at = 0; i < records->channel_count; i++) {
        const double measured = records_measured(records, point->row)[i];
        const double weight = fading * square(batch->weights[i] / records->channels[i].spread);
        const double error = isnan(measured) ? 0 : work->readings[i][lane] - measured;
        work->squares += weight * square(error);
        work->errors += !isnan(measured);
        for (; at < slopes->count && slopes->items[at].row == i; at++)
            if (!isnan(measured))
                pull[slopes->items[at].column * LANES + lane] +=
                    2 * weight * error * work->readings[records->channel_count + at][lane];
    }
}

/* Loads a point of each window, and compares the states with what was measured there. A window that has ended
 * stays at its last point, whose step takes no time, and spare lanes repeat the last window. */
static void visit(Backprop *work, const Minibatch *batch, int step) {
    const size_t n = (size_t)work->states;
    const int forcing_count = work->records->forcing_count;
    const WindowPoint *compared[LANES];
    for (int k = 0; k < LANES; k++) {
        const WindowLane lane = work->grid.lanes[batch->lanes[min_int(k, batch->count - 1)]];
        const WindowPoint *point = &work->grid.points[lane.first + min_int(step, lane.count - 1)];
        compared[k] = k < batch->count && step < lane.count && point->compared ? point : NULL;
        for (size_t i = 0; step == 0 && i < n; i++)
            work->state[i * LANES + k] = batch->path[point->row * n + i];
        for (int i = 0; i < forcing_count; i++)
            work->inputs[n + i][k] = records_forcing(work->records, point->row)[i];
        work->inputs[n + forcing_count][k] = point->time;
        work->durations[(size_t)step * LANES + k] = point->duration;
    }
    memcpy(work->inputs[0], work->state, n * LANES * sizeof(double));
    kernel_run(work->sensor->differentiate, work->inputs, work->readings, LANES);
    double *pull = work->pulls + step * n * LANES;
    row_fill(pull, work->states * LANES, 0);
    for (int k = 0; k < LANES; k++)
        if (compared[k])
            compare(work, batch, compared[k], k, pull);
}

/* For at most LANES windows. False if stopped. */
static bool run_tile(Backprop *work, const Minibatch *batch) {
    int last = 0;
    for (int k = 0; k < batch->count; k++)
        last = max_int(last, work->grid.lanes[batch->lanes[k]].count - 1);
    for (int step = 0; step < last && !monitor_stopped(work->monitor); step++) {
        visit(work, batch, step);
        step_forwards(work, step);
    }
    visit(work, batch, last);
    for (int step = last - 1; step >= 0 && !monitor_stopped(work->monitor); step--)
        step_backwards(work, step);
    return !monitor_stopped(work->monitor);
}

double backprop_run(Backprop *backprop, Minibatch batch, double *gradient) {
    backprop->squares = backprop->errors = 0;
    network_tape_begin(backprop->tape);
    for (int first = 0; first < batch.count; first += LANES) {
        Minibatch tile = batch;
        tile.lanes += first;
        tile.count = min_int(LANES, batch.count - first);
        if (!run_tile(backprop, &tile))
            return NAN;
    }
    network_tape_gradient(backprop->tape, gradient);
    const double fraction = 1.0 / max_int(1, backprop->errors);
    cblas_dscal(network_weight_count(backprop->network), fraction, gradient, 1);
    return fraction * backprop->squares;
}
