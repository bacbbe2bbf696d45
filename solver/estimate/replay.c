#include "estimate/replay.h"

#include "base/numbers.h"
#include "base/simd.h"

Replay replay_create(Arena *arena, const Window *window, int lanes, const Monitor *monitor) {
    const ProcessModel *process = window->process;
    const int n = process->ode.states, entries = n * process->unknowns;
    return (Replay){window,
                    monitor,
                    lanes,
                    rows_create(arena, process->unknowns + process_data_count(process), lanes),
                    rows_create(arena, entries, lanes),
                    rows_create(arena, n + entries, lanes),
                    rows_create(arena, entries, lanes),
                    NEW(arena, int, lanes),
                    NEW(arena, int, lanes),
                    NEW(arena, double, lanes)};
}

static void load_lane(const Replay *replay, int lane, const double *data) {
    const ProcessModel *process = replay->window->process;
    const int count = process_data_count(process);
    Rows rows = replay->inputs + process->unknowns;
    for (int i = 0; i < count; i++)
        rows[i][lane] = data[i];
}

/* Its duration is 0. */
static const double *sensor_data(const Window *window, int lane) {
    return window_step(window, min_int(max_int(lane - 1, 0), window->count - 1))->sensor_data;
}

void replay_load_sensor_data(const Replay *replay, int lanes) {
    for (int k = 0; k < lanes; k++)
        load_lane(replay, k, sensor_data(replay->window, k));
}

/* NULL if the lane has come to its end. */
static const double *current_leg(const Replay *replay, int lane) {
    const Window *window = replay->window;
    if (lane == 0 || lane >= window->count)
        return NULL;
    const WindowStep *step = window_step(window, lane);
    return replay->legs[lane] < *step->leg_count
               ? step->legs + replay->legs[lane] * process_leg_numbers(window->process)
               : NULL;
}

/* A round takes one step of one integrator, in each lane that is due one. Returns it, or NULL if none is. */
static const ProcessStep *load_round(const Replay *replay, int lanes) {
    const ProcessModel *process = replay->window->process;
    const double *leader = NULL;
    for (int k = 0; k < lanes && !leader; k++)
        leader = current_leg(replay, k);
    if (!leader)
        return NULL;
    for (int k = 0; k < lanes; k++) {
        const double *leg = current_leg(replay, k);
        const bool moves = leg && leg[LEG_IMPLICIT] == leader[LEG_IMPLICIT];
        replay->moving[k] = moves;
        load_lane(replay, k, moves ? leg + LEG_DATA : sensor_data(replay->window, k));
        if (!moves)
            continue;
        replay->inputs[process->ode.clock][k] += replay->steps[k] * leg[process_leg_numbers(process) - 1];
        if (!(++replay->steps[k] < leg[LEG_STEPS])) {
            replay->steps[k] = 0;
            replay->legs[k]++;
        }
    }
    return process_step(process, leader[LEG_IMPLICIT] != 0);
}

static void copy_where_moving(const Replay *replay, Rows to, Rows from, int count, int lanes) {
    const double *moving = replay->moving;
    for (int i = 0; i < count; i++) {
        double *target = to[i];
        const double *source = from[i];
        VECTORIZE()
        for (int k = 0; k < lanes; k++) {
            const double next = source[k], last = target[k];
            target[k] = moving[k] != 0 ? next : last;
        }
    }
}

/* The transition is the identity before the first round, and always past the states' rows. */
static void chain(const Replay *replay, const Map *step, bool first_round, int lanes) {
    const int n = step->outputs, count = replay->window->process->unknowns;
    row_clear(replay->product[0], (size_t)n * count * replay->lanes);
    for (int i = 0; i < step->jacobian.count; i++) {
        const Entry entry = step->jacobian.items[i];
        const double *slope = replay->results[n + i];
        Rows row = replay->product + entry.row * count;
        const bool direct = first_round || entry.column >= n;
        for (int j = direct ? entry.column : 0; j < (direct ? entry.column + 1 : count); j++) {
            const double *before = direct ? replay->moving : replay->transition[entry.column * count + j];
            double *total = row[j];
            VECTORIZE()
            for (int k = 0; k < lanes; k++)
                total[k] += slope[k] * before[k];
        }
    }
    copy_where_moving(replay, replay->transition, replay->product, n * count, lanes);
}

void replay_run(const Replay *replay, bool differentiate, int lanes) {
    const ProcessModel *process = replay->window->process;
    const int n = process->ode.states, count = process->unknowns;
    memset(replay->legs, 0, (size_t)lanes * sizeof(int));
    memset(replay->steps, 0, (size_t)lanes * sizeof(int));
    if (differentiate)
        row_clear(replay->transition[0], (size_t)n * count * replay->lanes);
    for (int i = 0; differentiate && i < n; i++)
        row_fill(replay->transition[i * count + i], lanes, 1);
    const ProcessStep *step;
    for (int round = 0; (step = load_round(replay, lanes)); round++) {
        if (round > 0 && monitor_stopped(replay->monitor)) {
            row_fill(replay->inputs[0], lanes, NAN);
            return;
        }
        kernel_run(differentiate ? step->map->differentiate : step->map->evaluate, replay->inputs,
                   replay->results, lanes);
        copy_where_moving(replay, replay->inputs, replay->results, n, lanes);
        if (differentiate)
            chain(replay, step->map, round == 0, lanes);
    }
}
