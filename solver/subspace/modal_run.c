#include "subspace/modal_run.h"

#include "base/rows.h"
#include "base/simd.h"

/* Beyond this many, the shapes of the modes stay as the subspace estimate has them. */
enum { MAX_FITTED_SHAPES = 160 };
/* Added to what decays, which would turn subnormal, and slow. */
static const double FLOOR = 1e-100;

/* Each section has these vectors: its state, and that state's derivatives. */
enum { STATE, BY_COEFFICIENT, BY_START = BY_COEFFICIENT + 2, BY_INPUT = BY_START + 2 };

typedef double Pair __attribute__((vector_size(2 * sizeof(double))));

struct ModalRun {
    const Drive *drive;
    ModalModel *model;
    BlockStructure structure;
    ModalUnknown *unknowns;
    SectionStep (*steps)[3]; /* per length, and then per section */
    Pair *vectors;
    int vector_count; /* per section */
    /* Per output: the variance of its disturbance's estimate; and that estimate's derivatives, then itself.
     */
    double *variances, *estimates;
};

/* With one output, b can make up for any shape. */
static bool fits_shapes(const ModalModel *model) {
    return model->log->outputs > 1 && model->order * model->log->outputs <= MAX_FITTED_SHAPES;
}

static int first_direct(const ModalModel *model) {
    return model->feedthrough ? 0 : model->log->inputs;
}

static int shared_unknowns(const ModalModel *model) {
    const int width = model->log->inputs + 1, outputs = model->log->outputs;
    return model->order * (1 + width + (fits_shapes(model) ? outputs : 0)) +
           outputs * (width - first_direct(model));
}

double modal_pass_work(const ModalModel *model, double values) {
    const double unknowns = shared_unknowns(model) + model->order;
    return values * (30 + 2 * unknowns + square(unknowns) / 30) + unknowns * square(unknowns) / 10;
}

static ModalUnknown unbounded(double *value, bool linear) {
    return (ModalUnknown){value, -INFINITY, INFINITY, linear};
}

/* In the order of fill_row(). */
static void list_unknowns(ModalModel *model, ModalUnknown *next) {
    const int width = model->log->inputs + 1, outputs = model->log->outputs;
    for (ModalSection *section = model->sections; section < model->sections + model->count; section++)
        for (int r = section->first; r < 2; r++) {
            next->value = &section->coefficients[r];
            modal_bounds(model->log, section, r, &next->lower, &next->upper);
            next++;
            for (int j = 0; j < width; j++)
                *next++ = unbounded(&section->b[j][r], true);
            for (int i = 0; fits_shapes(model) && i < outputs; i++)
                *next++ = unbounded(&section->c[i][r], false);
        }
    for (int i = 0; i < outputs; i++)
        for (int j = first_direct(model); j < width; j++)
            *next++ = unbounded(&model->direct[i * width + j], true);
    for (int k = 0; k < model->stretches * model->count; k++)
        for (int r = model->sections[k % model->count].first; r < 2; r++)
            *next++ = unbounded(&model->starts[k][r], true);
}

ModalRun *modal_run_create(Arena *arena, const Drive *drive, ModalModel *model) {
    ModalRun *run = NEW(arena, ModalRun, 1);
    run->drive = drive;
    run->model = model;
    run->structure = (BlockStructure){.shared = shared_unknowns(model),
                                      .blocks = model->stretches,
                                      .block_size = model->order,
                                      .residuals = drive_value_count(drive),
                                      .block_ends = drive->value_ends};
    run->unknowns = NEW(arena, ModalUnknown, structure_unknowns(run->structure));
    list_unknowns(model, run->unknowns);
    run->steps = arena_alloc(arena, (size_t)drive->length_count * model->count, sizeof *run->steps);
    run->vector_count = BY_INPUT + 2 * drive->width;
    run->vectors = NEW(arena, Pair, (model->count * run->vector_count));
    run->variances = NEW(arena, double, model->log->outputs);
    run->estimates = NEW(arena, double, (model->log->outputs * (run->structure.shared + model->order + 1)));
    return run;
}

