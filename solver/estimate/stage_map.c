#include "estimate/stage_map.h"

#include "base/numbers.h"
#include "base/simd.h"

static int triangle(int row, int column) {
    return row * (row + 1) / 2 + column;
}

/* total += a * b */
static void add_product(double *total, const double *a, const double *b, int lanes) {
    VECTORIZE()
    for (int k = 0; k < lanes; k++)
        total[k] += a[k] * b[k];
}

void stage_map_load(StageMap *stage) {
    const Window *window = stage->window;
    const int count = window->process->unknowns, lanes = stage->replay.lanes;
    row_clear(stage->roots[0], (size_t)triangle(count, 0) * lanes);
    row_clear(stage->measured[0], (size_t)window->channels * lanes);
    row_clear(stage->weights[0], (size_t)window->channels * lanes);
    memset(stage->used, 0, (size_t)window->channels * sizeof(bool));
    stage->senses = false;
    for (int k = 0; k < window->count; k++) {
        const WindowStep *step = window_step(window, k);
        for (int i = 0; i < count; i++)
            for (int j = 0; j <= i; j++)
                stage->roots[triangle(i, j)][k] = step->root[i * count + j];
        for (int c = 0; c < window->channels; c++)
            if (!isnan(step->measured[c])) {
                stage->measured[c][k + 1] = step->measured[c];
                stage->weights[c][k + 1] = 1 / stage->noise[c];
                stage->used[c] = true;
                stage->senses |= c >= window->process->ode.states;
            }
    }
}

static void sense(const StageMap *stage, bool differentiate, int lanes) {
    const Map *sensors = stage->window->process->sensors;
    replay_load_sensor_data(&stage->replay, lanes);
    kernel_run(differentiate ? sensors->differentiate : sensors->evaluate, stage->replay.inputs,
               stage->readings, lanes);
}

/* An output may be undefined where it was not measured. */
static void weigh_residual(const StageMap *stage, int channel, const double *expected, int lanes) {
    const double turn = system_wraps(stage->window->process->system, channel);
    const double *weights = stage->weights[channel], *measured = stage->measured[channel];
    for (int k = 0; k < lanes; k++)
        stage->residual[k] = weights[k] != 0 ? weights[k] * unwrapped(expected[k] - measured[k], turn) : 0;
}

/* The cost's rows among the results. The last two are NULL for a value alone. */
typedef struct {
    double *value;
    Rows gradient, hessian;
} CostRows;

/* For the sensors' entries from `first` up to `end`, which are one output's. */
static void differentiate_output(const StageMap *stage, int first, int end, CostRows cost, int lanes) {
    const ProcessModel *process = stage->window->process;
    const Entry *entries = process->sensors->jacobian.items;
    for (int a = first; a < end; a++) {
        const double *weights = stage->weights[process->ode.states + entries[a].row],
                     *slope = stage->readings[process->sensors->outputs + a];
        double *weighted = stage->slopes[a - first];
        for (int k = 0; k < lanes; k++)
            weighted[k] = weights[k] != 0 ? weights[k] * slope[k] : 0;
        add_product(cost.gradient[entries[a].column], weighted, stage->residual, lanes);
        for (int b = first; b <= a; b++)
            add_product(cost.hessian[triangle(entries[a].column, entries[b].column)], weighted,
                        stage->slopes[b - first], lanes);
    }
}

/* Adds the squares of the residuals, and half their derivatives. */
static void add_measurements(const StageMap *stage, Rows unknowns, CostRows cost, int lanes) {
    const ProcessModel *process = stage->window->process;
    const Pattern *pattern = &process->sensors->jacobian;
    const int n = process->ode.states;
    if (stage->senses)
        sense(stage, cost.gradient != NULL, lanes);
    for (int c = 0, end = 0; c < stage->window->channels; c++) {
        const int first = end;
        while (end < pattern->count && pattern->items[end].row == c - n)
            end++;
        if (!stage->used[c])
            continue;
        weigh_residual(stage, c, c < n ? unknowns[c] : stage->readings[c - n], lanes);
        add_product(cost.value, stage->residual, stage->residual, lanes);
        if (cost.gradient && c < n) {
            add_product(cost.gradient[c], stage->weights[c], stage->residual, lanes);
            add_product(cost.hessian[triangle(c, c)], stage->weights[c], stage->weights[c], lanes);
        } else if (cost.gradient) {
            differentiate_output(stage, first, end, cost, lanes);
        }
    }
}

/* Writes the outputs, and adds the measurements' part to any derivatives of the cost. */
static void run(const StageMap *stage, Rows inputs, Rows outputs, CostRows cost, int lanes) {
    const int count = stage->window->process->unknowns;
    const Replay *replay = &stage->replay;
    Rows noise = inputs + count;
    for (int i = 0; i < count; i++) {
        row_copy(replay->inputs[i], inputs[i], lanes);
        row_pad(replay->inputs[i], stage->window->length + 2);
    }
    row_clear(cost.value, lanes);
    add_measurements(stage, inputs, cost, lanes);
    replay_run(replay, cost.gradient != NULL, lanes);
    for (int i = 0; i < count; i++) {
        row_copy(outputs[i], replay->inputs[i], lanes);
        for (int j = 0; j <= i; j++)
            add_product(outputs[i], stage->roots[triangle(i, j)], noise[j], lanes);
        add_product(cost.value, noise[i], noise[i], lanes);
    }
    for (int k = 0; k < lanes; k++)
        cost.value[k] /= 2;
}

