#include "network/network_point.h"

#include "base/numbers.h"
#include "base/rows.h"

static PointLayer transpose(Arena *arena, Layer layer) {
    const size_t units = (size_t)round_up(layer.outputs, LANE_BLOCK), inputs = (size_t)layer.inputs;
    const PointLayer point = {layer.inputs,
                              (int)units,
                              NEW(arena, double, (inputs * units)),
                              NEW(arena, double, units),
                              NEW(arena, double, units),
                              layer.activation};
    for (int unit = 0; unit < layer.outputs; unit++) {
        point.bias[unit] = given_at(layer.bias, unit, 0);
        for (size_t i = 0; i < inputs; i++)
            point.weights[i * units + unit] = layer.weights[unit * inputs + i];
    }
    return point;
}

PointNetwork *network_point_create(Arena *arena, const Network *network) {
    const int width = network_width(network);
    const PointNetwork point = {network, SIMD_SELECT(activation_kernels),
                                NEW(arena, PointLayer, network->layer_count + 1), NEW(arena, double, width),
                                NEW(arena, double, width)};
    for (int i = 0; i < network->layer_count; i++)
        point.layers[i] = transpose(arena, network->layers[i]);
    if (network->linear)
        point.layers[network->layer_count] =
            transpose(arena, (Layer){network_height(network), width, .weights = network->linear});
    for (int i = 0; i < width; i++)
        point.gains[i] = 1 / given_at(network->input_scale, i, 1);
    return COPY(arena, PointNetwork, &point, 1);
}
