/* A plan that a controller remembers, to start the next one from. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

typedef struct {
    enum { STORED_EMPTY, STORED_UNFINISHED, STORED_SOLVED } state;
    double time; /* of its first node */
    NlpPoint point;
    double *scales;       /* the program's, when it was made */
    double elastic_scale; /* the cost scale that the elastic limits' weights rest on */
} StoredPlan;

StoredPlan stored_plan_create(Arena *arena, const Program *program);

/* The plan as it stands `steps` later, which need not be whole. Its end is drawn out to fill the horizon. */
void stored_plan_shift(const StoredPlan *plan, const Nlp *nlp, double steps, NlpPoint *shifted);
/* How far a state is from the one that the plan expects so many steps on: the worst fraction of a scale. */
double stored_plan_distance(const StoredPlan *plan, const Program *program, const double *state, int count,
                            double steps);
