#include "nlp/extents.h"

#include "base/numbers.h"
#include "base/row_measures.h"

double variable_magnitude(const Program *program, const double *w, int row) {
    return row_largest(program_row(program, w, row), program_row_nodes(program, row));
}

double variable_rounding_scale(const Program *program, const double *w, int row) {
    return ROUNDING_FRACTION * greater(variable_magnitude(program, w, row), program->pushes[row]);
}

static double least_scale(const Program *program, int row) {
    return program->least_scales && row < program->states ? program->least_scales[row] : 0;
}

int variable_middle(const Program *program, int row) {
    const int first = row * program->stride, middle = program->stages / 2;
    for (int k = 0; row >= program->states && k < program->stages; k++) {
        const int at = first + (middle + k) % program->stages;
        if (program->lower[at] < program->upper[at])
            return at;
    }
    return first + middle + (row < program->states && program->stages == 1);
}

double variable_bound_width(const Program *program, int row) {
    const double width =
        program->upper[variable_middle(program, row)] - program->lower[variable_middle(program, row)];
    return width < NO_REAL_BOUND ? width : INFINITY;
}

double bound_distance(const Program *program, int at, double value) {
    const double distance = lesser(fabs(value - program->lower[at]), fabs(program->upper[at] - value));
    return distance < NO_REAL_BOUND ? distance : 0;
}

/* The first entry of the step's Jacobian that is in this row or a later one. */
static int row_start(const Pattern *jacobian, int row) {
    int low = 0;
    for (int high = jacobian->count; low < high;) {
        const int middle = (low + high) / 2;
        if (jacobian->items[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool variable_is_free_constant(const Program *program, int row) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    bool constant = row < program->states &&
                    *program_row(program, program->lower, row) < *program_row(program, program->upper, row);
    for (int i = 0; constant && i < jacobian->count; i++)
        constant = jacobian->items[i].row != row || jacobian->items[i].column == row;
    return constant;
}

int variable_original(const Program *program, int row) {
    return program->originals && row < program->states ? program->originals[row] : row;
}

double variable_motion(const Program *program, const double *w, int row) {
    row = variable_original(program, row);
    const double span = greater(row_span(program_row(program, w, row), program_row_nodes(program, row)),
                                least_scale(program, row));
    return variable_is_free_constant(program, row) ? greater(span, lesser(variable_magnitude(program, w, row),
                                                                          variable_bound_width(program, row)))
                                                   : span;
}

double variable_extent(const Program *program, const double *w, int row) {
    return greater(variable_motion(program, w, row), variable_rounding_scale(program, w, row));
}

/* Over how many stages a push on a state adds up: all of them, unless the state decays sooner. */
static double memory(const Program *program, const double *gains, int state) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    for (int i = row_start(jacobian, state); i < jacobian->count && jacobian->items[i].row == state; i++)
        if (jacobian->items[i].column == state)
            return lesser(1 / fabs(1 - gains[i]), program->stages);
    return 1;
}

double state_reach(const Nlp *nlp, const double *w, const double *gains, const double *scales, int state) {
    const Program *program = nlp->program;
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    const double *x = program_row(program, w, state), *next = nlp->work[TERM_STEP].values[state];
    double drive = 0;
    for (int k = 0; k < program->stages; k++)
        drive += fabs(next[k] - x[k]) / program->stages;
    drive = isfinite(drive) ? drive : 0;
    for (int i = row_start(jacobian, state); i < jacobian->count && jacobian->items[i].row == state; i++)
        if (jacobian->items[i].column != state)
            drive += TYPICAL_FRACTION * gains[i] * scales[jacobian->items[i].column];
    return drive * memory(program, gains, state);
}

double useful_scale(const Program *program, const double *gains, const double *scales, int row) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double scale = INFINITY;
    for (int i = 0; i < jacobian->count; i++) {
        const Entry entry = jacobian->items[i];
        const bool same = row < program->states ? entry.column == row
                                                : entry.column >= program->states &&
                                                      (entry.column - row) % program->quantities == 0;
        if (same && entry.row < program->states && gains[i] > 0 && scales[entry.row] > 0)
            scale =
                lesser(scale, scales[entry.row] / (gains[i] * greater(memory(program, gains, entry.row), 1)));
    }
    return scale < INFINITY ? scale : 0;
}

double steady_control_scale(const Program *program, const double *w, const double *gains,
                            const double *scales, int control) {
    return greater(
        lesser(useful_scale(program, gains, scales, control), variable_magnitude(program, w, control)),
        scales[control]);
}

double *step_mean_gains(Arena *arena, const Nlp *nlp) {
    const int count = nlp->program->terms[TERM_STEP].map->jacobian.count;
    double *gains = NEW(arena, double, count);
    for (int i = 0; i < count; i++)
        gains[i] = row_mean_magnitude(nlp->work[TERM_STEP].jacobian[i], nlp->program->stages);
    return gains;
}

void measure_pushes(Arena *arena, const Program *program, const double *w, const double *gains) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double *magnitudes = RESERVE(arena, double, program->states + program->controls);
    for (int row = 0; row < program->states + program->controls; row++)
        magnitudes[row] = variable_magnitude(program, w, row);
    row_clear(program->pushes, program->states);
    for (int i = 0; i < jacobian->count && jacobian->items[i].row < program->states; i++)
        if (jacobian->items[i].row != jacobian->items[i].column)
            program->pushes[jacobian->items[i].row] = greater(
                gains[i] * magnitudes[jacobian->items[i].column], program->pushes[jacobian->items[i].row]);
}
