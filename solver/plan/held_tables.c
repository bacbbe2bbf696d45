#include "plan/held_tables.h"

#include "integer/values.h"
#include "kinks/switching.h"
#include "plan/misfit.h"
#include "plan/switched.h"

/* Each level halves the spread. With a longer step, a solution on the edge of a stair may fall off it. */
enum { LEVELS = 9 };
/* Iterations from the last level's plan, by whether that is usable already. Most levels take under 15. */
enum { BRIEF = 30, PATIENT = 160 };
enum { BLENDS = 5 };                /* other switches take so many solves for each level */
enum { MOST_SUBSTEPS = 64 };        /* to begin with; the check may ask for more */
static const double USABLE = 1e-2;  /* the greatest misfit of an approximate plan */
static const double SETTLED = 1e-3; /* of the cost; what is left to change is about the last change */
static const double FALL = 4;       /* times the last change in cost; a round choice */

typedef struct {
    double spread, cost;
    PlanSeries guess;
    Misfit misfit;
} SpreadLevel;

typedef struct {
    Arena *arena;
    const PlanRequest *request;
    StartSolve *rough;
    const Monitor *monitor;
    SpreadLevel solved[LEVELS];
    int count, iterations;
    double solve_ms;
} Narrowing;

/* What the levels so far have left of the request. */
static PlanRequest remainder_of(const Narrowing *narrowing) {
    PlanRequest request = *narrowing->request;
    if (request.max_iterations > 0)
        request.max_iterations = max_int(request.max_iterations - narrowing->iterations, 1);
    return request;
}

/* `from` is the level whose plan is the guess, or NULL. Two substeps fall within each rise. */
static PlanRequest spread_request(Arena *arena, const Narrowing *narrowing, double spread,
                                  const SpreadLevel *from) {
    PlanRequest request = remainder_of(narrowing);
    request.scenario.system = system_spread_tables(arena, request.scenario.system,
                                                   from ? from->misfit.coarse : (TableList){0}, spread);
    if (from) {
        request.guess = from->guess;
        request.starts = 0;
        request.least_substeps =
            spread < 1 ? clamp_to_int(ceil(2 * from->misfit.pace / spread), 1, MOST_SUBSTEPS) : 0;
    }
    return request;
}

static bool run(Narrowing *narrowing, Arena *arena, const PlanRequest *request, StartSolve *solve,
                const Monitor *monitor, Plan *plan) {
    if (!switched_solve(arena, request, narrowing->rough, solve, monitor, plan))
        return false;
    plan->iterations = narrowing->iterations += plan->iterations;
    plan->solve_ms = narrowing->solve_ms += plan->solve_ms;
    return true;
}

static bool is_spent(const Narrowing *narrowing) {
    return remainder_of(narrowing).max_iterations == 1 || monitor_stopped(narrowing->monitor);
}

/* The search for a sequence of values runs every step many times, and is only good to a percent or so. */
static bool is_settled(const Narrowing *narrowing) {
    const SpreadLevel *last = &narrowing->solved[narrowing->count - 1];
    const double change = narrowing->count > 1 ? fabs(last->cost - last[-1].cost) : INFINITY;
    const bool enough = values_find(narrowing->request->scenario.system)
                            ? last->misfit.not_sliding <= USABLE / 2
                            : change <= SETTLED * fabs(last->cost) && last->misfit.not_sliding <= USABLE;
    return enough || last->misfit.coarse.count == 0;
}

/* Whether a cost shows that the next plan fell off a stair that a usable one was on. Changes otherwise halve.
 */
static bool has_fallen(const SpreadLevel *last, double cost) {
    return last->misfit.not_sliding <= USABLE &&
           cost - last->cost > FALL * greater(fabs(last->cost - last[-1].cost), USABLE * fabs(last->cost));
}

/* What rests on a rise keeps its place on it, and so moves half as far as it did the last time. */
static PlanSeries extrapolate(Arena *arena, const System *system, const SpreadLevel *last) {
    PlanSeries guess = last->guess;
    Signal *series = COPY(arena, Signal, guess.states, system->first_setting);
    for (int i = 0; i < system->first_setting; i++) {
        double *values = COPY(arena, double, series[i].values, series[i].count);
        for (int k = 0; k < series[i].count; k++)
            values[k] += (values[k] - last[-1].guess.states[i].values[k]) / 2;
        series[i].values = values;
    }
    guess.states = series;
    guess.controls = series + system->first_control;
    guess.horizon += (guess.horizon - last[-1].guess.horizon) / 2;
    return guess;
}

