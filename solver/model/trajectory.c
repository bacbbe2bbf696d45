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

void readout_run(const Readout *readout, const Signal *controls, const Trajectory *trajectory) {
    for (int first = 0; readout->map && first < trajectory->nodes; first += TILE) {
        const int count = min_int(TILE, trajectory->nodes - first), lanes = round_up(count, LANE_BLOCK);
        for (int i = 0; i < readout->map->shape.inputs; i++) {
            const Signal signal = symbol_signal(readout->scenario, controls, trajectory, i);
            for (int k = 0; k < lanes; k++)
                readout->inputs[i][k] = signal_sample(
                    signal, first + k, trajectory->time[min_int(first + k, trajectory->nodes - 1)]);
        }
        read_delays(readout, controls, first, count);
        kernel_run(readout->map->evaluate, readout->inputs, readout->values, lanes);
        for (int i = 0; i < readout->map->outputs; i++)
            memcpy(trajectory->outputs + (size_t)i * trajectory->nodes + first, readout->values[i],
                   (size_t)count * sizeof(double));
    }
}

void trajectory_add_outputs(Arena *arena, const Scenario *scenario, const Signal *controls,
                            const Monitor *monitor, Trajectory *trajectory) {
    readout_run(readout_create(arena, scenario, monitor, trajectory), controls, trajectory);
}
