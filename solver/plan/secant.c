#include "plan/secant.h"

#include "base/numbers.h"
#include "base/rows.h"

enum { KEPT = 20 };

struct Secants {
    int size, count; /* of all that were added; the latest KEPT remain */
    const double *lower, *upper;
    Rows steps, changes;
    double *movable; /* 1, or 0 where a bound holds the variable */
    double curvatures[KEPT], shares[KEPT];
};

Secants *secants_create(Arena *arena, int size, const double *lower, const double *upper) {
    Secants *secants = NEW(arena, Secants, 1);
    *secants = (Secants){.size = size,
                         .lower = lower,
                         .upper = upper,
                         .steps = rows_create(arena, KEPT, size),
                         .changes = rows_create(arena, KEPT, size),
                         .movable = NEW(arena, double, size)};
    return secants;
}

void secants_add(Secants *secants, const double *step, const double *before, const double *after) {
    const int slot = secants->count++ % KEPT;
    for (int i = 0; i < secants->size; i++) {
        secants->steps[slot][i] = step[i];
        secants->changes[slot][i] = after[i] - before[i];
    }
}

bool secants_forget(Secants *secants) {
    const bool any = secants->count > 0;
    secants->count = 0;
    return any;
}

static double dot(const Secants *secants, const double *a, const double *b) {
    double total = 0;
    for (int i = 0; i < secants->size; i++)
        total += secants->movable[i] * a[i] * b[i];
    return total;
}

static void add(const Secants *secants, double factor, const double *vector, double *total) {
    for (int i = 0; i < secants->size; i++)
        total[i] += secants->movable[i] * factor * vector[i];
}

void secants_reduce(Secants *secants, const double *x, const double *gradient, double *rest) {
    for (int i = 0; i < secants->size; i++) {
        secants->movable[i] = x[i] > secants->lower[i] && x[i] < secants->upper[i];
        rest[i] = gradient[i];
    }
    for (int age = 1; age <= min_int(secants->count, KEPT); age++) {
        const int slot = (secants->count - age) % KEPT;
        const double curvature = dot(secants, secants->steps[slot], secants->changes[slot]);
        secants->curvatures[slot] = curvature > 0 ? curvature : INFINITY;
        secants->shares[slot] = dot(secants, secants->steps[slot], rest) / secants->curvatures[slot];
        add(secants, -secants->shares[slot], secants->changes[slot], rest);
    }
}

void secants_complete(const Secants *secants, const double *x, double *proposal) {
    for (int age = min_int(secants->count, KEPT); age >= 1; age--) {
        const int slot = (secants->count - age) % KEPT;
        double response = 0;
        for (int i = 0; i < secants->size; i++)
            response += secants->movable[i] * secants->changes[slot][i] * (proposal[i] - x[i]);
        add(secants, -secants->shares[slot] - response / secants->curvatures[slot], secants->steps[slot],
            proposal);
    }
    for (int i = 0; i < secants->size; i++)
        proposal[i] = clamp(proposal[i], secants->lower[i], secants->upper[i]);
}
