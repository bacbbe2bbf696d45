/* Each step of a tile of windows is recorded on the way forwards, and pulled back through on the way back.
 * Idle cores take some of the tiles. */
#include "train/backprop.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/parallel.h"
#include "data/forcing.h"
#include "expr/pullback.h"
#include "fit/flow.h"
#include "network/network_weights.h"

enum { MOST_PARTS = 8 };
/* From so many weights on, half a tile takes no longer per lane, so two cores can share the default
 * minibatch. */
enum { WIDE_NETWORK = 2000 };

/* Vectors of states are rows of `lanes`, one after the other. */
typedef struct {
    const Records *records;
    const Monitor *monitor;
    WindowGrid grid;
    int states, lanes;
    const Pullback *step; /* with a record per point of a window; its inputs are also the sensor's */
    const Map *sensor;
    Rows readings;
    const Pullback *outputs; /* of the sensor into the weights; NULL unless it reads learned outputs */
    double *output_gradient;
    double *adjoints; /* per point of a window: the gradient of its own errors in its states */
    double squares;
    int errors;
} BackpropSlot;

/* The sums over some of a minibatch's tiles. */
typedef struct {
    double *gradient;
    double squares;
    int errors;
} BackpropPart;

struct Backprop {
    Arena *arena;
    const Model *model;
    Integrator integrator;
    BackpropSlot *slots[MOST_PARTS];
    BackpropPart parts[MOST_PARTS];
    int slot_count, most_parts;
    Minibatch batch; /* under way */
};

static BackpropSlot *create_slot(Arena *arena, const Records *records, const Model *model,
                                 Integrator integrator, WindowGrid grid, const Monitor *monitor) {
    const int n = records->system->spec.state_count, longest = grid.lanes[0].count;
    const Binding binding = flow_bind(arena, records, model, (Learned){0}, monitor);
    const int lanes = network_weight_count(binding.network) >= WIDE_NETWORK ? SUMMED_TILE / 2 : SUMMED_TILE;
    const PullbackOptions options = {.lanes = lanes, .weights = WEIGHTS_SUMMED, .records = longest};
    BackpropSlot *work = NEW(arena, BackpropSlot, 1);
    *work =
        (BackpropSlot){.records = records,
                       .monitor = monitor,
                       .grid = grid,
                       .states = n,
                       .lanes = lanes,
                       .step = pullback_create(arena, flow_step(arena, &binding, integrator, true), options),
                       .sensor = flow_sensor(arena, records, &binding),
                       .adjoints = RESERVE(arena, double, ((size_t)longest * n * lanes))};
    work->readings = rows_create(arena, map_derivative_outputs(work->sensor), work->lanes);
    if (binding.network->output_count > 0) {
        work->outputs = pullback_create(arena, work->sensor,
                                        (PullbackOptions){.lanes = lanes, .weights = WEIGHTS_SUMMED});
        work->output_gradient = RESERVE(arena, double, work->outputs->weight_count);
    }
    return work;
}

static void add_slot(void *context) {
    Backprop *backprop = context;
    const BackpropSlot *first = backprop->slots[0];
    BackpropSlot *slot = create_slot(backprop->arena, first->records, backprop->model, backprop->integrator,
                                     first->grid, first->monitor);
    backprop->slots[backprop->slot_count++] = slot;
}

static int tiles_of(const BackpropSlot *work, int windows) {
    return (windows + work->lanes - 1) / work->lanes;
}

/* Implicit steps and algebraic variables build on their last solutions, so they keep to one thread. */
Backprop *backprop_create(Arena *arena, const Records *records, const Model *model, Integrator integrator,
                          WindowGrid grid, int batch_size, const Monitor *monitor) {
    const size_t before = arena_used(arena);
    Backprop *backprop = NEW(arena, Backprop, 1);
    BackpropSlot *first = create_slot(arena, records, model, integrator, grid, monitor);
    *backprop =
        (Backprop){arena,   model,           integrator,
                   {first}, .slot_count = 1, .most_parts = min_int(MOST_PARTS, tiles_of(first, batch_size))};
    if (!INTEGRATORS[integrator].implicit && records->system->spec.algebraic_count == 0)
        parallel_equip(arena, backprop->most_parts - 1, arena_used(arena) - before, add_slot, backprop);
    for (int i = 1; i < backprop->most_parts; i++)
        backprop->parts[i].gradient = RESERVE(arena, double, backprop->slots[0]->step->weight_count);
    return backprop;
}

static void compare(BackpropSlot *work, const Minibatch *batch, const WindowPoint *point, int lane,
                    double *adjoint) {
    const Records *records = work->records;
    const Pattern *jacobian = &work->sensor->jacobian;
    const double fading = batch->discount < 1 ? pow(batch->discount, point->age) : 1;
    for (int i = 0, at = 0; i < records->channel_count; i++) {
        const double measured = records_measured(records, point->row)[i];
        const double weight = fading * square(batch->weights[i] / records->channels[i].spread);
        const double error =
            isnan(measured) ? 0 : channel_error(&records->channels[i], work->readings[i][lane], measured);
        work->squares += weight * square(error);
        work->errors += !isnan(measured);
        if (work->outputs)
            work->outputs->adjoints[i][lane] = 2 * weight * error;
        for (; at < jacobian->count && jacobian->items[at].row == i; at++)
            if (!isnan(measured))
                adjoint[jacobian->items[at].column * work->lanes + lane] +=
                    2 * weight * error * work->readings[records->channel_count + at][lane];
    }
}

