#include "mpc/layout.h"

#include "base/numbers.h"

RowLayout layout_copy(Arena *arena, const RowLayout *layout) {
    RowLayout copy = *layout;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        copy.constraints.rows[t].items =
            COPY(arena, ConstraintRow, layout->constraints.rows[t].items, layout->constraints.rows[t].count);
    return copy;
}

StoredPlan layout_copy_plan(Arena *arena, const RowLayout *layout, const StoredPlan *plan) {
    StoredPlan copy = *plan;
    copy.point = nlp_point_create(arena, &layout->program, NULL);
    nlp_point_copy(&plan->point, &copy.point);
    copy.scales = COPY(arena, double, plan->scales, layout->program.variable_count);
    return copy;
}

/* Where a row starts: among the constraints, and its value, excess and shortfall among the variables. */
typedef struct {
    int constraint, value, excess, shortfall; /* the last two are 0 if no row may give way */
} RowPlace;

static RowPlace place_of(const Program *program, int t, int row) {
    const Term *term = &program->terms[t];
    const int constraint = term_row(term, row), elastic = nlp_elastic_count(program, NULL);
    const int excess = program->variable_count + constraint - program->terms[TERM_PATH].offset;
    return (RowPlace){constraint, program_value_row(program, term, row), elastic > 0 ? excess : 0,
                      elastic > 0 ? excess + elastic : 0};
}

/* The same row or, failing that, the same limit at the nodes; -1 if there is neither. */
static int find_row(const RowLayout *layout, int t, const ConstraintRow *wanted) {
    int found = -1;
    for (int i = 0; i < layout->constraints.rows[t].count; i++) {
        const ConstraintRow *row = &layout->constraints.rows[t].items[i];
        if (row->kind == wanted->kind && row->index == wanted->index &&
            (row->piece == wanted->piece || (row->piece == 0 && found < 0)))
            found = i;
    }
    return found;
}

static void copy_variables(const NlpPoint *from, int source, NlpPoint *to, int first, size_t count) {
    row_copy(to->w + first, from->w + source, count);
    row_copy(to->lower_dual + first, from->lower_dual + source, count);
    row_copy(to->upper_dual + first, from->upper_dual + source, count);
}

/* Giving way has a price, which at a solution is the dual of not doing so. */
static void start_slack(StoredPlan *plan, const RowLayout *layout, const ConstraintRow *row, RowPlace place,
                        size_t nodes) {
    const double price =
        row->penalty < PENALTY_ELASTIC
            ? row->penalty
            : nlp_elastic_penalty(&layout->program, plan->elastic_scale) / plan->scales[place.value];
    row_fill(plan->point.lower_dual + place.excess, (int)nodes, price);
    row_fill(plan->point.lower_dual + place.shortfall, (int)nodes, price);
}

static void carry_row(const RowLayout *before, const StoredPlan *from, const RowLayout *after, StoredPlan *to,
                      int t, int index) {
    const ConstraintRow *row = &after->constraints.rows[t].items[index];
    const Term *term = &after->program.terms[t];
    const size_t nodes = (size_t)term->nodes;
    const int match = find_row(before, t, row);
    const RowPlace place = place_of(&after->program, t, index), old = place_of(&before->program, t, match);
    if (match >= 0 || row->kind == ROW_BOUNDS || row->kind == ROW_FINAL || row->kind == ROW_DATA_RANGE) {
        const int state = row->index * after->program.stride;
        row_copy(to->point.w + place.value,
                 from->point.w + (match >= 0 ? old.value : state + term->first_node), nodes);
        row_copy(to->scales + place.value, from->scales + (match >= 0 ? old.value : state), nodes);
    }
    const bool same = match >= 0 && before->constraints.rows[t].items[match].piece == row->piece;
    if (same) {
        copy_variables(&from->point, old.value, &to->point, place.value, nodes);
        row_copy(to->point.multipliers + place.constraint, from->point.multipliers + old.constraint, nodes);
    }
    if (same && old.excess && place.excess) {
        copy_variables(&from->point, old.excess, &to->point, place.excess, nodes);
        copy_variables(&from->point, old.shortfall, &to->point, place.shortfall, nodes);
    } else if (place.excess) {
        start_slack(to, after, row, place, nodes);
    }
}

void layout_carry_plan(const RowLayout *before, const StoredPlan *from, const RowLayout *after,
                       StoredPlan *to) {
    const Program *program = &after->program;
    to->state = from->state;
    to->time = from->time;
    to->elastic_scale = from->elastic_scale;
    to->point.cost_scale = from->point.cost_scale;
    to->point.mu = from->point.mu;
    to->point.warm = from->point.warm;
    copy_variables(&from->point, 0, &to->point, 0, (size_t)program->first_value);
    row_copy(to->point.multipliers, from->point.multipliers, (size_t)program->terms[TERM_PATH].offset);
    row_fill(to->scales, program->variable_count, 1);
    row_copy(to->scales, from->scales, (size_t)program->first_value);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < program->terms[t].constraints; i++)
            carry_row(before, from, after, to, t, i);
}