static void limit_iterations(Arena *arena, PlanRequest *request, int most) {
    most *= system_may_jump(arena, request->scenario.system, false) ? BLENDS : 1;
    request->max_iterations = request->max_iterations > 0 ? min_int(request->max_iterations, most) : most;
}

/* It leaves half of the time for the last plan. */
static Monitor halfway(const Monitor *monitor) {
    return monitor_extended(monitor, monitor ? (clock_seconds() - monitor->deadline) / 2 : 0);
}

/* Lists the levels that can be solved roughly. False only when cancelled. */
static bool narrow(Narrowing *narrowing) {
    Arena *arena = narrowing->arena, *scratch = arena_create_child(arena);
    const Monitor early = halfway(narrowing->monitor);
    for (int i = 0; i < LEVELS && !is_spent(narrowing); i++) {
        const double spread = ldexp(1, -i);
        const SpreadLevel *last = i > 0 ? &narrowing->solved[i - 1] : NULL;
        PlanRequest request = switched_roughened(scratch, spread_request(scratch, narrowing, spread, last));
        const System *system = request.scenario.system;
        if (i > 1)
            request.guess = extrapolate(scratch, system, last);
        if (last)
            limit_iterations(scratch, &request, last->misfit.not_sliding <= USABLE ? BRIEF : PATIENT);
        Plan plan;
        if (!run(narrowing, scratch, &request, narrowing->rough, last ? &early : narrowing->monitor, &plan))
            return false;
        if (!plan_status_is_solved(plan.status) || (i > 1 && has_fallen(last, plan.cost)))
            break;
        narrowing->solved[narrowing->count++] =
            (SpreadLevel){spread, plan.cost, switched_keep_guess(arena, system, plan),
                          misfit_measure(arena, &request, &plan)};
        if (is_settled(narrowing))
            break;
        arena_rewind(scratch, (ArenaMark){0});
    }
    arena_rewind(scratch, (ArenaMark){0});
    return true;
}

static void qualify(Arena *arena, const PlanRequest *request, Plan *plan) {
    const Misfit misfit = misfit_measure(arena, request, plan);
    if (misfit.not_sliding <= USABLE) {
        plan->status = PLAN_APPROXIMATE;
        *PUSH(arena, plan->warnings) =
            arena_printf(arena,
                         "a held table jumps, so the plan and its check spread each jump. Along the plan, "
                         "that changes the table by %.2g%% on average",
                         100 * misfit.mean);
        return;
    }
    plan->status = PLAN_INACCURATE;
    plan->reason =
        arena_printf(arena,
                     "a plan was found only with a held table's jumps spread so that it is out by %.1f%% on "
                     "average. Interpolate the table, or give a control that takes a few levels its `values`",
                     100 * misfit.mean);
}

/* Solves the narrowest level in earnest. While a wider one would do, that is kept in reserve. */
static bool conclude(Narrowing *narrowing, StartSolve *solve, Plan *plan) {
    Arena *arena = arena_create_child(narrowing->arena);
    for (const SpreadLevel *level = &narrowing->solved[narrowing->count - 1];; level--) {
        PlanRequest request = spread_request(arena, narrowing, level->spread, level);
        const bool reserve = level > narrowing->solved && level[-1].misfit.not_sliding <= USABLE;
        const Monitor early = halfway(narrowing->monitor);
        if (reserve)
            limit_iterations(arena, &request, PATIENT);
        if (!run(narrowing, arena, &request, solve, reserve ? &early : narrowing->monitor, plan))
            return false;
        if (plan_status_is_checked(plan->status)) {
            qualify(arena, &request, plan);
            return true;
        }
        if (level == narrowing->solved || is_spent(narrowing))
            return true;
        arena_rewind(arena, (ArenaMark){0});
    }
}

bool held_tables_solve(Arena *arena, const PlanRequest *request, StartSolve *rough, StartSolve *solve,
                       const Monitor *monitor, Plan *plan) {
    const System *system = request->scenario.system;
    Narrowing narrowing = {arena, request, rough, monitor, .count = 0};
    if (system_spread_tables(arena, system, (TableList){0}, 1) != system && !narrow(&narrowing))
        return false;
    const PlanRequest sharp = remainder_of(&narrowing);
    return narrowing.count > 0 ? conclude(&narrowing, solve, plan)
                               : run(&narrowing, arena, &sharp, solve, monitor, plan);
}
