#include "model/trajectory.h"

#include <string.h>

#include "base/numbers.h"
#include "model/binding.h"

Trajectory trajectory_create(Arena *arena, const System *system, int steps, double horizon) {
    const Trajectory trajectory = {.nodes = steps + 1,
                                   .time = NEW(arena, double, steps + 1),
                                   .states =
                                       NEW(arena, double, (size_t)system->spec.state_count *(steps + 1))};
    for (int k = 0; k <= steps; k++)
        trajectory.time[k] = k < steps ? horizon * k / steps : horizon;
    return trajectory;
}

void trajectory_add_outputs(Arena *arena, const Scenario *scenario, const Signal *controls,
                            Trajectory *trajectory) {
    const System *system = scenario->system;
    const int count = system->spec.output_count, lanes = round_up(trajectory->nodes, LANE_BLOCK);
    const size_t nodes = (size_t)trajectory->nodes;
    trajectory->outputs = NEW(arena, double, count *nodes);
    if (count == 0)
        return;

    const ArenaMark mark = arena_mark(arena);
    Binding binding = binding_create(arena, system, scenario->model, 0);
    double **inputs = NEW(arena, double *, system->symbol_count);
    for (int i = 0; i <= system->first_setting; i++) {
        const bool state = i < system->first_control, time = i == system->first_setting;
        const double *series = state ? trajectory->states + i * nodes : trajectory->time;
        inputs[i] = RESERVE(arena, double, lanes);
        signal_to_row(state || time ? (Signal){series, trajectory->nodes}
                                    : controls[i - system->first_control],
                      inputs[i], lanes);
        if (!state)
            binding.symbols[time ? system->time_symbol : i] = binding_add_data(&binding);
    }
    binding_add_settings(&binding, scenario, lanes, inputs + binding.shape.inputs);

    Rows values = rows_create(arena, count, lanes);
    kernel_run(binding_compile(&binding, system->outputs, count)->evaluate, inputs, values, lanes);
    for (int i = 0; i < count; i++)
        memcpy(trajectory->outputs + i * nodes, values[i], nodes * sizeof(double));
    arena_rewind(arena, mark);
}
