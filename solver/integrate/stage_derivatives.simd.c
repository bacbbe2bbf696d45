/* The algebra of an implicit substep's derivatives. */
#include <string.h>

#include "base/numbers.h"
#include "integrate/stage_derivatives.h"

/* S' H S is summed over so many variables at a time. With three stages, a panel of H S then takes 9 kB, which
 * stays in the first-level cache, and S for 200 variables half a second-level one. */
enum { CHUNK = 12 };

typedef Vector PanelRow[PANEL];

/* A panel of tangents has the stages as the factors order them, then any start, then the other variables. */
ALWAYS_INLINE int tangent_row(const Stages *stages, int point, int variable) {
    const int n = stages->ode.states, s = stages->rule.stages;
    return variable >= n ? (stages->rule.points - 1) * n + variable
           : point < s   ? stages->elimination.pivots[variable] * s + point
                         : s * n + variable;
}

static PanelRow *tangent_panel(const StageDerivatives *work, int panel) {
    return (PanelRow *)work->tangents + (work->curved.count > 0 ? (size_t)panel * work->tangent_rows : 0);
}

static PanelRow *jacobian_panel(const StageDerivatives *work, int panel, int lane) {
    return (PanelRow *)(work->jacobian + lane * work->jacobian_size) + (size_t)panel * work->jacobian_rows;
}

/* Where an output of the step has its derivative in a variable. */
ALWAYS_INLINE int jacobian_row(const StageDerivatives *work, int output, int variable) {
    const int n = work->stages->ode.states;
    return output < n ? output : n + (output - n) * work->part_count + work->parts[variable];
}

static PanelRow *hessian_block(const StageDerivatives *work, int part, int row_panel, int column_panel,
                               int lane) {
    const size_t before =
        (size_t)part * work->panels * (work->panels + 1) + (size_t)row_panel * (row_panel + 1);
    return (PanelRow *)(work->hessian + lane * work->hessian_size) + (before / 2 + column_panel) * PANEL;
}

ALWAYS_INLINE void add_scaled(Vector *to, Vector factor, const Vector *from) {
    EACH (c, PANEL)
        to[c] += factor * from[c];
}

ALWAYS_INLINE void set_unit(Vector *row, int column) {
    EACH (c, PANEL)
        row[c] = (Vector){0} + (double)(c == column);
}

static Vector *weight_at(const Stages *stages, int point, int output, int lane) {
    return lanes_at(stages->inputs[point][stages->ode.field->shape.inputs + output], lane);
}

static void pull_back_lanes(const StageDerivatives *work, int lane) {
    const Stages *stages = work->stages;
    const StageRule *rule = &stages->rule;
    const Pattern jacobian = stages->ode.field->jacobian;
    const int n = stages->ode.states, s = rule->stages;
    const Vector h = *lanes_at(stages->h, lane);
    Vector *x = (Vector *)stages->vector;
    for (int p = 0; p < rule->points; p++)
        for (int i = n; i < work->step->outputs; i++)
            *weight_at(stages, p, i, lane) = rule->b[p] * h * *lanes_at(work->adjoints[i], lane);
    for (int p = 0; p < s; p++) {
        for (int i = 0; i < n; i++)
            x[tangent_row(stages, p, i)] = p == s - 1 ? *lanes_at(work->adjoints[i], lane) : (Vector){0};
        for (int i = jacobian.count - 1; i >= 0 && jacobian.items[i].row >= n; i--)
            if (jacobian.items[i].column < n)
                x[tangent_row(stages, p, jacobian.items[i].column)] +=
                    *weight_at(stages, p, jacobian.items[i].row, lane) * slope_at(stages, p, i, lane);
    }
    SIMD_NAME(block_lu_solve_transposed)(factors_at(stages, lane), x);
    for (int i = 0; i < n; i++) {
        Vector adjoint = {0}, at_start = {0};
        for (int p = 0; p < s; p++) {
            const Vector multiplier = x[tangent_row(stages, p, i)];
            *weight_at(stages, p, i, lane) = h * multiplier;
            adjoint += rule->row_sums[p] * multiplier;
            at_start += rule->v[p] * multiplier;
        }
        *weight_at(stages, s, i, lane) = h * at_start;
        *lanes_at(work->adjoints[i], lane) = adjoint;
    }
    for (int i = 0; rule->points > s && i < jacobian.count; i++)
        if (jacobian.items[i].column < n)
            *lanes_at(work->adjoints[jacobian.items[i].column], lane) +=
                *weight_at(stages, s, jacobian.items[i].row, lane) * slope_at(stages, s, i, lane);
}

