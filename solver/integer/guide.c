#include "integer/guide.h"

#include "base/numbers.h"

/* Of a variable's scale: the distances from a limit at which its barrier is felt, at the most and the least.
 */
static const double WIDEST = 0.1, NARROWEST = 1e-3;

Guide guide_create(Arena *arena, const Nlp *nlp, const int *order) {
    const int size = nlp->program->states + nlp->program->controls;
    const size_t numbers = (size_t)(nlp->program->stages + 1) * size;
    const Guide guide = {nlp,
                         .size = size,
                         .order = order,
                         .places = RESERVE(arena, int, size),
                         .factors = RESERVE(arena, double, (numbers * size)),
                         .slopes = RESERVE(arena, double, numbers),
                         .scratch = RESERVE(arena, double, 2 * size * size)};
    for (int i = 0; i < size; i++)
        guide.places[order[i]] = i;
    return guide;
}

static double *factor_row(const Guide *guide, int node, int place) {
    return guide->factors + ((size_t)node * guide->size + place) * guide->size;
}

static double solution_at(const Guide *guide, int node, int row) {
    return program_row(guide->nlp->program, guide->w, row)[node];
}

/* A barrier would move a variable off a bound that binds by its weight over the multiplier. */
static double limit_curvature(const Nlp *nlp, int variable, double value, double barrier) {
    const Program *program = nlp->program;
    const double scale = program->scale[variable], min = program->lower[variable],
                 max = program->upper[variable];
    const double widest = min == max ? lesser(WIDEST, 1. / program->stages) : WIDEST;
    const double gap = greater(lesser(barrier / fabs(nlp->lagrangian_gradient[variable]), widest * scale),
                               NARROWEST * scale);
    return barrier * (1 / square(fabs(value - min) + gap) + 1 / square(fabs(max - value) + gap));
}

static void add_term(const Guide *guide, int t, int node, double barrier, double *matrix) {
    const Nlp *nlp = guide->nlp;
    const Term *term = &nlp->program->terms[t];
    const TermWork *work = &nlp->work[t];
    const int lane = node - term->first_node, size = guide->size, *places = guide->places;
    if (!term->map || lane < 0 || lane >= term->nodes)
        return;
    for (int i = 0; i < term->map->hessian.count; i++) {
        const int a = places[term->map->hessian.items[i].row], b = places[term->map->hessian.items[i].column];
        matrix[max_int(a, b) * size + min_int(a, b)] += work->hessian[i][lane];
    }
    const Entry *entries = term->map->jacobian.items;
    for (int i = 0; t != TERM_STEP && i < term->map->jacobian.count && entries[i].row < term->constraints;
         i++) {
        const int row = entries[i].row;
        const double curvature = limit_curvature(nlp, program_value_row(nlp->program, term, row) + lane,
                                                 work->values[row][lane], barrier);
        for (int j = i; j >= 0 && entries[j].row == row; j--) {
            const int a = places[entries[i].column], b = places[entries[j].column];
            matrix[max_int(a, b) * size + min_int(a, b)] +=
                curvature * work->jacobian[i][lane] * work->jacobian[j][lane];
        }
    }
}

/* Adds G'PG, where P is the next node's curvature in its states. */
static void add_cost_to_go(const Guide *guide, int node, double *matrix) {
    const Program *program = guide->nlp->program;
    const Pattern *pattern = &program->terms[TERM_STEP].map->jacobian;
    const int n = program->states, size = guide->size;
    double *carried = guide->scratch;
    for (int i = 0; i < n; i++) {
        const double *factor = factor_row(guide, node + 1, i);
        row_clear(carried, (size_t)size);
        for (int e = 0; e < pattern->count && pattern->items[e].row <= i; e++)
            carried[guide->places[pattern->items[e].column]] +=
                (pattern->items[e].row == i ? 1 : factor[pattern->items[e].row]) *
                guide->nlp->work[TERM_STEP].jacobian[e][node];
        for (int a = 0; a < size; a++)
            for (int b = 0; b <= a; b++)
                matrix[a * size + b] += factor[i] * carried[a] * carried[b];
    }
}

/* From the last place to the first. As in Gill and Murray's method, a pivot is raised until it turns no other
 * negative, so the model is convex. */
static void factorize(double *matrix, int size) {
    for (int i = size - 1; i >= 0; i--) {
        double *row = matrix + (size_t)i * size, pivot = greater(row[i], 0);
        for (int j = 0; j < i; j++)
            if (matrix[j * size + j] > 0 && isfinite(row[j]))
                pivot = greater(square(row[j]) / matrix[j * size + j], pivot);
            else
                row[j] = 0;
        const bool usable = pivot > 0 && isfinite(pivot);
        for (int a = 0; usable && a < i; a++)
            for (int b = 0; b <= a; b++)
                matrix[a * size + b] -= row[a] * row[b] / pivot;
        for (int j = 0; j < i; j++)
            row[j] = usable ? row[j] / pivot : 0;
        row[i] = usable ? pivot : 0;
    }
}

