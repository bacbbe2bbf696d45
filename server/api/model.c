#include "api/model.h"

#include "api/functions.h"
#include "api/linear_model.h"
#include "api/matrix.h"
#include "base/capacity.h"
#include "bounds.h"
#include "common/json_write.h"

typedef struct {
    Model model;
    MatrixDocument linear, input_offset, input_scale, output_offset, output_scale, asinh_scale, data_min,
        data_max, guess;
} ModelDocument;

const Field MODEL_KIND_FIELD = {"kind", read_choice, CHOICES(MODEL_KIND_NAMES), .required = true};

static bool read_prior(Reading in, void *value) {
    static const Field PRIOR[] = {
        {"seed", read_uint64, AT(WeightPrior, seed), .required = true},
        {"gain", read_positive, AT(WeightPrior, gain), .required = true},
    };
    *(WeightPrior *)value = (WeightPrior){.known = true};
    return read_fields(in, FIELDS(PRIOR), value);
}

bool read_model_labels(Reading in, ModelLabels *labels) {
    static const Field NAME = {"name", read_text, AT(ModelLabels, name), .max = MAX_LABEL_BYTES};
    static const Field DESCRIPTION = {"description", read_text, AT(ModelLabels, description),
                                      .max = MAX_DESCRIPTION_BYTES};
    return read_field(in, &NAME, labels) && read_field(in, &DESCRIPTION, labels);
}

static const Field PARAMETRIC[] = {
    {"parameters", read_number,
     MAP_AT(ModelDocument, model.parameters, model.parameter_count, MAX_PARAMETERS), .required = true},
    {.name = "functions"},
    {.name = "tables"},
    MODEL_FIELDS,
};

static const Field NEURAL[] = {
    NETWORK_NAME_FIELDS,
    {"layers", read_layer,
     ARRAY_AT(ModelDocument, model.network.layers, model.network.layer_count, MAX_LAYERS), .required = true},
    {"residual", read_bool, AT(ModelDocument, model.network.residual)},
    {"linear", read_matrix, AT(ModelDocument, linear)},
    {"input_offset", read_numbers, AT(ModelDocument, input_offset)},
    {"input_scale", read_numbers, AT(ModelDocument, input_scale)},
    {"output_offset", read_numbers, AT(ModelDocument, output_offset)},
    {"output_scale", read_numbers, AT(ModelDocument, output_scale)},
    {"asinh_scale", read_numbers_with_gaps, AT(ModelDocument, asinh_scale)},
    {"data_min", read_numbers, AT(ModelDocument, data_min)},
    {"data_max", read_numbers, AT(ModelDocument, data_max)},
    {"guess", read_matrix, AT(ModelDocument, guess)},
    {"prior", read_prior, AT(ModelDocument, model.network.prior)},
    MODEL_FIELDS,
};

static bool complete_network(ModelDocument *document, Error *error) {
    static const char EACH_INPUT[] = "state, control and input";
    Network *network = &document->model.network;
    const int states = network->state_count, width = network_width(network), height = network_height(network);
    const char *each_result = network->output_count ? "state and output" : "state";
    if (!check_matrix(document->linear, "linear", height, width,
                      network->output_count
                          ? "a row per state and output, a column per state, control and input"
                          : "a row per state, a column per state, control and input",
                      error))
        return false;
    if (network->layer_count == 0)
        return error_invalid(error, "layers", "a network has from 1 to %d layers, not 0", MAX_LAYERS);
    const MatrixDocument guess = document->guess;
    if (guess.values && (guess.rows != states + network->control_count || guess.columns == 0))
        return error_invalid(error, "guess", "guess needs a row of numbers per state and control: %d rows",
                             states + network->control_count);
    network->linear = document->linear.values;
    network->guess = guess.values;
    network->guess_nodes = guess.columns;
    return take_vector(document->input_offset, "input_offset", width, EACH_INPUT, &network->input_offset,
                       error) &&
           take_vector(document->input_scale, "input_scale", width, EACH_INPUT, &network->input_scale,
                       error) &&
           take_vector(document->output_offset, "output_offset", height, each_result, &network->output_offset,
                       error) &&
           take_vector(document->output_scale, "output_scale", height, each_result, &network->output_scale,
                       error) &&
           take_vector(document->asinh_scale, "asinh_scale", states, "state", &network->asinh_scale, error) &&
           take_vector(document->data_min, "data_min", width, EACH_INPUT, &network->data_min, error) &&
           take_vector(document->data_max, "data_max", width, EACH_INPUT, &network->data_max, error) &&
           network_check(network, error);
}

