#include "subspace/drive.h"

#include "data/forcing.h"

/* In intervals. Times that differ by less are one, so rounded time stamps add no steps. */
static const double NEAR = 1e-3;
enum { CLASSES_PER_OCTAVE = 256, LEAST_OCTAVE = -10, CLASSES = 40 * CLASSES_PER_OCTAVE };

/* One delayed input, as time goes by. */
typedef struct {
    int row; /* the last whose value has arrived; before any has, the one before the trajectory */
    double level, slope, since, until;
    double area, moment; /* its integrals since the step began: alone, and times the time since then */
    int dead_time;
} InputCursor;

typedef struct {
    const LinearLog *log;
    Drive drive;
    int origin, end; /* the rows that inputs are read from */
    InputCursor *cursors;
    double now, step_start;
    int *compared; /* per output, the row of its last value */
    int values;
    short *classes; /* per class of length, 1 + its index; or 0 */
    int *members;   /* per length, which until the end is the sum of theirs */
    double last_length;
    int last_index;
} DriveBuilder;

static double time_of(const DriveBuilder *builder, int row) {
    const double *time = builder->log->records->time;
    return (time[row] - time[builder->origin]) / builder->log->interval;
}

static double input_of(const DriveBuilder *builder, int row, int input) {
    const LinearLog *log = builder->log;
    return (records_forcing(log->records, row)[input] - log->input_offset[input]) / log->input_scale[input];
}

static void move_cursor(DriveBuilder *builder, int input, int row) {
    InputCursor *cursor = &builder->cursors[input];
    cursor->row = row;
    cursor->since = row < builder->origin ? 0 : cursor->until;
    cursor->until = row + 1 < builder->end ? time_of(builder, row + 1) + cursor->dead_time : INFINITY;
    cursor->level = input_of(builder, max_int(row, builder->origin), input);
    const double length = cursor->until - cursor->since;
    cursor->slope = forcing_ramps(builder->log->records, input) && row + 1 < builder->end && length > NEAR
                        ? (input_of(builder, row + 1, input) - cursor->level) / length
                        : 0;
}

static void catch_up(DriveBuilder *builder) {
    for (int i = 0; i < builder->log->inputs; i++)
        while (builder->cursors[i].until <= builder->now + NEAR)
            move_cursor(builder, i, builder->cursors[i].row + 1);
}

static double value_at(const InputCursor *cursor, double time) {
    return cursor->level + cursor->slope * (time - cursor->since);
}

/* Goes on to a time, or to the first change in an input before that. */
static void advance(DriveBuilder *builder, double time) {
    double next = builder->log->discrete ? builder->now + 1 : time;
    for (int i = 0; i < builder->log->inputs; i++)
        if (builder->cursors[i].until < next - NEAR)
            next = builder->cursors[i].until;
    const double length = next - builder->now, middle = builder->now + length / 2;
    for (InputCursor *cursor = builder->cursors; cursor < builder->cursors + builder->log->inputs; cursor++) {
        const double area = value_at(cursor, middle) * length;
        cursor->area += area;
        cursor->moment +=
            area * (middle - builder->step_start) + cursor->slope * length * square(length) / 12;
    }
    builder->now = next;
    catch_up(builder);
}

static int length_index(DriveBuilder *builder, double length) {
    if (fabs(length - builder->last_length) > 1e-6 * length) {
        short *class = &builder->classes[clamp_to_int(
            (log2(length) - LEAST_OCTAVE) * CLASSES_PER_OCTAVE + 0.5, 0, CLASSES - 1)];
        if (*class == 0)
            *class = (short)++builder->drive.length_count;
        builder->last_length = length;
        builder->last_index = *class - 1;
    }
    builder->drive.lengths[builder->last_index] += length;
    builder->members[builder->last_index]++;
    return builder->last_index;
}

/* Each input becomes the line with the same area and moment: itself, unless the step has passed over rows. */
static void end_step(DriveBuilder *builder, int row, bool starts_stretch) {
    const LinearLog *log = builder->log;
    Drive *drive = &builder->drive;
    const double length = greater(builder->now - builder->step_start, NEAR * NEAR);
    struct InputLine *lines = drive->lines + (size_t)drive->count * drive->width;
    for (int i = 0; i < log->inputs; i++) {
        InputCursor *cursor = &builder->cursors[i];
        const double slope = 12 * (cursor->moment - cursor->area * length / 2) / (length * square(length));
        lines[i] = (struct InputLine){cursor->area / length - slope * length / 2, slope,
                                      value_at(cursor, builder->now)};
        cursor->area = cursor->moment = 0;
    }
    lines[log->inputs] = (struct InputLine){1, 0, 1};
    double *outputs = drive->outputs + (size_t)drive->count * log->outputs;
    for (int i = 0; i < log->outputs; i++) {
        outputs[i] = row == BETWEEN_ROWS ? NAN : linear_log_output(log, row, i);
        builder->values += !isnan(outputs[i]);
        builder->compared[i] = isnan(outputs[i]) ? builder->compared[i] : row;
    }
    drive->steps[drive->count++] =
        (DriveStep){starts_stretch ? STRETCH_START : length_index(builder, length), row};
    builder->step_start = builder->now;
}