static void evaluate(void *context, Rows inputs, Rows outputs, int lanes) {
    const StageMap *stage = context;
    run(stage, inputs, outputs, (CostRows){.value = outputs[stage->map.outputs - 1]}, lanes);
}

/* The results are in the order of list_entries(). */
static void differentiate(void *context, Rows inputs, Rows outputs, int lanes) {
    const StageMap *stage = context;
    const int n = stage->window->process->ode.states, count = stage->window->process->unknowns;
    Rows row = outputs + count + 1, hessian = row + stage->map.jacobian.count, gradient = hessian - 2 * count;
    const double *cost_weight = inputs[stage->map.shape.inputs + count];
    for (int i = 0; i < triangle(count, 0); i++)
        row_clear(hessian[i], lanes);
    for (int i = 0; i < count; i++) {
        row_clear(gradient[i], lanes);
        row_copy(gradient[count + i], inputs[count + i], lanes);
        row_copy(hessian[triangle(count, i)], cost_weight, lanes);
    }
    run(stage, inputs, outputs, (CostRows){outputs[count], gradient, hessian}, lanes);
    for (int i = 0; cost_weight[0] != 1 && i < triangle(count, 0); i++)
        for (int k = 0; k < lanes; k++)
            hessian[i][k] *= cost_weight[k];
    for (int i = 0; i < count; i++) {
        for (int j = 0; i < n && j < count; j++)
            row_copy(*row++, stage->replay.transition[i * count + j], lanes);
        if (i >= n)
            row_fill(*row++, lanes, 1);
        for (int j = 0; j <= i; j++)
            row_copy(*row++, stage->roots[triangle(i, j)], lanes);
    }
}

static void list_entries(Arena *arena, Map *map, int states, int count) {
    for (int i = 0; i <= count; i++)
        for (int j = 0; j < 2 * count; j++)
            if (i == count || (j < count ? i < states || i == j : j - count <= i))
                *PUSH(arena, map->jacobian) = (Entry){i, j, NAN};
    for (int i = 0; i < 2 * count; i++)
        for (int j = i < count ? 0 : i; j <= i; j++)
            *PUSH(arena, map->hessian) = (Entry){i, j, NAN};
}

StageMap *stage_map_create(Arena *arena, const Window *window, const double *noise, const Monitor *monitor) {
    const ProcessModel *process = window->process;
    const int count = process->unknowns, lanes = round_up(window->length + 2, LANE_BLOCK);
    StageMap *stage = NEW(arena, StageMap, 1);
    *stage = (StageMap){{.shape = {2 * count, 2 * count, 2},
                         .outputs = count + 1,
                         .evaluate = {evaluate, stage},
                         .differentiate = {differentiate, stage},
                         .monitor = monitor},
                        window,
                        noise,
                        replay_create(arena, window, lanes, monitor),
                        .roots = rows_create(arena, triangle(count, 0), lanes),
                        .measured = rows_create(arena, window->channels, lanes),
                        .weights = rows_create(arena, window->channels, lanes),
                        .used = NEW(arena, bool, window->channels),
                        .readings = rows_create(arena, map_derivative_outputs(process->sensors), lanes),
                        .residual = NEW(arena, double, lanes),
                        .slopes = rows_create(arena, count, lanes)};
    list_entries(arena, &stage->map, process->ode.states, count);
    return stage;
}

void stage_map_linearize_oldest(const StageMap *stage, OldestStep oldest) {
    const Window *window = stage->window;
    const Map *sensors = window->process->sensors;
    const Replay *replay = &stage->replay;
    const int n = window->process->ode.states, count = window->process->unknowns, lane = 1;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < LANE_BLOCK; k++) /* the other lanes are of no use, but must be plausible */
            replay->inputs[i][k] =
                window_step(window, min_int(max_int(k - 1, 0), window->count - 1))->unknowns[i];
    row_clear(oldest.sensitivity, (size_t)window->channels * count);
    for (int i = 0; i < n; i++) {
        oldest.expected[i] = replay->inputs[i][lane];
        oldest.sensitivity[i * count + i] = 1;
    }
    if (sensors->outputs > 0)
        sense(stage, true, LANE_BLOCK);
    for (int i = 0; i < sensors->outputs; i++)
        oldest.expected[n + i] = stage->readings[i][lane];
    for (int i = 0; i < sensors->jacobian.count; i++) {
        const Entry entry = sensors->jacobian.items[i];
        oldest.sensitivity[(n + entry.row) * count + entry.column] =
            stage->readings[sensors->outputs + i][lane];
    }
    replay_run(replay, true, LANE_BLOCK);
    for (int i = 0; i < count; i++) {
        oldest.next[i] = replay->inputs[i][lane];
        for (int j = 0; j < count; j++)
            oldest.transition[i * count + j] = i < n ? replay->transition[i * count + j][lane] : i == j;
    }
}
