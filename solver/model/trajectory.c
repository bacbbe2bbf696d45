#include "model/trajectory.h"

#include <string.h>

#include "base/numbers.h"
#include "model/binding.h"

Trajectory trajectory_create(Arena *arena, const Scenario *scenario, double horizon) {
    const int nodes = scenario->steps + 1;
    const Trajectory trajectory = {
        .nodes = nodes,
        .time = RESERVE(arena, double, nodes),
        .states = NEW(arena, double, (size_t)nodes * scenario->system->spec.state_count)};
    for (int k = 0; k < nodes; k++)
        trajectory.time[k] = scenario_time(scenario, k, horizon);
    return trajectory;
}

struct Readout {
    const Scenario *scenario;
    const Map *map;      /* its inputs are the system's symbols */
    Rows inputs, values; /* for one tile */
};

Readout *readout_create(Arena *arena, const Scenario *scenario, const Monitor *monitor,
                        Trajectory *trajectory) {
    const System *system = scenario->system;
    const int count = system->spec.output_count;
    trajectory->outputs = NEW(arena, double, (size_t)count * trajectory->nodes);
    Readout *readout = NEW(arena, Readout, 1);
    if (count == 0)
        return readout;
    Binding binding = binding_create(arena, system, scenario->model, 0, monitor);
    for (int i = system->first_control; i < system->symbol_count; i++)
        binding.symbols[i] = binding_add_data(&binding);
    *readout = (Readout){scenario, binding_compile(&binding, system->outputs, count),
                         rows_create(arena, system->symbol_count, TILE), rows_create(arena, count, TILE)};
    return readout;
}

static Signal symbol_signal(const Scenario *scenario, const Signal *controls, const Trajectory *trajectory,
                            int symbol) {
    const System *system = scenario->system;
    if (symbol < system->first_control)
        return (Signal){trajectory->states + (size_t)symbol * trajectory->nodes, .count = trajectory->nodes};
    if (symbol < system->first_setting)
        return controls[symbol - system->first_control];
    return symbol < system->time_symbol ? scenario->settings[symbol - system->first_setting]
                                        : (Signal){trajectory->time, .count = trajectory->nodes};
}

/* Puts in what a plan's own controls bring to its delays. */
static void read_delays(const Readout *readout, const Signal *controls, int first, int count) {
    const System *system = readout->scenario->system;
    const Rows settings = readout->inputs + system->first_setting;
    for (const Delay *delay = system->delays.items; delay < system->delays.items + system->delays.count;
         delay++)
        for (int k = 0; delay->control != NOT_DELAYED && k < count; k++)
            if (settings[delay->lag][k] != LAG_KNOWN)
                settings[delay->value][k] =
                    signal_at(controls[delay->control], max_int(first + k - (int)settings[delay->lag][k], 0));
}

static void add_offsets(const Readout *readout, const double *offsets, int lanes) {
    const System *system = readout->scenario->system;
    for (int k = 0; k < lanes; k++) {
        for (int i = 0; i < system->spec.control_count; i++)
            readout->inputs[system->first_control + i][k] += given_or(offsets[i], 0);
        for (const Delay *delay = system->delays.items; delay < system->delays.items + system->delays.count;
             delay++)
            if (delay->control != NOT_DELAYED)
                readout->inputs[system->first_setting + delay->value][k] +=
                    given_or(offsets[delay->control], 0);
    }
}

void readout_run(const Readout *readout, const Signal *controls, const double *offsets,
                 const Trajectory *trajectory) {
    for (int first = 0; readout->map && first < trajectory->nodes; first += TILE) {
        const int count = min_int(TILE, trajectory->nodes - first), lanes = round_up(count, LANE_BLOCK);
        for (int i = 0; i < readout->map->shape.inputs; i++) {
            const Signal signal = symbol_signal(readout->scenario, controls, trajectory, i);
            for (int k = 0; k < lanes; k++)
                readout->inputs[i][k] = signal_sample(
                    signal, first + k, trajectory->time[min_int(first + k, trajectory->nodes - 1)]);
        }
        read_delays(readout, controls, first, count);
        if (offsets)
            add_offsets(readout, offsets, lanes);
        kernel_run(readout->map->evaluate, readout->inputs, readout->values, lanes);
        for (int i = 0; i < readout->map->outputs; i++)
            memcpy(trajectory->outputs + (size_t)i * trajectory->nodes + first, readout->values[i],
                   (size_t)count * sizeof(double));
    }
}

void trajectory_add_outputs(Arena *arena, const Scenario *scenario, const Signal *controls,
                            const Monitor *monitor, Trajectory *trajectory) {
    readout_run(readout_create(arena, scenario, monitor, trajectory), controls, NULL, trajectory);
}

/* As a plan counts them; see transcribe/move_penalty.c. A junction has no held value, and no middle. */
static double squared_moves(const Scenario *scenario, Hold hold, const double *values, double applied) {
    double last = given_or(applied, *values), total = hold == HOLD_ZERO ? 0 : square(*values - last);
    for (int k = 0; k < scenario->steps; k++) {
        const bool junction = timeline_is_junction(scenario->timeline, k);
        const double *step = values + (size_t)k * max_int(1, (int)hold);
        if (junction && (hold == HOLD_ZERO || k + 1 == scenario->steps))
            continue;
        total += hold == HOLD_ZERO ? square(*step - last)
                 : hold == HOLD_LINEAR || junction
                     ? square(step[hold] - *step)
                     : 2 * (square(step[1] - *step) + square(step[2] - step[1]));
        last = *step;
    }
    return total;
}

double trajectory_move_cost(const Scenario *scenario, Hold hold, const double *controls) {
    const SystemSpec *spec = &scenario->system->spec;
    const size_t points = (size_t)hold_points(hold, scenario->steps);
    double cost = 0;
    for (int i = 0; i < spec->control_count; i++)
        if (spec->controls[i].move_penalty > 0)
            cost += spec->controls[i].move_penalty *
                    squared_moves(scenario, hold, controls + i * points, scenario->applied[i]);
    return cost;
}
