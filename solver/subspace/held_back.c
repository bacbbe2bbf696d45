#include "subspace/held_back.h"

#include "data/moments.h"

/* Fewer say too little to choose by; a round choice. */
enum { LEAST_HELD_VALUES = 30 };

static Drive without_tails(Arena *arena, const Drive *drive) {
    const int outputs = drive->excerpt->log->outputs;
    Drive head = *drive;
    head.outputs = COPY(arena, double, drive->outputs, (size_t)drive->count *outputs);
    head.value_ends = NEW(arena, int, drive->excerpt->count);
    for (int k = 0, index = -1, values = 0; k < drive->count; k++) {
        index += drive->steps[k].length == STRETCH_START;
        const Stretch stretch = drive->excerpt->stretches[index];
        const bool held = drive->steps[k].row >= stretch.end - (stretch.end - stretch.first) / 3;
        for (double *value = head.outputs + (size_t)k * outputs;
             value < head.outputs + (size_t)(k + 1) * outputs; value++) {
            *value = held ? NAN : *value;
            values += !isnan(*value);
        }
        head.value_ends[index] = values;
    }
    return head;
}

double held_back_error(Arena *arena, const Excerpt *excerpt, const ModalModel *model,
                       const OutputWeight *weights, RefineLimits limits, const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    const int outputs = excerpt->log->outputs;
    const Drive drive = drive_create(arena, excerpt, model->dead_times), head = without_tails(arena, &drive);
    double error = INFINITY;
    if (drive_value_count(&drive) - drive_value_count(&head) >= LEAST_HELD_VALUES) {
        ModalModel copy = modal_copy(arena, model, excerpt->count);
        modal_refine(arena, modal_run_create(arena, &head, &copy), weights, limits, monitor);
        double *errors = RESERVE(arena, double, ((size_t)drive.count * outputs));
        modal_run_errors(modal_run_create(arena, &drive, &copy), errors, NULL);
        error = 0;
        for (int i = 0; i < outputs; i++) {
            Moments squares = {0};
            for (size_t at = (size_t)i; at < (size_t)drive.count * outputs; at += outputs)
                if (isnan(head.outputs[at]))
                    moments_add(&squares, square(errors[at]));
            error += sqrt(squares.mean) / outputs;
        }
    }
    arena_rewind(arena, mark);
    return error;
}
