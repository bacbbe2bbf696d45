/* A rollout's derivatives: sensitivities are carried along the steps of its latest run. */
#include <string.h>

#include "base/blas.h"
#include "base/small_product.h"
#include "fit/rollout.h"
#include "fit/rollout_work.h"

/* Called at each point that is compared, with the lane of the flow that holds it. */
typedef void Visit(void *context, const Flow *flow, const WindowPoint *point, int lane,
                   const double *sensitivity);

/* next += A S. A row at a time is several times slower than a whole product, but skips A's zeros. */
static void add_carried(int n, int width, const double *a, const double *now, double *next) {
    enum { ROW_SLOWNESS = 5, FEWEST_STATES = 32 }; /* with fewer, the calls outweigh the arithmetic */
    int entries = 0;
    for (int i = 0; n >= FEWEST_STATES && i < n * n; i++)
        entries += a[i] != 0;
    if (n < FEWEST_STATES || ROW_SLOWNESS * entries > n * n) {
        small_product((SmallProduct){n, n, width, a, now, next, .add = true});
        return;
    }
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < n; j++)
            if (a[i * n + j] != 0)
                cblas_daxpy(width, a[i * n + j], now + j * width, 1, next + i * width, 1);
}

/* The sensitivity just after the edge that is at a lane's point. */
static const double *cross_edge(const RolloutSlot *slot, size_t width, int lane, const double *now) {
    const size_t n = (size_t)slot->flow.states, count = (size_t)slot->flow.parameters;
    const double *jump = slot->flow.edges->jumps + lane * n * count;
    memmove(slot->carried, now, n * width * sizeof *now);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < count; j++)
            slot->carried[i * width + j] += jump[i * count + j];
    return slot->carried;
}

/* Before any sweep, on one thread. */
static void prepare_sweeps(const Rollout *rollout) {
    const RolloutWork *work = rollout->work;
    const size_t size = rollout->flow->states * work->width;
    flow_watch(rollout->flow, rollout->monitor);
    for (int i = 0; has_known_starts(rollout) && i < rollout->windows.count; i++)
        row_copy(
            work->known_slopes + i * size,
            known_starts_sensitivity(rollout->flow->starts, rollout->windows.items[i].first, work->at_start),
            size);
}

/* Carries the sensitivity S along some windows: after a step with derivatives A and B, it is A S + B. */
static bool sweep(const Rollout *rollout, const RolloutSlot *slot, int window, int end_window, Visit *visit,
                  void *context) {
    const RolloutWork *work = rollout->work;
    const Flow *flow = &slot->flow;
    const int n = flow->states, width = (int)work->width;
    const size_t size = n * work->width;
    const int end = work->firsts[end_window];
    for (int first = work->firsts[window]; first < end; first += flow->derivative_lanes) {
        const int count = min_int(flow->derivative_lanes, end - first);
        int points[TILE];
        for (int k = 0; k < TILE; k++)
            points[k] = first + k;
        const int lanes = load_points(rollout, flow, points, count);
        flow_sense(flow, lanes, true);
        flow_differentiate(flow, rollout->integrator, lanes, slot->in_states, slot->in_unknowns, work->width);
        if (flow->edges)
            moving_edges_differentiate(flow->edges, flow->state, work->grid.points + first, count);
        if (monitor_stopped(rollout->monitor))
            return false;

        const double *now = slot->carried;
        for (int k = 0; k < count; k++) {
            const WindowPoint *point = &work->grid.points[first + k];
            double *next = slot->in_unknowns + k * size;
            if (point->first)
                now = has_known_starts(rollout) ? work->known_slopes + size * window++ : work->at_start;
            if (point->compared)
                visit(context, flow, point, k, now);
            if (point->duration == 0) /* a repeated time, or the window's end */
                continue;
            for (int i = 0; i < n; i++)
                row_fill(next + i * work->width + flow->parameters, width - flow->parameters, 0);
            const bool edge = flow->edges && flow->edges->jumped[k];
            now = edge ? cross_edge(slot, work->width, k, now) : now;
            if (edge || !(point->first && rollout->windows.anchored))
                add_carried(n, width, slot->in_states + (size_t)k * n * n, now, next);
            now = next;
        }
        memmove(slot->carried, now, size * sizeof *now);
    }
    return true;
}

