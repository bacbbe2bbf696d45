#include "model/model.h"

#include "base/capacity.h"
#include "base/rows.h"
#include "model/functions.h"
#include "network/network_weights.h"

/* Of its range, how far beyond its data a model is trusted. With less, plans could not reach an optimum that
 * the data only came near; with more, they exploit the network's errors. */
static const double DATA_MARGIN = 0.25;

const char *const MODEL_KIND_NAMES[MODEL_KIND_COUNT] = {"parametric", "neural", "linear"};

static bool check_known(Names used, Names known, const char *what, const char *field, Error *error) {
    for (int i = 0; i < used.count; i++)
        if (names_require(known, names_at(used, i), what, error) < 0) {
            error_in_item(error, i);
            return error_in_field(error, field);
        }
    return true;
}

static bool check_network(const Network *network, const System *system, Error *error) {
    const Names states = NAMES(network->states, network->state_count);
    if (!check_known(states, system_states(system), "state", "states", error) ||
        !check_known(NAMES(network->controls, network->control_count), system_controls(system), "control",
                     "controls", error) ||
        !check_known(NAMES(network->inputs, network->input_count), system_settings(system), "input", "inputs",
                     error))
        return false;
    if (network->residual)
        return system->dynamics ||
               error_invalid(error, "residual",
                             "a residual network adds to the dynamics, and the system has none");
    for (int i = 0; i < system->spec.state_count; i++)
        if (names_find(states, system->spec.states[i].name) < 0)
            return error_invalid(error, "states", "the network has no derivative for the system's state '%s'",
                                 system->spec.states[i].name);
    return true;
}

static bool names_weight(const System *system, const char *name) {
    for (int i = 0; i < system->function_count; i++)
        if (system->functions[i].variable && learned_number_named(&system->functions[i], name) >= 0)
            return true;
    return false;
}

static bool check_parameters(const Model *model, const System *system, Error *error) {
    for (int i = 0; i < model->parameter_count; i++)
        if (!names_weight(system, model->parameters[i].name) &&
            names_require(system_given_settings(system), model->parameters[i].name, "parameter", error) < 0) {
            error_in_field(error, model->parameters[i].name);
            return error_in_field(error, "parameters");
        }
    return true;
}

static bool check_outputs(const Network *network, const System *system, Error *error) {
    for (int i = 0; i < system->spec.output_count; i++) {
        const char *name = system->spec.outputs[i].name;
        const bool supplied =
            network && names_find(NAMES(network->outputs, network->output_count), name) >= 0;
        if (system_output_is_learned(system, i) && !supplied)
            return error_invalid(error, "model", "the system's output '%s' is learned, and %s", name,
                                 network ? "this model has none of that name"
                                         : "needs the linear or neural model that supplies it");
        if (supplied && !system_output_is_learned(system, i))
            return error_invalid(error, "model",
                                 "the model supplies '%s', which the system computes too; rename the "
                                 "system's, or make it {\"learned\": true}",
                                 name);
    }
    return true;
}

static bool check_dead_times(const Network *network, const System *system, Error *error) {
    for (int i = 0; i < network_width(network); i++)
        if (network_fed_symbol(network, system, i) < 0)
            return error_invalid(error, "dead_times",
                                 "'%.64s' cannot have a dead time: only a system's controls and inputs can, "
                                 "and at most %d of them",
                                 network_input_name(network, i), MAX_DELAYS);
    return true;
}

bool model_check(const Model *model, const System *system, Error *error) {
    if (!check_outputs(model_network(model), system, error) ||
        !functions_check(model ? model->functions : NULL, model ? model->function_count : 0,
                         model_uses_equations(model), system, error))
        return false;
    if (model_network(model))
        return (check_network(&model->network, system, error) &&
                check_dead_times(&model->network, system, error)) ||
               error_in_field(error, "model");
    if (!system->dynamics) {
        error_invalid(error, "dynamics", "the system has no dynamics: add them, or give a neural model");
        return error_in_field(error, "system");
    }
    return !model || check_parameters(model, system, error) || error_in_field(error, "model");
}

