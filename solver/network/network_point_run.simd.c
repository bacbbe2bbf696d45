/* Running a network at one point. */
#include "base/numbers.h"
#include "base/rows.h"
#include "network/network_point.h"

enum { PARTIAL_SUMS = 4 };

/* values = start + weights * input. Several partial sums keep each addition from waiting for the last. */
static void multiply(const PointLayer *layer, const double *start, const double *input) {
    const size_t units = (size_t)layer->units;
    for (size_t unit = 0; unit < units; unit += SIMD_WIDTH) {
        const double *weights = layer->weights + unit;
        Vector sums[PARTIAL_SUMS] = {*(const Vector *)(start + unit)};
        int i = 0;
        for (; i + PARTIAL_SUMS <= layer->inputs; i += PARTIAL_SUMS) {
            UNROLLED
            for (int part = 0; part < PARTIAL_SUMS; part++)
                sums[part] += input[i + part] * *(const Vector *)(weights + (i + part) * units);
        }
        for (; i < layer->inputs; i++)
            sums[0] += input[i] * *(const Vector *)(weights + i * units);
        *(Vector *)(layer->values + unit) = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

void SIMD_NAME(network_point_run)(const PointNetwork *point, const double *inputs, double *outputs) {
    const Network *network = point->network;
    for (int i = 0; i < network_width(network); i++)
        point->z[i] = (inputs[i] - given_at(network->input_offset, i, 0)) * point->gains[i];
    const double *values = point->z;
    const PointLayer *layer = point->layers;
    for (; layer < point->layers + network->layer_count; values = layer++->values) {
        multiply(layer, layer->bias, values);
        if (layer->activation != ACTIVATION_NONE)
            point->kernels->activate(layer->activation, layer->values, layer->values, NULL, NULL,
                                     layer->units);
    }
    if (network->linear) {
        multiply(layer, network->layer_count ? values : layer->bias, point->z);
        values = layer->values;
    }
    for (int i = 0; i < network_height(network); i++)
        outputs[i] =
            given_at(network->output_offset, i, 0) + given_at(network->output_scale, i, 1) * values[i];
}
