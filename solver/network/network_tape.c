#include "network/network_tape.h"

#include <string.h>

#include "base/numbers.h"
#include "network/network_pass.h"
#include "network/network_single.h"

/* A layer, or the linear part, which is one without a bias. */
typedef struct {
    Layer layer;
    float *weights;
    int padded; /* the length of a row of `gradient`: the weights', the bias's, and zeros */
    float *gradient;
    int input, output, slope; /* where those rows are in a slot */
} Part;

struct NetworkTape {
    const Network *network;
    const SingleKernels *kernels;
    Part *parts;
    int part_count;
    size_t slot_size;
    float *slots;
    float *adjoint[2], *z_adjoint, *transposed;
};

static int take_rows(NetworkTape *tape, int rows) {
    const size_t first = tape->slot_size;
    tape->slot_size += (size_t)rows * TAPE_LANES;
    return (int)first;
}

NetworkTape *network_tape_create(Arena *arena, const Network *network, int slots) {
    const int width = network_width(network), depth = network->layer_count;
    NetworkTape *tape = NEW(arena, NetworkTape, 1);
    *tape = (NetworkTape){.network = network,
                          .kernels = SIMD_SELECT(single_kernels),
                          .parts = NEW(arena, Part, depth + 1),
                          .part_count = depth + (network->linear != NULL)};
    const int z = take_rows(tape, width);
    int widest = 0;
    for (int i = 0; i < tape->part_count; i++) {
        const Layer layer =
            i < depth ? network->layers[i]
                      : (Layer){network->state_count, width, network->linear, NULL, ACTIVATION_NONE};
        Part *part = &tape->parts[i];
        *part = (Part){.layer = layer,
                       .weights = RESERVE(arena, float, (size_t)layer.outputs *layer.inputs),
                       .padded = round_up(layer.inputs + 1, tape->kernels->floats),
                       .input = i > 0 && i < depth ? part[-1].output : z};
        part->gradient = RESERVE(arena, float, (size_t)layer.outputs * part->padded);
        part->output = i < depth ? take_rows(tape, layer.outputs) : part[-1].output;
        part->slope = take_rows(tape, layer.activation == ACTIVATION_NONE ? 0 : layer.outputs);
        widest = max_int(widest, max_int(layer.outputs, part->padded));
    }
    tape->slots = arena_reserve(arena, (size_t)slots, tape->slot_size * sizeof(float));
    tape->adjoint[0] = RESERVE(arena, float, (widest * TAPE_LANES));
    tape->adjoint[1] = RESERVE(arena, float, (widest * TAPE_LANES));
    tape->z_adjoint = RESERVE(arena, float, (width * TAPE_LANES));
    tape->transposed = RESERVE(arena, float, (widest * TAPE_LANES));
    return tape;
}

void network_tape_begin(NetworkTape *tape) {
    for (const Part *part = tape->parts; part < tape->parts + tape->part_count; part++) {
        const int count = part->layer.outputs * part->layer.inputs;
        VECTORIZE()
        for (int i = 0; i < count; i++)
            part->weights[i] = (float)part->layer.weights[i];
        memset(part->gradient, 0, (size_t)part->layer.outputs * part->padded * sizeof(float));
    }
}

/* target = (source + shift) * gain, from one precision to the other. */
static void narrow(const double *source, double shift, double gain, float *target) {
    VECTORIZE()
    for (int k = 0; k < TAPE_LANES; k++)
        target[k] = (float)((source[k] + shift) * gain);
}

static void widen(const float *source, double gain, double shift, double *target) {
    VECTORIZE()
    for (int k = 0; k < TAPE_LANES; k++)
        target[k] = source[k] * gain + shift;
}

static void fill_biases(const Layer *layer, float *rows) {
    for (int i = 0; layer->bias && i < layer->outputs; i++, rows += TAPE_LANES) {
        const float bias = (float)layer->bias[i];
        PRAGMA(GCC unroll 32)
        for (int k = 0; k < TAPE_LANES; k++)
            rows[k] = bias;
    }
}

