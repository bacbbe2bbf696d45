#include "network/network_single.h"

#include <string.h>

#include "base/numbers.h"

/* A layer, or the linear part, which is one without a bias. */
typedef struct {
    Layer layer;
    float *weights;
    int padded; /* the length of a row of `gradient`: the weights', the bias's, and zeros */
    float *gradient;
    int input, output, derivative; /* where those rows are in a slot */
} SingleLayer;

typedef struct {
    const Network *network;
    const SingleKernels *kernels;
    SingleLayer *parts;
    int part_count, lanes;
    size_t slot_size;
    float *slots;
    float *adjoint[2], *z_adjoint, *transposed;
} SingleNetwork;

static int take_rows(SingleNetwork *single, int rows) {
    const size_t first = single->slot_size;
    single->slot_size += (size_t)rows * single->lanes;
    return (int)first;
}

void *single_open(Arena *arena, const void *owner, int slots, int lanes) {
    const Network *network = owner;
    const int width = network_width(network), depth = network->layer_count;
    SingleNetwork *single = NEW(arena, SingleNetwork, 1);
    *single = (SingleNetwork){.network = network,
                              .lanes = lanes,
                              .kernels = SIMD_SELECT(single_kernels),
                              .parts = NEW(arena, SingleLayer, depth + 1),
                              .part_count = depth + (network->linear != NULL)};
    const int z = take_rows(single, width);
    int widest = 0;
    for (int i = 0; i < single->part_count; i++) {
        const Layer layer =
            i < depth ? network->layers[i]
                      : (Layer){network_height(network), width, network->linear, NULL, ACTIVATION_NONE};
        SingleLayer *part = &single->parts[i];
        *part = (SingleLayer){.layer = layer,
                              .weights = RESERVE(arena, float, (size_t)layer.outputs *layer.inputs),
                              .padded = round_up(layer.inputs + 1, single->kernels->floats),
                              .input = i > 0 && i < depth ? part[-1].output : z};
        part->gradient = RESERVE(arena, float, (size_t)layer.outputs * part->padded);
        part->output = i < depth ? take_rows(single, layer.outputs) : part[-1].output;
        part->derivative = take_rows(single, layer.activation == ACTIVATION_NONE ? 0 : layer.outputs);
        widest = max_int(widest, max_int(layer.outputs, part->padded));
    }
    single->slots = arena_reserve(arena, (size_t)slots, single->slot_size * sizeof(float));
    single->adjoint[0] = RESERVE(arena, float, (widest * single->lanes));
    single->adjoint[1] = RESERVE(arena, float, (widest * single->lanes));
    single->z_adjoint = RESERVE(arena, float, (width * single->lanes));
    single->transposed = RESERVE(arena, float, (widest * single->lanes));
    return single;
}

void single_reset(void *context) {
    const SingleNetwork *single = context;
    for (const SingleLayer *part = single->parts; part < single->parts + single->part_count; part++) {
        const int count = part->layer.outputs * part->layer.inputs;
        VECTORIZE()
        for (int i = 0; i < count; i++)
            part->weights[i] = (float)part->layer.weights[i];
        memset(part->gradient, 0, (size_t)part->layer.outputs * part->padded * sizeof(float));
    }
}

/* target = (source + shift) * gain, from one precision to the other. */
static void narrow(const double *source, double shift, double gain, float *target, int lanes) {
    VECTORIZE()
    for (int k = 0; k < lanes; k++)
        target[k] = (float)((source[k] + shift) * gain);
}

static void widen(const float *source, double gain, double shift, double *target, int lanes) {
    VECTORIZE()
    for (int k = 0; k < lanes; k++)
        target[k] = source[k] * gain + shift;
}

static void fill_biases(const Layer *layer, float *rows, int lanes) {
    enum { RUN = 16 }; /* lanes come in multiples of this */
    for (int i = 0; layer->bias && i < layer->outputs; i++) {
        const float bias = (float)layer->bias[i];
        for (const float *end = rows + lanes; rows < end; rows += RUN) {
            PRAGMA(GCC unroll 16)
            for (int k = 0; k < RUN; k++)
                rows[k] = bias;
        }
    }
}

