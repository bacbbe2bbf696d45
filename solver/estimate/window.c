#include "estimate/window.h"

#include "base/names.h"
#include "base/numbers.h"

/* A step has a leg, and another for each change of a control or series within it. A dead time brings one. */
enum { SPARE_LEGS = 12, VECTORS = 4 };

static int most_legs(const System *system) {
    return SPARE_LEGS + system->delays.count;
}

double window_bytes(const System *system, int unknowns, int length) {
    const double leg = LEG_DATA + 2.0 * system->symbol_count + 3;
    return sizeof(double) * (length + 2.0) *
           ((most_legs(system) + 1) * leg + unknowns * (unknowns + VECTORS + 1.0) +
            system->spec.output_count);
}

static WindowStep create_step(Arena *arena, Window *window) {
    const int count = window->process->unknowns;
    WindowStep step;
    const struct {
        double **place;
        int size;
    } parts[] = {{&step.leg_count, 1},
                 {&step.legs, window->most_legs * process_leg_numbers(window->process)},
                 {&step.root, count * count},
                 {&step.measured, window->channels},
                 {&step.sensor_data, process_data_count(window->process)},
                 {&step.lower, count},
                 {&step.upper, count},
                 {&step.unknowns, count},
                 {&step.noise, count}};
    window->step_numbers = 0;
    for (int i = 0; i < COUNT_OF(parts); i++)
        window->step_numbers += parts[i].size;
    double *next = NEW(arena, double, window->step_numbers);
    for (int i = 0; i < COUNT_OF(parts); next += parts[i++].size)
        *parts[i].place = next;
    return step;
}

Window window_create(Arena *arena, const ProcessModel *process, int length) {
    const SystemSpec *spec = &process->system->spec;
    Window window = {process,
                     length,
                     most_legs(process->system),
                     spec->state_count + spec->output_count,
                     .ring = NEW(arena, WindowStep, length + 2),
                     .arrival = belief_create(arena, process->unknowns)};
    for (int i = 0; i < length + 2; i++)
        window.ring[i] = create_step(arena, &window);
    return window;
}

const WindowStep *window_add(Window *window, const double *unknowns, double time) {
    const int count = window->process->unknowns;
    const WindowStep *step = window_step(window, window->count++);
    row_fill(step->measured, window->channels, NAN);
    process_sensor_data(window->process, unknowns, time, step->sensor_data);
    for (int i = 0; i < count; i++) {
        step->lower[i] = -INFINITY;
        step->upper[i] = INFINITY;
        step->unknowns[i] = unknowns[i];
        step->noise[i] = 0;
    }
    return step;
}

void window_drop_oldest(Window *window) {
    window->first = (window->first + 1) % (window->length + 2);
    window->count--;
}

/* The count of steps, the arrival, and then the steps. */
static int first_saved_step(const Window *window) {
    return 1 + belief_numbers(window->arrival.count);
}

int window_saved_count(const Window *window) {
    return first_saved_step(window) + (window->length + 1) * window->step_numbers;
}

void window_save(const Window *window, double *numbers) {
    const size_t size = (size_t)window->step_numbers;
    double *steps = numbers + first_saved_step(window);
    numbers[0] = window->count;
    belief_copy(belief_at(numbers + 1, window->arrival.count), window->arrival);
    for (int k = 0; k < window->count; k++)
        row_copy(steps + k * size, window_step(window, k)->leg_count, size);
    row_clear(steps + window->count * size, (window->length + 1 - window->count) * size);
}

static bool is_count(double value, int most) {
    return value >= 0 && value <= most && value == rint(value);
}

bool window_restore(Window *window, const double *numbers) {
    const size_t size = (size_t)window->step_numbers;
    const double *steps = numbers + first_saved_step(window);
    if (!is_count(numbers[0], window->length + 1))
        return false;
    const int count = (int)numbers[0];
    for (int k = 0; k < count; k++)
        if (!is_count(steps[k * size], window->most_legs))
            return false;
    window->count = count;
    belief_copy(window->arrival, belief_at((double *)numbers + 1, window->arrival.count));
    for (int k = 0; k < count; k++)
        row_copy(window_step(window, k)->leg_count, steps + k * size, size);
    return true;
}
