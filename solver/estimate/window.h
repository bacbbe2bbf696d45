/* The latest steps that a moving horizon looks back on, and the arrival cost that stands for all before them.
 */
#pragma once

#include "filter/belief.h"
#include "filter/process_model.h"

/* One step, as a view of the window's numbers. */
typedef struct {
    /* The way to it from the step before: unknowns = legs(those before) + root * noise. The first has no
     * legs, and its root is the arrival's. */
    double *leg_count, *legs;
    double *root; /* of the covariance of what the process noise adds */

    double *measured;    /* per channel, or NAN */
    double *sensor_data; /* see process_sensor_data() */
    double *lower, *upper;

    double *unknowns, *noise; /* the latest solution */
} WindowStep;

typedef struct {
    const ProcessModel *process;
    int length;    /* the most intervals; it has a step more, and room for another */
    int most_legs; /* to a step */
    int channels, step_numbers;
    int first, count; /* in the ring */
    WindowStep *ring;
    Belief arrival; /* in the first step's unknowns, before its measurements */
} Window;

/* Of a window of that length. */
double window_bytes(const System *system, int unknowns, int length);
Window window_create(Arena *arena, const ProcessModel *process, int length);

/* The oldest is 0. */
static inline const WindowStep *window_step(const Window *window, int index) {
    return &window->ring[(window->first + index) % (window->length + 2)];
}

static inline const WindowStep *window_latest(const Window *window) {
    return window_step(window, window->count - 1);
}

/* Adds a step with nothing measured and no bounds, and returns it. Its legs are left as they are. */
const WindowStep *window_add(Window *window, const double *unknowns, double time);
void window_drop_oldest(Window *window);

int window_saved_count(const Window *window);
void window_save(const Window *window, double *numbers);
/* False, with nothing changed, unless the numbers are a window's. */
bool window_restore(Window *window, const double *numbers);