static bool read_by_kind(Reading in, Model *model) {
    if (model->kind == MODEL_LINEAR)
        return read_network_names(in, &model->network) && read_linear_model(in, &model->network);
    ModelDocument document = {.model = *model};
    const bool read =
        model->kind == MODEL_PARAMETRIC
            ? read_fields(in, FIELDS(PARAMETRIC), &document) && read_functions(in, &document.model)
            : read_fields(in, FIELDS(NEURAL), &document) && read_network_names(in, &document.model.network) &&
                  complete_network(&document, in.error);
    *model = document.model;
    return read;
}

bool read_model(Reading in, void *value) {
    Model *model = NEW(in.arena, Model, 1);
    *(const Model **)value = model;
    return read_field(in, &MODEL_KIND_FIELD, &model->kind) && read_model_labels(in, &(ModelLabels){0}) &&
           read_by_kind(in, model) && read_model_origin(in, model);
}

/* What tells one model from another in a list. */
static const char *summarise(Arena *arena, const cJSON *json, const Model *model) {
    static const char *const KEPT[] = {"kind",       "name",     "description", "parameters",
                                       "states",     "controls", "inputs",      "outputs",
                                       "dead_times", "residual", "datasets",    "job"};
    static const char *const KEPT_OF_FIT[] = {"status", "rows", "fit_percent", "baseline", "rmse", "test"};
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    write_members(&out, json, NAMES(KEPT, COUNT_OF(KEPT)));
    if (cJSON_IsString(json_member(json, "system")))
        json_tree(&out, "system", json_member(json, "system"));
    if (model->kind == MODEL_NEURAL) {
        json_begin_array(&out, "hidden");
        for (int i = 0; i < model->network.layer_count - 1; i++)
            json_integer(&out, NULL, model->network.layers[i].outputs);
        json_end_array(&out);
    }
    if (model->function_count > 0)
        json_strings(&out, "functions", NAMES(model->functions, model->function_count));
    if (json_member(json, "fit")) {
        json_begin_object(&out, "fit");
        write_members(&out, json_member(json, "fit"), NAMES(KEPT_OF_FIT, COUNT_OF(KEPT_OF_FIT)));
        json_end_object(&out);
    }
    json_end_object(&out);
    return text_string(&out);
}

bool model_prepare(Reading in, NewDocument *document) {
    const Model *model;
    if (!read_model(in, &model))
        return false;
    *document = new_document(in.arena, DOCUMENT_MODEL, new_id(in.arena, "model"), in.json, (Names){0});
    document->summary = summarise(in.arena, in.json, model);
    return true;
}

void write_weights(Text *out, const Network *network) {
    if (network->layer_count == 0) {
        write_state_space(out, network);
        return;
    }
    write_layers(out, network);
    if (network->linear)
        write_matrix(out, "linear", network->linear, network_height(network), network_width(network));
}

static void write_network(Text *out, const Network *network) {
    const int states = network->state_count, width = network_width(network);
    json_bool(out, "residual", network->residual);
    write_weights(out, network);
    write_vector(out, "input_offset", network->input_offset, width);
    write_vector(out, "input_scale", network->input_scale, width);
    write_vector(out, "output_offset", network->output_offset, network_height(network));
    write_vector(out, "output_scale", network->output_scale, network_height(network));
    write_vector(out, "asinh_scale", network->asinh_scale, states);
    write_vector(out, "data_min", network->data_min, width);
    write_vector(out, "data_max", network->data_max, width);
    if (network->guess)
        write_matrix(out, "guess", network->guess, states + network->control_count, network->guess_nodes);
    if (network->prior.known) {
        json_begin_object(out, "prior");
        json_number(out, "seed", (double)network->prior.seed);
        json_number(out, "gain", network->prior.gain);
        json_end_object(out);
    }
}

bool model_export(Arena *arena, const Model *model, ModelLabels labels, ModelOrigin origin,
                  NewDocument *document, Error *error) {
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    json_string(&out, "kind", MODEL_KIND_NAMES[model->kind]);
    if (labels.name)
        json_string(&out, "name", labels.name);
    if (labels.description)
        json_string(&out, "description", labels.description);
    if (model_network(model))
        write_network_names(&out, &model->network);
    if (model->kind == MODEL_PARAMETRIC)
        write_named_values(&out, "parameters", model->parameters, model->parameter_count);
    else if (model->kind == MODEL_LINEAR)
        write_linear_model(&out, &model->network);
    else
        write_network(&out, &model->network);
    write_functions(&out, model);
    write_model_origin(&out, model, origin);
    json_end_object(&out);
    /* It goes the way of an upload, so that nothing is stored which could not be used. */
    const cJSON *json = json_parse(arena, text_string(&out), out.size, error);
    if (!json || model_prepare((Reading){arena, json, .error = error}, document))
        return json;
    const Error cause = *error; /* its path is in the model, and would be taken for the request's */
    return cause.kind == ERROR_INVALID &&
           error_set(error, ERROR_INVALID,
                     "the trained model is not usable, as happens if the data has values so large that their "
                     "squares overflow; at %.64s: %.200s",
                     cause.path, cause.message);
}