static void pull_back(const StageDerivatives *work) {
    for (int lane = 0; lane < work->stages->lanes; lane += SIMD_WIDTH)
        pull_back_lanes(work, lane);
}

/* The parts of dr/dz that come through the start. */
ALWAYS_INLINE void seed_by_start(int s, const Stages *stages, PanelRow *start, PanelRow *tangents, int lane) {
    const Pattern jacobian = stages->ode.field->jacobian;
    const int n = stages->ode.states, *pivots = stages->elimination.pivots;
    for (int i = 0; i < n; i++)
        EACH (p, s)
            EACH (c, PANEL)
                tangents[pivots[i] * s + p][c] = stages->rule.row_sums[p] * start[i][c];
    if (stages->rule.points == s)
        return;
    memcpy(tangents + tangent_row(stages, s, 0), start, (size_t)n * sizeof(PanelRow));
    for (int i = 0; i < jacobian.count; i++)
        if (stages->entries[i] >= 0)
            EACH (p, s)
                add_scaled(tangents[pivots[jacobian.items[i].row] * s + p],
                           stages->rule.v[p] * *lanes_at(stages->h, lane) * slope_at(stages, s, i, lane),
                           start[jacobian.items[i].column]);
}

/* The parts of dr/dz, and of the integrals' derivatives, that come straight from the other variables. */
static void seed_by_held(const StageDerivatives *work, int panel, PanelRow *result, PanelRow *tangents,
                         int lane) {
    const Stages *stages = work->stages;
    const StageRule *rule = &stages->rule;
    for (int i = work->held.starts[panel]; i < work->held.starts[panel + 1]; i++) {
        const ListedEntry held = work->held.items[i];
        const int row = stages->ode.field->jacobian.items[held.entry].row,
                  c = work->columns[held.column] % PANEL;
        for (int p = 0; p < rule->points; p++) {
            const Vector slope = *lanes_at(stages->h, lane) * slope_at(stages, p, held.entry, lane);
            if (row >= stages->ode.states)
                result[jacobian_row(work, row, held.column)][c] += rule->b[p] * slope;
            else if (p < rule->stages)
                tangents[tangent_row(stages, p, row)][c] += slope;
            else
                for (int q = 0; q < rule->stages; q++)
                    tangents[tangent_row(stages, q, row)][c] += rule->v[q] * slope;
        }
    }
}

static void push_panel(const StageDerivatives *work, int panel, int substep, int lane) {
    const Stages *stages = work->stages;
    const Pattern jacobian = stages->ode.field->jacobian;
    const int n = stages->ode.states, s = stages->rule.stages;
    PanelRow *result = jacobian_panel(work, panel, lane), *tangents = tangent_panel(work, panel);
    for (int i = 0; substep == 0 && i < work->jacobian_rows; i++)
        set_unit(result[i], i < n ? work->columns[i] - panel * PANEL : -1);
    for (int v = n; work->curved.count > 0 && v < work->step->shape.variables; v++)
        set_unit(tangents[tangent_row(stages, 0, v)], work->columns[v] - panel * PANEL);
    WITH_BLOCK_SIZE(s, seed_by_start, stages, result, tangents, lane);
    seed_by_held(work, panel, result, tangents, lane);
    SIMD_NAME(block_lu_solve_panel)(factors_at(stages, lane), *tangents);
    for (int p = 0; p < stages->rule.points; p++) {
        const Vector weight = stages->rule.b[p] * *lanes_at(stages->h, lane);
        for (int i = jacobian.count - 1; i >= 0 && jacobian.items[i].row >= n; i--)
            if (jacobian.items[i].column < n)
                add_scaled(result[jacobian_row(work, jacobian.items[i].row, jacobian.items[i].column)],
                           weight * slope_at(stages, p, i, lane),
                           tangents[tangent_row(stages, p, jacobian.items[i].column)]);
    }
    for (int i = 0; i < n; i++)
        memcpy(result[i], tangents[tangent_row(stages, s - 1, i)], sizeof(PanelRow));
}

