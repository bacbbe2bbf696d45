/* A covariance that allows for doubt about the kind of noise.
 *
 * Noise too weak to be sure of can still double a parameter's error. So each kind's fit counts by its
 * likelihood, as in Buckland, Burnham and Augustin's model averaging. */
#pragma once

#include "noise/scoring.h"

typedef struct {
    int count;                 /* of the parameters */
    double costs[NOISE_KINDS]; /* infinite for a kind that has no fit */
    double *parameters[NOISE_KINDS], *covariances[NOISE_KINDS];
} FitAverage;

FitAverage average_create(Arena *arena, int parameters);
/* Keeps the likeliest fit of each kind. */
void average_add(FitAverage *average, const FilterFit *fit);

/* The mean squared error of some parameters: each fit's covariance, and the square of its distance from them.
 * What the fit of the chosen kind cannot identify stays so. */
void average_covariance(const FitAverage *average, NoiseKind chosen, const double *parameters,
                        double *covariance);
