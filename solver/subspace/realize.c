#include "subspace/realize.h"

#include "data/moments.h"
#include "subspace/basis.h"
#include "subspace/filter_noise.h"

void drive_rmse(const Drive *drive, const double *errors, double *rmse) {
    const LinearLog *log = drive->excerpt->log;

    for (int i = 0; i < log->outputs; i++) {
        const Moments moments = moments_of(errors + i, drive->count, log->outputs);
        rmse[i] = log->output_scale[i] * sqrt(moments.squares / moments.count + square(moments.mean));
    }
}

/* As if the errors were of first order. */
static double correlation_time(const Drive *drive, const double *errors) {
    const size_t outputs = (size_t)drive->excerpt->log->outputs;
    double squares = 0, products = 0;
    for (size_t i = 0; i < outputs; i++) {
        double last = 0;
        for (size_t at = i; at < drive->count * outputs; at += outputs) {
            if (isnan(errors[at]))
                continue;
            squares += square(errors[at]);
            products += errors[at] * last;
            last = errors[at];
        }
    }
    return products > 0 ? (squares + products) / (squares - products) : 1;
}

/* The states' matrix over a step of some length; with a length of 0, that of their rates per interval. */
static DenseMatrix block_diagonal(Arena *arena, const ModalModel *model, double length) {
    const DenseMatrix matrix = matrix_create(arena, model->order, model->order);
    int at = 0;
    for (const ModalSection *section = model->sections; section < model->sections + model->count; section++) {
        SectionStep steps[3];
        if (length > 0)
            modal_discretize(model->log, section, length, steps);
        else
            modal_matrix(model->log, section, steps[0].state);
        for (int r = section->first; r < 2; r++)
            for (int s = section->first; s < 2; s++)
                matrix_row(matrix, at + r - section->first)[at + s - section->first] = steps[0].state[r][s];
        at += 2 - section->first;
    }
    return matrix;
}

StateSpace modal_as_state_space(Arena *arena, const ModalModel *model) {
    const LinearLog *log = model->log;
    const int n = model->order, m = log->inputs, p = log->outputs;
    StateSpace space = {.order = n,
                        .inputs = m,
                        .outputs = p,
                        .discrete = log->discrete,
                        .a = block_diagonal(arena, model, 0).at,
                        .b = NEW(arena, double, (n * m)),
                        .c = NEW(arena, double, (p * n)),
                        .d = NEW(arena, double, (p * m)),
                        .drift = NEW(arena, double, n),
                        .feedthrough = model->feedthrough,
                        .dead_times = NEW(arena, double, m),
                        .input_offset = COPY(arena, double, log->input_offset, m),
                        .input_scale = COPY(arena, double, log->input_scale, m),
                        .output_offset = COPY(arena, double, log->output_offset, p),
                        .output_scale = COPY(arena, double, log->output_scale, p),
                        .rmse = NEW(arena, double, p),
                        .process_noise = NEW(arena, double, n),
                        .measurement_noise = NEW(arena, double, p),
                        .path = NEW(arena, double, ((size_t)log->records->rows * n))};
    for (int i = 0; i < n * n; i++)
        space.a[i] /= log->interval;
    for (int k = 0, state = 0; k < model->count; k++)
        for (int r = model->sections[k].first; r < 2; r++, state++) {
            for (int j = 0; j < m; j++)
                space.b[state * m + j] = model->sections[k].b[j][r] / log->interval;
            space.drift[state] = model->sections[k].b[m][r] / log->interval;
            for (int i = 0; i < p; i++)
                space.c[i * n + state] = model->sections[k].c[i][r];
        }
    for (int i = 0; i < p; i++) {
        row_copy(space.d + (size_t)i * m, model->direct + (size_t)i * (m + 1), (size_t)m);
        space.output_offset[i] += log->output_scale[i] * model->direct[i * (m + 1) + m];
    }
    for (int j = 0; j < m; j++)
        space.dead_times[j] = model->dead_times[j] * log->interval;
    const PoleList poles = modal_poles(arena, model);
    for (int k = 0; k < poles.count; k++)
        space.fastest = greater(space.fastest, cabs(poles.items[k].value) / log->interval);
    return space;
}

/* The observability Gramian over so many steps, doubled at a time. An integrator has none over all time. */
static DenseMatrix observability(Arena *arena, DenseMatrix c, DenseMatrix step, double steps) {
    const DenseMatrix gramian = matrix_gram(arena, c);
    for (int doublings = 0; ldexp(1, doublings) < steps; doublings++) {
        const DenseMatrix later =
            matrix_product(arena, matrix_transposed(arena, step), matrix_product(arena, gramian, step));
        for (int i = 0; i < gramian.rows * gramian.columns; i++)
            gramian.at[i] += later.at[i];
        step = matrix_product(arena, step, step);
    }
    return gramian;
}

StateSpace modal_realize(Arena *arena, const Drive *drive, ModalModel *model) {
    const LinearLog *log = model->log;
    const int rows = log->records->rows, n = model->order;
    StateSpace space = modal_as_state_space(arena, model);
    const ArenaMark mark = arena_mark(arena);
    double *errors = RESERVE(arena, double, ((size_t)drive->count * log->outputs));
    modal_run_errors(modal_run_create(arena, drive, model), errors, space.path);
    drive_rmse(drive, errors, space.rmse);
    space.correlation_time = correlation_time(drive, errors);

    state_space_center(arena, &space, rows);
    DenseMatrix step = block_diagonal(arena, model, 1);
    const DenseMatrix basis =
        basis_balanced(arena, (DenseMatrix){rows, n, space.path},
                       observability(arena, (DenseMatrix){log->outputs, n, space.c}, step, log->longest));
    if (state_space_change_basis(arena, &space, rows, basis))
        step = basis_similar(arena, basis, step);
    filter_noise_fit(arena, drive, errors, step, &space);
    arena_rewind(arena, mark);
    return space;
}