BlockStructure modal_run_structure(const ModalRun *run) {
    return run->structure;
}

const ModalUnknown *modal_run_unknowns(const ModalRun *run) {
    return run->unknowns;
}

static void discretize(ModalRun *run) {
    const ModalModel *model = run->model;
    for (int i = 0; i < run->drive->length_count; i++)
        for (int k = 0; k < model->count; k++)
            modal_discretize(model->log, &model->sections[k], run->drive->lengths[i],
                             run->steps[i * model->count + k]);
}

static inline Pair pair_of(const double values[2]) {
    return (Pair){values[0], values[1]};
}

static inline Pair column(const double matrix[2][2], int index) {
    return (Pair){matrix[0][index], matrix[1][index]};
}

static inline Pair apply(const double matrix[2][2], Pair x) {
    return column(matrix, 0) * x[0] + column(matrix, 1) * x[1];
}

static inline Pair take_step(const SectionStep *step, Pair x, Pair level, Pair slope) {
    return apply(step->state, x) + (apply(step->level, level) + apply(step->slope, slope));
}

static inline double dot(Pair a, Pair b) {
    return a[0] * b[0] + a[1] * b[1];
}

static void begin_stretch(ModalRun *run, int stretch) {
    const int count = run->model->count;
    memset(run->vectors, 0, (size_t)count * run->vector_count * sizeof(Pair));
    for (int k = 0; k < count; k++) {
        Pair *vectors = run->vectors + (size_t)k * run->vector_count;
        vectors[STATE] = pair_of(run->model->starts[(size_t)stretch * count + k]);
        vectors[BY_START] = (Pair){1, 0};
        vectors[BY_START + 1] = (Pair){0, 1};
    }
}

static inline void advance(ModalRun *run, int index, bool with_derivatives) {
    const struct InputLine *lines = drive_lines(run->drive, index);
    const int width = run->drive->width, count = run->model->count;
    for (int k = 0; k < count; k++) {
        const ModalSection *section = &run->model->sections[k];
        const SectionStep *restrict step = run->steps[run->drive->steps[index].length * count + k];
        Pair *restrict vectors = run->vectors + (size_t)k * run->vector_count;
        Pair level = {FLOOR, FLOOR}, slope = {0, 0};
        for (int j = 0; j < width; j++) {
            level += pair_of(section->b[j]) * lines[j].level;
            slope += pair_of(section->b[j]) * lines[j].slope;
        }
        const Pair x = vectors[STATE];
        vectors[STATE] = take_step(step, x, level, slope);
        for (int r = section->first; with_derivatives && r < 2; r++) {
            vectors[BY_COEFFICIENT + r] =
                apply(step->state, vectors[BY_COEFFICIENT + r]) + take_step(&step[1 + r], x, level, slope);
            vectors[BY_START + r] = apply(step->state, vectors[BY_START + r]) + FLOOR;
            Pair *by_input = vectors + BY_INPUT + (size_t)r * width;
            for (int j = 0; j < width; j++)
                by_input[j] =
                    apply(step->state, by_input[j]) + (column(step->level, r) * lines[j].level +
                                                       column(step->slope, r) * lines[j].slope + FLOOR);
        }
    }
}

static inline double output_error(const ModalRun *run, int index, int output) {
    const ModalModel *model = run->model;
    const struct InputLine *lines = drive_lines(run->drive, index);
    double error = -drive_outputs(run->drive, index)[output];
    for (int k = 0; k < model->count; k++)
        error += dot(pair_of(model->sections[k].c[output]), run->vectors[k * run->vector_count + STATE]);
    for (int j = first_direct(model); j < run->drive->width; j++)
        error += model->direct[output * run->drive->width + j] * lines[j].at_row;
    return error;
}

