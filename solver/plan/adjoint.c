#include "plan/adjoint.h"

const double *adjoint_solve(Nlp *nlp, const double *w, double *multipliers, double *constraints) {
    const Program *program = nlp->program;
    const Pattern *pattern = &program->terms[TERM_STEP].map->jacobian;
    Rows jacobian = nlp->work[TERM_STEP].jacobian;
    row_fill(multipliers, program->states * program->stride, 0);
    nlp_differentiate(nlp, w, 1, multipliers, constraints);

    double *slopes = nlp->lagrangian_gradient; /* so far, without the effect on later steps */
    for (int k = program->stages - 1; k >= 0; k--) {
        for (int i = 0; i < program->states; i++)
            program_row(program, multipliers, i)[k] = program_row(program, slopes, i)[k + 1];
        for (int i = 0; i < pattern->count && pattern->items[i].row < program->states; i++) {
            const Entry entry = pattern->items[i];
            program_row(program, slopes, entry.column)[k] +=
                jacobian[i][k] * program_row(program, multipliers, entry.row)[k];
        }
    }
    return slopes;
}
