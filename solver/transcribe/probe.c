#include "transcribe/probe.h"

#include "base/capacity.h"

Probe probe_create(Arena *arena, const Shooting *shooting, const Map *map) {
    const Probe probe = {shooting, map, rows_create(arena, map_derivative_inputs(map), LANE_BLOCK),
                         rows_create(arena, map_derivative_outputs(map), LANE_BLOCK), NULL};
    if (map->shape.order == 2)
        row_fill(probe.inputs[map_derivative_inputs(map) - 1], LANE_BLOCK, 1);
    return probe;
}

void probe_load(const Probe *probe, int node, const double *point) {
    const int inputs = probe->map->shape.inputs, first_data = probe->map->shape.variables;
    for (int i = 0; i < first_data; i++)
        row_fill(probe->inputs[i], LANE_BLOCK, point[i]);
    for (int i = 0; first_data + i < inputs; i++)
        row_fill(probe->inputs[first_data + i], LANE_BLOCK,
                 probe->shooting->data.items[probe->piece ? probe->piece->data[i] : i][node]);
}

void probe_advance(const Probe *probe, int node, double *point, int count) {
    probe_load(probe, node, point);
    kernel_run(probe->map->evaluate, probe->inputs, probe->outputs, LANE_BLOCK);
    for (int i = 0; i < count; i++)
        point[i] = probe_output(probe, i);
}

void probe_run(const Probe *step, Feedback *feedback, void *context, double *w) {
    const Program *program = step->shooting->program;
    const int n = program->states, rows = n + program->controls;
    double point[MAX_STATES + MAX_CONTROLS] = {0};
    for (int k = 0; k < program->stages; k++) {
        for (int i = 0; i < rows; i++)
            point[i] = program_row(program, w, i)[k];
        if (feedback)
            feedback(context, k, point);
        probe_advance(step, k, point, n);
        for (int i = 0; i < rows; i++)
            program_row(program, w, i)[k + (i < n)] = point[i];
    }
}
