#include "nlp/periodic_scales.h"

#include <complex.h>

#include "base/numbers.h"

/* A push's rate of growth and its angular frequency, over the horizon; and its size, over its state's scale.
 * With these, walls of 20 and 50 cells took at most 24 iterations and a lap about as many as without. A
 * faster push fades along the wall, and a stronger one inflates the lap's scales. */
static const double PUSH_RATE = 0.3, PUSH_SIZE = 0.02;

/* Gauss-Jordan on a matrix with the identity to its right, which becomes the inverse. */
static void invert(double complex **rows, int n) {
    for (int column = 0; column < n; column++) {
        int best = column;
        for (int i = column + 1; i < n; i++)
            best = cabs(rows[i][column]) > cabs(rows[best][column]) ? i : best;
        double complex *pivot = rows[best];
        const double complex inverse = 1 / pivot[column];
        rows[best] = rows[column];
        rows[column] = pivot;
        for (int j = column; j < 2 * n; j++)
            pivot[j] *= inverse;
        for (int i = 0; i < n; i++) {
            const double complex factor = i == column ? 0 : rows[i][column];
            for (int j = column; factor != 0 && j < 2 * n; j++)
                rows[i][j] -= factor * pivot[j];
        }
    }
}

/* Of z - A, where A is the step's mean Jacobian among the states that have `places`. The push both grows and
 * turns, so that no steady, undamped or purely unstable mode has an infinite response. */
static double complex **resolvent(Arena *arena, const Nlp *nlp, const int *places, int n) {
    const Program *program = nlp->program;
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double complex **rows = RESERVE(arena, double complex *, n);
    for (int i = 0; i < n; i++) {
        rows[i] = NEW(arena, double complex, 2 * n);
        rows[i][i] = cexp(PUSH_RATE * (1 + I) / program->stages);
        rows[i][n + i] = 1;
    }
    for (int i = 0; i < jacobian->count && jacobian->items[i].row < program->states; i++) {
        const int row = places[jacobian->items[i].row], column = places[jacobian->items[i].column];
        for (int k = 0; row >= 0 && column >= 0 && k < program->stages; k++)
            rows[row][column] -= nlp->work[TERM_STEP].jacobian[i][k] / program->stages;
    }
    invert(rows, n);
    return rows;
}

void periodic_scales_raise(Arena *arena, const Nlp *nlp, double *scales) {
    const Program *program = nlp->program;
    LIST(int) tied = {0};
    for (int i = 0; program->originals && i < program->states; i++)
        if (program->originals[i] != i)
            *PUSH(arena, tied) = program->originals[i];
    if (tied.count < 2)
        return;
    int *places = RESERVE(arena, int, program->states + program->controls);
    for (int i = 0; i < program->states + program->controls; i++)
        places[i] = -1;
    double *pushes = RESERVE(arena, double, tied.count);
    for (int i = 0; i < tied.count; i++) {
        places[tied.items[i]] = i;
        pushes[i] = PUSH_SIZE * scales[tied.items[i]] / program->stages;
    }
    double complex **rows = resolvent(arena, nlp, places, tied.count);
    for (int i = 0; i < tied.count; i++)
        for (int j = 0; j < tied.count; j++) {
            const double response = cabs(rows[i][tied.count + j]) * pushes[j];
            if (i != j && isfinite(response))
                scales[tied.items[i]] = greater(response, scales[tied.items[i]]);
        }
}
