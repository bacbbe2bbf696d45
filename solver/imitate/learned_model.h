/* The model that imitates, as a vector for an optimiser: a network's weights, or parameters. Those that must
 * be positive are there as their logarithms. */
#pragma once

#include "base/random.h"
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
    /* For a network from linear_start.h: it is fitted under the sparse prior of weight_prior.c, and its
     * hidden layers do not yet see the controls. */
    bool sparse, control_affine;
} LearnedModel;

/* Whether nothing at all is known of the dynamics at first. */
static inline bool learned_starts_blank(const TrainRequest *request) {
    return request->kind == MODEL_NEURAL && !request->start_from && !request->residual;
}

/* The first attempt starts at the request's guess, and the others at random. Fills in the references. */
LearnedModel learned_create(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                            int attempt, Random *random);
/* It goes on to change this network's weights. */
LearnedModel learned_of_network(Arena *arena, const TrainRequest *request,
                                const Demonstrations *demonstrations, Network network);
/* Makes the model, and the settings, those of a vector. */
void learned_set(const LearnedModel *learned, const double *x);
/* The derivative of a parameter or weight in its place in the vector. */
double learned_slope(const LearnedModel *learned, int index);
