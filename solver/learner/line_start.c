#include "learner/line_start.h"

#include "hybrid/fold.h"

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
