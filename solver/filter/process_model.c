#include "filter/process_model.h"

#include <string.h>

#include "base/numbers.h"
#include "integrate/stiffness.h"
#include "model/binding.h"
#include "model/events.h"

/* Radau's substeps are doubled until that moves no state by more than this fraction of its scale, which is a
 * hundredth of a sensor's default noise. */
static const double RADAU_TOLERANCE = 3e-5;
enum { MOST_RADAU_SUBSTEPS = 1024 };

static ProcessStep create_step(Arena *arena, Ode ode, Integrator integrator, int substeps) {
    const Map *map = stepper_create(arena, ode, &INTEGRATORS[integrator], (Substep){substeps, NAN}).map;
    return (ProcessStep){map, rows_create(arena, map_derivative_outputs(map), LANE_BLOCK), substeps};
}

const ProcessStep *process_step(const ProcessModel *process, bool implicit) {
    if (!implicit)
        return &process->rk4;
    if (!process->radau->map)
        *process->radau = create_step(process->spare, process->ode, INTEGRATOR_RADAU, 1);
    return process->radau;
}

int process_disturbance_count(const System *system, const double *disturbances) {
    int count = 0;
    for (int i = 0; disturbances && i < system->time_symbol; i++)
        count += disturbances[i] != 0;
    return count;
}

/* The maps' inputs are the unknowns, the controls, the time, that of the start, every setting's value then
 * and its slope, and the duration. */
ProcessModel process_create(Arena *arena, const Scenario *scenario, ProcessOptions options,
                            const Forecast *forecast, const History *history, const Monitor *monitor) {
    const System *system = scenario->system;
    const int n = system->spec.state_count;
    ProcessModel process = {system,
                            scenario,
                            forecast,
                            history,
                            n,
                            NEW(arena, int, process_disturbance_count(system, options.disturbances)),
                            .period = scenario_step_length(scenario, 0, scenario->horizon.min),
                            .options = options,
                            .radau = NEW(arena, ProcessStep, 1),
                            .spare = arena_create_child(arena),
                            .stretch = {system, scenario->model, .steps = 1,
                                        .settings = NEW(arena, Signal, system->setting_count)},
                            .held = NEW(arena, double, system->setting_count),
                            .scratch = arena_create_child(arena)};
    const double *disturbances = options.disturbances;
    Binding binding = binding_create(arena, system, scenario->model, 1, monitor);
    for (int i = 0; disturbances && i < system->time_symbol; i++)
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
        (i < system->first_setting ? binding.offsets : binding.symbols)[i] =
            graph_input(binding.graph, unknown);
    }

    const Ode ode = process.ode = (Ode){binding_dynamics(&binding, NULL, 0), n, clock, system->spec.discrete};
    const bool stiff = options.integration.integrator == INTEGRATOR_RADAU;
    process.rk4 = create_step(arena, ode, INTEGRATOR_RK4, stiff ? 1 : options.integration.substeps);
    if (stiff)
        process_step(&process, true);
    const size_t copies = (size_t)process.unknowns * (n + 2) * sizeof(double); /* for run_radau() */
    arena_keep_room(process.scratch, events_scratch_bytes(system) + stiffness_scratch_bytes(ode) + copies);
    process.sensors = binding_compile(&binding, system->outputs, system->spec.output_count);
    process.inputs = rows_create(arena, binding.shape.inputs + 1, LANE_BLOCK);
    process.readings = rows_create(arena, map_derivative_outputs(process.sensors), LANE_BLOCK);
    process.product = NEW(arena, double, n *process.unknowns);
    process.leg = NEW(arena, double, process_leg_numbers(&process));
    return process;
}