void single_forward(void *context, int slot, Rows inputs, Rows outputs) {
    const SingleNetwork *single = context;
    const Network *network = single->network;
    float *rows = single->slots + slot * single->slot_size;
    for (int i = 0; i < network_width(network); i++)
        narrow(inputs[i], -given_at(network->input_offset, i, 0), 1 / given_at(network->input_scale, i, 1),
               rows + (size_t)i * single->lanes, single->lanes);
    for (const SingleLayer *part = single->parts; part < single->parts + single->part_count; part++) {
        const Layer *layer = &part->layer;
        float *output = rows + part->output;
        fill_biases(layer, output, single->lanes);
        single->kernels->add_product((Strided){part->weights, layer->inputs, 1}, layer->outputs,
                                     layer->inputs, rows + part->input, single->lanes, output);
        if (layer->activation != ACTIVATION_NONE)
            single->kernels->activate(layer->activation, output, output, rows + part->derivative, NULL,
                                      layer->outputs * single->lanes);
    }
    const float *result = rows + single->parts[single->part_count - 1].output;
    for (int i = 0; i < network_height(network); i++)
        widen(result + (size_t)i * single->lanes, given_at(network->output_scale, i, 1),
              given_at(network->output_offset, i, 0), outputs[i], single->lanes);
}

/* Adds to the part's gradient, and to the adjoint of its input. */
static void pull_back(const SingleNetwork *single, const SingleLayer *part, const float *rows, float *adjoint,
                      float *input_adjoint) {
    const Layer *layer = &part->layer;
    if (layer->activation != ACTIVATION_NONE)
        single->kernels->multiply(adjoint, rows + part->derivative, layer->outputs * single->lanes);
    single->kernels->add_product((Strided){part->weights, 1, layer->inputs}, layer->inputs, layer->outputs,
                                 adjoint, single->lanes, input_adjoint);

    memset(single->transposed, 0, (size_t)part->padded * single->lanes * sizeof(float));
    single->kernels->transpose(rows + part->input, layer->inputs, single->lanes, single->transposed,
                               part->padded);
    for (int k = 0; k < single->lanes; k++)
        single->transposed[k * part->padded + layer->inputs] = 1; /* what the bias multiplies */
    single->kernels->add_product((Strided){adjoint, single->lanes, 1}, layer->outputs, single->lanes,
                                 single->transposed, part->padded, part->gradient);
}

void single_backward(void *context, int slot, Rows output_adjoints, Rows input_adjoints) {
    const SingleNetwork *single = context;
    const Network *network = single->network;
    const float *rows = single->slots + slot * single->slot_size;
    const int last = network->layer_count - 1, width = network_width(network);
    for (int i = 0; i < network_height(network); i++)
        narrow(output_adjoints[i], 0, given_at(network->output_scale, i, 1),
               single->adjoint[last % 2] + (size_t)i * single->lanes, single->lanes);
    memset(single->z_adjoint, 0, (size_t)width * single->lanes * sizeof(float));
    if (network->linear)
        pull_back(single, &single->parts[last + 1], rows, single->adjoint[last % 2], single->z_adjoint);
    for (int i = last; i >= 0; i--) {
        float *below = i > 0 ? single->adjoint[(i - 1) % 2] : single->z_adjoint;
        if (i > 0)
            memset(below, 0, (size_t)network->layers[i].inputs * single->lanes * sizeof(float));
        pull_back(single, &single->parts[i], rows, single->adjoint[i % 2], below);
    }
    for (int i = 0; i < width; i++)
        widen(single->z_adjoint + (size_t)i * single->lanes, 1 / given_at(network->input_scale, i, 1), 0,
              input_adjoints[i], single->lanes);
}

void single_sum(const void *context, double *gradient) {
    const SingleNetwork *single = context;
    for (const SingleLayer *part = single->parts; part < single->parts + single->part_count; part++) {
        const Layer *layer = &part->layer;
        for (int i = 0; i < layer->outputs; i++)
            for (int j = 0; j < layer->inputs; j++)
                *gradient++ = part->gradient[i * part->padded + j];
        for (int i = 0; layer->bias && i < layer->outputs; i++)
            *gradient++ = part->gradient[i * part->padded + layer->inputs];
    }
}
