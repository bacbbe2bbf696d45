#include "mpc/process_model.h"

#include <string.h>

#include "base/numbers.h"
#include "integrate/stepper.h"
#include "model/binding.h"

/* The maps' inputs are the unknowns, the controls, the time, every setting, and the duration. */
ProcessModel process_create(Arena *arena, const Scenario *scenario, const double *disturbances, int substeps,
                            const Forecast *forecast, const History *history, const Monitor *monitor) {
    const System *system = scenario->system;
    const int n = system->spec.state_count;
    ProcessModel process = {system,
                            forecast,
                            history,
                            n,
                            NEW(arena, int, n + system->setting_count),
                            .period = scenario->horizon.min / scenario->steps};
    Binding binding = binding_create(arena, system, scenario->model, 1, monitor);
    for (int i = 0; disturbances && i < n + system->setting_count; i++)
        if (disturbances[i] != 0) {
            process.disturbed[process.unknowns++ - n] = i;
            binding_add_variable(&binding);
        }
    for (int i = system->first_control; i < system->first_setting; i++)
        binding.symbols[i] = binding_add_data(&binding);
    const int clock = binding.shape.inputs;
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    for (int i = system->first_setting; i < system->time_symbol; i++)
        binding.symbols[i] = binding_add_data(&binding);
    for (int unknown = n; unknown < process.unknowns; unknown++) {
        const int i = process.disturbed[unknown - n];
        *(i < n ? &binding.offsets[i] : &binding.symbols[system->first_setting + i - n]) =
            graph_input(binding.graph, unknown);
    }

    const Ode ode = {binding_dynamics(&binding, NULL, 0), n, clock, system->spec.discrete};
    process.step = stepper_create(arena, ode, &INTEGRATORS[INTEGRATOR_RK4], (Substep){substeps, NAN}).map;
    process.sensors = binding_compile(&binding, system->outputs, system->spec.output_count);
    process.inputs = rows_create(arena, binding.shape.inputs + 1, LANE_BLOCK);
    process.results = rows_create(
        arena, max_int(map_derivative_outputs(process.step), map_derivative_outputs(process.sensors)),
        LANE_BLOCK);
    process.product = NEW(arena, double, n *process.unknowns);
    return process;
}

static void load(const ProcessModel *process, const double *unknowns, const double *controls, double time,
                 double duration) {
    Rows row = process->inputs;
    for (int i = 0; i < process->unknowns; i++)
        row_fill(*row++, LANE_BLOCK, unknowns[i]);
    for (int i = 0; i < process->system->spec.control_count; i++)
        row_fill(*row++, LANE_BLOCK, controls[i]);
    row_fill(*row++, LANE_BLOCK, time);
    for (int i = 0; i < process->system->setting_count; i++)
        row_fill(*row++, LANE_BLOCK, forecast_at(process->forecast, i, time));
    row_fill(*row, LANE_BLOCK, duration);
}

/* transition = the step's Jacobian times transition, whose missing rows are those of the identity */
static void chain(const ProcessModel *process, double *transition) {
    const int n = process->system->spec.state_count, count = process->unknowns;
    const size_t bytes = (size_t)n * count * sizeof(double);
    memset(process->product, 0, bytes);
    for (int i = 0; i < process->step->jacobian.count; i++) {
        const Entry entry = process->step->jacobian.items[i];
        const double value = process->results[n + i][0];
        double *row = process->product + entry.row * count;
        if (entry.column >= n)
            row[entry.column] += value;
        for (int j = 0; entry.column < n && j < count; j++)
            row[j] += value * transition[entry.column * count + j];
    }
    memcpy(transition, process->product, bytes);
}

void process_advance(const ProcessModel *process, double *unknowns, double from, double to,
                     double *transition) {
    const int n = process->system->spec.state_count;
    const bool discrete = process->system->spec.discrete;
    for (int i = 0; transition && i < n * process->unknowns; i++)
        transition[i] = i / process->unknowns == i % process->unknowns;
    const double instant = discrete ? 0.5 : 1e-6 * process->period;
    double until = from, time = -INFINITY;
    while (until < to - instant && until > time) { /* a clock may be too large to count a period */
        time = until;
        const double *controls = history_at(process->history, time + instant, &until);
        until = discrete ? time + 1 : lesser(until, to);
        until = until - time > process->period + instant ? time + process->period : until;
        load(process, unknowns, controls, time, until - time);
        kernel_run(transition ? process->step->differentiate : process->step->evaluate, process->inputs,
                   process->results, LANE_BLOCK);
        for (int i = 0; i < n; i++)
            unknowns[i] = process->results[i][0];
        if (transition)
            chain(process, transition);
    }
}

void process_sense(const ProcessModel *process, const double *unknowns, double time, double *outputs,
                   double *jacobian) {
    const Map *sensors = process->sensors;
    double until;
    load(process, unknowns, history_at(process->history, time - 1e-6 * process->period, &until), time, 0);
    kernel_run(sensors->differentiate, process->inputs, process->results, LANE_BLOCK);
    memset(jacobian, 0, (size_t)sensors->outputs * process->unknowns * sizeof(double));
    for (int i = 0; i < sensors->outputs; i++)
        outputs[i] = process->results[i][0];
    for (int i = 0; i < sensors->jacobian.count; i++)
        jacobian[sensors->jacobian.items[i].row * process->unknowns + sensors->jacobian.items[i].column] =
            process->results[sensors->outputs + i][0];
}
