#include "mpc/process_model.h"

#include <string.h>

#include "base/numbers.h"
#include "integrate/stepper.h"
#include "model/binding.h"
#include "model/events.h"

/* The maps' inputs are the unknowns, the controls, the time, that of the start, every setting's value then
 * and its slope, and the duration. */
ProcessModel process_create(Arena *arena, const Scenario *scenario, const double *disturbances, int substeps,
                            const Forecast *forecast, const History *history, const Monitor *monitor) {
    const System *system = scenario->system;
    const int n = system->spec.state_count;
    ProcessModel process = {system,
                            forecast,
                            history,
                            n,
                            NEW(arena, int, n + system->setting_count),
                            .period = scenario_step_length(scenario, 0, scenario->horizon.min),
                            .substeps = substeps,
                            .stretch = {system, scenario->model, .steps = 1,
                                        .settings = NEW(arena, Signal, system->setting_count)},
                            .held = NEW(arena, double, system->setting_count),
                            .scratch = arena_create_child(arena)};
    arena_keep_room(process.scratch, events_scratch_bytes(system));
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
    const Node elapsed =
        graph_subtract(binding.graph, binding.symbols[system->time_symbol], binding_add_data(&binding));
    for (int i = system->first_setting; i < system->time_symbol; i++) {
        const Node value = binding_add_data(&binding), slope = binding_add_data(&binding);
        binding.symbols[i] = graph_add(binding.graph, value, graph_multiply(binding.graph, slope, elapsed));
    }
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

/* Sets the settings for a stretch that starts at a time. An estimate takes the place of a forecast. */
static void begin_stretch(const ProcessModel *process, const double *unknowns, double time) {
    const int n = process->system->spec.state_count;
    Signal *settings = process->stretch.settings;
    for (int i = 0; i < process->system->setting_count; i++) {
        const Signal forecast = forecast_signal(process->forecast, i);
        process->held[i] = forecast_at(process->forecast, i, time);
        settings[i] = forecast.times ? forecast : (Signal){&process->held[i], .count = 1};
    }
    for (int unknown = n; unknown < process->unknowns; unknown++)
        if (process->disturbed[unknown - n] >= n)
            settings[process->disturbed[unknown - n] - n] = (Signal){&unknowns[unknown], .count = 1};
}

static void load(const ProcessModel *process, const double *unknowns, const double *controls, double time,
                 double duration) {
    Rows row = process->inputs;
    for (int i = 0; i < process->unknowns; i++)
        row_fill(*row++, LANE_BLOCK, unknowns[i]);
    for (int i = 0; i < process->system->spec.control_count; i++)
        row_fill(*row++, LANE_BLOCK, controls[i]);
    row_fill(*row++, LANE_BLOCK, time);
    row_fill(*row++, LANE_BLOCK, time);
    for (int i = 0; i < process->system->setting_count; i++) {
        const Signal signal = process->stretch.settings[i];
        const Line line = signal.times
                              ? signal_line(signal, time, process->system->spec.discrete ? 0 : duration)
                              : (Line){signal.values[0], 0};
        row_fill(*row++, LANE_BLOCK, line.value);
        row_fill(*row++, LANE_BLOCK, line.slope);
    }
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

/* Under constant controls, piece by piece between its events. */
static void run_stretch(const ProcessModel *process, double *unknowns, const double *controls,
                        Interval stretch, double *transition) {
    const ArenaMark mark = arena_mark(process->scratch);
    begin_stretch(process, unknowns, stretch.min);
    Times ends = {0};
    const int needed = events_list(process->scratch, &process->stretch, stretch.min, stretch.max, &ends),
              parts = (needed + process->substeps - 1) / process->substeps;
    *PUSH(process->scratch, ends) = stretch.max;
    for (int part = 0; part < ends.count * parts; part++) {
        const int piece = part / parts;
        const double start = piece > 0 ? ends.items[piece - 1] : stretch.min,
                     length = (ends.items[piece] - start) / parts;
        load(process, unknowns, controls, start + part % parts * length, length);
        kernel_run(transition ? process->step->differentiate : process->step->evaluate, process->inputs,
                   process->results, LANE_BLOCK);
        for (int i = 0; i < process->system->spec.state_count; i++)
            unknowns[i] = process->results[i][0];
        if (transition)
            chain(process, transition);
    }
    arena_rewind(process->scratch, mark);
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
        run_stretch(process, unknowns, controls, (Interval){time, until}, transition);
    }
}

void process_sense(const ProcessModel *process, const double *unknowns, double time, double *outputs,
                   double *jacobian) {
    const Map *sensors = process->sensors;
    double until;
    begin_stretch(process, unknowns, time);
    load(process, unknowns, history_at(process->history, time - 1e-6 * process->period, &until), time, 0);
    kernel_run(sensors->differentiate, process->inputs, process->results, LANE_BLOCK);
    memset(jacobian, 0, (size_t)sensors->outputs * process->unknowns * sizeof(double));
    for (int i = 0; i < sensors->outputs; i++)
        outputs[i] = process->results[i][0];
    for (int i = 0; i < sensors->jacobian.count; i++)
        jacobian[sensors->jacobian.items[i].row * process->unknowns + sensors->jacobian.items[i].column] =
            process->results[sensors->outputs + i][0];
}
