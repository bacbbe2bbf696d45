/* A plan that a controller remembers, to start the next one from. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

typedef struct {
    enum { MEMORY_EMPTY, MEMORY_UNFINISHED, MEMORY_SOLVED } state;
    double time; /* of its first node */
    NlpPoint point;
    double *scales;       /* the program's, when it was made */
    double elastic_scale; /* the cost scale that firm limits are priced by */
} Memory;

Memory memory_create(Arena *arena, const Program *program);

/* The plan as it stands `steps` later, which need not be whole. Its end is drawn out to fill the horizon. */
void memory_shift(const Memory *memory, const Nlp *nlp, double steps, NlpPoint *shifted);
/* How far a state is from the one that the plan expects so many steps on: the worst share of a scale. */
double memory_surprise(const Memory *memory, const Program *program, const double *state, int count,
                       double steps);
