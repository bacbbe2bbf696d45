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

double stored_plan_age(const StoredPlan *plan, const Scenario *scenario, double time) {
    const double steps = scenario_place(scenario, time - plan->time, scenario->horizon.min);
    return fabs(steps - rint(steps)) < 1e-6 ? rint(steps) : steps;
}

typedef struct {
    const StoredPlan *plan;
    const Scenario *scenario;
    const Program *program;
    double time;
} PlanShift;

static void shift_uneven_rows(PlanShift shift, const double *from, double *to, int first, int count,
                              int nodes) {
    const int stride = shift.program->stride;
    for (int k = 0; k < nodes; k++) {
        const double place =
            stored_plan_age(shift.plan, shift.scenario,
                            shift.time + scenario_time(shift.scenario, k, shift.scenario->horizon.min));
        for (int at = first; at < first + count * stride; at += stride)
            to[at + k] = interpolate(from + at, nodes, place);
    }
}

/* `count` rows, from `first` on, each `nodes` long. */
static void shift_rows(PlanShift shift, const double *from, double *to, int first, int count, int nodes) {
    if (shift.scenario->times) {
        shift_uneven_rows(shift, from, to, first, count, nodes);
        return;
    }
    const Program *program = shift.program;
    const double steps = stored_plan_age(shift.plan, shift.scenario, shift.time);
    const int whole = (int)lesser(steps, nodes), inner = max_int(nodes - 1 - whole, 0);
    const double part = steps - whole;
    for (int at = first; at < first + count * program->stride; at += program->stride) {
        const double *source = from + at + whole;
        if (part == 0) {
            row_copy(to + at, source, (size_t)inner);
        } else {
            VECTORIZE()
            for (int k = 0; k < inner; k++)
                to[at + k] = source[k] + part * (source[k + 1] - source[k]);
        }
        row_fill(to + at + inner, nodes - inner, from[at + nodes - 1]);
    }
}

void stored_plan_shift(const StoredPlan *plan, const Scenario *scenario, const Nlp *nlp, double time,
                       NlpPoint *shifted) {
    const Program *program = nlp->program;
    const PlanShift shift = {plan, scenario, program, time};
    const NlpPoint *point = &plan->point;
    const int n = program->states, paths = program->terms[TERM_PATH].constraints, stages = program->stages;
    nlp_point_copy(point, shifted);
    const double *from[] = {point->w, point->lower_dual, point->upper_dual};
    double *to[] = {shifted->w, shifted->lower_dual, shifted->upper_dual};
    for (int i = 0; i < 3; i++) {
        if (i == 0) /* a controller's states have no bounds of their own */
            shift_rows(shift, from[i], to[i], 0, n, stages + 1);
        shift_rows(shift, from[i], to[i], n * program->stride, program->controls + paths, stages);
        for (const SlackGroup *group = nlp->slacks + 1; group < nlp->slacks + nlp->slack_count; group++)
            shift_rows(shift, from[i], to[i], group->variable, paths, stages);
    }
    shift_rows(shift, point->multipliers, shifted->multipliers, 0, n + paths, stages);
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
