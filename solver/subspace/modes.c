#include "subspace/modes.h"

#include <stdlib.h>

#include "base/rows.h"

/* The fastest pole, in radians per interval: nearly the Nyquist rate, and about what a step of RK4 follows.
 */
static const double FASTEST = 3;
/* The slowest, per length of the longest trajectory. The data cannot tell it from an integrator. */
static const double SLOWEST = 1e-3;
/* Two real poles are kept this far apart, relative to their size, so that each has a shape of its own. */
static const double APART = 1e-3;
enum { TAYLOR_TERMS = 10 }; /* exact to 1e-13 over a quarter of a radian */

static double slowest(const LinearLog *log) {
    return SLOWEST / greater(log->longest, 1);
}

void modal_bounds(const LinearLog *log, const ModalSection *section, int index, double *lower,
                  double *upper) {
    if (log->discrete) {
        *upper = 1 - (index == 0 || section->first ? slowest(log) : square(slowest(log)));
        *lower = -*upper;
    } else {
        *lower = index == 0 ? square(slowest(log)) : slowest(log);
        *upper = index == 0 ? square(FASTEST) : section->first ? FASTEST : 1.5 * FASTEST;
    }
}

void modal_matrix(const LinearLog *log, const ModalSection *section, double a[2][2]) {
    a[0][0] = 0;
    a[0][1] = 1;
    a[1][0] = -section->coefficients[0];
    a[1][1] = -section->coefficients[1] * (log->discrete ? 1 + section->coefficients[0] : 1);
}

static ModalModel allocate(Arena *arena, const ModalModel *like, int order, int stretches) {
    const LinearLog *log = like->log;
    ModalModel model = *like;
    model.order = order;
    model.count = (order + 1) / 2;
    model.stretches = stretches;
    model.sections = NEW(arena, ModalSection, model.count);
    for (int k = 0; k < model.count; k++) {
        model.sections[k].b = arena_alloc(arena, (size_t)log->inputs + 1, sizeof(double[2]));
        model.sections[k].c = arena_alloc(arena, (size_t)log->outputs, sizeof(double[2]));
    }
    model.direct = NEW(arena, double, (log->outputs * (log->inputs + 1)));
    model.starts = arena_alloc(arena, (size_t)stretches * model.count, sizeof(double[2]));
    model.dead_times = COPY(arena, int, like->dead_times, log->inputs);
    return model;
}

ModalModel modal_blank(Arena *arena, const ModalModel *like, int order) {
    const ModalModel model = allocate(arena, like, order, like->stretches);
    model.sections[0].first = order % 2;
    return model;
}

ModalModel modal_copy(Arena *arena, const ModalModel *model, int stretches) {
    const size_t width = (size_t)model->log->inputs + 1, outputs = (size_t)model->log->outputs;
    const ModalModel copy = allocate(arena, model, model->order, stretches);
    for (int k = 0; k < model->count; k++) {
        const ModalSection *from = &model->sections[k];
        ModalSection *to = &copy.sections[k];
        to->first = from->first;
        row_copy(to->coefficients, from->coefficients, 2);
        memcpy(to->b, from->b, width * sizeof *to->b);
        memcpy(to->c, from->c, outputs * sizeof *to->c);
    }
    row_copy(copy.direct, model->direct, outputs * width);
    if (stretches == model->stretches)
        memcpy(copy.starts, model->starts, (size_t)stretches * model->count * sizeof *copy.starts);
    return copy;
}

/* An unstable pole is mirrored, which keeps its part in the spectrum. */
static double complex stabilized(const LinearLog *log, double complex pole) {
    if (log->discrete)
        return cabs(pole) > 1 ? 1 / conj(pole) : pole;
    pole = -greater(fabs(creal(pole)), slowest(log)) + cimag(pole) * I;
    return pole * lesser(1, FASTEST / cabs(pole));
}

static double least_gap(const LinearLog *log, double pole) {
    return APART * greater(fabs(log->discrete ? 1 - pole : pole), slowest(log));
}

