#include "search/explain.h"

#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "model/undefined.h"
#include "transcribe/guess.h"

static Interval bounds_at_end(const Scenario *scenario, int state, bool last) {
    const PhaseBounds *phased = scenario_phase_bounds(scenario, state);
    return phased ? phase_bounds_in(phased, last ? (int)scenario->timeline->phase[scenario->steps] : 0)
                  : (Interval){scenario->min[state], scenario->max[state]};
}

const char *explain_contradiction(Arena *arena, const Scenario *scenario) {
    for (int i = 0; i < scenario->system->spec.state_count; i++) {
        const Variable *state = &scenario->system->spec.states[i];
        const double ends[] = {scenario->initial[i],
                               scenario->final_penalty[i] > 0 ? NAN : scenario->final[i]};
        for (int end = 0; end < 2 && state->penalty == 0; end++) {
            const Interval range = bounds_at_end(scenario, i, end);
            const double min = range.min, max = range.max;
            if (ends[end] < min || ends[end] > max)
                return arena_printf(arena,
                                    "the %s value of '%s', %.10g, is %g outside its bounds [%.10g, %.10g]",
                                    end ? "final" : "initial", state->name, ends[end],
                                    greater(min - ends[end], ends[end] - max), min, max);
        }
    }
    return NULL;
}

static double time_at(CheckedPoint checked, int node) {
    return shooting_time(checked.shooting, checked.w, min_int(node, checked.shooting->program->stages));
}

/* Six digits would not tell the steps of a controller apart, if its clock counts from 1970. */
static const char *time_text(Arena *arena, double time) {
    return arena_printf(arena, "%.*g", fabs(time) < 1e5 ? 6 : 13, time);
}

static const char *node_time(CheckedPoint checked, int node) {
    return time_text(checked.arena, time_at(checked, node));
}

static const char *state_name(CheckedPoint checked, int state) {
    return checked.shooting->scenario->system->spec.states[state].name;
}

static const char *undefined_at(CheckedPoint checked, int node) {
    const Scenario *scenario = checked.shooting->scenario;
    const System *system = scenario->system;
    double *point = NEW(checked.arena, double, system->symbol_count);
    shooting_point(checked.shooting, checked.w, node, point);
    return system_explain_undefined(checked.arena, system, point, model_uses_equations(scenario->model),
                                    node == scenario->steps);
}

/* NULL unless the integrator is unstable somewhere along the plan. */
static const char *stiffness(CheckedPoint checked) {
    const Shooting *shooting = checked.shooting;
    const double stable = ceil(check_stiffness(checked.arena, shooting, checked.w, checked.check) /
                               shooting->integrator->stability);
    if (stable >= MAX_SUBSTEPS)
        return "the equations are too stiff, or oscillate too fast, for this integrator; use 'radau', or "
               "take more steps";
    return stable > shooting->substeps
               ? arena_printf(
                     checked.arena,
                     "the equations are stiff: this integrator is unstable with fewer than %g substeps; "
                     "give those, or use 'radau'",
                     stable)
               : NULL;
}

/* An error of this fraction of a state is more like instability than inaccuracy. */
static const double UNSTABLE_ERROR = 0.1;

static const char *instability(CheckedPoint checked) {
    return checked.check->integration_error <= UNSTABLE_ERROR ? NULL : stiffness(checked);
}

static const char *undefined(CheckedPoint checked) {
    const Check *check = checked.check;
    const bool in_step = !isfinite(check->defect.fraction), in_limit = !isfinite(check->violation.fraction);
    const int node = in_step    ? check->defect.node
                     : in_limit ? check->violation.node
                                : check->undefined_cost_node;
    const char *found = node < 0 ? NULL : undefined_at(checked, node);
    if (found)
        return arena_printf(checked.arena,
                            "%s. Add bounds, or a guess, that keep the search where it is defined", found);
    if ((found = stiffness(checked)))
        return found;
    if (node < 0)
        return "the equations have no finite derivatives at the guess; smooth them, or give another guess";
    if (in_step && isfinite(check->mismatch.fraction))
        return arena_printf(
            checked.arena,
            "'%s' changes too fast for the integrator between t = %s and %s; take more steps or substeps",
            state_name(checked, check->defect.row), node_time(checked, node), node_time(checked, node + 1));
    return arena_printf(
        checked.arena,
        "%s is not finite between t = %s and %s, though it is at the start of that step: it blows up, or is "
        "too fast for the integrator. Take more steps, or "
        "give a better guess",
        in_step ? arena_printf(checked.arena, "the equation for '%s'", state_name(checked, check->defect.row))
                : "the running cost",
        node_time(checked, node), node_time(checked, node + 1));
}

