#include "fit/vector_field.h"

#include "base/numbers.h"
#include "integrate/stepper.h"
#include "model/binding.h"

static Signal axis_of(const FieldRequest *request, int i) {
    const bool initial = request->axes[i].count == 0 && i < request->scenario.system->first_control;
    return initial ? (Signal){&request->scenario.initial[i], .count = 1} : request->axes[i];
}

static double count_points(const FieldRequest *request) {
    double count = 1;
    for (int i = 0; i < request->scenario.system->first_setting; i++)
        count *= axis_of(request, i).count;
    return count;
}

bool field_validate(const FieldRequest *request, Error *error) {
    const System *system = request->scenario.system;
    for (int i = 0; i < system->first_setting; i++) {
        const Signal axis = axis_of(request, i);
        if (axis.count == 0 || isnan(axis.values[0]))
            return error_invalid(error, "grid", "the grid needs a value, or several, for '%s'",
                                 system_variable(system, i)->name);
    }
    for (int i = 0; i < system->setting_count; i++)
        if (request->scenario.settings[i].count != 1)
            return error_invalid(error, i < system->spec.parameter_count ? "parameters" : "inputs",
                                 "a vector field takes one number for '%s'", system->settings[i].name);
    if (count_points(request) * system->first_setting <= MAX_FIELD_NUMBERS)
        return true;
    error_set(error, ERROR_TOO_LARGE, "the grid has %g points, and the limit for this system is %d",
              count_points(request), MAX_FIELD_NUMBERS / system->first_setting);
    return error_in_field(error, "grid");
}

static double *lay_points(Arena *arena, const FieldRequest *request, int count) {
    const int axes = request->scenario.system->first_setting;
    double *points = RESERVE(arena, double, (size_t)axes *count);
    for (int i = 0, repeats = count; i < axes; i++) {
        const Signal axis = axis_of(request, i);
        repeats /= axis.count;
        for (int k = 0; k < count; k++)
            points[(size_t)i * count + k] = axis.values[k / repeats % axis.count];
    }
    return points;
}

static double *evaluate(Arena *arena, const Scenario *scenario, double time, const VectorField *field,
                        const Monitor *monitor) {
    const System *system = scenario->system;
    const int n = system->spec.state_count, axes = system->first_setting;
    Binding binding = binding_create(arena, system, scenario->model, 0, monitor);
    for (int i = n; i < axes; i++)
        binding.symbols[i] = binding_add_data(&binding);
    binding.symbols[system->time_symbol] = graph_constant(binding.graph, time);
    binding_add_settings(&binding, scenario, 0, NULL);
    for (const Delay *delay = system->delays.items; delay < system->delays.items + system->delays.count;
         delay++)
        binding.symbols[system->first_setting + delay->value] = /* as if it had always been so */
            binding.symbols[delay->control != NOT_DELAYED ? n + delay->control
                                                          : system->first_setting + delay->input];
    const Map *dynamics = binding_dynamics(&binding, NULL, 0);

    const Rows inputs = rows_create(arena, axes, TILE), outputs = rows_create(arena, n, TILE);
    const size_t count = (size_t)field->count;
    double *rates = RESERVE(arena, double, (n * count));
    for (int first = 0; first < field->count && !monitor_stopped(monitor); first += TILE) {
        const int used = min_int(TILE, field->count - first);
        for (int i = 0; i < axes; i++)
            signal_to_row((Signal){field->points + i * count + first, .count = used}, inputs[i], TILE);
        kernel_run(dynamics->evaluate, inputs, outputs, round_up(used, LANE_BLOCK));
        for (int i = 0; i < n; i++)
            signal_to_row((Signal){outputs[i], .count = used}, rates + i * count + first, used);
    }
    return rates;
}

/* The equations keep the system's own values of the parameters that the model sets. */
static Scenario without_model(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    Scenario plain = *scenario;
    plain.model = NULL;
    plain.settings = COPY(arena, Signal, scenario->settings, system->setting_count);
    for (int i = 0; scenario->model && i < scenario->model->parameter_count; i++) {
        const int setting = names_find(system_settings(system), scenario->model->parameters[i].name);
        plain.settings[setting] = (Signal){&system->settings[setting].value, .count = 1};
    }
    return plain;
}

static NamedValue *compare(Arena *arena, const System *system, const VectorField *field) {
    NamedValue *rmse = NEW(arena, NamedValue, system->spec.state_count);
    for (int i = 0, at = 0; i < system->spec.state_count; i++) {
        double squares = 0, count = 0;
        for (int k = 0; k < field->count; k++, at++) {
            const double gap = field->model[at] - field->equations[at];
            squares += isfinite(gap) ? square(gap) : 0;
            count += isfinite(gap) ? 1 : 0;
        }
        rmse[i] = (NamedValue){system->spec.states[i].name, sqrt(squares / count)};
    }
    return rmse;
}

bool field_evaluate(Arena *arena, const FieldRequest *request, const Monitor *monitor, VectorField *field,
                    Error *error) {
    if (!field_validate(request, error))
        return false;
    const Scenario *scenario = &request->scenario, plain = without_model(arena, scenario);
    *field = (VectorField){.count = (int)count_points(request)};
    field->points = lay_points(arena, request, field->count);
    if (scenario->model)
        field->model = evaluate(arena, scenario, request->time, field, monitor);
    const System *system = scenario->system;
    if (system->dynamics && system->spec.function_count + system->function_count == 0)
        field->equations = evaluate(arena, &plain, request->time, field, monitor);
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    if (field->model && field->equations)
        field->rmse = compare(arena, scenario->system, field);
    return true;
}

static void dry_run(Arena *arena, const void *request, int length) {
    (void)length;
    VectorField field;
    field_evaluate(arena, request, &OUT_OF_TIME, &field, &(Error){0});
}

Footprint field_footprint(const FieldRequest *request) {
    const System *system = request->scenario.system;
    const int rates = (request->scenario.model != NULL) + (system->dynamics != NULL);
    const double numbers = count_points(request) * (system->first_setting + rates * system->spec.state_count);
    return (Footprint){.advice = "take fewer points",
                       dry_run,
                       request,
                       .most_fixed =
                           sizeof(double) * numbers +
                           binding_most_bytes(system, request->scenario.model, 1, INTEGRATOR_MOST_CALLS),
                       .numbers = numbers};
}
