#include "api/layers.h"

#include "api/matrix.h"
#include "common/json_write.h"

typedef struct {
    MatrixDocument weights, bias;
    Activation activation;
} LayerDocument;

bool read_layer(Reading in, void *value) {
    static const Field LAYER[] = {
        {"weights", read_matrix, AT(LayerDocument, weights), .required = true},
        {"bias", read_numbers, AT(LayerDocument, bias)},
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
