#include "learner/request.h"

#include "base/numbers.h"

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

double *parametric_guesses(Arena *arena, const TrainRequest *request) {
    const double *settings = model_settings(arena, request->start_from, request->system);
    double *guess = RESERVE(arena, double, request->fit_count);
    for (int i = 0; i < request->fit_count; i++)
        guess[i] = parametric_guess(request, settings, i);
    return guess;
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
