#include "transcribe/adjoint.h"

#include <string.h>

/* The NLP was differentiated with no multipliers on its transitions, so its gradient lacks each variable's
 * effect on later steps. This adds that, and finds those multipliers, except every `length`th. */
static void carry_back(const Nlp *nlp, int length, double *multipliers) {
    const Program *program = nlp->program;
    const Pattern *pattern = &program->terms[TERM_STEP].map->jacobian;
    Rows jacobian = nlp->work[TERM_STEP].jacobian;
    double *slopes = nlp->lagrangian_gradient;
    for (int k = program->stages - 1; k >= 0; k--) {
        if ((k + 1) % length != 0)
            for (int i = 0; i < program->states; i++)
                program_row(program, multipliers, i)[k] = program_row(program, slopes, i)[k + 1];
        for (int i = 0; i < pattern->count && pattern->items[i].row < program->states; i++) {
            const Entry entry = pattern->items[i];
            program_row(program, slopes, entry.column)[k] +=
                jacobian[i][k] * program_row(program, multipliers, entry.row)[k];
        }
    }
}

const double *adjoint_solve(Nlp *nlp, const double *w, double *multipliers, double *constraints) {
    const Program *program = nlp->program;
    row_fill(multipliers, program->states * program->stride, 0);
    nlp_differentiate(nlp, w, 1, multipliers, constraints);
    carry_back(nlp, program->stages + 1, multipliers);
    return nlp->lagrangian_gradient;
}

static const Nlp *linearise(Arena *arena, const Program *program, const double *w,
                            const double *multipliers) {
    Nlp *nlp = nlp_create(arena, program, NULL);
    nlp_differentiate(nlp, w, 1, multipliers, NEW(arena, double, program->constraint_count));
    return nlp;
}

void adjoint_fill_segments(Arena *arena, const Program *program, int length, NlpPoint *point) {
    double *others = COPY(arena, double, point->multipliers, program->constraint_count);
    row_fill(others, program->states * program->stride, 0);
    carry_back(linearise(arena, program, point->w, others), length, point->multipliers);
}

double *adjoint_read_costates(Arena *arena, const Program *program, const NlpPoint *point, int states) {
    const size_t nodes = (size_t)program->stages + 1;
    double *costates = NEW(arena, double, (states * nodes));
    const ArenaMark mark = arena_mark(arena);
    const Nlp *nlp = linearise(arena, program, point->w, point->multipliers);
    for (int i = 0; i < states; i++) {
        costates[i * nodes] = *program_row(program, nlp->lagrangian_gradient, i);
        memcpy(costates + i * nodes + 1, program_row(program, point->multipliers, i),
               (nodes - 1) * sizeof(double));
    }
    arena_rewind(arena, mark);
    return costates;
}
