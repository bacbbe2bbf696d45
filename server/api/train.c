/* The train request and its result. */
#include "learn/train.h"

#include <math.h>

#include "api/dataset.h"
#include "api/model.h"
#include "api/scenario.h"
#include "api/task.h"
#include "base/capacity.h"
#include "format/json_write.h"

static const char *const TRAINING_METHODS[] = {"mle"};

/* With one method, there is nothing to keep. */
static bool check_method(Reading in, void *request) {
    (void)request;
    int method;
    return read_choice(in, &method);
}

/* As a map's reader, it is handed the place after the item's name. */
static bool read_fitted(Reading in, void *value) {
    static const Field FITTED[] = {
        {"guess", read_number, AT(FittedParameter, guess)},
        {"min", read_number, AT(FittedParameter, min)},
        {"max", read_number, AT(FittedParameter, max)},
    };
    FittedParameter *fitted = (FittedParameter *)((const char **)value - 1);
    *fitted = (FittedParameter){fitted->name, .guess = NAN, .min = -INFINITY, .max = INFINITY};
    return read_fields(in, FIELDS(FITTED), fitted);
}

static bool read_wanted_model(Reading in, void *value) {
    static const Field PARAMETRIC[] = {
        {.name = "kind"},
        {"fit", read_fitted, MAP_AT(TrainRequest, fit, fit_count, MAX_FITTED_PARAMETERS), .required = true},
    };
    static const Field NEURAL[] = {
        {.name = "kind"},
        {"hidden", read_int, ARRAY_AT(TrainRequest, hidden, hidden_count, MAX_LAYERS - 1), .min = 1,
         .max = MAX_LAYER_WIDTH},
        {"activation", read_choice, AT(TrainRequest, activation), CHOICES(ACTIVATION_NAMES)},
        {"residual", read_bool, AT(TrainRequest, residual)},
    };
    TrainRequest *request = value;
    request->activation = ACTIVATION_TANH;
    return read_field(in, &MODEL_KIND_FIELD, &request->kind) &&
           read_fields(in, request->kind == MODEL_PARAMETRIC ? FIELDS(PARAMETRIC) : FIELDS(NEURAL), request);
}

static const Field TRAIN[] = {
    {"method", check_method, CHOICES(TRAINING_METHODS)},
    SYSTEM_FIELD,
    DATA_SOURCE_FIELDS,
    {"model", read_wanted_model, .required = true},
    {.name = "start_from"},
    {"seed", read_uint64, AT(TrainRequest, seed)},
    TASK_FIELDS,
};

static bool decode(Reading in, const Library *library, void *decoded) {
    TrainRequest *request = decoded;
    return read_fields(in, FIELDS(TRAIN), request) && read_request_system(in, library, &request->system) &&
           read_request_model(in, library, "start_from", &request->start_from) &&
           read_data_source(in, library, &request->data);
}

static bool validate(Arena *arena, const void *request, Error *error) {
    return train_validate(arena, request, error);
}

static void write_names(Text *out, const char *name, NameList names) {
    json_strings(out, name, NAMES(names.items, names.count));
}

static void write_estimates(Text *out, const Training *training) {
    const Model *model = &training->model;
    write_named_values(out, "parameters", model->parameters, model->parameter_count);
    json_begin_object(out, "standard_errors");
    for (int i = 0; i < model->parameter_count; i++)
        json_number(out, model->parameters[i].name, training->standard_errors[i]);
    json_end_object(out);
    write_names(out, "unidentifiable", training->unidentifiable);
}

static bool run(Arena *arena, const void *request, const Monitor *monitor, Outcome *outcome, Error *error) {
    Training training;
    if (!train(arena, request, monitor, &training, error) ||
        !model_export(arena, &training.model, &outcome->product, error))
        return false;
    Text *out = &outcome->result;
    json_string(out, "model", outcome->product.id);
    json_string(out, "status", training.status);
    json_integer(out, "iterations", training.iterations);
    json_integer(out, "substeps", training.substeps);
    json_integer(out, "window", training.window);
    write_named_values(out, "rmse", training.rmse, training.rmse_count);
    write_names(out, "hidden", training.hidden);
    write_names(out, "ignored_columns", training.ignored_columns);
    if (training.model.kind == MODEL_PARAMETRIC)
        write_estimates(out, &training);
    return true;
}

const TaskType TRAIN_TASK = {"train", sizeof(TrainRequest), decode, validate, run};
