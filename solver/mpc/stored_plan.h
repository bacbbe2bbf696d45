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

/* How many of the scenario's steps, with a fraction, the plan has run by a time. */
double stored_plan_age(const StoredPlan *plan, const Scenario *scenario, double time);
/* The plan as it stands at a later time. Its end is drawn out to fill the horizon. */
void stored_plan_shift(const StoredPlan *plan, const Scenario *scenario, const Nlp *nlp, double time,
                       NlpPoint *shifted);
/* How far a state is from the one that the plan expects so many steps on: the worst fraction of a scale. */
double stored_plan_distance(const StoredPlan *plan, const Program *program, const double *state, int count,
                            double steps);
