#include "learner/fitted_weights.h"

#include "base/numbers.h"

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
