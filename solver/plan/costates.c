#include "plan/costates.h"

#include <string.h>

static const Nlp *linearise(Arena *arena, const Program *program, const NlpPoint *point,
                            const double *multipliers) {
    Nlp *nlp = nlp_create(arena, program, NULL);
    nlp_differentiate(nlp, point->w, 1, multipliers, NEW(arena, double, program->constraint_count));
    return nlp;
}

double *costates_read(Arena *arena, const Program *program, const NlpPoint *point, int states) {
    const size_t nodes = (size_t)program->stages + 1;
    double *costates = NEW(arena, double, states *nodes);
    const ArenaMark mark = arena_mark(arena);
    const Nlp *nlp = linearise(arena, program, point, point->multipliers);
    for (int i = 0; i < states; i++) {
        costates[i * nodes] = *program_row(program, nlp->lagrangian_gradient, i);
        memcpy(costates + i * nodes + 1, program_row(program, point->multipliers, i),
               (nodes - 1) * sizeof(double));
    }
    arena_rewind(arena, mark);
    return costates;
}

void costates_fill_segments(Arena *arena, const Program *program, int length, NlpPoint *point) {
    const int n = program->states;
    double *others = COPY(arena, double, point->multipliers, program->constraint_count);
    memset(others, 0, (size_t)n * program->stride * sizeof(double));
    const Nlp *nlp = linearise(arena, program, point, others);
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    for (int node = program->stages - 1; node > 0; node--) {
        if (node % length == 0)
            continue;
        for (int i = 0; i < n; i++)
            program_row(program, point->multipliers, i)[node - 1] =
                program_row(program, nlp->lagrangian_gradient, i)[node];
        for (int i = 0; i < jacobian->count; i++) {
            const Entry entry = jacobian->items[i];
            if (entry.row < n && entry.column < n)
                program_row(program, point->multipliers, entry.column)[node - 1] +=
                    nlp->work[TERM_STEP].jacobian[i][node] *
                    program_row(program, point->multipliers, entry.row)[node];
        }
    }
}
