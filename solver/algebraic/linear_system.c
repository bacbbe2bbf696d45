#include "algebraic/linear_system.h"

#include <string.h>

#include "base/capacity.h"
#include "sparse/elimination.h"

/* One step of the elimination. The best of the candidate rows changes places with the first, which is then
 * finished, as a row of U. The step's factors are, per candidate, whether it is chosen, whether it is not,
 * and its multiplier; then that row of U; then the reciprocal of the pivot. */
typedef struct {
    int column;
    LIST(int) rows, columns; /* the candidates, and their other columns */
    int first_factor;
} PivotStep;

typedef struct {
    const Value *chosen, *passed, *multipliers, *upper;
    Value reciprocal;
} StepFactors;

typedef struct {
    Routine routine;
    const LinearSystem *system;
} SystemRoutine;

struct LinearSystem {
    int size, factor_count;
    Pattern pattern;
    PivotStep *steps;
    SystemRoutine factor;    /* entries -> factors */
    SystemRoutine solves[2]; /* entries, factors, right side -> solution; the second with the transpose */
};

static StepFactors factors_of(const PivotStep *step, const Value *factors) {
    const Value *own = factors + step->first_factor;
    const ptrdiff_t rows = step->rows.count;
    return (StepFactors){own, own + rows, own + 2 * rows, own + 3 * rows,
                         own[3 * rows + step->columns.count]};
}

static Value product(TapeBuilder *builder, Value a, Value b) {
    tape_add_product(builder, 1, a, b);
    return tape_sum(builder);
}

/* 1 - scale * a */
static Value from_one(TapeBuilder *builder, double scale, Value a) {
    tape_add_scaled(builder, 1, VALUE_ONE);
    tape_add_scaled(builder, -scale, a);
    return tape_sum(builder);
}

/* Of a column, which has a value per row: the one in the chosen row. */
static Value pick(TapeBuilder *builder, const PivotStep *step, const Value *chosen, const Value *column) {
    for (int i = 0; i < step->rows.count; i++)
        tape_add_product(builder, 1, chosen[i], column[step->rows.items[i]]);
    return tape_sum(builder);
}

/* Adds the value that a candidate other than the first has after the exchange. */
static void add_exchanged(TapeBuilder *builder, const PivotStep *step, StepFactors factors,
                          const Value *column, int candidate) {
    tape_add_product(builder, 1, factors.passed[candidate], column[step->rows.items[candidate]]);
    tape_add_product(builder, 1, factors.chosen[candidate], column[step->rows.items[0]]);
}

/* Does a step to a column, of the matrix or a right side. Returns its value in the finished row. */
static Value apply_step(TapeBuilder *builder, const PivotStep *step, StepFactors factors, Value *column) {
    const Value top = pick(builder, step, factors.chosen, column);
    for (int i = 1; i < step->rows.count; i++) {
        add_exchanged(builder, step, factors, column, i);
        tape_add_product(builder, -1, factors.multipliers[i], top);
        column[step->rows.items[i]] = tape_sum(builder);
    }
    return column[step->rows.items[0]] = top;
}

static void apply_step_transposed(TapeBuilder *builder, const PivotStep *step, StepFactors factors,
                                  Value *column) {
    const int *rows = step->rows.items;
    tape_add_scaled(builder, 1, column[rows[0]]);
    for (int i = 1; i < step->rows.count; i++)
        tape_add_product(builder, -1, factors.multipliers[i], column[rows[i]]);
    column[rows[0]] = tape_sum(builder);
    const Value top = pick(builder, step, factors.chosen, column);
    for (int i = 1; i < step->rows.count; i++) {
        add_exchanged(builder, step, factors, column, i);
        column[rows[i]] = tape_sum(builder);
    }
    column[rows[0]] = top;
}

/* The chosen candidate is the last one that outweighs all those before it. */
static void choose_row(TapeBuilder *builder, const PivotStep *step, const Value *column, Value *chosen) {
    Value best = column[step->rows.items[0]];
    for (int i = 1; i < step->rows.count; i++) {
        const Value entry = column[step->rows.items[i]];
        chosen[i] = entry == VALUE_ZERO ? VALUE_ZERO : tape_function(builder, OP_OUTWEIGHS, entry, best);
        const Value kept = from_one(builder, 1, chosen[i]);
        tape_add_product(builder, 1, chosen[i], entry);
        tape_add_product(builder, 1, kept, best);
        best = tape_sum(builder);
    }
    Value none_later = VALUE_ONE;
    for (int i = step->rows.count - 1; i > 0; i--) {
        chosen[i] = product(builder, chosen[i], none_later);
        tape_add_scaled(builder, 1, none_later);
        tape_add_scaled(builder, -1, chosen[i]);
        none_later = tape_sum(builder);
    }
    chosen[0] = none_later;
}