/* Loads a point of each window, and compares the states with what was measured there. A window that has ended
 * stays at its last point, whose step takes no time, and spare lanes repeat the last window. */
static void visit(BackpropSlot *work, const Minibatch *batch, int step) {
    const size_t n = (size_t)work->states;
    const int width = forcing_width(work->records);
    const Rows inputs = work->step->inputs;
    const WindowPoint *compared[SUMMED_TILE];
    for (int k = 0; k < work->lanes; k++) {
        const WindowLane lane = work->grid.lanes[batch->lanes[min_int(k, batch->count - 1)]];
        const WindowPoint *point = &work->grid.points[lane.first + min_int(step, lane.count - 1)];
        compared[k] = k < batch->count && step < lane.count && point->compared ? point : NULL;
        for (size_t i = 0; step == 0 && i < n; i++)
            inputs[i][k] = batch->path[point->row * n + i];
        forcing_load(work->records, point->row, point->time, inputs + n, k);
        inputs[n + width][k] = point->time;
        inputs[n + width + 1][k] = point->duration;
    }
    kernel_run(work->sensor->differentiate, inputs, work->readings, work->lanes);
    double *adjoint = work->adjoints + step * n * work->lanes;
    row_fill(adjoint, work->states * work->lanes, 0);
    if (work->outputs)
        row_fill(work->outputs->adjoints[0], work->records->channel_count * work->lanes, 0);
    for (int k = 0; k < work->lanes; k++)
        if (compared[k])
            compare(work, batch, compared[k], k, adjoint);
    if (work->outputs) {
        row_copy(work->outputs->inputs[0], inputs[0], (size_t)work->sensor->shape.inputs * work->lanes);
        pullback_record(work->outputs, work->lanes);
        pullback_run(work->outputs);
    }
}

/* For a tile of windows. False if stopped. */
static bool run_tile(BackpropSlot *work, const Minibatch *batch) {
    const Pullback *step = work->step;
    const int size = work->states * work->lanes;
    int last = 0;
    for (int k = 0; k < batch->count; k++)
        last = max_int(last, work->grid.lanes[batch->lanes[k]].count - 1);
    pullback_select(step, 0);
    visit(work, batch, 0);
    for (int point = 1; point <= last && !monitor_stopped(work->monitor); point++) {
        pullback_record(step, work->lanes);
        const double *next = step->outputs[0];
        pullback_select(step, point);
        row_copy(step->inputs[0], next, size);
        visit(work, batch, point);
    }
    for (int point = last - 1; point >= 0 && !monitor_stopped(work->monitor); point--) {
        double *adjoint = work->adjoints + (size_t)point * size;
        pullback_select(step, point);
        row_copy(step->adjoints[0], adjoint + size, size);
        pullback_run(step);
        cblas_daxpy(size, 1, step->gradient[0], 1, adjoint, 1);
    }
    return !monitor_stopped(work->monitor);
}

static int count_parts(const Backprop *backprop) {
    return min_int(backprop->most_parts, tiles_of(backprop->slots[0], backprop->batch.count));
}

static void run_part(void *context, int item, int slot) {
    Backprop *backprop = context;
    BackpropSlot *work = backprop->slots[slot];
    BackpropPart *part = &backprop->parts[item];
    work->squares = work->errors = 0;
    pullback_reset(work->step);
    if (work->outputs)
        pullback_reset(work->outputs);
    for (int first = item * work->lanes; first < backprop->batch.count;
         first += count_parts(backprop) * work->lanes) {
        Minibatch tile = backprop->batch;
        tile.lanes += first;
        tile.count = min_int(work->lanes, tile.count - first);
        if (!run_tile(work, &tile)) {
            work->squares = NAN;
            break;
        }
    }
    pullback_weights(work->step, part->gradient, 0);
    if (work->outputs) {
        pullback_weights(work->outputs, work->output_gradient, 0);
        cblas_daxpy(work->outputs->weight_count, 1, work->output_gradient, 1, part->gradient, 1);
    }
    part->squares = work->squares;
    part->errors = work->errors;
}

double backprop_run(Backprop *backprop, Minibatch batch, double *gradient) {
    const int weights = backprop->slots[0]->step->weight_count;
    BackpropPart *sum = backprop->parts;
    backprop->batch = batch;
    sum->gradient = gradient;
    parallel_for(count_parts(backprop), backprop->slot_count, run_part, backprop);
    for (const BackpropPart *part = sum + 1; part < sum + count_parts(backprop); part++) {
        cblas_daxpy(weights, 1, part->gradient, 1, gradient, 1);
        sum->squares += part->squares;
        sum->errors += part->errors;
    }
    const double fraction = 1.0 / max_int(1, sum->errors);
    cblas_dscal(weights, fraction, gradient, 1);
    return fraction * sum->squares;
}
