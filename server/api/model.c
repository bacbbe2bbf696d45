#include "api/model.h"

#include "base/capacity.h"
#include "bounds.h"
#include "common/json_write.h"

enum { MAX_NETWORK_INPUTS = MAX_STATES + MAX_CONTROLS + MAX_PARAMETERS };

typedef struct {
    double *values; /* NULL when absent */
    int rows, columns;
} MatrixDocument;

typedef struct {
    MatrixDocument weights, bias;
    Activation activation;
} LayerDocument;

typedef struct {
    Model model;
    MatrixDocument linear, input_offset, input_scale, output_offset, output_scale, asinh_scale, data_min,
        data_max, guess;
} ModelDocument;

const Field MODEL_KIND_FIELD = {"kind", read_choice, CHOICES(MODEL_KIND_NAMES), .required = true};

static bool read_row(Reading in, FieldReader *read, MatrixDocument *row) {
    const Field items = {in.field->name, read, .item_size = sizeof(double), .max_items = MAX_NETWORK_INPUTS};
    row->rows = 1;
    return (row->values = read_items(in, &items, &row->columns)) != NULL;
}

static bool read_vector(Reading in, void *value) {
    return read_row(in, read_number, value);
}

static bool read_vector_with_gaps(Reading in, void *value) {
    return read_row(in, read_number_or_null, value);
}

static bool read_matrix(Reading in, void *value) {
    MatrixDocument *matrix = value;
    const Field items = {in.field->name, read_vector, .item_size = sizeof(MatrixDocument),
                         .max_items = MAX_LAYER_WIDTH};
    const MatrixDocument *rows = read_items(in, &items, &matrix->rows);
    if (!rows)
        return false;
    matrix->columns = matrix->rows ? rows[0].columns : 0;
    double *next = matrix->values = RESERVE(in.arena, double, matrix->rows * matrix->columns);
    for (int i = 0; i < matrix->rows; i++) {
        if (rows[i].columns != matrix->columns) {
            error_set(in.error, ERROR_INVALID,
                      "row %d of %s has %d numbers but row 0 has %d; make them equal", i, in.field->name,
                      rows[i].columns, matrix->columns);
            return error_in_item(in.error, i);
        }
        for (int k = 0; k < matrix->columns; k++)
            *next++ = rows[i].values[k];
    }
    return true;
}

/* The solver's structs hold bare pointers, so their lengths are checked here. */
static bool take_vector(MatrixDocument vector, const char *name, int length, const char *each,
                        double **values, Error *error) {
    *values = vector.values;
    return !vector.values || vector.columns == length ||
           error_invalid(error, name, "%s has %d numbers but needs %d, one per %s", name, vector.columns,
                         length, each);
}

bool read_layer(Reading in, void *value) {
    static const Field LAYER[] = {
        {"weights", read_matrix, AT(LayerDocument, weights), .required = true},
        {"bias", read_vector, AT(LayerDocument, bias)},
        {"activation", read_choice, AT(LayerDocument, activation), CHOICES(ACTIVATION_NAMES)},
    };
    LayerDocument document = {0};
    if (!read_fields(in, FIELDS(LAYER), &document))
        return false;
    const MatrixDocument weights = document.weights;
    if (!document.bias.values)
        document.bias = (MatrixDocument){NEW(in.arena, double, weights.rows), 1, weights.rows};
    Layer *layer = value;
    *layer = (Layer){weights.rows, weights.columns, weights.values, .activation = document.activation};
    return take_vector(document.bias, "bias", weights.rows, "row of weights", &layer->bias, in.error);
}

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

#define SHARED_FIELDS                                                                    \
    {.name = "kind"}, {.name = "name"}, {.name = "description"}, {.name = "metadata"}, { \
        .name = "id"                                                                     \
    }
#define NETWORK_ARRAY(member, count, most) \
    ARRAY_AT(ModelDocument, model.network.member, model.network.count, most)

static const Field PARAMETRIC[] = {
    {"parameters", read_number,
     MAP_AT(ModelDocument, model.parameters, model.parameter_count, MAX_PARAMETERS), .required = true},
    SHARED_FIELDS,
};

static const Field NEURAL[] = {
    {"states", read_text, NETWORK_ARRAY(states, state_count, MAX_STATES), .required = true},
    {"controls", read_text, NETWORK_ARRAY(controls, control_count, MAX_CONTROLS), .required = true},
    {"inputs", read_text, NETWORK_ARRAY(inputs, input_count, MAX_PARAMETERS)},
    {"layers", read_layer, NETWORK_ARRAY(layers, layer_count, MAX_LAYERS), .required = true},
    {"residual", read_bool, AT(ModelDocument, model.network.residual)},
    {"linear", read_matrix, AT(ModelDocument, linear)},
    {"input_offset", read_vector, AT(ModelDocument, input_offset)},
    {"input_scale", read_vector, AT(ModelDocument, input_scale)},
    {"output_offset", read_vector, AT(ModelDocument, output_offset)},
    {"output_scale", read_vector, AT(ModelDocument, output_scale)},
    {"asinh_scale", read_vector_with_gaps, AT(ModelDocument, asinh_scale)},
    {"data_min", read_vector, AT(ModelDocument, data_min)},
    {"data_max", read_vector, AT(ModelDocument, data_max)},
    {"guess", read_matrix, AT(ModelDocument, guess)},
    {"prior", read_prior, AT(ModelDocument, model.network.prior)},
    SHARED_FIELDS,
};