/* A mode's eigenvector is (1, pole), so its shape is c[0] + pole c[1]. `second` is NULL for the first order.
 */
static void set_section(const LinearLog *log, const Pole *pole, const Pole *second, ModalSection *section) {
    const bool conjugate = second == pole;
    const double complex one = pole->value;
    double complex other = !second ? 0 : conjugate ? conj(one) : second->value;
    if (second && !conjugate && cabs(one - other) < least_gap(log, creal(one)))
        other = one - least_gap(log, creal(one));
    section->first = !second;
    section->coefficients[0] = creal(one * other);
    section->coefficients[1] =
        -creal(one + other) / (log->discrete ? greater(1 + section->coefficients[0], slowest(log)) : 1);
    for (int i = section->first; i < 2; i++) {
        double lower, upper;
        modal_bounds(log, section, i, &lower, &upper);
        section->coefficients[i] = clamp(section->coefficients[i], lower, upper);
    }
    if (log->outputs == 1) { /* any shape will do */
        section->c[0][section->first] = 1;
        return;
    }
    for (int i = 0; i < log->outputs; i++) {
        const double complex shape = pole->shape[i];
        section->c[i][1] =
            creal(!second ? shape : (shape - (conjugate ? conj(shape) : second->shape[i])) / (one - other));
        section->c[i][0] = second ? creal(shape - one * section->c[i][1]) : 0;
    }
}

static int compare_poles(const void *left, const void *right) {
    const double a = creal(((const Pole *)left)->value), b = creal(((const Pole *)right)->value);
    return (a < b) - (a > b);
}

/* Of an odd number of real poles in order, the one to leave alone so that the pairs are closest: only the two
 * of a pair can turn complex. */
static int unpaired_pole(const LinearLog *log, const Pole *poles, int count) {
    int best = 0;
    double change = 0, least = 0;
    for (int k = 2; k < count; k += 2) {
        double rates[3];
        for (int i = 0; i < 3; i++)
            rates[i] = fabs(creal(poles[k - 2 + i].value) - log->discrete) + slowest(log);
        change += rates[1] / rates[2] - rates[0] / rates[1];
        if (change < least) {
            least = change;
            best = k;
        }
    }
    return best;
}

ModalModel modal_from_poles(Arena *arena, const ModalModel *like, PoleList poles) {
    const LinearLog *log = like->log;
    Pole *sorted = NEW(arena, Pole, poles.count); /* the real ones first */
    int reals = 0, last = poles.count;
    for (int k = 0; k < poles.count; k++)
        sorted[cimag(poles.items[k].value) == 0 ? reals++ : --last] =
            (Pole){stabilized(log, poles.items[k].value), poles.items[k].shape};
    qsort(sorted, (size_t)reals, sizeof *sorted, compare_poles);
    const ModalModel model = allocate(arena, like, 2 * poles.count - reals, like->stretches);
    const int alone = reals % 2 ? unpaired_pole(log, sorted, reals) : -1;
    for (int k = 0, section = 0; k < poles.count; k++) {
        const Pole *pole = &sorted[k], *second = k == alone ? NULL : k < reals ? &sorted[++k] : pole;
        set_section(log, pole, second, &model.sections[section++]);
    }
    return model;
}

static void add_pole(Arena *arena, const LinearLog *log, const ModalSection *section, double complex value,
                     PoleList *poles) {
    double complex *shape = NEW(arena, double complex, log->outputs);
    double size = 0;
    for (int i = 0; i < log->outputs; i++) {
        shape[i] = section->first ? section->c[i][1] : section->c[i][0] + value * section->c[i][1];
        size = greater(size, cabs(shape[i]));
    }
    for (int i = 0; i < log->outputs; i++)
        shape[i] = size > 0 ? shape[i] / size : 1;
    poles->items[poles->count++] = (Pole){value, shape};
}

