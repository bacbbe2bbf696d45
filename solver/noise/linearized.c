#include "noise/linearized.h"

#include "base/parallel.h"
#include "base/small_product.h"
#include "noise/residuals.h"

/* What one thread works in. */
typedef struct {
    const Flow *flow;
    double *in_states, *in_unknowns; /* per lane, as flow_differentiate() writes them */
    WindowPoint points[TILE];        /* that are in the flow's lanes, */
    int indices[TILE], nodes[TILE];  /* where they are in the grid, and whose they are */
    int count;
} LinearizedTile;

typedef struct LinearizedWork {
    const Rollout *rollout;
    double *identity;      /* the derivatives of states in themselves */
    LinearizedTile *tiles; /* per slot of the rollout */
    atomic_bool stopped;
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
                        .parameters = NEW(arena, double, flow->parameters),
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
    work->tiles = RESERVE(arena, LinearizedTile, rollout_slots(work->rollout));
    for (int i = 0; i < rollout_slots(work->rollout); i++)
        work->tiles[i] = (LinearizedTile){.flow = rollout_flow_in(work->rollout, i),
                                          .in_states = RESERVE(arena, double, (lanes * n * n)),
                                          .in_unknowns = RESERVE(arena, double, (lanes * n * width))};
    work->identity = NEW(arena, double, (n * width));
    for (size_t i = 0; i < n; i++)
        work->identity[i * width + flow->parameters + i] = 1;
    return model;
}

/* Puts the waiting points in the flow's lanes, repeating the last to fill its block. */
static int load(const Linearized *model, const LinearizedTile *tile) {
    const int lanes = round_up(tile->count, LANE_BLOCK);
    for (int lane = 0; lane < lanes; lane++) {
        const int k = min_int(lane, tile->count - 1);
        flow_load(tile->flow, lane, tile->points[k], rollout_states(model->work->rollout, tile->indices[k]));
    }
    return lanes;
}

/* After a step with derivatives A and B, an interval's S is A S + B. */
static void add_step(const Linearized *model, const LinearizedTile *tile, int lane) {
    const Flow *flow = tile->flow;
    const size_t n = (size_t)flow->states, count = (size_t)flow->parameters, width = (size_t)model->width;
    const double *a = tile->in_states + lane * n * n;
    double *now = model->transitions + tile->nodes[lane] * n * width,
           *next = tile->in_unknowns + lane * n * width;
    for (size_t i = 0; flow->edges && flow->edges->jumped[lane] && i < n * count; i++)
        now[i / count * width + i % count] += flow->edges->jumps[lane * n * count + i];
    for (size_t i = 0; i < n; i++)
        row_clear(next + i * width + count, n);
    small_product((SmallProduct){(int)n, (int)n, (int)width, a, now, next, .add = true});
    row_copy(now, next, n * width);
}

static void add_steps(const Linearized *model, const LinearizedTile *tile) {
    const Flow *flow = tile->flow;
    flow_differentiate(flow, model->work->rollout->integrator, load(model, tile), tile->in_states,
                       tile->in_unknowns, (size_t)model->width);
    if (flow->edges)
        moving_edges_differentiate(flow->edges, flow->state, tile->points, tile->count);
    for (int lane = 0; lane < tile->count; lane++)
        add_step(model, tile, lane);
}

static void add_readings(const Linearized *model, const LinearizedTile *tile) {
    const Flow *flow = tile->flow;
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, channels = (size_t)records->channel_count;
    flow_sense(flow, load(model, tile), true);
    for (int lane = 0; lane < tile->count; lane++) {
        const size_t node = (size_t)tile->nodes[lane];
        row_copy(model->predicted + node * n, rollout_states(model->work->rollout, tile->indices[lane]), n);
        const double *measured = records_measured(records, tile->points[lane].row);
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

/* Hands over some nodes' steps, or else their intervals' ends, as many at a time as the flow takes. */
static bool sweep(const Linearized *model, LinearizedTile *tile, Span nodes, bool ends,
                  void (*add)(const Linearized *, const LinearizedTile *)) {
    const WindowGrid grid = rollout_grid(model->work->rollout);
    const int end = rollout_first_point(model->work->rollout, nodes.end);
    tile->count = 0;
    for (int at = rollout_first_point(model->work->rollout, nodes.first), node = nodes.first - 1; at < end;
         at++) {
        const bool last = at + 1 == end;
        node += grid.points[at].first;
        if (ends ? last || grid.points[at + 1].first : grid.points[at].duration > 0) {
            tile->points[tile->count] = grid.points[at];
            tile->indices[tile->count] = at;
            tile->nodes[tile->count++] = node;
        }
        if (tile->count == tile->flow->derivative_lanes || (last && tile->count > 0)) {
            add(model, tile);
            tile->count = 0;
            if (monitor_stopped(model->work->rollout->monitor))
                return false;
        }
    }
    return true;
}

static void sweep_part(void *context, int item, int slot) {
    const Linearized *model = context;
    LinearizedWork *work = model->work;
    const Span nodes = rollout_part(work->rollout, item);
    if (!sweep(model, &work->tiles[slot], nodes, false, add_steps) ||
        !sweep(model, &work->tiles[slot], nodes, true, add_readings))
        work->stopped = true;
}

double *linearized_path(Arena *arena, const Linearized *model, const double *rows) {
    const size_t n = (size_t)model->flow->states;
    double *nodes = RESERVE(arena, double, (n * model->intervals.count));
    for (int node = 0; node < model->intervals.count; node++)
        row_copy(nodes + node * n, rows + linearized_row(model, node) * n, n);
    return nodes;
}

bool linearized_update(const Linearized *model, const double *parameters, const double *path) {
    const Flow *flow = model->flow;
    LinearizedWork *work = model->work;
    const size_t n = (size_t)flow->states, size = n * model->width;
    /* Constant states keep to their first values: a filter's early estimates of them are wild, and would bias
     * it. */
    const size_t moving = n - records_constant_states(flow->records);
    for (int node = 0; node < model->intervals.count; node++) {
        const double *derivatives = work->identity;
        if (!linearized_opens(model, node)) {
            row_copy(model->origins + node * n, path + (node - 1) * n, moving);
            row_copy(model->origins + node * n + moving, model->origins + (node - 1) * n + moving,
                     n - moving);
        } else if (flow->starts) {
            known_starts_write(flow->starts, linearized_row(model, node), parameters,
                               model->origins + node * n);
            derivatives = known_starts_sensitivity(flow->starts, linearized_row(model, node), derivatives);
        }
        row_copy(model->transitions + node * size, derivatives, size);
    }
    row_copy(model->parameters, parameters, (size_t)flow->parameters);
    work->stopped = !rollout_run(work->rollout, parameters, model->origins);
    if (!work->stopped)
        parallel_for(work->rollout->structure.parts, rollout_slots(work->rollout), sweep_part, (void *)model);
    return !work->stopped;
}
