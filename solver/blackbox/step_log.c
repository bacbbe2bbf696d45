#include "blackbox/step_log.h"

#include "base/rows.h"
#include "data/forcing.h"
#include "data/window_grid.h"

static void write_step(const Records *records, LogScaling scaling, WindowPoint point, double *step) {
    step[0] = point.duration;
    for (int i = 0; i < scaling.inputs; i++) {
        const Line line = forcing_line(records, scaling.columns[i], point.row, point.time);
        step[1 + i] = (line.value - scaling.input_offset[i]) / scaling.input_scale[i];
        step[1 + scaling.inputs + i] = line.slope * point.duration / scaling.input_scale[i];
    }
}

StepLog step_log_create(Arena *arena, const Records *records, LogScaling scaling) {
    const Windows whole = windows_whole(records);
    const int outputs = records->channel_count;
    StepLog log = {.rows = records->rows,
                   .inputs = scaling.inputs,
                   .outputs = outputs,
                   .runs = records->runs,
                   .run_count = records->run_count,
                   .measured = RESERVE(arena, double, (size_t)records->rows *outputs),
                   .first_steps = RESERVE(arena, int, records->rows + 1),
                   .sparsity = max_int(1, records->rows / max_int(1, windows_measured_rows(records))),
                   .discrete = records->system->spec.discrete,
                   .interval = window_grid_mean_interval(records)};
    const size_t size = (size_t)step_log_step_size(&log);
    log.steps = RESERVE(arena, double, (window_grid_steps(records, whole, 1) + whole.count) * (double)size);
    const ArenaMark mark = arena_mark(arena);
    const WindowGrid grid = window_grid_create(arena, records, whole, 1);
    for (int at = 0; at < grid.count; at++) {
        if (grid.points[at].on_row)
            log.first_steps[grid.points[at].row] = at;
        write_step(records, scaling, grid.points[at], log.steps + at * size);
    }
    log.first_steps[log.rows] = grid.count;
    arena_rewind(arena, mark);
    log.noise = NEW(arena, double, outputs);
    for (int i = 0; i < outputs; i++)
        log.noise[i] = records->channels[i].noise / scaling.output_scale[i];
    for (int row = 0; row < log.rows; row++)
        for (int i = 0; i < outputs; i++)
            step_log_measured(&log, row)[i] =
                (records_measured(records, row)[i] - scaling.output_offset[i]) / scaling.output_scale[i];
    return log;
}

/* An empty log like another, with room for some of its stretches and `whole` copies of it. */
static StepLog create_room(Arena *arena, const StepLog *log, Windows stretches, size_t whole) {
    size_t rows = whole * log->rows, steps = whole * log->first_steps[log->rows];
    for (const Span *stretch = stretches.items; stretch < stretches.items + stretches.count; stretch++) {
        rows += (size_t)(stretch->end - stretch->first);
        steps += (size_t)(log->first_steps[stretch->end] - log->first_steps[stretch->first]);
    }
    StepLog room = *log;
    room.rows = room.run_count = 0;
    room.runs = RESERVE(arena, Span, (whole * log->run_count + stretches.count));
    room.measured = RESERVE(arena, double, (rows * log->outputs));
    room.first_steps = NEW(arena, int, rows + 1);
    room.steps = RESERVE(arena, double, (steps * step_log_step_size(log)));
    return room;
}

/* Adds a run that is some stretches, one after the other. */
static void append_run(StepLog *to, const StepLog *from, const Span *stretches, int count) {
    const size_t size = (size_t)step_log_step_size(from);
    const int first = to->rows;
    for (const Span *rows = stretches; rows < stretches + count; rows++) {
        row_copy(to->steps + to->first_steps[to->rows] * size, step_log_steps(from, rows->first),
                 (from->first_steps[rows->end] - from->first_steps[rows->first]) * size);
        row_copy(step_log_measured(to, to->rows), step_log_measured(from, rows->first),
                 (size_t)(rows->end - rows->first) * from->outputs);
        for (int row = rows->first; row < rows->end; row++, to->rows++)
            to->first_steps[to->rows + 1] =
                to->first_steps[to->rows] + from->first_steps[row + 1] - from->first_steps[row];
    }
    to->runs[to->run_count++] = (Span){first, to->rows};
}

StepLog step_log_excerpt(Arena *arena, const StepLog *log, Windows stretches) {
    StepLog excerpt = create_room(arena, log, stretches, 0);
    for (int i = 0; i < stretches.count; i++)
        append_run(&excerpt, log, &stretches.items[i], 1);
    return excerpt;
}

StepLog step_log_extend(Arena *arena, const StepLog *log, Windows stretches, int parts) {
    StepLog all = create_room(arena, log, stretches, 1);
    for (int i = 0; i < log->run_count; i++)
        append_run(&all, log, &log->runs[i], 1);
    for (int i = 0; i < stretches.count; i += parts)
        append_run(&all, log, &stretches.items[i], parts);
    return all;
}

void step_log_amplify(const StepLog *log, Span rows, double gain) {
    const size_t size = (size_t)step_log_step_size(log);
    for (size_t step = (size_t)log->first_steps[rows.first]; step < (size_t)log->first_steps[rows.end];
         step++)
        for (size_t i = 1; i < size; i++)
            log->steps[step * size + i] *= gain;
}
