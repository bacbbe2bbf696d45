/* The patterns of an implicit step's derivatives, and the sweeps that find them. */
#include "integrate/stage_derivatives.h"

#include <string.h>

#include "base/numbers.h"
#include "sparse/block_lu.h"
#include "sparse/index_set.h"
#include "sparse/partition.h"

/* Per variable, and then per integral: the variables at the start that it comes to depend on. */
static const IndexSet *find_dependence(Arena *arena, Ode ode) {
    const Pattern jacobian = ode.field->jacobian;
    const int n = ode.states, variables = ode.field->shape.variables,
              count = variables + ode.field->outputs - n;
    const IndexSet *sets = sets_create(arena, count, variables);
    for (int v = 0; v < variables; v++)
        set_add(sets[v], v);
    for (const Entry *entry = jacobian.items; entry && entry < jacobian.items + jacobian.count; entry++)
        set_add(sets[entry->row < n ? entry->row : variables + entry->row - n], entry->column);
    for (int through = 0; through < n; through++) /* Warshall's transitive closure */
        for (int set = 0; set < count; set++)
            if (set_has(sets[set], through))
                set_add_all(sets[set], sets[through]);
    return sets;
}

/* A state whose rate depends on no variable has a constant entry of 1. */
static void find_jacobian_pattern(Arena *arena, Ode ode, const IndexSet *dependence, Map *step) {
    const int n = ode.states, variables = step->shape.variables;
    bool *driven = NEW(arena, bool, step->outputs);
    for (int i = 0; i < ode.field->jacobian.count; i++)
        driven[ode.field->jacobian.items[i].row] = true;
    for (int row = 0; row < step->outputs; row++)
        EACH_MEMBER (column, dependence[row < n ? row : variables + row - n], variables)
            *PUSH(arena, step->jacobian) = (Entry){row, column, driven[row] ? NAN : 1};
}

static void find_hessian_pattern(Arena *arena, const StageDerivatives *work, const IndexSet *dependence,
                                 Map *step) {
    const int variables = step->shape.variables;
    const IndexSet *rows = sets_create(arena, variables, variables),
                   *partners = sets_create(arena, work->curved.count, variables);
    for (int k = 0; k < work->curved.count; k++) {
        const int curved = work->curved.items[k];
        for (int i = work->curvature.starts[curved]; i < work->curvature.starts[curved + 1]; i++)
            set_add_all(partners[k], dependence[work->curvature.items[i].column]);
        EACH_MEMBER (v, dependence[curved], variables)
            set_add_all(rows[v], partners[k]);
    }
    for (int row = 0; row < variables; row++)
        EACH_MEMBER (column, rows[row], row + 1)
            *PUSH(arena, step->hessian) = (Entry){row, column, NAN};
}

static int panels_for(int columns) {
    return (columns + PANEL - 1) / PANEL;
}

static Partition join_variables(Arena *arena, Ode ode) {
    const Pattern jacobian = ode.field->jacobian, hessian = ode.field->hessian;
    const Partition partition = partition_create(arena, ode.field->shape.variables);
    for (int i = 0; i < jacobian.count && jacobian.items[i].row < ode.states; i++)
        partition_join(partition, jacobian.items[i].row, jacobian.items[i].column);
    for (int i = 0; i < hessian.count; i++)
        partition_join(partition, hessian.items[i].row, hessian.items[i].column);
    return partition;
}

/* Every part takes the room of the largest, so very unequal ones are taken as one. */
static void find_columns(Arena *arena, StageDerivatives *work, Ode ode) {
    const int variables = ode.field->shape.variables;
    work->parts = partition_number(arena, join_variables(arena, ode), &work->part_count);
    work->columns = RESERVE(arena, int, variables);
    int *sizes = NEW(arena, int, work->part_count);
    for (int v = 0; v < variables; v++) {
        work->columns[v] = sizes[work->parts[v]]++;
        work->panels = max_int(panels_for(sizes[work->parts[v]]), work->panels);
    }
    if (work->part_count * square(work->panels) >= square(panels_for(variables))) {
        work->part_count = 1;
        work->panels = panels_for(variables);
        for (int v = 0; v < variables; v++) {
            work->parts[v] = 0;
            work->columns[v] = v;
        }
    }
    work->jacobian_rows = ode.states + (ode.field->outputs - ode.states) * work->part_count;
}

/* Lists are filled in two passes: the first counts, and the second, which has the items, places. */
static void add_to_list(EntryLists lists, int list, ListedEntry item) {
    if (lists.items)
        lists.items[lists.starts[list + 1]++] = item;
    else
        lists.starts[list + 2]++;
}

static void make_room(Arena *arena, EntryLists *lists, int count) {
    for (int i = 0; i < count; i++)
        lists->starts[i + 2] += lists->starts[i + 1];
    lists->items = RESERVE(arena, ListedEntry, lists->starts[count + 1]);
}

static void add_entries(const StageDerivatives *work, Ode ode) {
    const Pattern jacobian = ode.field->jacobian, hessian = ode.field->hessian;
    for (int i = 0; i < jacobian.count; i++)
        if (jacobian.items[i].column >= ode.states)
            add_to_list(work->held, work->columns[jacobian.items[i].column] / PANEL,
                        (ListedEntry){i, jacobian.items[i].column});
    for (int i = 0; i < hessian.count; i++) {
        const Entry entry = hessian.items[i];
        add_to_list(work->curvature, entry.row, (ListedEntry){i, entry.column});
        if (entry.row != entry.column)
            add_to_list(work->curvature, entry.column, (ListedEntry){i, entry.row});
    }
}

