/* The model that imitates, as a vector for an optimiser: a network's weights, or parameters. Those that must
 * be positive are there as their logarithms. */
#pragma once

#include "imitate/demonstrations.h"
#include "sensitivity/kkt_derivatives.h"
#include "train/train.h"

typedef struct {
    const TrainRequest *request;
    Model model;
    double *settings; /* the system's, which the demonstrations' scenarios read */
    Unknowns unknowns;
    int count;
    double *x;
    double *lower, *upper; /* these three are NULL for a network */
    bool *logarithmic;
} Pupil;

/* Whether nothing at all is known of the dynamics at first. */
static inline bool pupil_starts_blank(const TrainRequest *request) {
    return request->kind == MODEL_NEURAL && !request->start_from && !request->residual;
}

/* The first attempt starts at the request's guess, and the others at random. Sketches the demonstrations. */
Pupil pupil_create(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                   double *settings, int attempt, Random *random);
/* Makes the model, and the settings, those of a vector. */
void pupil_set(const Pupil *pupil, const double *x);
/* The derivative of a parameter or weight in its place in the vector. */
double pupil_slope(const Pupil *pupil, int index);
