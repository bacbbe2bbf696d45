#include "qp/sqp.h"

#include "nlp/quadratic.h"

Sqp *sqp_create(Arena *arena, const Program *program, const Map *step) {
    Sqp *sqp = NEW(arena, Sqp, 1);
    sqp->program = *program;
    sqp->program.terms[TERM_STEP].map = step;
    sqp->nlp = nlp_create(arena, &sqp->program, NULL);
    sqp->nlp->qp = quadratic_create(arena, program);
    sqp->constraints = NEW(arena, double, program->constraint_count);
    return sqp;
}