/* A row within a step holds at the end of its piece. */
static double time_of_row(CheckedPoint checked, const ConstraintRow *row, int node) {
    const Shooting *shooting = checked.shooting;
    if (row->piece == 0)
        return time_at(checked, node);
    const Piece *piece = &shooting->pieces[row->piece - 1];
    return shooting_real_time(shooting, checked.w, piece->times[node] + piece->durations[node]);
}

const char *explain_broken_limit(CheckedPoint checked) {
    const WorstCase worst = checked.check->violation;
    const ConstraintRow limit = checked.shooting->constraints.rows[worst.term].items[worst.row];
    const double time = time_of_row(checked, &limit, worst.node);
    switch (limit.kind) {
    case ROW_FINAL:
        return arena_printf(checked.arena, "'%s' misses its final value, %.10g, by %.3g", limit.text,
                            limit.range.min, worst.amount);
    case ROW_BOUNDS: {
        const Interval bounds =
            scenario_bounds(checked.shooting->scenario, limit.index,
                            min_int(worst.node, checked.shooting->program->stages - 1), time);
        return arena_printf(checked.arena, "'%s' leaves its bounds [%.10g, %.10g] by %.3g at t = %s",
                            limit.text, bounds.min, bounds.max, worst.amount, time_text(checked.arena, time));
    }
    case ROW_RATE:
        return arena_printf(checked.arena, "'%s' exceeds its max_rate, %g, by %.3g at t = %s", limit.text,
                            limit.range.max, worst.amount, time_text(checked.arena, time));
    default:
        return arena_printf(checked.arena, "the constraint '%.200s' is broken by %.3g at t = %s", limit.text,
                            worst.amount, time_text(checked.arena, time));
    }
}

static const char *violation(CheckedPoint checked) {
    const WorstCase defect = checked.check->defect;
    if (checked.check->violation.fraction > defect.fraction)
        return explain_broken_limit(checked);
    return arena_printf(checked.arena, "'%s' is %.3g off its equation at t = %s",
                        state_name(checked, defect.row), defect.amount, node_time(checked, defect.node + 1));
}

/* Names the variable that has gone furthest from the usual guess, for its scale. A state mostly just follows
 * the controls, so it has to lead by far. */
static const char *unbounded(CheckedPoint checked) {
    const Shooting *shooting = checked.shooting;
    const Program *program = shooting->program;
    const System *system = shooting->scenario->system;
    double *guess = NEW(checked.arena, double, program->variable_count), furthest = -1, value = NAN;
    guess_lines(shooting, &(PlanSeries){0}, guess);
    const char *name = NULL;
    for (int i = 0; i < system->first_setting + shooting->free_time; i++) {
        const bool horizon = i == system->first_setting;
        const int row = horizon ? system->spec.state_count : shooting_row(shooting, i),
                  first = row * program->stride;
        for (int at = first; at < first + program_row_nodes(program, row); at++) {
            const double distance = fabs(checked.w[at] - guess[at]) / program->first_scales[row] *
                                    (i < system->first_control ? 0.01 : 1);
            if (distance > furthest || !name) {
                furthest = distance;
                value = checked.w[at];
                name = horizon ? "horizon" : system_variable(system, i)->name;
            }
        }
    }
    return arena_printf(checked.arena,
                        "the cost seems to have no minimum: '%s' grew to %.3g. Bound it, or give it a cost",
                        name, value);
}

const char *explain_excess(Arena *arena, const Margin *margin, const char *remedy) {
    const char *what =
        margin->kind == ROW_BOUNDS
            ? arena_printf(arena, "'%s' passes its %s", margin->text, margin->upper ? "max" : "min")
            : arena_printf(arena, "the constraint '%.200s' is broken", margin->text);
    if (isnan(margin->least))
        return arena_printf(arena, "'%.200s' is not finite at t = %s, between two nodes; %s", margin->text,
                            time_text(arena, margin->time), remedy);
    return arena_printf(arena, "between two nodes, %s by %.3g at t = %s; %s", what, -margin->least,
                        time_text(arena, margin->time), remedy);
}

