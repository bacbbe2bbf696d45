#include "api/wanted_model.h"

#include <math.h>

#include "api/model.h"
#include "base/capacity.h"
#include "train/black_box.h"
#include "train/train.h"

/* As a map's reader, it is handed the place after the item's name. */
static bool read_fitted(Reading in, void *value) {
    static const Field FITTED[] = {
        {"guess", read_number, AT(FittedParameter, guess)},
        {"min", read_number, AT(FittedParameter, min)},
        {"max", read_number, AT(FittedParameter, max)},
        {"per_trajectory", read_bool, AT(FittedParameter, per_trajectory)},
        {"hidden", read_int, ARRAY_AT(FittedParameter, layers.hidden, layers.hidden_count, MAX_LAYERS - 1),
         .min = 1, .max = MAX_LAYER_WIDTH},
        {"activation", read_choice, AT(FittedParameter, layers.activation), CHOICES(ACTIVATION_NAMES)},
    };
    FittedParameter *fitted = (FittedParameter *)((const char **)value - 1);
    *fitted = (FittedParameter){fitted->name, .guess = NAN, .min = -INFINITY, .max = INFINITY};
    return read_fields(in, FIELDS(FITTED), fitted) &&
           (fitted->layers.activation != ACTIVATION_NONE || !json_member(in.json, "activation") ||
            error_invalid(in.error, "activation",
                          "hidden layers need one; for a straight line, write \"hidden\": []"));
}

bool read_wanted_model(Reading in, void *value) {
    static const Field PARAMETRIC[] = {
        {.name = "kind"},
        {.name = "name"},
        {.name = "description"},
        {"fit", read_fitted, MAP_AT(TrainRequest, fit, fit_count, MAX_FITTED_PARAMETERS), .required = true},
    };
    static const Field NEURAL[] = {
        {.name = "kind"},
        {.name = "name"},
        {.name = "description"},
        {"hidden", read_int, ARRAY_AT(TrainRequest, hidden, hidden_count, MAX_LAYERS - 1), .min = 1,
         .max = MAX_LAYER_WIDTH},
        {"activation", read_choice, AT(TrainRequest, activation), CHOICES(ACTIVATION_NAMES)},
        {"residual", read_bool, AT(TrainRequest, residual)},
        {"order", read_int, AT(TrainRequest, order), .min = 1, .max = MAX_ORDER},
    };
    static const Field LINEAR[] = {
        {.name = "kind"},
        {.name = "name"},
        {.name = "description"},
        {"order", read_int, AT(TrainRequest, order), .min = 1, .max = MAX_ORDER},
    };
    const Fields by_kind[MODEL_KIND_COUNT] = {FIELDS(PARAMETRIC), FIELDS(NEURAL), FIELDS(LINEAR)};
    TrainRequest *request = value;
    request->activation = ACTIVATION_TANH;
    return read_field(in, &MODEL_KIND_FIELD, &request->kind) &&
           read_fields(in, by_kind[request->kind], request);
}
