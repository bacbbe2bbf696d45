/* A linear model as a sum of sections of second order, and for an odd order one of first. Stability is then a
 * box on each section's two coefficients, within which its poles pass freely from real to complex. */
#pragma once

#include <complex.h>

#include "subspace/excerpt.h"

/* dx/dt = [0 1; -p0 -p1] x + b u, with time in intervals. For a discrete system that is the next state, and
 * the coefficients are those of reflection, p0 and p1 / (1 + p0). One of first order has only x[1]. */
typedef struct {
    int first; /* of its states and coefficients that are in use: 0, or 1 */
    double coefficients[2];
    double (*b)[2]; /* per input, and for the constant */
    double (*c)[2]; /* per output */
} ModalSection;

typedef struct {
    const LinearLog *log;
    int order;
    ModalSection *sections;
    int count;
    double *direct;      /* a row per output: each input's feedthrough, and its offset */
    double (*starts)[2]; /* per stretch, and then per section */
    int stretches;
    int *dead_times; /* per input, in intervals */
    bool feedthrough;
} ModalModel;

static inline int modal_delayed_inputs(const ModalModel *model) {
    int count = 0;
    for (int i = 0; i < model->log->inputs; i++)
        count += model->dead_times[i] > 0;
    return count;
}

/* Of a conjugate pair, only the one above the real axis is listed. */
typedef struct {
    double complex value;
    double complex *shape; /* how much of its mode each output shows */
} Pole;

typedef struct {
    Pole *items;
    int count;
} PoleList;

/* One with the structure of `like`, and only zeros in it. */
ModalModel modal_blank(Arena *arena, const ModalModel *like, int order);
/* A model with the structure of `like` and these poles, made stable. All that is linear in it is zero. */
ModalModel modal_from_poles(Arena *arena, const ModalModel *like, PoleList poles);
/* With room for one more. */
PoleList modal_poles(Arena *arena, const ModalModel *model);
/* The starts are kept only if there are as many stretches as before. */
ModalModel modal_copy(Arena *arena, const ModalModel *model, int stretches);

/* The range of a section's coefficient in which it is stable, and no faster than the data can show. */
void modal_bounds(const LinearLog *log, const ModalSection *section, int index, double *lower, double *upper);
void modal_matrix(const LinearLog *log, const ModalSection *section, double a[2][2]);

/* Over a step: x = state x + level (b u) + slope (b du/dt). */
typedef struct {
    double state[2][2], level[2][2], slope[2][2];
} SectionStep;

/* Writes the step, and then its derivative in each coefficient. It leaves the entries of an unused state. */
void modal_discretize(const LinearLog *log, const ModalSection *section, double length, SectionStep steps[3]);