const char *explain_inaccuracy(CheckedPoint checked, const char *remedy) {
    const Check *check = checked.check;
    const WorstCase worst = check->mismatch;
    const char *stiff = instability(checked);
    if (stiff)
        return stiff;
    if (isnan(check->summary.step_error))
        return arena_printf(
            checked.arena,
            "the equations cannot be integrated finely from t = %s: they blow up or are too stiff; %s",
            node_time(checked, worst.node), remedy);
    if (worst.fraction <= CHECK_STEP_ERROR && check->drift.fraction > CHECK_TOTAL_ERROR)
        return arena_printf(checked.arena,
                            "integrated finely, the steps' errors in '%s' add up to %.3g by t = %s; %s",
                            state_name(checked, check->drift.row), check->drift.amount,
                            node_time(checked, check->drift.node + 1), remedy);
    if (worst.fraction <= CHECK_STEP_ERROR)
        return arena_printf(checked.arena, "integrated finely, the cost is %.9g and not %.9g; %s",
                            check->summary.cost, check->cost, remedy);
    return arena_printf(
        checked.arena, "integrated finely, '%s' ends the step from t = %s off by %.3g, %.2g of its size; %s",
        state_name(checked, worst.row), node_time(checked, worst.node), worst.amount, worst.fraction, remedy);
}

/* Whether the motion from any node soon leaves the region where the implicit equations have a solution. */
static const char *singularity(CheckedPoint checked) {
    /* Each node takes several slow evaluations of the whole system, and a controller is waiting. */
    enum { MOST_WORK = 4000, LEAST_NODES = 4 };
    const Scenario *scenario = checked.shooting->scenario;
    if (scenario->system->spec.algebraic_count == 0 || !model_uses_equations(scenario->model))
        return NULL;
    const int nodes = max_int(LEAST_NODES, (int)(MOST_WORK / graph_work(scenario->system->graph))),
              stride = 1 + scenario->steps / nodes;
    double *point = NEW(checked.arena, double, scenario->system->symbol_count);
    for (int node = (scenario->steps - 1) % stride; node < scenario->steps; node += stride) {
        const ArenaMark mark = arena_mark(checked.arena);
        shooting_point(checked.shooting, checked.w, node, point);
        const char *found =
            system_explain_singular(checked.arena, scenario->system, point, point,
                                    2 * (time_at(checked, node + 1) - time_at(checked, node)));
        if (found)
            return found;
        arena_rewind(checked.arena, mark);
    }
    return NULL;
}

static const char *failure(CheckedPoint checked, PlanStatus status, NlpStatus solved, int iterations) {
    if (status == PLAN_INFEASIBLE && checked.check->defect.fraction > checked.check->violation.fraction)
        return arena_printf(
            checked.arena,
            "no plan was found that follows the equations: a state may run away, or past its bounds, "
            "whatever the controls do. In the closest, %s",
            violation(checked));
    if (status == PLAN_INFEASIBLE)
        return arena_printf(checked.arena, "no plan was found that meets all the limits; in the closest, %s",
                            violation(checked));
    if (status == PLAN_TIME_LIMIT)
        return arena_printf(checked.arena, "the time limit passed after %d iterations%s", iterations,
                            checked.shooting->substeps == MAX_SUBSTEPS
                                ? ", each slowed by the most substeps there can be. If the equations are "
                                  "stiff, use the integrator 'radau'"
                                : "");
    if (status == PLAN_DIVERGED && solved == NLP_UNDEFINED)
        return undefined(checked);
    if (status == PLAN_DIVERGED && solved == NLP_UNBOUNDED)
        return unbounded(checked);
    const char *stiff = status == PLAN_DIVERGED ? stiffness(checked) : instability(checked);
    if (stiff)
        return stiff;
    const bool feasible =
        greater(checked.check->violation.fraction, checked.check->defect.fraction) <= CHECK_STEP_ERROR;
    return arena_printf(checked.arena, "the solver %s after %d iterations, at a plan %s%s",
                        status == PLAN_ITERATION_LIMIT ? "had not converged" : "could make no more progress",
                        iterations, feasible ? "that is feasible but not shown to be optimal" : "where ",
                        feasible ? "" : violation(checked));
}

const char *explain_failure(CheckedPoint checked, PlanStatus status, NlpStatus solved, int iterations) {
    const char *reason = failure(checked, status, solved, iterations),
               *singular = strstr(reason, "algebraic variable") ? NULL : singularity(checked);
    return singular ? arena_printf(checked.arena, "%s. Just off that plan, %s", reason, singular) : reason;
}
