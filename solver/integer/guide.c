#include "integer/guide.h"

#include "base/numbers.h"

/* Of a variable's scale: the distances from a limit at which its barrier is felt, at the most and the least.
 */
static const double WIDEST = 0.1, NARROWEST = 1e-3;

static const Interval UNBOUNDED = {-INFINITY, INFINITY};

Guide guide_create(Arena *arena, const Shooting *shooting, const Nlp *nlp, const int *order) {
    const int size = nlp->program->states + nlp->program->controls;
    const size_t numbers = (size_t)(nlp->program->stages + 1) * size;
    const Guide guide = {shooting,
                         nlp,
                         .size = size,
                         .order = order,
                         .places = RESERVE(arena, int, size),
                         .factors = RESERVE(arena, double, (numbers * size)),
                         .slopes = RESERVE(arena, double, numbers),
                         .barriers = RESERVE(arena, double, numbers),
                         .scratch = RESERVE(arena, double, size)};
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
            matrix[i * size + i] = guide->barriers[(size_t)k * size + i] =
                limit_curvature(nlp, at, point->w[at], barrier);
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
    if (place < guide->nlp->program->states)
        return;
    /* A control's barrier stands for a choice that is still open. Left in, it would favour the nearest value.
     */
    const int row = guide->order[place];
    const double barrier = guide->barriers[(size_t)node * guide->size + place],
                 centre = solution_at(guide, node, row);
    for (int lane = 0; lane < lanes; lane++)
        scores[lane] -= barrier / 2 * square(variables[row][lane] - centre);
}

Interval guide_state_bounds(const Guide *guide, int state, int step) {
    const Shooting *shooting = guide->shooting;
    const SystemSpec *spec = &shooting->scenario->system->spec;
    if (state >= spec->state_count || spec->states[state].penalty > 0)
        return UNBOUNDED;
    return scenario_bounds(shooting->scenario, state, step,
                           shooting->times[step] + (1 - 1e-6) * shooting->durations[step]);
}

/* Of an output of the step or the path; none for a soft limit. */
static Interval hard_range(const Guide *guide, int t, int row, int node) {
    if (t == TERM_STEP)
        return guide_state_bounds(guide, row, node);
    const Program *program = guide->nlp->program;
    const int at = program_value_row(program, &program->terms[t], row) + node;
    return constraint_is_binding(&guide->shooting->constraints.rows[t].items[row])
               ? (Interval){program->lower[at], program->upper[at]}
               : UNBOUNDED;
}

/* Moves the control at a place until an output of a term, linearised, is within its range, unless a later
 * control has a say in it. `first` to `end` are the output's entries in the Jacobian. */
static void keep_limit(const Guide *guide, int t, int node, int place, int first, int end, Rows variables,
                       int lanes) {
    const TermWork *work = &guide->nlp->work[t];
    const Entry *entries = guide->nlp->program->terms[t].map->jacobian.items;
    double slope = 0, values[TILE];
    for (int e = first; e < end; e++)
        if (guide->places[entries[e].column] == place)
            slope = work->jacobian[e][node];
        else if (guide->places[entries[e].column] > place && work->jacobian[e][node] != 0)
            return;
    const Interval range = fabs(slope) > 0 ? hard_range(guide, t, entries[first].row, node) : UNBOUNDED;
    if (range.min == -INFINITY && range.max == INFINITY)
        return;
    row_fill(values, lanes, work->values[entries[first].row][node]);
    for (int e = first; e < end; e++)
        add_deviation(guide, node, entries[e].column, work->jacobian[e][node], variables, values, lanes);
    for (int lane = 0; lane < lanes; lane++)
        variables[guide->order[place]][lane] +=
            (clamp(values[lane], range.min, range.max) - values[lane]) / slope;
}

static void keep_limits(const Guide *guide, int node, int place, Rows variables, int lanes) {
    const Program *program = guide->nlp->program;
    for (int t = TERM_STEP; t <= TERM_PATH; t++)
        for (int row = 0, first = 0, end = 0; row < program->terms[t].constraints; row++, first = end) {
            const Pattern *jacobian = &program->terms[t].map->jacobian;
            while (end < jacobian->count && jacobian->items[end].row == row)
                end++;
            keep_limit(guide, t, node, place, first, end, variables, lanes);
        }
    const int at = guide->order[place] * program->stride + node;
    double *control = variables[guide->order[place]];
    for (int lane = 0; lane < lanes; lane++)
        control[lane] = clamp(control[lane], program->lower[at], program->upper[at]);
}

void guide_steer(const Guide *guide, int node, int place, const double *offsets, Rows variables, int lanes) {
    const Program *program = guide->nlp->program;
    const double *factor = factor_row(guide, node, place),
                 slope = guide->slopes[(size_t)node * guide->size + place];
    const int at = guide->order[place] * program->stride + node;
    double *control = variables[guide->order[place]], best[TILE];
    row_fill(control, lanes, guide->w[at] - (factor[place] > 0 ? slope / factor[place] : 0));
    for (int j = 0; j < place; j++)
        add_deviation(guide, node, guide->order[j], -factor[j], variables, control, lanes);
    keep_limits(guide, node, place, variables, lanes);
    row_copy(best, control, (size_t)lanes);
    const double range = lesser(program->upper[at] - program->lower[at], 2 * program->scale[at]);
    for (int side = 1; side >= -1; side -= 2) { /* where a limit bars one way, it goes the other */
        for (int lane = 0; lane < lanes; lane++)
            if (fabs(control[lane] - best[lane]) <= NARROWEST * range)
                control[lane] += side * range * offsets[lane];
        keep_limits(guide, node, place, variables, lanes);
    }
}
