#include "optimize/prior.h"

#include "optimize/normal_parts.h"

static double slope(const GaussianPrior *prior, const double *x, int unknown) {
    const double *row = prior->precision + (size_t)unknown * prior->count;
    double total = 0;
    for (int i = 0; i < prior->count; i++)
        total += row[i] * (x[i] - prior->mean[i]);
    return total;
}

double prior_cost(const GaussianPrior *prior, const double *x) {
    double total = 0;
    for (int i = 0; prior && i < prior->count; i++)
        total += (x[i] - prior->mean[i]) * slope(prior, x, i);
    return total / 2;
}

void prior_add(const GaussianPrior *prior, double weight, const double *x, NormalEquations *normal) {
    for (int i = 0; prior && i < prior->count; i++) {
        normal->gradient[i] += weight * slope(prior, x, i);
        cblas_daxpy(i + 1, weight, prior->precision + (size_t)i * prior->count, 1,
                    normal->gram + (size_t)i * normal->structure.shared, 1);
    }
}
