/* Each step of a tile of windows is recorded on the way forwards, and pulled back through on the way back. */
#include "train/backprop.h"

#include <cblas.h>

#include "base/numbers.h"
#include "data/forcing.h"
#include "expr/pullback.h"
#include "fit/flow.h"

enum { LANES = SUMMED_TILE };

/* Vectors of states are rows of LANES, one after the other. */
struct Backprop {
    const Records *records;
    const Monitor *monitor;
    WindowGrid grid;
    int states;
    const Pullback *step; /* with a record per point of a window; its inputs are also the sensor's */
    const Map *sensor;
    Rows readings;
    double *adjoints; /* per point of a window: the gradient of its own errors in its states */
    double squares;
    int errors;
};

Backprop *backprop_create(Arena *arena, const Records *records, const Model *model, Integrator integrator,
                          WindowGrid grid, const Monitor *monitor) {
    const int n = records->system->spec.state_count, longest = grid.lanes[0].count;
    const Binding binding = flow_bind(arena, records, model, (Learned){0}, monitor);
    const PullbackOptions options = {.lanes = LANES, .weights = WEIGHTS_SUMMED, .records = longest};
    Backprop *work = NEW(arena, Backprop, 1);
    *work = (Backprop){.records = records,
                       .monitor = monitor,
                       .grid = grid,
                       .states = n,
                       .step = pullback_create(arena, flow_step(arena, &binding, integrator, true), options),
                       .sensor = flow_sensor(arena, records, &binding),
                       .adjoints = RESERVE(arena, double, ((size_t)longest * n * LANES))};
    work->readings = rows_create(arena, map_derivative_outputs(work->sensor), LANES);
    return work;
}

static void compare(Backprop *work, const Minibatch *batch, const WindowPoint *point, int lane,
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
        for (; at < jacobian->count && jacobian->items[at].row == i; at++)
            if (!isnan(measured))
                adjoint[jacobian->items[at].column * LANES + lane] +=
                    2 * weight * error * work->readings[records->channel_count + at][lane];
    }
}

/* Loads a point of each window, and compares the states with what was measured there. A window that has ended
 * stays at its last point, whose step takes no time, and spare lanes repeat the last window. */
static void visit(Backprop *work, const Minibatch *batch, int step) {
    const size_t n = (size_t)work->states;
    const int width = forcing_width(work->records);
    const Rows inputs = work->step->inputs;
    const WindowPoint *compared[LANES];
    for (int k = 0; k < LANES; k++) {
        const WindowLane lane = work->grid.lanes[batch->lanes[min_int(k, batch->count - 1)]];
        const WindowPoint *point = &work->grid.points[lane.first + min_int(step, lane.count - 1)];
        compared[k] = k < batch->count && step < lane.count && point->compared ? point : NULL;
        for (size_t i = 0; step == 0 && i < n; i++)
            inputs[i][k] = batch->path[point->row * n + i];
        forcing_load(work->records, point->row, point->time, inputs + n, k);
        inputs[n + width][k] = point->time;
        inputs[n + width + 1][k] = point->duration;
    }
    kernel_run(work->sensor->differentiate, inputs, work->readings, LANES);
    double *adjoint = work->adjoints + step * n * LANES;
    row_fill(adjoint, work->states * LANES, 0);
    for (int k = 0; k < LANES; k++)
        if (compared[k])
            compare(work, batch, compared[k], k, adjoint);
}

/* For at most LANES windows. False if stopped. */
static bool run_tile(Backprop *work, const Minibatch *batch) {
    const Pullback *step = work->step;
    const int size = work->states * LANES;
    int last = 0;
    for (int k = 0; k < batch->count; k++)
        last = max_int(last, work->grid.lanes[batch->lanes[k]].count - 1);
    pullback_select(step, 0);
    visit(work, batch, 0);
    for (int point = 1; point <= last && !monitor_stopped(work->monitor); point++) {
        pullback_record(step, LANES);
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

double backprop_run(Backprop *backprop, Minibatch batch, double *gradient) {
    backprop->squares = backprop->errors = 0;
    pullback_reset(backprop->step);
    for (int first = 0; first < batch.count; first += LANES) {
        Minibatch tile = batch;
        tile.lanes += first;
        tile.count = min_int(LANES, batch.count - first);
        if (!run_tile(backprop, &tile))
            return NAN;
    }
    pullback_weights(backprop->step, gradient, 0);
    const double fraction = 1.0 / max_int(1, backprop->errors);
    cblas_dscal(backprop->step->weight_count, fraction, gradient, 1);
    return fraction * backprop->squares;
}