/* Whether a thinned run stops at a row: for an output that is due, or to keep its steps short. */
static bool stops_at(const DriveBuilder *builder, int row) {
    const int stride = builder->drive.excerpt->stride;
    bool stops = stride == 1 || builder->now - builder->step_start > 2 * stride;
    for (int i = 0; !stops && i < builder->log->outputs; i++)
        stops =
            row - builder->compared[i] >= stride && !isnan(records_measured(builder->log->records, row)[i]);
    return stops;
}

static void begin_stretch(DriveBuilder *builder, Stretch stretch) {
    builder->origin = stretch.origin;
    builder->end = stretch.end;
    builder->now = builder->step_start = time_of(builder, stretch.first);
    for (int i = 0; i < builder->log->inputs; i++) {
        InputCursor *cursor = &builder->cursors[i];
        int row = stretch.first;
        while (row >= stretch.origin && time_of(builder, row) + cursor->dead_time > builder->now + NEAR)
            row--;
        cursor->until = time_of(builder, max_int(row, stretch.origin)) + cursor->dead_time;
        cursor->area = cursor->moment = 0;
        move_cursor(builder, i, row);
    }
    for (int i = 0; i < builder->log->outputs; i++)
        builder->compared[i] = stretch.first - builder->drive.excerpt->stride;
    end_step(builder, stretch.first, true);
}

static void add_stretch(DriveBuilder *builder, Stretch stretch) {
    begin_stretch(builder, stretch);
    const int stride = builder->drive.excerpt->stride;
    for (int row = stretch.first + 1; row < stretch.end; row++) {
        const double time = time_of(builder, row);
        const bool exact = stride == 1 || time - builder->now > stride;
        if (exact && builder->now > builder->step_start)
            end_step(builder, BETWEEN_ROWS, false);
        while (builder->now < time) {
            advance(builder, time);
            if (exact && builder->now < time)
                end_step(builder, BETWEEN_ROWS, false);
        }
        if (exact || stops_at(builder, row))
            end_step(builder, row, false);
    }
}

/* A delayed input may change once between each two rows, on the whole. */
static size_t most_steps(const Excerpt *excerpt, const int *dead_times) {
    const double *time = excerpt->log->records->time;
    size_t steps = 0;
    for (const Stretch *stretch = excerpt->stretches; stretch < excerpt->stretches + excerpt->count;
         stretch++) {
        steps += (size_t)(stretch->end - stretch->first) * (excerpt->stride > 1 ? 2 : 1);
        if (excerpt->log->discrete)
            steps += (size_t)(time[stretch->end - 1] - time[stretch->first]) + 1;
        for (int i = 0; i < excerpt->log->inputs; i++) {
            const double earliest = time[stretch->first] - dead_times[i] * excerpt->log->interval;
            int row = stretch->first;
            while (row > stretch->origin && time[row] > earliest)
                row--;
            steps += dead_times[i] > 0 ? (size_t)(stretch->end - row) : 0;
        }
    }
    return steps;
}

Drive drive_create(Arena *arena, const Excerpt *excerpt, const int *dead_times) {
    const LinearLog *log = excerpt->log;
    const size_t steps = most_steps(excerpt, dead_times), width = (size_t)log->inputs + 1;
    const size_t lengths = steps < CLASSES ? steps : CLASSES;
    DriveBuilder builder = {.log = log,
                            .drive = {.excerpt = excerpt,
                                      .steps = RESERVE(arena, DriveStep, steps),
                                      .lines = RESERVE(arena, struct InputLine, (steps * width)),
                                      .width = (int)width,
                                      .outputs = RESERVE(arena, double, (steps * log->outputs)),
                                      .value_ends = NEW(arena, int, excerpt->count),
                                      .lengths = NEW(arena, double, lengths)},
                            .members = NEW(arena, int, lengths),
                            .cursors = NEW(arena, InputCursor, log->inputs),
                            .compared = NEW(arena, int, log->outputs),
                            .classes = NEW(arena, short, CLASSES)};
    for (int i = 0; i < log->inputs; i++)
        builder.cursors[i].dead_time = dead_times[i];
    for (int i = 0; i < excerpt->count; i++) {
        add_stretch(&builder, excerpt->stretches[i]);
        builder.drive.value_ends[i] = builder.values;
    }
    for (int i = 0; i < builder.drive.length_count; i++)
        builder.drive.lengths[i] /= builder.members[i];
    return builder.drive;
}