typedef struct {
    const Rollout *rollout;
    const double *weights;
    NormalPart *part;
    int count; /* of residuals so far */
} Linearization;

static void add_rows(void *context, const Flow *flow, const WindowPoint *point, int lane,
                     const double *sensitivity) {
    Linearization *to = context;
    const Records *records = flow->records;
    const size_t width = to->rollout->work->width;
    const Pattern *slopes = &flow->sensor_jacobian;
    for (int i = 0, at = 0; i < records->channel_count; i++) {
        const bool measured = !isnan(records_measured(records, point->row)[i]);
        const int residual = to->count;
        to->count += measured;
        double *row =
            measured ? normal_part_add_row(to->part, to->weights[residual] * to->rollout->errors[residual])
                     : NULL;
        const double gain = measured ? to->weights[residual] / to->rollout->work->units[residual] : 0;
        if (row && flow->sensor_in_weights)
            cblas_daxpy(flow->parameters, gain,
                        flow->sensor_in_weights +
                            ((size_t)lane * records->channel_count + i) * flow->parameters,
                        1, row, 1);
        for (; at < slopes->count && slopes->items[at].row == i; at++) {
            const int column = slopes->items[at].column;
            const double slope = gain * flow->readings[records->channel_count + at][lane];
            if (row && column < flow->states)
                cblas_daxpy((int)width, slope, sensitivity + column * width, 1, row, 1);
            else if (row)
                row[column - flow->states] += slope;
        }
    }
}

static bool linearize_part(void *context, NormalPart *part, int first_window, int end_window, int slot) {
    const Linearization *whole = context;
    const Rollout *rollout = whole->rollout;
    return sweep(rollout, &rollout->work->slots[slot], first_window, end_window, add_rows,
                 &(Linearization){rollout, whole->weights, part, first_residual(rollout, first_window)});
}

bool rollout_linearize(const Rollout *rollout, const double *weights, NormalEquations *normal) {
    prepare_sweeps(rollout);
    return normal_fill_parts(normal, rollout->work->slot_count, linearize_part,
                             &(Linearization){rollout, weights, NULL, 0});
}

typedef struct {
    const Rollout *rollout;
    double most;
} Amplification;

/* A state's sensitivity to its own start has no unit. */
static void note_amplification(void *context, const Flow *flow, const WindowPoint *point, int lane,
                               const double *sensitivity) {
    (void)flow, (void)point, (void)lane;
    Amplification *found = context;
    const BlockStructure structure = found->rollout->structure;
    for (int i = 0; i < structure.block_size; i++)
        found->most =
            greater(fabs(sensitivity[i * found->rollout->work->width + structure.shared + i]), found->most);
}

static void amplify_part(void *context, int item, int slot) {
    Amplification *part = (Amplification *)context + item, found = *part;
    const Rollout *rollout = found.rollout;
    const Span windows = rollout_part(rollout, item);
    const bool swept =
        sweep(rollout, &rollout->work->slots[slot], windows.first, windows.end, note_amplification, &found);
    part->most = swept ? found.most : INFINITY;
}

double rollout_amplification(const Rollout *rollout) {
    Amplification parts[MOST_THREADS];
    for (int i = 0; i < MOST_THREADS; i++)
        parts[i] = (Amplification){rollout, 0};
    prepare_sweeps(rollout);
    parallel_for(rollout->structure.parts, rollout->work->slot_count, amplify_part, parts);
    double most = 0;
    for (int i = 0; i < MOST_THREADS; i++)
        most = greater(parts[i].most, most);
    return most;
}
