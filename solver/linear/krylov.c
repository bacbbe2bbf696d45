#include "linear/krylov.h"

#include <cblas.h>

#include "base/numbers.h"

struct Krylov {
    const Nlp *nlp;
    const Preconditioner *preconditioner;
    int count;
    const double *scale, *curvature;

    /* Lanczos's vectors, the latest first: as they are, and the latest preconditioned. */
    double *basis[3], *preconditioned, *next_preconditioned;
    double norms[2];
    /* The last two Givens rotations, and the directions that go with them. */
    double cosines[2], sines[2], *directions[2];
    double first_residual, residual;
    double *solution;
};

Krylov *krylov_create(Arena *arena, const Preconditioner *preconditioner) {
    const Nlp *nlp = preconditioner->nlp;
    const int count = nlp->variable_count + nlp->constraint_count;
    Rows rows = rows_create(arena, 8, count);
    Krylov *krylov = NEW(arena, Krylov, 1);
    *krylov = (Krylov){.nlp = nlp,
                       .preconditioner = preconditioner,
                       .count = count,
                       .basis = {rows[0], rows[1], rows[2]},
                       .preconditioned = rows[3],
                       .next_preconditioned = rows[4],
                       .directions = {rows[5], rows[6]},
                       .solution = rows[7]};
    return krylov;
}

/* Returns the vector's norm. */
static double precondition(const Krylov *krylov, const double *vector, double *result) {
    preconditioner_solve(krylov->preconditioner, vector, result);
    return sqrt(greater(cblas_ddot(krylov->count, vector, 1, result, 1), 0));
}

static void add_system_product(const Krylov *krylov, const double *vector, double *total) {
    const Nlp *nlp = krylov->nlp;
    const int n = nlp->variable_count;
    nlp->kernels->add_product(total, krylov->curvature, vector, n);
    nlp_add_hessian_product(nlp, vector, total);
    nlp_add_transposed_product(nlp, vector + n, total);
    nlp_add_jacobian_product(nlp, vector, total + n);
    VECTORIZE()
    for (int i = 0; i < n; i++)
        total[i] = krylov->scale[i] > 0 ? total[i] : 0;
}

void krylov_start(Krylov *krylov, const double *scale, const double *curvature, const double *residual,
                  const double *constraints) {
    const int n = krylov->nlp->variable_count;
    krylov->scale = scale;
    krylov->curvature = curvature;
    for (int i = 0; i < krylov->count; i++) {
        krylov->basis[0][i] = i < n ? -residual[i] : -constraints[i - n];
        krylov->basis[1][i] = krylov->directions[0][i] = krylov->directions[1][i] = krylov->solution[i] = 0;
    }
    krylov->first_residual = krylov->residual = krylov->norms[0] =
        precondition(krylov, krylov->basis[0], krylov->preconditioned);
    krylov->norms[1] = krylov->cosines[0] = krylov->cosines[1] = 1;
    krylov->sines[0] = krylov->sines[1] = 0;
}

static void swap(double **a, double **b) {
    double *kept = *a;
    *a = *b;
    *b = kept;
}

/* Makes the next of Lanczos's vectors, and returns the diagonal entry of the tridiagonal matrix. */
static double extend_basis(Krylov *krylov) {
    const int count = krylov->count;
    double *next = krylov->basis[2];
    cblas_dscal(count, 1 / krylov->norms[0], krylov->preconditioned, 1);
    row_clear(next, count);
    add_system_product(krylov, krylov->preconditioned, next);
    krylov->nlp->kernels->combine(next, next, -krylov->norms[0] / krylov->norms[1], krylov->basis[1], count);
    const double diagonal = cblas_ddot(count, next, 1, krylov->preconditioned, 1);
    krylov->nlp->kernels->combine(next, next, -diagonal / krylov->norms[0], krylov->basis[0], count);
    swap(&krylov->basis[2], &krylov->basis[1]);
    swap(&krylov->basis[1], &krylov->basis[0]);
    krylov->norms[1] = krylov->norms[0];
    krylov->norms[0] = precondition(krylov, next, krylov->next_preconditioned);
    return diagonal;
}

double krylov_iterate(Krylov *krylov) {
    if (krylov->norms[0] == 0) /* the solution is exact */
        return 0;
    const double diagonal = extend_basis(krylov), above = krylov->norms[1], below = krylov->norms[0];
    /* The new column of the tridiagonal matrix, after the earlier rotations. */
    const double far = krylov->sines[1] * above, turned = krylov->cosines[1] * above;
    const double near = krylov->cosines[0] * turned + krylov->sines[0] * diagonal;
    const double own = krylov->cosines[0] * diagonal - krylov->sines[0] * turned, pivot = hypot(own, below);
    krylov->cosines[1] = krylov->cosines[0];
    krylov->sines[1] = krylov->sines[0];
    krylov->cosines[0] = own / pivot;
    krylov->sines[0] = below / pivot;

    swap(&krylov->directions[0], &krylov->directions[1]);
    double *direction = krylov->directions[0];
    const double *last = krylov->directions[1], length = krylov->cosines[0] * krylov->residual;
    VECTORIZE()
    for (int i = 0; i < krylov->count; i++) {
        direction[i] = (krylov->preconditioned[i] - near * last[i] - far * direction[i]) * (1 / pivot);
        krylov->solution[i] += length * direction[i];
    }
    swap(&krylov->preconditioned, &krylov->next_preconditioned);
    krylov->residual *= -krylov->sines[0];
    return fabs(krylov->residual) / krylov->first_residual;
}

const double *krylov_solution(const Krylov *krylov) {
    return krylov->solution;
}