static bool complete_network(ModelDocument *document, Error *error) {
    static const char EACH_INPUT[] = "state, control and input";
    Network *network = &document->model.network;
    const int states = network->state_count, width = network_width(network);
    const MatrixDocument linear = document->linear;
    if (linear.values && (linear.rows != states || linear.columns != width))
        return error_invalid(error, "linear",
                             "linear is %d by %d but must be %d by %d: a row per state, a column per %s",
                             linear.rows, linear.columns, states, width, EACH_INPUT);
    const MatrixDocument guess = document->guess;
    if (guess.values && (guess.rows != states + network->control_count || guess.columns == 0))
        return error_invalid(error, "guess", "guess needs a row of numbers per state and control: %d rows",
                             states + network->control_count);
    network->linear = linear.values;
    network->guess = guess.values;
    network->guess_nodes = guess.columns;
    return take_vector(document->input_offset, "input_offset", width, EACH_INPUT, &network->input_offset,
                       error) &&
           take_vector(document->input_scale, "input_scale", width, EACH_INPUT, &network->input_scale,
                       error) &&
           take_vector(document->output_offset, "output_offset", states, "state", &network->output_offset,
                       error) &&
           take_vector(document->output_scale, "output_scale", states, "state", &network->output_scale,
                       error) &&
           take_vector(document->asinh_scale, "asinh_scale", states, "state", &network->asinh_scale, error) &&
           take_vector(document->data_min, "data_min", width, EACH_INPUT, &network->data_min, error) &&
           take_vector(document->data_max, "data_max", width, EACH_INPUT, &network->data_max, error) &&
           network_check(network, error);
}

bool read_model(Reading in, void *value) {
    ModelDocument *document = NEW(in.arena, ModelDocument, 1);
    *(const Model **)value = &document->model;
    if (!read_field(in, &MODEL_KIND_FIELD, &document->model.kind) ||
        !read_model_labels(in, &(ModelLabels){0}))
        return false;
    if (document->model.kind == MODEL_PARAMETRIC)
        return read_fields(in, FIELDS(PARAMETRIC), document);
    return read_fields(in, FIELDS(NEURAL), document) && complete_network(document, in.error);
}

bool model_prepare(Reading in, NewDocument *document) {
    static const char *const SUMMARISED[] = {"kind",     "name",   "description", "states",
                                             "controls", "inputs", "residual"};
    const Model *model;
    if (!read_model(in, &model))
        return false;
    *document = new_document(in.arena, DOCUMENT_MODEL, new_id(in.arena, "model"), in.json,
                             NAMES(SUMMARISED, COUNT_OF(SUMMARISED)));
    return true;
}

void write_named_values(Text *out, const char *name, const NamedValue *values, int count) {
    json_begin_object(out, name);
    for (int i = 0; i < count; i++)
        json_number(out, values[i].name, values[i].value);
    json_end_object(out);
}

static void write_vector(Text *out, const char *name, const double *values, int count) {
    if (values)
        json_numbers(out, name, values, count);
}

static void write_matrix(Text *out, const char *name, const double *values, int rows, int columns) {
    json_begin_array(out, name);
    for (int i = 0; i < rows; i++)
        json_numbers(out, NULL, values + (ptrdiff_t)i * columns, columns);
    json_end_array(out);
}

void write_layers(Text *out, const Network *network) {
    json_begin_array(out, "layers");
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count; layer++) {
        json_begin_object(out, NULL);
        write_matrix(out, "weights", layer->weights, layer->outputs, layer->inputs);
        write_vector(out, "bias", layer->bias, layer->outputs);
        if (layer->activation != ACTIVATION_NONE)
            json_string(out, "activation", ACTIVATION_NAMES[layer->activation]);
        json_end_object(out);
    }
    json_end_array(out);
}

void write_weights(Text *out, const Network *network) {
    write_layers(out, network);
    if (network->linear)
        write_matrix(out, "linear", network->linear, network->state_count, network_width(network));
}

static void write_network(Text *out, const Network *network) {
    const int states = network->state_count, width = network_width(network);
    json_strings(out, "states", NAMES(network->states, states));
    json_strings(out, "controls", NAMES(network->controls, network->control_count));
    if (network->input_count)
        json_strings(out, "inputs", NAMES(network->inputs, network->input_count));
    json_bool(out, "residual", network->residual);
    write_weights(out, network);
    write_vector(out, "input_offset", network->input_offset, width);
    write_vector(out, "input_scale", network->input_scale, width);
    write_vector(out, "output_offset", network->output_offset, states);
    write_vector(out, "output_scale", network->output_scale, states);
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

bool model_export(Arena *arena, const Model *model, ModelLabels labels, NewDocument *document, Error *error) {
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    json_string(&out, "kind", MODEL_KIND_NAMES[model->kind]);
    if (labels.name)
        json_string(&out, "name", labels.name);
    if (labels.description)
        json_string(&out, "description", labels.description);
    if (model->kind == MODEL_PARAMETRIC)
        write_named_values(&out, "parameters", model->parameters, model->parameter_count);
    else
        write_network(&out, &model->network);
    json_end_object(&out);
    /* It goes the way of an upload, so that nothing is stored which could not be used. */
    const cJSON *json = json_parse(arena, text_string(&out), out.size, error);
    return json && model_prepare((Reading){arena, json, .error = error}, document);
}
