#include "train/request.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "hybrid/fold.h"

const char *const OPTIMIZER_NAMES[OPTIMIZER_COUNT] = {
    "auto", "levenberg_marquardt", "adam", "sgd", "momentum", "nesterov"};
const char *const FOCUS_NAMES[FOCUS_COUNT] = {"auto", "data", "bounds"};
const char *const START_NAMES[START_POLICY_COUNT] = {"auto", "initial", "free"};

const char *minibatch_option_given(MinibatchOptions options) {
    return options.updates             ? "updates"
           : options.batch_size        ? "batch_size"
           : options.window            ? "window"
           : options.learning_rate > 0 ? "learning_rate"
                                       : NULL;
}

static bool check_function_options(const FittedParameter *fit, bool table, bool continued, Error *error) {
    const char *what = table ? "table" : "function",
               *limit = fit->per_trajectory  ? "per_trajectory"
                        : isfinite(fit->min) ? "min"
                        : isfinite(fit->max) ? "max"
                                             : NULL,
               *start = fit->layers.hidden       ? "hidden"
                        : fit->layers.activation ? "activation"
                        : !isnan(fit->guess)     ? "guess"
                                                 : NULL;
    if (limit && (!table || fit->per_trajectory))
        return error_invalid(error, limit, "'%s' is a %s, which takes no %s", fit->name, what, limit);
    if (!(fit->min < fit->max))
        return error_invalid(error, "min", "the min of '%s' (%g) must be below its max (%g)", fit->name,
                             fit->min, fit->max);
    if (start && (table || continued))
        return error_invalid(error, start, "the %s '%s' starts as it is in %s; leave %s out", what, fit->name,
                             continued ? "start_from" : "the system", start);
    return true;
}

/* Adds it to the model, or makes the model's variable. NULL with an error. */
static const LearnedFunction *take_function(Arena *arena, const SystemSpec *spec, const FittedParameter *fit,
                                            Model *model, Error *error) {
    const int table = names_find(NAMES(spec->tables, spec->table_count), fit->name),
              known = names_find(NAMES(model->functions, model->function_count), fit->name);
    if (!check_function_options(fit, table >= 0, known >= 0, error))
        return NULL;
    LearnedFunction *function = &model->functions[known >= 0 ? known : model->function_count++];
    double weights = 0;
    if (known < 0 && table < 0) {
        const UnknownFunction unknown =
            spec->functions[names_find(NAMES(spec->functions, spec->function_count), fit->name)];
        FunctionLayers layers = fit->layers;
        layers.activation = layers.activation ? layers.activation : ACTIVATION_TANH;
        if ((weights = placement_weight_count(unknown.arguments, layers)) <= MAX_FUNCTION_WEIGHTS)
            *function = placement_blank(arena, unknown, layers, given_or(fit->guess, 0));
    } else {
        if (known < 0)
            *function = (LearnedFunction){fit->name, .table = spec->tables[table].table};
        weights = learned_weight_count(function);
    }
    function->variable = true;
    if (weights <= MAX_FUNCTION_WEIGHTS)
        return function;
    error_set(error, ERROR_TOO_LARGE, "'%s' has %.0f %s, and at most %d can be fitted", fit->name, weights,
              table >= 0 ? "values" : "weights", MAX_FUNCTION_WEIGHTS);
    return NULL;
}

/* A name may be both a parameter's and a function's, and then means the parameter. */
static bool names_function(const System *system, const char *name) {
    const SystemSpec *spec = &system->spec;
    return names_find(system_given_settings(system), name) < 0 &&
           (names_find(NAMES(spec->tables, spec->table_count), name) >= 0 ||
            names_find(NAMES(spec->functions, spec->function_count), name) >= 0);
}

static bool check_parameter_options(const FittedParameter *fit, Error *error) {
    const char *option = fit->layers.hidden ? "hidden" : fit->layers.activation ? "activation" : NULL;
    return !option ||
           error_invalid(error, option, "%s is for a function, and '%.64s' is none of the system's", option,
                         fit->name);
}

bool request_list_weights(Arena *arena, TrainRequest *request, Error *error) {
    const Model *earlier = request->start_from;
    Model model = earlier ? *earlier : (Model){.kind = MODEL_PARAMETRIC};
    model.functions = NEW(arena, LearnedFunction, model.function_count + request->fit_count);
    for (int i = 0; earlier && i < earlier->function_count; i++)
        model.functions[i] = earlier->functions[i];
    LIST(FittedParameter) listed = {0};
    for (int i = 0; i < request->fit_count; i++) {
        if (names_function(request->system, request->fit[i].name))
            continue;
        if (!check_parameter_options(&request->fit[i], error))
            return error_in_field(error, request->fit[i].name);
        *PUSH(arena, listed) = request->fit[i];
    }
    if (listed.count == request->fit_count)
        return true;
    for (const FittedParameter *fit = request->fit; fit < request->fit + request->fit_count; fit++) {
        if (!names_function(request->system, fit->name))
            continue;
        const LearnedFunction *function = take_function(arena, &request->system->spec, fit, &model, error);
        if (!function)
            return error_in_field(error, fit->name);
        for (int i = 0; i < learned_weight_count(function); i++)
            if (learned_weight_source(function, i) == i)
                *PUSH(arena, listed) = (FittedParameter){learned_number_name(arena, function, i), NAN,
                                                         fit->min, fit->max, .weight = true};
    }
    request->fit = listed.items;
    request->fit_count = listed.count;
    request->start_from = COPY(arena, Model, &model, 1);
    return true;
}

