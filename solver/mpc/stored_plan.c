#include "mpc/stored_plan.h"

#include "base/numbers.h"

StoredPlan stored_plan_create(Arena *arena, const Program *program) {
    return (StoredPlan){.point = nlp_point_create(arena, program, NULL),
                        .scales = NEW(arena, double, program->variable_count)};
}

static double interpolate(const double *row, int nodes, double place) {
    const int before = (int)lesser(place, nodes - 1), after = min_int(before + 1, nodes - 1);
    return row[before] + (place - before) * (row[after] - row[before]);
}

/* `count` rows, from `first` on, each `nodes` long. */
static void shift_rows(const Program *program, const double *from, double *to, int first, int count,
                       int nodes, double steps) {
    const int whole = (int)lesser(steps, nodes), inner = max_int(nodes - 1 - whole, 0);
    const double part = steps - whole;
    for (int at = first; at < first + count * program->stride; at += program->stride) {
        const double *source = from + at + whole;
        VECTORIZE()
        for (int k = 0; k < inner; k++)
            to[at + k] = source[k] + part * (source[k + 1] - source[k]);
        row_fill(to + at + inner, nodes - inner, from[at + nodes - 1]);
    }
}

void stored_plan_shift(const StoredPlan *plan, const Nlp *nlp, double steps, NlpPoint *shifted) {
    const Program *program = nlp->program;
    const NlpPoint *point = &plan->point;
    const int n = program->states, paths = program->terms[TERM_PATH].constraints, stages = program->stages;
    nlp_point_copy(point, shifted);
    const double *from[] = {point->w, point->lower_dual, point->upper_dual};
    double *to[] = {shifted->w, shifted->lower_dual, shifted->upper_dual};
    for (int i = 0; i < 3; i++) {
        if (i == 0) /* a controller's states have no bounds of their own */
            shift_rows(program, from[i], to[i], 0, n, stages + 1, steps);
        shift_rows(program, from[i], to[i], n * program->stride, program->controls + paths, stages, steps);
        for (const SlackGroup *group = nlp->slacks + 1; group < nlp->slacks + nlp->slack_count; group++)
            shift_rows(program, from[i], to[i], group->variable, paths, stages, steps);
    }
    shift_rows(program, point->multipliers, shifted->multipliers, 0, n + paths, stages, steps);
}

double stored_plan_distance(const StoredPlan *plan, const Program *program, const double *state, int count,
                            double steps) {
    double worst = 0;
    for (int i = 0; i < count; i++) {
        const double expected =
            interpolate(program_row(program, plan->point.w, i), program->stages + 1, steps);
        worst = greater(fabs(state[i] - expected) / *program_row(program, plan->scales, i), worst);
    }
    return worst;
}