void guide_fit(Guide *guide, const NlpPoint *point, double barrier) {
    const Nlp *nlp = guide->nlp;
    const Program *program = nlp->program;
    const int size = guide->size;
    guide->w = point->w;
    guide->stage_cost = point->cost_scale;
    barrier *= point->cost_scale;
    for (int k = program->stages; k >= 0; k--) {
        double *matrix = factor_row(guide, k, 0);
        const int used = k < program->stages ? size : program->states;
        row_clear(matrix, (size_t)size * size);
        for (int i = 0; i < used; i++) {
            const int at = guide->order[i] * program->stride + k;
            matrix[i * size + i] = limit_curvature(nlp, at, point->w[at], barrier);
            guide->slopes[(size_t)k * size + i] = given_or(
                i < program->states && k > 0 ? point->multipliers[at - 1] : nlp->lagrangian_gradient[at], 0);
        }
        for (int t = 0; t < TERM_COUNT; t++)
            add_term(guide, t, k, barrier, matrix);
        if (k < program->stages)
            add_cost_to_go(guide, k, matrix);
        factorize(matrix, size);
    }
}

/* Adds a multiple of how far a variable is from the solution. */
static void add_deviation(const Guide *guide, int node, int row, double factor, Rows variables, double *sums,
                          int lanes) {
    const double centre = solution_at(guide, node, row), *values = variables[row];
    VECTORIZE()
    for (int lane = 0; lane < (factor == 0 ? 0 : lanes); lane++)
        sums[lane] += factor * (values[lane] - centre);
}

void guide_score(const Guide *guide, int node, int place, Rows variables, double *scores, int lanes) {
    const double *factor = factor_row(guide, node, place);
    double sums[TILE];
    add_deviation(guide, node, guide->order[place], guide->slopes[(size_t)node * guide->size + place],
                  variables, scores, lanes);
    row_clear(sums, (size_t)lanes);
    for (int j = 0; j <= place; j++)
        add_deviation(guide, node, guide->order[j], j < place ? factor[j] : 1, variables, sums, lanes);
    VECTORIZE()
    for (int lane = 0; lane < lanes; lane++)
        scores[lane] += factor[place] / 2 * square(sums[lane]);
}

/* `first` to `end` are the constraint's entries in the Jacobian. */
static void keep_constraint(const Guide *guide, int node, int place, int first, int end, Rows variables,
                            int lanes) {
    const Program *program = guide->nlp->program;
    const Term *path = &program->terms[TERM_PATH];
    const TermWork *work = &guide->nlp->work[TERM_PATH];
    const Entry *entries = path->map->jacobian.items;
    const int row = entries[first].row, at = program_value_row(program, path, row) + node;
    double slope = 0, values[TILE];
    for (int e = first; e < end; e++)
        if (guide->places[entries[e].column] == place)
            slope = work->jacobian[e][node];
        else if (guide->places[entries[e].column] > place && work->jacobian[e][node] != 0)
            return;
    if (!(fabs(slope) > 0) || (program->penalty && isfinite(program->penalty[term_row(path, row) + node]) &&
                               program->penalty[term_row(path, row) + node] > 0))
        return;
    row_fill(values, lanes, work->values[row][node]);
    for (int e = first; e < end; e++)
        add_deviation(guide, node, entries[e].column, work->jacobian[e][node], variables, values, lanes);
    for (int lane = 0; lane < lanes; lane++)
        variables[guide->order[place]][lane] +=
            (clamp(values[lane], program->lower[at], program->upper[at]) - values[lane]) / slope;
}

void guide_steer(const Guide *guide, int node, int place, const double *offsets, Rows variables, int lanes) {
    const Program *program = guide->nlp->program;
    const Term *path = &program->terms[TERM_PATH];
    const double *factor = factor_row(guide, node, place);
    const int at = guide->order[place] * program->stride + node;
    double *control = variables[guide->order[place]];
    const double slope = guide->slopes[(size_t)node * guide->size + place];
    row_fill(control, lanes, guide->w[at] - (factor[place] > 0 ? slope / factor[place] : 0));
    for (int j = 0; j < place; j++)
        add_deviation(guide, node, guide->order[j], -factor[j], variables, control, lanes);
    for (int lane = 0; lane < lanes; lane++)
        control[lane] =
            clamp(control[lane], program->lower[at], program->upper[at]) +
            offsets[lane] * lesser(program->upper[at] - program->lower[at], 2 * program->scale[at]);
    for (int row = 0, first = 0, end = 0; row < path->constraints; row++, first = end) {
        while (end < path->map->jacobian.count && path->map->jacobian.items[end].row == row)
            end++;
        if (end > first)
            keep_constraint(guide, node, place, first, end, variables, lanes);
    }
    for (int lane = 0; lane < lanes; lane++)
        control[lane] = clamp(control[lane], program->lower[at], program->upper[at]);
}
