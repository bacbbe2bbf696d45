#include "noise/averaging.h"

/* Half of Akaike's, since a level that is not needed ends at its bound half of the time. */
static const double LEVEL_COST = 0.5;

FitAverage average_create(Arena *arena, int parameters) {
    FitAverage average = {.count = parameters};
    for (int kind = 0; kind < NOISE_KINDS; kind++) {
        average.costs[kind] = INFINITY;
        average.parameters[kind] = NEW(arena, double, parameters);
        average.covariances[kind] = NEW(arena, double, (parameters * parameters));
    }
    return average;
}

void average_add(FitAverage *average, const FilterFit *fit) {
    const double cost = fit->cost + LEVEL_COST * fit->free_levels;
    if (!(cost < average->costs[fit->kind]))
        return;
    average->costs[fit->kind] = cost;
    row_copy(average->parameters[fit->kind], fit->parameters, average->count);
    row_copy(average->covariances[fit->kind], fit->covariance, (size_t)average->count * average->count);
}

static double weight_of(const FitAverage *average, int kind, NoiseKind chosen) {
    for (int i = 0; i < square(average->count); i += average->count + 1)
        if (isfinite(average->covariances[chosen][i]) && !isfinite(average->covariances[kind][i]))
            return 0;
    return exp(average->costs[chosen] - average->costs[kind]);
}

void average_covariance(const FitAverage *average, NoiseKind chosen, const double *parameters,
                        double *covariance) {
    const size_t count = (size_t)average->count;
    double total = 0;
    for (int kind = 0; kind < NOISE_KINDS; kind++)
        total += weight_of(average, kind, chosen);
    for (size_t i = 0; i < count * count; i++)
        covariance[i] = isfinite(average->covariances[chosen][i]) ? 0 : average->covariances[chosen][i];
    for (int kind = 0; kind < NOISE_KINDS; kind++) {
        const double weight = weight_of(average, kind, chosen) / total, *own = average->parameters[kind];
        for (size_t i = 0; weight > 0 && i < count; i++)
            for (size_t j = 0; j < count; j++)
                covariance[i * count + j] += weight * (average->covariances[kind][i * count + j] +
                                                       (own[i] - parameters[i]) * (own[j] - parameters[j]));
    }
}
