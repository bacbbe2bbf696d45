#include "optimize/lbfgs.h"

#include "base/numbers.h"
#include "base/rows.h"

enum { KEPT = 20 }; /* pairs; more give better curvature, at a cost linear in their number */

struct Lbfgs {
    int size, count; /* of all that were added; the latest KEPT remain */
    const double *lower, *upper;
    Rows steps, changes;
    double *movable; /* 1, or 0 where a bound holds the variable */
    double curvatures[KEPT], alphas[KEPT];
};

Lbfgs *lbfgs_create(Arena *arena, int size, const double *lower, const double *upper) {
    Lbfgs *lbfgs = NEW(arena, Lbfgs, 1);
    *lbfgs = (Lbfgs){.size = size,
                     .lower = lower,
                     .upper = upper,
                     .steps = rows_create(arena, KEPT, size),
                     .changes = rows_create(arena, KEPT, size),
                     .movable = NEW(arena, double, size)};
    return lbfgs;
}

void lbfgs_add(Lbfgs *lbfgs, const double *step, const double *before, const double *after) {
    const int slot = lbfgs->count++ % KEPT;
    row_copy(lbfgs->steps[slot], step, lbfgs->size);
    for (int i = 0; i < lbfgs->size; i++)
        lbfgs->changes[slot][i] = after[i] - before[i];
}

bool lbfgs_forget(Lbfgs *lbfgs) {
    const bool any = lbfgs->count > 0;
    lbfgs->count = 0;
    return any;
}

static double dot(const Lbfgs *lbfgs, const double *a, const double *b) {
    double total = 0;
    for (int i = 0; i < lbfgs->size; i++)
        total += lbfgs->movable[i] * a[i] * b[i];
    return total;
}

static void add(const Lbfgs *lbfgs, double factor, const double *vector, double *total) {
    for (int i = 0; i < lbfgs->size; i++)
        total[i] += lbfgs->movable[i] * factor * vector[i];
}

void lbfgs_reduce(Lbfgs *lbfgs, const double *x, const double *gradient, double *reduced) {
    for (int i = 0; i < lbfgs->size; i++)
        lbfgs->movable[i] = x[i] > lbfgs->lower[i] && x[i] < lbfgs->upper[i];
    row_copy(reduced, gradient, lbfgs->size);
    for (int age = 1; age <= min_int(lbfgs->count, KEPT); age++) {
        const int slot = (lbfgs->count - age) % KEPT;
        const double curvature = dot(lbfgs, lbfgs->steps[slot], lbfgs->changes[slot]);
        lbfgs->curvatures[slot] = curvature > 0 ? curvature : INFINITY;
        lbfgs->alphas[slot] = dot(lbfgs, lbfgs->steps[slot], reduced) / lbfgs->curvatures[slot];
        add(lbfgs, -lbfgs->alphas[slot], lbfgs->changes[slot], reduced);
    }
}

void lbfgs_complete(const Lbfgs *lbfgs, const double *x, double *proposal) {
    for (int age = min_int(lbfgs->count, KEPT); age >= 1; age--) {
        const int slot = (lbfgs->count - age) % KEPT;
        double response = 0;
        for (int i = 0; i < lbfgs->size; i++)
            response += lbfgs->movable[i] * lbfgs->changes[slot][i] * (proposal[i] - x[i]);
        add(lbfgs, -lbfgs->alphas[slot] - response / lbfgs->curvatures[slot], lbfgs->steps[slot], proposal);
    }
    for (int i = 0; i < lbfgs->size; i++)
        proposal[i] = clamp(proposal[i], lbfgs->lower[i], lbfgs->upper[i]);
}