/* Some rows of a panel of H S. */
typedef struct {
    PanelRow items[CHUNK * MOST_POINTS];
    int rows[CHUNK * MOST_POINTS]; /* the same rows of S */
    int count;
} CurvatureChunk;

static void multiply_chunk(const StageDerivatives *work, int first, int end, int panel, int lane,
                           CurvatureChunk *chunk) {
    const Stages *stages = work->stages;
    const int first_entry = stages->ode.field->outputs + stages->ode.field->jacobian.count;
    PanelRow *tangents = tangent_panel(work, panel);
    int count = 0;
    for (int k = first; k < end; k++)
        for (int p = 0, variable = work->curved.items[k]; p < stages->rule.points; p++) {
            PanelRow total = {{0}};
            for (int i = work->curvature.starts[variable]; i < work->curvature.starts[variable + 1]; i++)
                add_scaled(total,
                           *lanes_at(stages->results[p][first_entry + work->curvature.items[i].entry], lane),
                           tangents[tangent_row(stages, p, work->curvature.items[i].column)]);
            EACH (c, PANEL)
                chunk->items[count][c] = total[c];
            chunk->rows[count++] = tangent_row(stages, p, variable);
        }
    chunk->count = count;
}

/* With 16 registers, half of a block's totals fit at a time. */
static void add_block(const CurvatureChunk *chunk, PanelRow *tangents, PanelRow *block) {
    enum { ROWS = SIMD_WIDTH == 8 ? PANEL : PANEL / 2 };
    for (int first = 0; first < PANEL; first += ROWS) {
        PanelRow totals[ROWS];
        EACH (r, ROWS)
            EACH (c, PANEL)
                totals[r][c] = block[first + r][c];
        for (int k = 0; k < chunk->count; k++)
            EACH (r, ROWS)
                add_scaled(totals[r], chunk->items[k][first + r], tangents[chunk->rows[k]]);
        EACH (r, ROWS)
            EACH (c, PANEL)
                block[first + r][c] = totals[r][c];
    }
}

static void add_curvature(const StageDerivatives *work, int lane) {
    _Alignas(64) CurvatureChunk chunk;
    for (int first = 0, end = 0; first < work->curved.count; first = end) {
        const int part = work->parts[work->curved.items[first]];
        while (end < min_int(first + CHUNK, work->curved.count) &&
               work->parts[work->curved.items[end]] == part)
            end++;
        for (int panel = 0; panel < work->panels; panel++) {
            multiply_chunk(work, first, end, panel, lane, &chunk);
            for (int other = 0; other <= panel; other++)
                add_block(&chunk, tangent_panel(work, other), hessian_block(work, part, panel, other, lane));
        }
    }
}

static void push_forward(const StageDerivatives *work, int substep) {
    if (substep == 0)
        memset(work->hessian, 0, work->hessian_size * work->stages->lanes * sizeof(double));
    for (int lane = 0; lane < work->stages->lanes; lane += SIMD_WIDTH) {
        for (int panel = 0; panel < work->panels; panel++)
            push_panel(work, panel, substep, lane);
        add_curvature(work, lane);
    }
}

static void write_entries(const StageDerivatives *work, Rows entries, int first) {
    const Pattern jacobian = work->step->jacobian, hessian = work->step->hessian;
    const int lanes = work->stages->lanes;
    for (int i = 0; i < jacobian.count; i++) {
        const Entry entry = jacobian.items[i];
        const int row = jacobian_row(work, entry.row, entry.column), column = work->columns[entry.column];
        for (int lane = 0; lane < lanes; lane += SIMD_WIDTH)
            *lanes_at(entries[i], first + lane) =
                jacobian_panel(work, column / PANEL, lane)[row][column % PANEL];
    }
    for (int i = 0; i < hessian.count; i++) {
        const Entry entry = hessian.items[i];
        const int row = work->columns[entry.row], column = work->columns[entry.column];
        for (int lane = 0; lane < lanes; lane += SIMD_WIDTH)
            *lanes_at(entries[jacobian.count + i], first + lane) = hessian_block(
                work, work->parts[entry.row], row / PANEL, column / PANEL, lane)[row % PANEL][column % PANEL];
    }
}

const StageDerivativeKernels SIMD_NAME(STAGE_DERIVATIVE_KERNELS) = {pull_back, push_forward, write_entries};