/* `matrix` is dense, by columns. Returns the step's share of the determinant's sign. */
static Value lower_step(TapeBuilder *builder, const PivotStep *step, size_t size, Value *matrix,
                        Value *factors) {
    const Value *column = matrix + size * (size_t)step->column;
    const int rows = step->rows.count;
    Value *chosen = factors + step->first_factor, *passed = chosen + rows, *multipliers = passed + rows,
          *upper = multipliers + rows;
    choose_row(builder, step, column, chosen);
    for (int i = 0; i < rows; i++)
        passed[i] = from_one(builder, 1, chosen[i]);
    const Value pivot = pick(builder, step, chosen, column);
    upper[step->columns.count] = tape_function(builder, OP_DIV, VALUE_ONE, pivot);
    const StepFactors own = factors_of(step, factors);
    for (int i = 1; i < rows; i++) {
        add_exchanged(builder, step, own, column, i);
        multipliers[i] = product(builder, tape_sum(builder), own.reciprocal);
    }
    for (int j = 0; j < step->columns.count; j++)
        upper[j] = apply_step(builder, step, own, matrix + size * (size_t)step->columns.items[j]);
    const Value parity = from_one(builder, 2, passed[0]);
    return product(builder, parity, tape_function(builder, OP_SIGN, pivot, pivot));
}

Value *linear_system_lower_factors(const LinearSystem *system, Arena *arena, TapeBuilder *builder,
                                   const Value *entries) {
    const size_t size = (size_t)system->size;
    Value *factors = NEW(arena, Value, system->factor_count), *matrix = NEW(arena, Value, size * size);
    for (int i = 0; i < system->pattern.count; i++)
        matrix[size * (size_t)system->pattern.items[i].column + (size_t)system->pattern.items[i].row] =
            entries[i];
    Value sign = VALUE_ONE;
    for (int k = 0; k < system->size; k++)
        sign = product(builder, sign, lower_step(builder, &system->steps[k], size, matrix, factors));
    factors[system->factor_count - 1] = sign;
    return factors;
}

void linear_system_lower_solve(const LinearSystem *system, TapeBuilder *builder, const Value *factors,
                               Value *right, Value *solution) {
    for (const PivotStep *step = system->steps; step < system->steps + system->size; step++)
        apply_step(builder, step, factors_of(step, factors), right);
    for (int k = system->size - 1; k >= 0; k--) {
        const PivotStep *step = &system->steps[k];
        const StepFactors own = factors_of(step, factors);
        tape_add_scaled(builder, 1, right[step->rows.items[0]]);
        for (int j = 0; j < step->columns.count; j++)
            tape_add_product(builder, -1, own.upper[j], solution[step->columns.items[j]]);
        solution[step->column] = product(builder, tape_sum(builder), own.reciprocal);
    }
}

static void lower_transposed_solve(const LinearSystem *system, TapeBuilder *builder, const Value *factors,
                                   Value *right, Value *solution) {
    for (const PivotStep *step = system->steps; step < system->steps + system->size; step++) {
        const StepFactors own = factors_of(step, factors);
        const Value value = solution[step->rows.items[0]] =
            product(builder, right[step->column], own.reciprocal);
        for (int j = 0; j < step->columns.count; j++) {
            tape_add_scaled(builder, 1, right[step->columns.items[j]]);
            tape_add_product(builder, -1, own.upper[j], value);
            right[step->columns.items[j]] = tape_sum(builder);
        }
    }
    for (int k = system->size - 1; k >= 0; k--)
        apply_step_transposed(builder, &system->steps[k], factors_of(&system->steps[k], factors), solution);
}

static const LinearSystem *system_of(const Routine *routine) {
    return ((const SystemRoutine *)routine)->system;
}

static void lower_factor(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                         Value *results, Kernel *kernel) {
    (void)kernel;
    memcpy(results, linear_system_lower_factors(system_of(routine), arena, builder, arguments),
           (size_t)routine->results * sizeof *results);
}

static void lower_solve(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                        Value *results, Kernel *kernel) {
    (void)kernel;
    const LinearSystem *system = system_of(routine);
    const Value *factors = arguments + system->pattern.count;
    Value *right = COPY(arena, Value, factors + system->factor_count, system->size);
    (routine == &system->solves[0].routine ? linear_system_lower_solve : lower_transposed_solve)(
        system, builder, factors, right, results);
}

/* The right side's adjoint is y, from A' y = weights, and the matrix's is -y x'. So the factors have none,
 * and are never differentiated. */