void network_tape_forward(NetworkTape *tape, int slot, Rows inputs, Rows outputs) {
    const Network *network = tape->network;
    float *rows = tape->slots + slot * tape->slot_size;
    for (int i = 0; i < network_width(network); i++)
        narrow(inputs[i], -item_or(network->input_offset, i, 0), 1 / item_or(network->input_scale, i, 1),
               rows + i * TAPE_LANES);
    for (const Part *part = tape->parts; part < tape->parts + tape->part_count; part++) {
        const Layer *layer = &part->layer;
        float *output = rows + part->output;
        fill_biases(layer, output);
        tape->kernels->add_product((Strided){part->weights, layer->inputs, 1}, layer->outputs, layer->inputs,
                                   rows + part->input, TAPE_LANES, output);
        if (layer->activation != ACTIVATION_NONE)
            tape->kernels->activate(layer->activation, output, output, rows + part->slope, NULL,
                                    layer->outputs * TAPE_LANES);
    }
    const float *result = rows + tape->parts[tape->part_count - 1].output;
    for (int i = 0; i < network->state_count; i++)
        widen(result + i * TAPE_LANES, item_or(network->output_scale, i, 1),
              item_or(network->output_offset, i, 0), outputs[i]);
}

/* Adds to the part's gradient, and to the adjoint of its input. */
static void pull_back(const NetworkTape *tape, const Part *part, const float *rows, float *adjoint,
                      float *input_adjoint) {
    const Layer *layer = &part->layer;
    if (layer->activation != ACTIVATION_NONE)
        tape->kernels->multiply(adjoint, rows + part->slope, layer->outputs * TAPE_LANES);
    tape->kernels->add_product((Strided){part->weights, 1, layer->inputs}, layer->inputs, layer->outputs,
                               adjoint, TAPE_LANES, input_adjoint);

    memset(tape->transposed, 0, (size_t)part->padded * TAPE_LANES * sizeof(float));
    tape->kernels->transpose(rows + part->input, layer->inputs, TAPE_LANES, tape->transposed, part->padded);
    for (int k = 0; k < TAPE_LANES; k++)
        tape->transposed[k * part->padded + layer->inputs] = 1; /* what the bias multiplies */
    tape->kernels->add_product((Strided){adjoint, TAPE_LANES, 1}, layer->outputs, TAPE_LANES,
                               tape->transposed, part->padded, part->gradient);
}

void network_tape_backward(NetworkTape *tape, int slot, Rows output_adjoints, Rows input_adjoints) {
    const Network *network = tape->network;
    const float *rows = tape->slots + slot * tape->slot_size;
    const int last = network->layer_count - 1, width = network_width(network);
    for (int i = 0; i < network->state_count; i++)
        narrow(output_adjoints[i], 0, item_or(network->output_scale, i, 1),
               tape->adjoint[last % 2] + i * TAPE_LANES);
    memset(tape->z_adjoint, 0, (size_t)width * TAPE_LANES * sizeof(float));
    if (network->linear)
        pull_back(tape, &tape->parts[last + 1], rows, tape->adjoint[last % 2], tape->z_adjoint);
    for (int i = last; i >= 0; i--) {
        float *below = i > 0 ? tape->adjoint[(i - 1) % 2] : tape->z_adjoint;
        if (i > 0)
            memset(below, 0, (size_t)network->layers[i].inputs * TAPE_LANES * sizeof(float));
        pull_back(tape, &tape->parts[i], rows, tape->adjoint[i % 2], below);
    }
    for (int i = 0; i < width; i++)
        widen(tape->z_adjoint + i * TAPE_LANES, 1 / item_or(network->input_scale, i, 1), 0,
              input_adjoints[i]);
}

void network_tape_gradient(const NetworkTape *tape, double *gradient) {
    for (const Part *part = tape->parts; part < tape->parts + tape->part_count; part++) {
        const Layer *layer = &part->layer;
        for (int i = 0; i < layer->outputs; i++)
            for (int j = 0; j < layer->inputs; j++)
                *gradient++ = part->gradient[i * part->padded + j];
        for (int i = 0; layer->bias && i < layer->outputs; i++)
            *gradient++ = part->gradient[i * part->padded + layer->inputs];
    }
}