Interval process_bounds(const ProcessModel *process, int unknown, double time) {
    const System *system = process->system;
    if (unknown < system->first_control && system->spec.states[unknown].penalty == 0)
        return (Interval){forecast_at(process->forecast, forecast_bound(system, unknown, false), time),
                          forecast_at(process->forecast, forecast_bound(system, unknown, true), time)};
    for (int i = 0; i < system->spec.design_count; i++)
        if (system_design_setting(system, i) == process_estimated_setting(process, unknown))
            return (Interval){system->spec.design[i].min, system->spec.design[i].max};
    return (Interval){-INFINITY, INFINITY};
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
        if (process_estimated_setting(process, unknown) >= 0)
            settings[process_estimated_setting(process, unknown)] = (Signal){&unknowns[unknown], .count = 1};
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

static void read_data(const ProcessModel *process, double *data) {
    for (int i = 0; i < process_data_count(process); i++)
        data[i] = process->inputs[process->unknowns + i][0];
}

/* transition = the step's Jacobian times transition, whose rows past the states are those of the identity */
static void chain(const ProcessModel *process, const ProcessStep *step, double *transition) {
    const int n = process->system->spec.state_count, count = process->unknowns;
    const size_t bytes = (size_t)n * count * sizeof(double);
    memset(process->product, 0, bytes);
    for (int i = 0; i < step->map->jacobian.count; i++) {
        const Entry entry = step->map->jacobian.items[i];
        const double value = step->results[n + i][0];
        double *row = process->product + entry.row * count;
        if (entry.column >= n)
            row[entry.column] += value;
        for (int j = 0; entry.column < n && j < count; j++)
            row[j] += value * transition[entry.column * count + j];
    }
    memcpy(transition, process->product, bytes);
}

static void set_identity(const ProcessModel *process, double *transition) {
    row_clear(transition, (size_t)process->unknowns * process->unknowns);
    for (int i = 0; i < process->unknowns; i++)
        transition[i * process->unknowns + i] = 1;
}

/* A time in which the controls are constant, and there is no event. */
typedef struct {
    const double *controls;
    double start, length;
} SmoothSpan;

static void run_parts(const ProcessModel *process, const ProcessStep *step, SmoothSpan span, int parts,
                      double *unknowns, double *transition) {
    const double length = span.length / parts;
    for (int part = 0; part < parts; part++) {
        load(process, unknowns, span.controls, span.start + part * length, length);
        kernel_run(transition ? step->map->differentiate : step->map->evaluate, process->inputs,
                   step->results, LANE_BLOCK);
        for (int i = 0; i < process->ode.states; i++)
            unknowns[i] = step->results[i][0];
        if (transition)
            chain(process, step, transition);
    }
}

/* With at least two substeps, since one leaves 3 / (h lambda) of a fast transient. Returns how many suffice.
 */
static int run_radau(const ProcessModel *process, SmoothSpan span, int least, double *unknowns,
                     double *transition) {
    const ProcessStep *step = process_step(process, true);
    const ArenaMark mark = arena_mark(process->scratch);
    double *coarse = COPY(process->scratch, double, unknowns, process->unknowns);
    double *fine = RESERVE(process->scratch, double, process->unknowns);
    int parts = max_int(2, least);
    run_parts(process, step, span, parts, coarse, NULL);
    for (; parts < MOST_RADAU_SUBSTEPS && !monitor_stopped(step->map->monitor); parts *= 2) {
        row_copy(fine, unknowns, process->unknowns);
        run_parts(process, step, span, 2 * parts, fine, NULL);
        bool agree = true;
        for (int i = 0; i < process->ode.states; i++)
            agree &= fabs(fine[i] - coarse[i]) <=
                     RADAU_TOLERANCE * greater(process->options.scales[i], fabs(fine[i]));
        row_copy(coarse, fine, process->unknowns);
        if (agree)
            break;
    }
    if (transition)
        run_parts(process, step, span, parts, unknowns, transition);
    row_copy(unknowns, coarse, process->unknowns);
    arena_rewind(process->scratch, mark);
    return parts;
}

static double stiffness_over(const ProcessModel *process, const double *unknowns, SmoothSpan span) {
    load(process, unknowns, span.controls, span.start, span.length);
    return process->ode.discrete ? 0 : stiffness_bound(process->scratch, process->ode, process->inputs, 1);
}

static bool suits_rk4(const ProcessModel *process, const double *unknowns, SmoothSpan span, int parts) {
    double total = 0;
    for (int i = 0; i < process->ode.states; i++)
        total += unknowns[i];
    return isfinite(total) && stiffness_over(process, unknowns, span) <=
                                  INTEGRATORS[INTEGRATOR_RK4].stability * parts * process->rk4.substeps;
}

/* RK4 must be stable at both ends, as the plant may turn stiff on the way. Returns false, having changed
 * nothing, if it is not. */
static bool try_rk4(const ProcessModel *process, SmoothSpan span, int parts, double *unknowns,
                    double *transition) {
    if (!suits_rk4(process, unknowns, span, parts))
        return false;
    const ArenaMark mark = arena_mark(process->scratch);
    const size_t size = transition ? (size_t)process->ode.states * process->unknowns : 0;
    const double *start = COPY(process->scratch, double, unknowns, process->unknowns);
    const double *before = COPY(process->scratch, double, transition, size);
    run_parts(process, &process->rk4, span, parts, unknowns, transition);
    const bool stable = suits_rk4(process, unknowns, span, parts);
    if (!stable)
        row_copy(unknowns, start, process->unknowns);
    if (!stable && transition)
        row_copy(transition, before, size);
    arena_rewind(process->scratch, mark);
    return stable;
}

/* Whether a leg is only more steps of the one before. Its data differs in the two times. */
static bool continues(const ProcessModel *process, const double *before, const double *leg) {
    const int clock = LEG_DATA + process->ode.clock - process->unknowns,
              last = process_leg_numbers(process) - 1;
    /* A large clock rounds the duration, but by less than this. */
    bool same =
        fabs(leg[last] - before[last]) <= 1e-6 * leg[last] && leg[LEG_IMPLICIT] == before[LEG_IMPLICIT];
    for (int i = LEG_DATA; i < last; i++)
        same &= i == clock || i == clock + 1 || leg[i] == before[i];
    for (int slope = clock + 3; slope < last; slope += 2)
        same &= leg[slope] == 0;
    return same;
}

static void add_leg(const ProcessModel *process, const double *unknowns, SmoothSpan span, int steps,
                    bool implicit, Passage *passage) {
    const int size = process_leg_numbers(process);
    if (passage->count > passage->capacity)
        return;
    double *leg = process->leg, *next = passage->legs + passage->count * size;
    load(process, unknowns, span.controls, span.start, span.length / steps);
    leg[LEG_STEPS] = steps;
    leg[LEG_IMPLICIT] = implicit;
    read_data(process, leg + LEG_DATA);
    if (passage->count > 0 && continues(process, next - size, leg))
        (next - size)[LEG_STEPS] += steps;
    else if (passage->count++ < passage->capacity)
        row_copy(next, leg, size);
}

/* Under constant controls, piece by piece between its events. */
static void run_stretch(const ProcessModel *process, double *unknowns, const double *controls,
                        Interval stretch, double *transition, Passage *passage) {
    const ArenaMark mark = arena_mark(process->scratch);
    const bool stiff = process->options.integration.integrator == INTEGRATOR_RADAU;
    begin_stretch(process, unknowns, stretch.min);
    Times ends = {0};
    const int needed = events_list(process->scratch, &process->stretch, stretch.min, stretch.max, &ends),
              parts = (needed + process->rk4.substeps - 1) / process->rk4.substeps;
    *PUSH(process->scratch, ends) = stretch.max;
    for (int piece = 0; piece < ends.count; piece++) {
        const double start = piece > 0 ? ends.items[piece - 1] : stretch.min;
        const SmoothSpan span = {controls, start, ends.items[piece] - start};
        int implicit_parts = 0;
        if (!stiff && (!process->options.may_switch || process->ode.discrete))
            run_parts(process, &process->rk4, span, parts, unknowns, transition);
        else if (stiff || !try_rk4(process, span, parts, unknowns, transition))
            implicit_parts = run_radau(process, span, needed, unknowns, transition);
        if (passage)
            add_leg(process, unknowns, span, implicit_parts > 0 ? implicit_parts : parts, implicit_parts > 0,
                    passage);
    }
    arena_rewind(process->scratch, mark);
}

void process_advance(const ProcessModel *process, double *unknowns, double from, double to,
                     double *transition, Passage *passage) {
    const bool discrete = process->system->spec.discrete;
    if (transition)
        set_identity(process, transition);
    const double instant = discrete ? 0.5 : 1e-6 * process->period;
    double until = from, time = -INFINITY;
    while (until < to - instant && until > time) { /* a clock may be too large to count a period */
        time = until;
        const double *controls = history_at(process->history, time + instant, &until);
        until = discrete ? time + 1 : lesser(until, to);
        until = until - time > process->period + instant ? time + process->period : until;
        run_stretch(process, unknowns, controls, (Interval){time, until}, transition, passage);
    }
}

/* From a time, under the controls that acted up to it. */
static SmoothSpan span_from(const ProcessModel *process, const double *unknowns, double time, double length) {
    double until;
    begin_stretch(process, unknowns, time);
    return (SmoothSpan){history_at(process->history, time - 1e-6 * process->period, &until), time, length};
}

double process_stiffness(const ProcessModel *process, const double *unknowns, double time, double duration) {
    return stiffness_over(process, unknowns, span_from(process, unknowns, time, duration));
}

void process_linearize(const ProcessModel *process, const double *unknowns, double time, double duration,
                       double *transition) {
    const ArenaMark mark = arena_mark(process->scratch);
    set_identity(process, transition);
    run_parts(process, &process->rk4, span_from(process, unknowns, time, duration), 1,
              COPY(process->scratch, double, unknowns, process->unknowns), transition);
    arena_rewind(process->scratch, mark);
}

void process_sensor_data(const ProcessModel *process, const double *unknowns, double time, double *data) {
    load(process, unknowns, span_from(process, unknowns, time, 0).controls, time, 0);
    read_data(process, data);
}

void process_sense(const ProcessModel *process, const double *unknowns, double time, double *outputs,
                   double *jacobian) {
    const Map *sensors = process->sensors;
    load(process, unknowns, span_from(process, unknowns, time, 0).controls, time, 0);
    kernel_run(sensors->differentiate, process->inputs, process->readings, LANE_BLOCK);
    memset(jacobian, 0, (size_t)sensors->outputs * process->unknowns * sizeof(double));
    for (int i = 0; i < sensors->outputs; i++)
        outputs[i] = process->readings[i][0];
    for (int i = 0; i < sensors->jacobian.count; i++)
        jacobian[sensors->jacobian.items[i].row * process->unknowns + sensors->jacobian.items[i].column] =
            process->readings[sensors->outputs + i][0];
}
