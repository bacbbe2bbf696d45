#include "noise/linearized.h"

#include "base/simd.h"
#include "noise/residuals.h"

typedef struct LinearizedWork {
    const Rollout *rollout;
    double *identity;                /* the derivatives of states in themselves */
    double *in_states, *in_unknowns; /* per lane, as flow_differentiate() writes them */
    WindowPoint points[TILE];        /* that are in the flow's lanes, */
    int indices[TILE], nodes[TILE];  /* where they are in the grid, and whose they are */
    int count;
} LinearizedWork;

double linearized_numbers(const Flow *flow, const Estimate *estimate) {
    const double n = flow->states, channels = flow->records->channel_count, point = 4; /* a WindowPoint */
    return (n + channels) * (flow->parameters + n + 4) + (estimate->substeps + 1) * (n + point);
}

Linearized linearized_create(Arena *arena, const Flow *flow, const Estimate *estimate, Windows stretches,
                             const Monitor *monitor) {
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, width = n + flow->parameters,
                 lanes = (size_t)flow->derivative_lanes;
    const size_t count = (size_t)windows_rows(stretches);
    Linearized model = {.flow = flow,
                        .intervals = {RESERVE(arena, Span, count), 0, true},
                        .width = (int)width,
                        .origins = RESERVE(arena, double, (count * n)),
                        .predicted = RESERVE(arena, double, (count * n)),
                        .transitions = RESERVE(arena, double, (count * n * width)),
                        .errors = RESERVE(arena, double, (count * records->channel_count)),
                        .slopes = NEW(arena, double, (count * records->channel_count * width)),
                        .work = NEW(arena, LinearizedWork, 1)};
    for (const Span *span = stretches.items; span < stretches.items + stretches.count; span++)
        for (int row = span->first; row < span->end; row++) {
            row_copy(model.origins + model.intervals.count * n, estimate->path + row * n, n);
            model.intervals.items[model.intervals.count++] = (Span){max_int(span->first, row - 1), row + 1};
            model.measurements += records_measured_count(records, row, false);
        }
    LinearizedWork *work = model.work;
    work->rollout = rollout_create(arena, flow, model.intervals, estimate->integration, monitor);
    work->in_states = RESERVE(arena, double, (lanes * n * n));
    work->in_unknowns = RESERVE(arena, double, (lanes * n * width));
    work->identity = NEW(arena, double, (n * width));
    for (size_t i = 0; i < n; i++)
        work->identity[i * width + flow->parameters + i] = 1;
    return model;
}

/* Puts the waiting points in the flow's lanes, repeating the last to fill its block. */
static int load(const Linearized *model) {
    const LinearizedWork *work = model->work;
    const int lanes = round_up(work->count, LANE_BLOCK);
    for (int lane = 0; lane < lanes; lane++) {
        const int k = min_int(lane, work->count - 1);
        flow_load(model->flow, lane, work->points[k], rollout_states(work->rollout, work->indices[k]));
    }
    return lanes;
}

/* After a step with derivatives A and B, an interval's S is A S + B. */
static void add_step(const Linearized *model, int lane) {
    const Flow *flow = model->flow;
    const LinearizedWork *work = model->work;
    const size_t n = (size_t)flow->states, count = (size_t)flow->parameters, width = (size_t)model->width;
    const double *a = work->in_states + lane * n * n;
    double *now = model->transitions + work->nodes[lane] * n * width,
           *next = work->in_unknowns + lane * n * width;
    for (size_t i = 0; flow->edges && flow->edges->jumped[lane] && i < n * count; i++)
        now[i / count * width + i % count] += flow->edges->jumps[lane * n * count + i];
    for (size_t i = 0; i < n; i++) {
        row_clear(next + i * width + count, n);
        for (size_t j = 0; j < n; j++) {
            VECTORIZE()
            for (size_t column = 0; column < width; column++)
                next[i * width + column] += a[i * n + j] * now[j * width + column];
        }
    }
    row_copy(now, next, n * width);
}

static void add_steps(const Linearized *model) {
    const Flow *flow = model->flow;
    LinearizedWork *work = model->work;
    flow_differentiate(flow, work->rollout->integrator, load(model), work->in_states, work->in_unknowns,
                       (size_t)model->width);
    if (flow->edges)
        moving_edges_differentiate(flow->edges, flow->state, work->points, work->count);
    for (int lane = 0; lane < work->count; lane++)
        add_step(model, lane);
}

static void add_readings(const Linearized *model) {
    const Flow *flow = model->flow;
    const LinearizedWork *work = model->work;
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, channels = (size_t)records->channel_count;
    flow_sense(flow, load(model), true);
    for (int lane = 0; lane < work->count; lane++) {
        const size_t node = (size_t)work->nodes[lane];
        row_copy(model->predicted + node * n, rollout_states(work->rollout, work->indices[lane]), n);
        const double *measured = records_measured(records, work->points[lane].row);
        for (size_t i = 0; i < channels; i++) {
            const Channel *of = &records->channels[i];
            const double error = channel_error(of, flow->readings[i][lane], measured[i]) / of->spread;
            model->errors[node * channels + i] = isnan(measured[i]) ? NAN : given_or(error, INFINITY);
        }
        for (int i = 0; i < flow->sensor_jacobian.count; i++) {
            const Entry entry = flow->sensor_jacobian.items[i];
            const int column =
                entry.column + (entry.column < flow->states ? flow->parameters : -flow->states);
            model->slopes[(node * channels + entry.row) * model->width + column] =
                flow->readings[channels + i][lane] / records->channels[entry.row].spread;
        }
    }
}

/* Hands over the grid's steps, or else its intervals' ends, as many at a time as the flow takes. */
static bool sweep(const Linearized *model, bool ends, void (*add)(const Linearized *)) {
    LinearizedWork *work = model->work;
    const WindowGrid grid = rollout_grid(work->rollout);
    work->count = 0;
    for (int at = 0, node = -1; at < grid.count; at++) {
        const bool last = at + 1 == grid.count;
        node += grid.points[at].first;
        if (ends ? last || grid.points[at + 1].first : grid.points[at].duration > 0) {
            work->points[work->count] = grid.points[at];
            work->indices[work->count] = at;
            work->nodes[work->count++] = node;
        }
        if (work->count == model->flow->derivative_lanes || (last && work->count > 0)) {
            add(model);
            work->count = 0;
            if (monitor_stopped(work->rollout->monitor))
                return false;
        }
    }
    return true;
}

bool linearized_update(const Linearized *model, const double *parameters, const double *path) {
    const Flow *flow = model->flow;
    const LinearizedWork *work = model->work;
    const size_t n = (size_t)flow->states, size = n * model->width;
    for (int node = 0; node < model->intervals.count; node++) {
        const double *derivatives = work->identity;
        if (!linearized_opens(model, node)) {
            row_copy(model->origins + node * n, path + (node - 1) * n, n);
        } else if (flow->starts) {
            known_starts_write(flow->starts, linearized_row(model, node), parameters,
                               model->origins + node * n);
            derivatives = known_starts_sensitivity(flow->starts, linearized_row(model, node), derivatives);
        }
        row_copy(model->transitions + node * size, derivatives, size);
    }
    return rollout_run(work->rollout, parameters, model->origins) && sweep(model, false, add_steps) &&
           sweep(model, true, add_readings);
}
