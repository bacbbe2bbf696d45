/* The pupil's own attempt at one demonstration: its program, kept from solve to solve, and where the solution
 * should agree with the expert. */
#pragma once

#include "imitate/pupil.h"
#include "nlp/solve.h"

/* An entry of a vector, and what it should be. */
typedef struct {
    int at;
    double wanted, gain; /* the gain is one over its unit */
} Aim;

typedef LIST(Aim) Aims;

/* Rows of data: the cost gains weight * (variable - centre)^2 / 2 at each node. */
typedef struct {
    double *centre, *weight;
} ProximalTerm;

typedef struct {
    const Pupil *pupil;
    Scenario scenario;
    Shooting *shooting;
    ProximalTerm *proximal; /* per row of the program that is a state or a control of the system */
    Nlp *nlp;
    const KktDerivatives *kkt;
    double *sketch; /* the demonstration's, as variables */
    NlpPoint point; /* the latest solution, if it is warm */
    Aims shown;     /* among the variables */
    /* Among the constraints: the errors of the model's single steps along the sketch. Those that join two
     * rows of shown states come first. */
    Aims steps;
    int shown_steps;
} Rehearsal;

Rehearsal *rehearsal_create(Arena *arena, const Pupil *pupil, const Demonstrations *demonstrations, int index,
                            const Monitor *monitor);
void rehearsal_set_substeps(Arena *arena, Rehearsal *rehearsal, int substeps);

/* Takes the scales from a cold point. */
void rehearsal_scale(Arena *arena, Rehearsal *rehearsal, NlpPoint *point);
/* After that: adds a cost that pulls the plan to what was shown, this many times as large as its own. It
 * misses by a wave of `lean` times each unit. */
void rehearsal_pull(const Rehearsal *rehearsal, double strength, double lean);

/* All the rehearsals of a pupil. */
typedef struct {
    Arena *arena;
    Pupil *pupil;
    Rehearsal **items;
    int count;
    const Monitor *monitor;
    struct Imitation *record; /* for the counts, and the curve */
} Troupe;

/* Sets the pupil, and has every rehearsal take its settings. */
void troupe_set(const Troupe *troupe, const double *x);