static void pull_back_solve(const Routine *routine, Graph *graph, Node call, const Node *arguments,
                            const Node *weights, Node *adjoints) {
    const LinearSystem *system = system_of(routine);
    const bool transposed = routine == &system->solves[1].routine;
    const int first_right = routine->arguments - system->size;
    Node *own = COPY(graph->arena, Node, arguments, routine->arguments), *y = adjoints + first_right;
    memcpy(own + first_right, weights, (size_t)system->size * sizeof *own);
    graph_invoke(graph, &system->solves[!transposed].routine, own, y);
    for (int i = 0; i < system->pattern.count; i++) {
        const Entry entry = system->pattern.items[i];
        const Node x = call + 1 + (transposed ? entry.row : entry.column);
        if (graph_at(graph, arguments[i]).op != OP_CONSTANT)
            adjoints[i] =
                graph_scale(graph, -1, graph_multiply(graph, y[transposed ? entry.column : entry.row], x));
    }
}

void linear_system_solve(const LinearSystem *system, Graph *graph, const Node *entries, const Node *right,
                         bool transposed, Node *solution) {
    const Routine *solve = &system->solves[transposed].routine;
    Node *arguments = RESERVE(graph->arena, Node, solve->arguments);
    memcpy(arguments, entries, (size_t)system->pattern.count * sizeof *entries);
    graph_invoke(graph, &system->factor.routine, entries, arguments + system->pattern.count);
    memcpy(arguments + solve->arguments - system->size, right, (size_t)system->size * sizeof *right);
    graph_invoke(graph, solve, arguments, solution);
}

double *linear_system_solve_once(const LinearSystem *system, Arena *arena, const double *entries,
                                 const double *right) {
    const Routine *solve = &system->solves[0].routine;
    double *arguments = RESERVE(arena, double, solve->arguments),
           *solution = RESERVE(arena, double, system->size);
    row_copy(arguments, entries, (size_t)system->pattern.count);
    routine_evaluate(arena, &system->factor.routine, entries, arguments + system->pattern.count);
    row_copy(arguments + solve->arguments - system->size, right, (size_t)system->size);
    routine_evaluate(arena, solve, arguments, solution);
    return solution;
}

/* Whichever rows are chosen, the fill is within that of A'A, so the columns go in a good order for that. */
static const int *order_columns(Arena *arena, int size, Pattern pattern) {
    EliminationGraph *graph = elimination_begin(arena, size);
    for (int i = 0; i < pattern.count; i++)
        for (int j = i + 1; j < pattern.count && pattern.items[j].row == pattern.items[i].row; j++)
            elimination_mark(graph, pattern.items[i].column, pattern.items[j].column);
    return elimination_finish(graph).order;
}

/* `filled` is the pattern of what is left of the matrix, by rows. */
static void plan_step(Arena *arena, size_t size, bool *filled, PivotStep *step) {
    for (size_t row = 0; row < size; row++)
        if (filled[row * size + (size_t)step->column]) {
            filled[row * size + (size_t)step->column] = false;
            *PUSH(arena, step->rows) = (int)row;
        }
    for (size_t column = 0; column < size; column++) {
        bool any = false;
        for (int i = 0; i < step->rows.count; i++)
            any |= filled[(size_t)step->rows.items[i] * size + column];
        for (int i = 0; i < step->rows.count; i++)
            filled[(size_t)step->rows.items[i] * size + column] = any && i > 0;
        if (any)
            *PUSH(arena, step->columns) = (int)column;
    }
}

const LinearSystem *linear_system_create(Arena *arena, int size, Pattern pattern) {
    static const char SINGULAR[] = "its equations are singular";
    LinearSystem *system = NEW(arena, LinearSystem, 1);
    *system = (LinearSystem){size, .pattern = pattern, .steps = NEW(arena, PivotStep, size)};
    const int *order = order_columns(arena, size, pattern);
    bool *filled = NEW(arena, bool, (size_t)size *size);
    for (int i = 0; i < pattern.count; i++)
        filled[pattern.items[i].row * size + pattern.items[i].column] = true;
    int work = 0;
    for (int k = 0; k < size; k++) {
        PivotStep *step = &system->steps[k];
        *step = (PivotStep){order[k], .first_factor = system->factor_count};
        plan_step(arena, (size_t)size, filled, step);
        system->factor_count += 3 * step->rows.count + step->columns.count + 1;
        if ((work += step->rows.count * (step->columns.count + 1)) > MAX_ELIMINATION_WORK)
            return NULL;
    }
    const int factors = ++system->factor_count;
    system->factor = (SystemRoutine){
        {pattern.count, factors, 0, work + factors, SINGULAR, lower_factor, NULL, NULL}, system};
    system->solves[0] = system->solves[1] = (SystemRoutine){
        {pattern.count + factors + size, size, size, factors, SINGULAR, lower_solve, pull_back_solve, NULL},
        system};
    return system;
}

int linear_system_factor_count(const LinearSystem *system) {
    return system->factor_count;
}

int linear_system_work(const LinearSystem *system) {
    return system->factor.routine.work + system->solves[0].routine.work;
}