static void list_entries(Arena *arena, StageDerivatives *work, Ode ode) {
    const int variables = ode.field->shape.variables;
    work->held.starts = NEW(arena, int, work->panels + 2);
    work->curvature.starts = NEW(arena, int, variables + 2);
    add_entries(work, ode);
    make_room(arena, &work->held, work->panels);
    make_room(arena, &work->curvature, variables);
    add_entries(work, ode);
    for (int part = 0; part < work->part_count; part++)
        for (int v = 0; v < variables; v++)
            if (work->parts[v] == part && work->curvature.starts[v + 1] > work->curvature.starts[v])
                *PUSH(arena, work->curved) = v;
}

static size_t record_rows(Ode ode, int stages) {
    return (size_t)(stages + 1) * (size_t)(ode.states + ode.field->outputs);
}

/* Saves the states and weights of a substep, or else restores them and selects it. */
static void exchange(const StageDerivatives *work, int substep, bool save) {
    const Stages *stages = work->stages;
    if (stages->substep.count == 1)
        return;
    const size_t size = record_rows(stages->ode, stages->rule.stages) * stages->width,
                 states = (size_t)(stages->rule.stages + 1) * stages->ode.states * stages->width;
    double *record = work->history + substep * size;
    memcpy(save ? record : stages->states, save ? stages->states : record, states * sizeof(double));
    memcpy(save ? record + states : stages->weights, save ? stages->weights : record + states,
           (size - states) * sizeof(double));
    stages_select(stages, substep);
}

/* Leaves the first substep's factors. */
static void find_weights(const StageDerivatives *work, Rows given, int first) {
    Stages *stages = work->stages;
    for (int m = 0; m < stages->substep.count && !monitor_stopped(work->step->monitor); m++) {
        stages_solve(stages, m);
        exchange(work, m, true);
    }
    for (int i = 0; i < work->step->outputs; i++)
        memcpy(work->adjoints[i], given[i] + first, (size_t)stages->lanes * sizeof(double));
    for (int m = stages->substep.count - 1; m >= 0 && !monitor_stopped(work->step->monitor); m--) {
        exchange(work, m, false);
        stages_run(stages, stages->ode.field->differentiate);
        stages->kernels->factor(stages);
        work->kernels->pull_back(work);
        exchange(work, m, true);
    }
}

/* False if it was stopped. */
static bool differentiate_tile(const StageDerivatives *work, Rows inputs, int first) {
    Stages *stages = work->stages;
    const bool curved = work->curved.count > 0;
    if (curved)
        find_weights(work, inputs + work->step->shape.inputs, first);
    for (int m = 0; m < stages->substep.count; m++) {
        if (monitor_stopped(work->step->monitor))
            return false;
        if (curved)
            exchange(work, m, false);
        else
            stages_solve(stages, m);
        stages_run(stages, stages->ode.field->differentiate);
        if (!curved || m > 0)
            stages->kernels->factor(stages);
        stages->kernels->add_integrals(stages);
        work->kernels->push_forward(work, m);
    }
    return true;
}

static void differentiate(void *context, Rows inputs, Rows outputs, int lanes) {
    const StageDerivatives *work = context;
    for (int first = 0; first < lanes; first += work->stages->lanes) {
        stages_load(work->stages, inputs, first, lanes);
        if (!differentiate_tile(work, inputs, first)) {
            for (int i = 0; i < map_derivative_outputs(work->step); i++)
                row_fill(outputs[i], lanes, NAN);
            return;
        }
        stages_write(work->stages, outputs, first);
        work->kernels->write(work, outputs + work->step->outputs, first);
    }
}

/* The same sweeps in the same memory, for a step that has no Hessian. */
static Kernel without_hessian(Arena *arena, const StageDerivatives *work) {
    Map *step = COPY(arena, Map, work->step, 1);
    StageDerivatives *copy = COPY(arena, StageDerivatives, work, 1);
    step->hessian.count = copy->curved.count = 0;
    copy->hessian_size = 0;
    copy->step = step;
    return (Kernel){differentiate, copy};
}

Stages *stage_derivatives_attach(Arena *arena, Map *step, Ode ode, const ImplicitRule *rule,
                                 Substep substep) {
    StageDerivatives *work = NEW(arena, StageDerivatives, 1);
    *work = (StageDerivatives){.step = step, .kernels = SIMD_SELECT(STAGE_DERIVATIVE_KERNELS)};
    find_columns(arena, work, ode);
    const int variables = step->shape.variables, panels = work->panels;
    list_entries(arena, work, ode);
    const bool curved = work->curved.count > 0;
    const IndexSet *dependence = find_dependence(arena, ode);
    find_jacobian_pattern(arena, ode, dependence, step);
    if (curved)
        find_hessian_pattern(arena, work, dependence, step);
    step->differentiate = (Kernel){differentiate, work};

    work->jacobian_size = (size_t)panels * PANEL * work->jacobian_rows;
    work->hessian_size = curved ? (size_t)panels * (panels + 1) / 2 * PANEL * PANEL * work->part_count : 0;
    const size_t history = curved && substep.count > 1 ? substep.count * record_rows(ode, rule->stages) : 0;
    Stages *stages = work->stages =
        stages_create(arena, ode, rule, substep, work->jacobian_size + work->hessian_size + history);
    work->adjoints = rows_create(arena, step->outputs, stages->width);
    work->history = RESERVE(arena, double, history * stages->width);
    work->jacobian = RESERVE(arena, double, work->jacobian_size * stages->width);
    work->hessian = RESERVE(arena, double, work->hessian_size * stages->width);
    work->tangent_rows = stages->rule.points * ode.states + (curved ? variables - ode.states : 0);
    work->tangents =
        RESERVE(arena, double, (size_t)(curved ? panels : 1) * work->tangent_rows * PANEL * LANE_BLOCK);
    if (curved)
        step->linearize = without_hessian(arena, work);
    return stages;
}
