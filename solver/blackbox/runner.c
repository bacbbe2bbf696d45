#include "blackbox/runner.h"

#include "base/rows.h"

Runner runner_create(Arena *arena, const PackedShape *shape, const StepLog *log, int substeps,
                     bool in_weights, const Monitor *monitor) {
    const size_t n = (size_t)shape->states, features = (size_t)shape->features;
    const int shared = in_weights ? shape->weights : 0;
    /* Whole vectors are written at the end of each row of the readout, so there is room after the last. */
    const int stride = round_up(shared + max_int(shape->states, LANE_BLOCK), 2 * LANE_BLOCK);
    const Runner runner = {.shape = shape,
                           .log = log,
                           .substeps = shape->discrete ? 1 : substeps,
                           .monitor = monitor,
                           .shared = shared,
                           .features = NEW(arena, double, (RUNNER_STAGES * features)),
                           .slopes = NEW(arena, double, (RUNNER_STAGES * features)),
                           .deltas = NEW(arena, double, (RUNNER_STAGES * features)),
                           .adjoints = NEW(arena, double, (RUNNER_STAGES * n)),
                           .weights = NEW(arena, double, shape->weights + LANE_BLOCK),
                           .state = NEW(arena, double, n),
                           .rates = NEW(arena, double, n),
                           .sum = NEW(arena, double, n),
                           .pulled = NEW(arena, double, n),
                           .transition = NEW(arena, double, n),
                           .stride = stride,
                           .sensitivity = NEW(arena, double, (n * stride)),
                           .spare = NEW(arena, double, (n * stride)),
                           .row = NEW(arena, double, stride)};
    for (size_t stage = 0; stage < RUNNER_STAGES; stage++) {
        double *values = runner.features + stage * features;
        values[shape->z_at + packed_width(shape)] = 1;
        for (int i = 1; i < shape->depth; i++)
            values[shape->layers[i].input_at + shape->layers[i].inputs] = 1;
    }
    return runner;
}

void runner_set_weights(const Runner *runner, const double *weights) {
    row_copy(runner->weights, weights, (size_t)runner->shape->weights);
}
