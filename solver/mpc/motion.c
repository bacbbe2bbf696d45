#include "mpc/motion.h"

#include <string.h>

#include "base/numbers.h"
#include "integrate/runge_kutta.h"
#include "model/binding.h"

/* The maps' inputs are the unknowns, the controls, the time, every setting, and the duration. */
Motion motion_create(Arena *arena, const Scenario *scenario, const double *disturbances, int substeps,
                     const Forecast *forecast, const History *history, const Monitor *monitor) {
    const System *system = scenario->system;
    const int n = system->spec.state_count;
    Motion motion = {system,
                     forecast,
                     history,
                     n,
                     NEW(arena, int, n + system->setting_count),
                     .period = scenario->horizon.min / scenario->steps};
    Binding binding = binding_create(arena, system, scenario->model, 1, monitor);
    for (int i = 0; disturbances && i < n + system->setting_count; i++)
        if (disturbances[i] != 0) {
            motion.disturbed[motion.unknowns++ - n] = i;
            binding_add_variable(&binding);
        }
    for (int i = system->first_control; i < system->first_setting; i++)
        binding.symbols[i] = binding_add_data(&binding);
    const int clock = binding.shape.inputs;
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    for (int i = system->first_setting; i < system->time_symbol; i++)
        binding.symbols[i] = binding_add_data(&binding);
    for (int unknown = n; unknown < motion.unknowns; unknown++) {
        const int i = motion.disturbed[unknown - n];
        *(i < n ? &binding.offsets[i] : &binding.symbols[system->first_setting + i - n]) =
            graph_input(binding.graph, unknown);
    }

    const Ode ode = {binding_dynamics(&binding, NULL, 0), n, clock};
    motion.step = system->spec.discrete ? ode.field : runge_kutta_map(arena, ode, &RK4, substeps, NAN);
    motion.sensors = binding_compile(&binding, system->outputs, system->spec.output_count);
    motion.inputs = rows_create(arena, binding.shape.inputs + 1, LANE_BLOCK);
    motion.results = rows_create(
        arena, max_int(map_derivative_outputs(motion.step), map_derivative_outputs(motion.sensors)),
        LANE_BLOCK);
    motion.product = NEW(arena, double, n *motion.unknowns);
    return motion;
}

static void load(const Motion *motion, const double *unknowns, const double *controls, double time,
                 double duration) {
    Rows row = motion->inputs;
    for (int i = 0; i < motion->unknowns; i++)
        row_fill(*row++, LANE_BLOCK, unknowns[i]);
    for (int i = 0; i < motion->system->spec.control_count; i++)
        row_fill(*row++, LANE_BLOCK, controls[i]);
    row_fill(*row++, LANE_BLOCK, time);
    for (int i = 0; i < motion->system->setting_count; i++)
        row_fill(*row++, LANE_BLOCK, forecast_at(motion->forecast, i, time));
    row_fill(*row, LANE_BLOCK, duration);
}

/* transition = the step's Jacobian times transition, whose missing rows are those of the identity */
static void chain(const Motion *motion, double *transition) {
    const int n = motion->system->spec.state_count, count = motion->unknowns;
    const size_t bytes = (size_t)n * count * sizeof(double);
    memset(motion->product, 0, bytes);
    for (int i = 0; i < motion->step->jacobian.count; i++) {
        const Entry entry = motion->step->jacobian.items[i];
        const double value = motion->results[n + i][0];
        double *row = motion->product + entry.row * count;
        if (entry.column >= n)
            row[entry.column] += value;
        for (int j = 0; entry.column < n && j < count; j++)
            row[j] += value * transition[entry.column * count + j];
    }
    memcpy(transition, motion->product, bytes);
}

void motion_advance(const Motion *motion, double *unknowns, double from, double to, double *transition) {
    const int n = motion->system->spec.state_count;
    const bool discrete = motion->system->spec.discrete;
    for (int i = 0; transition && i < n * motion->unknowns; i++)
        transition[i] = i / motion->unknowns == i % motion->unknowns;
    const double instant = discrete ? 0.5 : 1e-6 * motion->period;
    double until = from, time = -INFINITY;
    while (until < to - instant && until > time) { /* a clock may be too large to count a period */
        time = until;
        const double *controls = history_at(motion->history, time + instant, &until);
        until = discrete ? time + 1 : lesser(until, to);
        until = until - time > motion->period + instant ? time + motion->period : until;
        load(motion, unknowns, controls, time, until - time);
        kernel_run(transition ? motion->step->differentiate : motion->step->evaluate, motion->inputs,
                   motion->results, LANE_BLOCK);
        for (int i = 0; i < n; i++)
            unknowns[i] = motion->results[i][0];
        if (transition)
            chain(motion, transition);
    }
}

void motion_sense(const Motion *motion, const double *unknowns, double time, double *outputs,
                  double *slopes) {
    const Map *sensors = motion->sensors;
    double until;
    load(motion, unknowns, history_at(motion->history, time - 1e-6 * motion->period, &until), time, 0);
    kernel_run(sensors->differentiate, motion->inputs, motion->results, LANE_BLOCK);
    memset(slopes, 0, (size_t)sensors->outputs * motion->unknowns * sizeof(double));
    for (int i = 0; i < sensors->outputs; i++)
        outputs[i] = motion->results[i][0];
    for (int i = 0; i < sensors->jacobian.count; i++)
        slopes[sensors->jacobian.items[i].row * motion->unknowns + sensors->jacobian.items[i].column] =
            motion->results[sensors->outputs + i][0];
}