double *model_settings(Arena *arena, const Model *model, const System *system) {
    double *settings = NEW(arena, double, system->setting_count);
    for (int i = 0; i < system->setting_count; i++)
        settings[i] = system->settings[i].value;
    for (const LearnedFunction *own = system->functions; own < system->functions + system->function_count;
         own++) {
        const LearnedFunction *given = own->variable ? model_function(model, own->name) : NULL;
        if (given)
            row_copy(settings + system_first_number(system, own), learned_numbers(arena, given),
                     (size_t)learned_number_count(own));
    }
    for (int i = 0; model && i < model->parameter_count; i++)
        settings[names_find(system_settings(system), model->parameters[i].name)] = model->parameters[i].value;
    return settings;
}

int network_symbol(const Network *network, const System *system, int input) {
    const int control = input - network->state_count, setting = control - network->control_count;
    return control < 0 ? names_find(system_states(system), network->states[input])
           : setting < 0
               ? system->first_control + names_find(system_controls(system), network->controls[control])
               : system->first_setting + names_find(system_settings(system), network->inputs[setting]);
}

int network_fed_symbol(const Network *network, const System *system, int input) {
    const int symbol = network_symbol(network, system, input);
    if (network_dead_time(network, input) == 0)
        return symbol;
    const Delay *delay = delays_find(
        &system->delays, symbol < system->first_setting ? symbol - system->first_control : NOT_DELAYED,
        symbol < system->first_setting ? NOT_DELAYED : symbol - system->first_setting,
        network_dead_time(network, input));
    return delay ? system->first_setting + delay->value : -1;
}

Interval model_trusted_range(Interval data) {
    const double margin = DATA_MARGIN * (data.max - data.min);
    return (Interval){data.min - margin, data.max + margin};
}

/* A system whose functions are variable serves models that were fitted after it was compiled. */
Interval model_argument_data(const Model *model, const CallArgument *argument) {
    const LearnedFunction *function = model_function(model, argument->function);
    return !argument->on_path           ? (Interval){NAN, NAN}
           : function && function->data ? function->data[argument->position]
                                        : argument->data;
}

static void own_values(Arena *arena, double **values, int count) {
    *values = *values ? COPY(arena, double, *values, count) : NULL;
}

Model model_copy(Arena *arena, const Model *model) {
    Model copy = *model;
    copy.parameters = COPY(arena, NamedValue, model->parameters, model->parameter_count);
    copy.functions = COPY(arena, LearnedFunction, model->functions, model->function_count);
    for (LearnedFunction *own = copy.functions; own < copy.functions + copy.function_count; own++)
        *own = learned_with_numbers(arena, own, learned_numbers(arena, own));
    copy.columns = COPY(arena, NamedText, model->columns, model->column_count);
    copy.holds.named = COPY(arena, NamedHold, model->holds.named, model->holds.count);
    NoiseLevels *noise = &copy.noise;
    noise->measurement = COPY(arena, NamedValue, noise->measurement, noise->measurement_count);
    noise->process = COPY(arena, NamedValue, noise->process, noise->process_count);
    own_values(arena, &noise->correlation, noise->process_count * noise->process_count);
    Uncertainty *uncertainty = &copy.uncertainty;
    if (!model_network(model)) {
        uncertainty->parameters =
            COPY(arena, UncertainParameter, uncertainty->parameters, uncertainty->count);
        own_values(arena, &uncertainty->covariance, uncertainty->count * uncertainty->count);
        return copy;
    }
    uncertainty->directions =
        COPY(arena, float, uncertainty->directions, (uncertainty->direction_count * uncertainty->count));
    Network *network = &copy.network;
    *network = network_copy(arena, network);
    const int n = network->state_count, width = network_width(network);
    network->states = COPY(arena, const char *, network->states, n);
    network->controls = COPY(arena, const char *, network->controls, network->control_count);
    network->inputs = COPY(arena, const char *, network->inputs, network->input_count);
    network->outputs = COPY(arena, const char *, network->outputs, network->output_count);
    own_values(arena, &network->dead_times, width - n);
    own_values(arena, &network->input_offset, width);
    own_values(arena, &network->input_scale, width);
    own_values(arena, &network->output_offset, network_height(network));
    own_values(arena, &network->output_scale, network_height(network));
    own_values(arena, &network->asinh_scale, n);
    own_values(arena, &network->data_min, width);
    own_values(arena, &network->data_max, width);
    own_values(arena, &network->guess, (n + network->control_count) * network->guess_nodes);
    return copy;
}
