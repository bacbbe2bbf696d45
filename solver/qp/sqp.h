/* A program with a Gauss-Newton step in place of its own. */
#pragma once

#include "nlp/nlp.h"

typedef struct {
    Program program;
    Nlp *nlp;
    double *constraints;
} Sqp;

Sqp *sqp_create(Arena *arena, const Program *program, const Map *step);