PoleList modal_poles(Arena *arena, const ModalModel *model) {
    PoleList poles = {NEW(arena, Pole, model->order + 1), 0};
    for (const ModalSection *section = model->sections; section < model->sections + model->count; section++) {
        double a[2][2];
        modal_matrix(model->log, section, a);
        const double mean = a[1][1] / 2, discriminant = square(mean) + a[1][0];
        const double gap = greater(sqrt(fabs(discriminant)), least_gap(model->log, mean));
        if (section->first)
            add_pole(arena, model->log, section, a[1][1], &poles);
        else if (discriminant < 0)
            add_pole(arena, model->log, section, mean + gap * I, &poles);
        else
            for (int sign = -1; sign <= 1; sign += 2)
                add_pole(arena, model->log, section, mean + sign * gap, &poles);
    }
    return poles;
}

/* Any function of a section's matrix A is one + times_a A, since A^2 = -p0 - p1 A. The imaginary parts carry
 * a derivative, by the complex step. */
typedef struct {
    double complex one, times_a;
} MatrixFunction;

static MatrixFunction times(const double complex p[2], MatrixFunction f, MatrixFunction g) {
    const double complex squared = f.times_a * g.times_a;
    return (MatrixFunction){f.one * g.one - p[0] * squared,
                            f.one * g.times_a + f.times_a * g.one - p[1] * squared};
}

static MatrixFunction plus(MatrixFunction f, double factor, MatrixFunction g) {
    return (MatrixFunction){f.one + factor * g.one, f.times_a + factor * g.times_a};
}

/* The exponential and its two integrals, by a series over a short step that is then doubled. */
static void integrate(const double complex p[2], double length, MatrixFunction f[3]) {
    int doublings = 0;
    frexp(4 * length * (creal(p[1]) + sqrt(fabs(creal(p[0])))), &doublings);
    doublings = max_int(doublings, 0);
    double h = ldexp(length, -doublings);
    MatrixFunction term = {1, 0};
    f[0] = f[1] = f[2] = (MatrixFunction){0, 0};
    for (int k = 0; k < TAYLOR_TERMS; k++) {
        const double factor = h / (k + 1);
        f[0] = plus(f[0], 1, term);
        f[1] = plus(f[1], factor, term);
        f[2] = plus(f[2], factor * h / (k + 2), term);
        term = (MatrixFunction){-factor * p[0] * term.times_a, factor * (term.one - p[1] * term.times_a)};
    }
    for (int k = 0; k < doublings; k++) {
        f[2] = plus(plus(f[2], 1, times(p, f[0], f[2])), h, f[1]);
        f[1] = plus(f[1], 1, times(p, f[0], f[1]));
        f[0] = times(p, f[0], f[0]);
        h *= 2;
    }
}

void modal_discretize(const LinearLog *log, const ModalSection *section, double length,
                      SectionStep steps[3]) {
    static const double COMPLEX_STEP = 1e-40; /* so small that its square is lost in rounding */
    for (int varied = section->first; varied < 2; varied++) {
        double complex p[2] = {section->coefficients[0], section->coefficients[1]};
        p[varied] += COMPLEX_STEP * I;
        MatrixFunction f[3] = {{0, 1}, {1, 0}, {0, 0}};
        if (log->discrete && length > 0.5) /* not between two rows of the same step */
            p[1] *= 1 + p[0];
        else
            integrate(p, log->discrete ? 0 : length, f);
        double(*values[3])[2] = {steps[0].state, steps[0].level, steps[0].slope};
        double(*slopes[3])[2] = {steps[1 + varied].state, steps[1 + varied].level, steps[1 + varied].slope};
        for (int k = 0; k < 3; k++) {
            const double complex matrix[2][2] = {{f[k].one, f[k].times_a},
                                                 {-p[0] * f[k].times_a, f[k].one - p[1] * f[k].times_a}};
            for (int i = section->first; i < 2; i++)
                for (int j = section->first; j < 2; j++) {
                    values[k][i][j] = creal(matrix[i][j]);
                    slopes[k][i][j] = cimag(matrix[i][j]) / COMPLEX_STEP;
                }
        }
    }
}
