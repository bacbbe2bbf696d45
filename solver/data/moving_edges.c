#include "data/moving_edges.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "data/logged_delays.h"

MovingEdges *moving_edges_create(Arena *arena, const Records *records, const Model *model,
                                 const Binding *binding, const int *fitted, int lanes) {
    const System *system = records->system;
    const int n = system->spec.state_count, parameters = binding->shape.variables - n;
    bool moves = false;
    for (int i = 0; i < parameters; i++)
        moves |= delays_use_parameter(&system->delays, fitted[i]);
    if (!moves)
        return NULL;
    Binding values = *binding;
    values.shape.order = 0;
    const MovingEdges edges = {records,
                               model_settings(arena, model, system),
                               fitted,
                               parameters,
                               NEW(arena, double, (size_t)system->delays.count *parameters),
                               binding_dynamics(&values, NULL, 0),
                               rows_create(arena, n, lanes),
                               rows_create(arena, n, lanes),
                               RESERVE(arena, double, lanes),
                               RESERVE(arena, double, (size_t)lanes *n *parameters),
                               NEW(arena, bool, lanes)};
    return COPY(arena, MovingEdges, &edges, 1);
}

/* A dead time is a short formula, and mostly the parameter itself, so differences serve. */
static void find_slopes(const MovingEdges *edges, int parameter) {
    const Delays *delays = &edges->records->system->delays;
    double *setting = &edges->settings[edges->fitted[parameter]], above[MAX_DELAYS], below[MAX_DELAYS];
    const double value = *setting, change = value != 0 ? 1e-6 * fabs(value) : 1e-9;
    *setting = value + change;
    delays_evaluate(delays, edges->settings, above);
    *setting = value - change;
    delays_evaluate(delays, edges->settings, below);
    *setting = value;
    for (int i = 0; i < delays->count; i++)
        edges->slopes[i * edges->parameters + parameter] = given_or((above[i] - below[i]) / (2 * change), 0);
}

bool moving_edges_set(const MovingEdges *edges, const double *parameters) {
    const Delays *delays = &edges->records->system->delays;
    for (int i = 0; i < edges->parameters; i++)
        edges->settings[edges->fitted[i]] = parameters[i];
    double times[MAX_DELAYS];
    delays_evaluate(delays, edges->settings, times);
    if (!delays_check_times(delays, times, false, &(Error){0}))
        return false;
    row_copy(edges->records->delays->times, times, (size_t)delays->count);
    for (int i = 0; i < edges->parameters; i++)
        if (delays_use_parameter(delays, edges->fitted[i]))
            find_slopes(edges, i);
    return true;
}

static void add_jump(const MovingEdges *edges, int delay, int lane) {
    const int n = edges->field->outputs, count = edges->parameters;
    double *jump = edges->jumps + (size_t)lane * n * count;
    if (!edges->jumped[lane])
        row_clear(jump, (size_t)n * count);
    edges->jumped[lane] = true;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < count; j++)
            jump[i * count + j] +=
                (edges->before[i][lane] - edges->after[i][lane]) * edges->slopes[delay * count + j];
}

void moving_edges_differentiate(const MovingEdges *edges, Rows inputs, const WindowPoint *points, int count) {
    const LoggedDelays *delays = edges->records->delays;
    const int lanes = round_up(count, LANE_BLOCK);
    for (int k = 0; k < count; k++)
        edges->jumped[k] = false;
    kernel_run(edges->field->evaluate, inputs, edges->after, lanes);
    for (int i = 0; i < delays->count; i++) {
        double *row = inputs[edges->field->shape.variables + delays->first_forcing + i];
        row_copy(edges->saved, row, (size_t)count);
        for (int k = 0; k < count; k++)
            row[k] = logged_delay_before(edges->records, i, points[k].row, points[k].time);
        kernel_run(edges->field->evaluate, inputs, edges->before, lanes);
        for (int k = 0; k < count; k++)
            if (row[k] != edges->saved[k])
                add_jump(edges, i, k);
        row_copy(row, edges->saved, (size_t)count);
    }
}