TrainRequest *request_with_functions(Arena *arena, const TrainRequest *request, LearnedFunction *functions) {
    TrainRequest *copy = COPY(arena, TrainRequest, request, 1);
    if (request->start_from) {
        Model *model = COPY(arena, Model, request->start_from, 1);
        model->functions = functions;
        copy->start_from = model;
    }
    return copy;
}

double parametric_guess(const TrainRequest *request, const double *settings, int index) {
    const FittedParameter *fit = &request->fit[index];
    return clamp(given_or(fit->guess, settings[names_find(system_settings(request->system), fit->name)]),
                 fit->min, fit->max);
}

Model parametric_model(Arena *arena, const TrainRequest *request, const double *values) {
    const Model *earlier = request->start_from;
    const int kept = earlier ? earlier->parameter_count : 0;
    Model model = {.kind = MODEL_PARAMETRIC, .parameters = NEW(arena, NamedValue, request->fit_count + kept)};
    for (int i = 0; i < request->fit_count; i++)
        model.parameters[model.parameter_count++] = (NamedValue){request->fit[i].name, values[i]};
    for (int i = 0; i < kept; i++)
        if (names_find(NAMES(request->fit, request->fit_count), earlier->parameters[i].name) < 0)
            model.parameters[model.parameter_count++] = earlier->parameters[i];
    model.functions = earlier ? earlier->functions : NULL;
    model.function_count = earlier ? earlier->function_count : 0;
    return model;
}

static const LearnedFunction *owner_of(const Model *model, const FittedParameter *fit) {
    for (int i = 0; fit->weight && i < model->function_count; i++)
        if (learned_number_named(&model->functions[i], fit->name) >= 0)
            return &model->functions[i];
    return NULL;
}

const TrainRequest *request_for_lines(Arena *arena, const TrainRequest *request, double constant) {
    const double *settings = model_settings(arena, request->start_from, request->system);
    TrainRequest *lines = COPY(arena, TrainRequest, request, 1);
    lines->fit = RESERVE(arena, FittedParameter, request->fit_count);
    lines->fit_count = 0;
    bool any_blank = false;
    for (int i = 0; i < request->start_from->function_count; i++)
        any_blank |= request->start_from->functions[i].blank;
    for (int i = 0; i < request->fit_count; i++) {
        FittedParameter fit = request->fit[i];
        const LearnedFunction *owner = owner_of(request->start_from, &fit);
        if (owner && !owner->table) {
            const int past_bias = learned_number_named(owner, fit.name) + 1 + learned_arguments(owner) -
                                  learned_weight_count(owner);
            if (!owner->blank || past_bias < 0)
                continue;
            fit.guess = past_bias == 0 && parametric_guess(request, settings, i) == 0 ? constant : NAN;
        } else if (owner || !any_blank) {
            fit.guess = fit.min = fit.max = parametric_guess(request, settings, i);
        }
        lines->fit[lines->fit_count++] = fit;
    }
    return lines;
}

TrainRequest *request_after_lines(Arena *arena, const TrainRequest *request, const Model *lines,
                                  const Records *records, const double *path, const double *sizes) {
    const System *system = request->system;
    const Model folded = fold_weights(arena, lines);
    LearnedFunction *functions = COPY(arena, LearnedFunction, folded.functions, folded.function_count);
    for (int i = 0; i < folded.function_count; i++) {
        if (!functions[i].blank)
            continue;
        const ArgumentSample sample = arguments_sample(arena, records, &folded, path, functions[i].name);
        functions[i] = placement_spread(arena, &functions[i], sample, sizes[i], request->seed + (uint64_t)i);
    }
    TrainRequest *placed = request_with_functions(arena, request, functions);
    placed->fit = COPY(arena, FittedParameter, request->fit, request->fit_count);
    const double *settings = model_settings(arena, placed->start_from, system);
    double *values = RESERVE(arena, double, request->fit_count);
    int *shared = RESERVE(arena, int, request->fit_count), count = 0;
    for (int i = 0; i < request->fit_count; i++) {
        FittedParameter *fit = &placed->fit[i];
        const int found = names_find(NAMES(folded.parameters, folded.parameter_count), fit->name);
        fit->guess = found < 0 ? NAN : folded.parameters[found].value;
        values[i] = parametric_guess(placed, settings, i);
        if (!fit->per_trajectory)
            shared[count++] = names_find(system_settings(system), fit->name);
    }
    placed->function_prior = function_prior_find(arena, system, (Learned){shared, .setting_count = count});
    function_prior_start(arena, placed->function_prior, system, values, sizes);
    return placed;
}