static inline void fill_row(const ModalRun *run, int index, int output, double weight, double *restrict row) {
    const ModalModel *model = run->model;
    const int width = run->drive->width, shapes = fits_shapes(model) ? model->log->outputs : 0;
    double *by_start = row + run->structure.shared;
    for (int k = 0; k < model->count; k++) {
        const Pair c = weight * pair_of(model->sections[k].c[output]);
        const Pair *vectors = run->vectors + (size_t)k * run->vector_count;
        for (int r = model->sections[k].first; r < 2; r++) {
            *row++ = dot(c, vectors[BY_COEFFICIENT + r]);
            for (int j = 0; j < width; j++)
                *row++ = dot(c, vectors[BY_INPUT + r * width + j]);
            if (shapes)
                row[output] = weight * vectors[STATE][r];
            row += shapes;
            *by_start++ = dot(c, vectors[BY_START + r]);
        }
    }
    const int first = first_direct(model);
    for (int j = first; j < width; j++)
        row[output * (width - first) + j - first] = weight * drive_lines(run->drive, index)[j].at_row;
}

/* Adds the row of an error less the filter's estimate of its disturbance, and returns that residual. */
static inline double add_innovation(ModalRun *run, int index, int output, OutputWeight weight,
                                    NormalEquations *normal) {
    const int width = run->structure.shared + run->structure.block_size;
    const DisturbanceGain step = disturbance_step(weight.disturbance, &run->variances[output]);
    double *restrict estimates = run->estimates + (size_t)output * (width + 1);
    const double innovation = weight.weight * output_error(run, index, output) - estimates[width];
    estimates[width] = weight.disturbance.decay * (estimates[width] + step.gain * innovation);
    double *restrict row = normal_add_row(normal, step.scale * innovation);
    fill_row(run, index, output, weight.weight, row);
    if (weight.disturbance.ratio > 0) {
        VECTORIZE()
        for (int k = 0; k < width; k++) {
            const double change = row[k] - estimates[k];
            estimates[k] = weight.disturbance.decay * (estimates[k] + step.gain * change) + FLOOR;
            row[k] = step.scale * change;
        }
    }
    return step.scale * innovation;
}

double modal_run_linearize(ModalRun *run, const OutputWeight *weights, NormalEquations *normal) {
    const Drive *drive = run->drive;
    const int outputs = run->model->log->outputs;
    discretize(run);
    normal_clear(normal, false);
    double squares = 0;
    for (int index = 0, stretch = 0; index < drive->count; index++) {
        if (drive->steps[index].length == STRETCH_START) {
            begin_stretch(run, stretch++);
            row_clear(run->estimates,
                      (size_t)outputs * (run->structure.shared + run->structure.block_size + 1));
            for (int i = 0; i < outputs; i++)
                run->variances[i] = weights[i].disturbance.ratio;
        } else {
            advance(run, index, true);
        }
        for (int i = 0; i < outputs; i++)
            if (!isnan(drive_outputs(drive, index)[i]))
                squares += square(add_innovation(run, index, i, weights[i], normal));
    }
    normal_finish(normal);
    return squares;
}

void modal_run_errors(ModalRun *run, double *errors, double *path) {
    const Drive *drive = run->drive;
    const ModalModel *model = run->model;
    discretize(run);
    for (int index = 0, stretch = 0; index < drive->count; index++) {
        if (drive->steps[index].length == STRETCH_START)
            begin_stretch(run, stretch++);
        else
            advance(run, index, false);
        for (int i = 0; i < model->log->outputs; i++)
            *errors++ = output_error(run, index, i);
        if (!path || drive->steps[index].row == BETWEEN_ROWS)
            continue;
        double *state = path + (size_t)drive->steps[index].row * model->order;
        for (int k = 0; k < model->count; k++)
            for (int r = model->sections[k].first; r < 2; r++)
                *state++ = run->vectors[k * run->vector_count + STATE][r];
    }
}
