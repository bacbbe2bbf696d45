/* With cells of lengths h, a spline's slope is continuous at knot i if its second derivatives m have
 *
 *   h[i-1] m[i-1] + 2 (h[i-1] + h[i]) m[i] + h[i] m[i+1] = 6 (slope[i] - slope[i-1]).
 *
 * The ends have m = 0. A periodic spline adds the multiple of the solution for m = 1 at both ends that makes
 * its slope continuous there too. */
#include "table/spline.h"

typedef struct {
    const double *knots;
    int last;       /* knot */
    double *pivots; /* the reciprocals, of the elimination */
    double *unit;   /* that solution, or NULL */
} SplineEquations;

static double cell_length(const SplineEquations *equations, int i) {
    return equations->knots[i + 1] - equations->knots[i];
}

/* `m` has the right sides between its ends, and gets the solution. */
static void substitute(const SplineEquations *equations, double *m) {
    for (int i = 1; i < equations->last; i++)
        m[i] = (m[i] - cell_length(equations, i - 1) * m[i - 1]) * equations->pivots[i];
    for (int i = equations->last - 1; i > 0; i--)
        m[i] -= cell_length(equations, i) * equations->pivots[i] * m[i + 1];
}

static SplineEquations eliminate(Arena *arena, const Axis *axis) {
    SplineEquations equations = {axis->knots, axis->count - 1, .pivots = NEW(arena, double, axis->count)};
    for (int i = 1; i < equations.last; i++) {
        const double before = cell_length(&equations, i - 1), after = cell_length(&equations, i);
        equations.pivots[i] = 1 / (2 * (before + after) - before * (before * equations.pivots[i - 1]));
    }
    if (axis->periodic) {
        equations.unit = NEW(arena, double, axis->count);
        equations.unit[0] = equations.unit[equations.last] = 1;
        substitute(&equations, equations.unit);
    }
    return equations;
}

/* The left side of the equation at the knot where the periods meet. */
static double at_seam(const SplineEquations *equations, const double *m) {
    const double before = cell_length(equations, equations->last - 1), after = cell_length(equations, 0);
    return before * m[equations->last - 1] + 2 * (before + after) * m[0] + after * m[1];
}

/* For one line of values, which lie `stride` apart. */
static void solve(const SplineEquations *equations, const double *values, size_t stride, double *m) {
    const double first = (values[stride] - values[0]) / cell_length(equations, 0);
    double slope = first;
    m[0] = m[equations->last] = 0;
    for (int i = 1; i < equations->last; i++) {
        const double next = (values[(i + 1) * stride] - values[i * stride]) / cell_length(equations, i);
        m[i] = 6 * (next - slope);
        slope = next;
    }
    substitute(equations, m);
    if (!equations->unit)
        return;
    const double ends = (6 * (first - slope) - at_seam(equations, m)) / at_seam(equations, equations->unit);
    for (int i = 0; i <= equations->last; i++)
        m[i] += ends * equations->unit[i];
}

/* Differentiates the coefficients that the earlier axes made. */
static void fit_axis(Arena *arena, const Axis *axis, int bit, int per_point, int size, double *coefficients) {
    const ArenaMark mark = arena_mark(arena);
    const SplineEquations equations = eliminate(arena, axis);
    double *m = RESERVE(arena, double, axis->count);
    for (int block = 0; block < size; block += axis->count * axis->stride)
        for (int point = block; point < block + axis->stride; point += per_point)
            for (int line = point; line < point + bit; line++) {
                solve(&equations, coefficients + line, (size_t)axis->stride, m);
                for (int i = 0; i < axis->count; i++)
                    coefficients[line + bit + i * axis->stride] = m[i];
            }
    arena_rewind(arena, mark);
}

const double *spline_fit(Arena *arena, Axis *axes, int dimensions, const double *values, int points) {
    double *coefficients = RESERVE(arena, double, points << dimensions);
    for (int i = 0; i < points; i++)
        coefficients[i << dimensions] = values[i];
    for (int a = 0; a < dimensions; a++) {
        axes[a].stride <<= dimensions;
        fit_axis(arena, &axes[a], 1 << a, 1 << dimensions, points << dimensions, coefficients);
    }
    return coefficients;
}
