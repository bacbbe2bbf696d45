#include "blackbox/packed.h"

#include "base/numbers.h"
#include "base/rows.h"

void packed_lay_out(PackedShape *shape, const int *widths, int depth) {
    int features = 0, weights = 0;
    shape->depth = depth;
    for (int i = 0; i < depth; i++) {
        PackedLayer *layer = &shape->layers[i];
        *layer = (PackedLayer){.units = widths[i],
                               .padded = round_up(widths[i], LANE_BLOCK),
                               .inputs = i > 0 ? layer[-1].padded : packed_width(shape),
                               .input_at = i > 0 ? layer[-1].unit_at : 0,
                               .unit_at = features,
                               .weight_at = weights};
        features += layer->padded + (i + 1 < depth ? LANE_BLOCK : 0);
        weights += (layer->inputs + 1) * layer->padded;
    }
    shape->z_at = shape->layers[0].input_at = features;
    shape->features = features + round_up(packed_width(shape) + 1, LANE_BLOCK);
    shape->readout_at = weights;
    shape->readout_size = (depth > 0 ? shape->layers[depth - 1].padded : 0) + packed_width(shape) + 1;
    shape->weights = packed_readout(shape, shape->states + shape->outputs);
}

void packed_rescale(const PackedShape *shape, int state, double offset, double scale, double *weights) {
    const int width = packed_width(shape), units = shape->depth > 0 ? shape->layers[0].padded : 0;
    for (int unit = 0; unit < units; unit++) {
        weights[width * units + unit] += offset * weights[state * units + unit];
        weights[state * units + unit] *= scale;
    }
    for (int row = 0; row < shape->states + shape->outputs; row++) {
        double *linear = weights + packed_linear(shape, row);
        linear[width] += offset * linear[state];
        linear[state] *= scale;
    }
    for (int i = 0; i < shape->readout_size; i++)
        weights[packed_readout(shape, state) + i] /= scale;
}

static Layer create_layer(Arena *arena, int outputs, int inputs, Activation activation) {
    return (Layer){outputs, inputs, NEW(arena, double, (size_t)outputs *inputs), NEW(arena, double, outputs),
                   activation};
}

static Layer export_layer(Arena *arena, const PackedShape *shape, int index, const double *weights,
                          const int *columns, int width) {
    const PackedLayer *packed = &shape->layers[index];
    const int inputs = index > 0 ? packed[-1].units : packed->inputs;
    const Layer layer = create_layer(arena, packed->units, index > 0 ? inputs : width, shape->activation);
    const double *from = weights + packed->weight_at;
    for (int unit = 0; unit < layer.outputs; unit++) {
        for (int j = 0; j < inputs; j++)
            layer.weights[unit * layer.inputs + (index > 0 ? j : columns[j])] =
                from[j * packed->padded + unit];
        layer.bias[unit] = from[packed->inputs * packed->padded + unit];
    }
    return layer;
}

void packed_export(Arena *arena, const PackedShape *shape, const double *weights, const int *columns,
                   const int *rows, Network *network) {
    const int width = network_width(network), height = network_height(network);
    network->layer_count = shape->depth + 1;
    network->layers = NEW(arena, Layer, network->layer_count);
    for (int i = 0; i < shape->depth; i++)
        network->layers[i] = export_layer(arena, shape, i, weights, columns, width);
    const int units = shape->depth > 0 ? shape->layers[shape->depth - 1].units : 0;
    const Layer last = network->layers[shape->depth] =
        create_layer(arena, height, shape->depth > 0 ? units : width, ACTIVATION_NONE);
    network->linear = NEW(arena, double, ((size_t)height * width));
    for (int i = 0; i < shape->states + shape->outputs; i++) {
        /* A discrete network gives the next state, and not the change. */
        const bool carried = i < shape->states && shape->discrete;
        const double factor = carried ? shape->rates[i] : 1, *linear = weights + packed_linear(shape, i);
        for (int j = 0; j < units; j++)
            last.weights[rows[i] * units + j] = factor * weights[packed_readout(shape, i) + j];
        for (int j = 0; j < packed_width(shape); j++)
            network->linear[rows[i] * width + columns[j]] = factor * linear[j] + (carried && i == j);
        last.bias[rows[i]] = factor * linear[packed_width(shape)];
    }
    for (int i = 0; i < shape->states; i++) {
        network->output_offset[i] = shape->discrete ? network->input_offset[i] : 0;
        network->output_scale[i] = network->input_scale[i] * (shape->discrete ? 1 : shape->rates[i]);
    }
}
