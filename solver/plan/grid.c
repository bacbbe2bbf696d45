#include "plan/grid.h"

#include "base/capacity.h"
#include "base/footprint.h"
#include "model/events.h"
#include "planner/planner.h"

/* A step is cut into ten at the most, since the loss may lie in any part of it. So a dozen grids can close in
 * on a layer that is a billionth of the horizon. */
enum { MOST_GRIDS = 12, MOST_CUTS = 10 };
enum { MOST_GROWTH = 4 }; /* in the number of steps, from one grid to the next */
/* Fractions of the loss allowed: the estimate is trusted with a margin, and a new grid aims lower, so as to
 * be the last. */
static const double TRUSTED = 0.8, AIM = 0.4;
static const double DRAFT = 0.1; /* of the cost: a grid that seems to lose this much is all but sure to go */
static const double MOST_STRETCH = 4,
                    MOST_GRADING = 3; /* of a step, against the last grid and its neighbours */
/* All steps take the substeps that the worst one needs. Up to a few cost less than further steps would. */
enum { FEW_SUBSTEPS = 4 };
static const double AT_NODE = 1e-6; /* of a step: an event this near a node is not worth one of its own */

typedef struct {
    Arena *arena;
    PlanRequest request;
    GridVerdict verdict;
    Plan plan;
} GridAttempt;

typedef struct {
    Arena *arena;
    const PlanRequest *request;
    const Monitor *monitor;
    double accuracy;
    int iterations;
    double solve_ms;
    bool cancelled, nonlinear;
    const double *equal_times; /* the first grid's, if its steps are equal; with phases, within each */
    GridAttempt *current;
} GridSearch;

static void run_attempt(void *context) {
    GridSearch *search = context;
    GridAttempt *attempt = search->current;
    attempt->plan = (Plan){0};
    attempt->verdict.earlier_iterations = search->iterations;
    search->cancelled |=
        !planner_solve(attempt->arena, &attempt->request, search->monitor, &attempt->verdict, &attempt->plan);
    search->iterations += attempt->plan.iterations;
    search->solve_ms += attempt->plan.solve_ms;
}

static bool run(GridSearch *search, GridAttempt *attempt, bool must) {
    search->current = attempt;
    if (must)
        run_attempt(search);
    return must || footprint_attempt(attempt->arena, run_attempt, search);
}

/* On a grid, from the plan of `earlier` if that was solved. A later one is NULL if it does not fit in memory.
 */
static GridAttempt *attempt_grid(GridSearch *search, const GridAttempt *earlier, const double *times,
                                 int steps, bool may_draft) {
    PlanRequest request = *search->request;
    scenario_set_grid(search->arena, &request.scenario, times, steps);
    if (request.max_iterations > 0)
        request.max_iterations = max_int(request.max_iterations - search->iterations, 1);
    if (earlier && plan_status_is_solved(earlier->plan.status)) {
        request.guess = plan_as_guess(search->arena, request.scenario.system, &earlier->plan);
        request.start = request.starts = 0;
    }
    GridAttempt *attempt = NEW(search->arena, GridAttempt, 1);
    *attempt = (GridAttempt){arena_create_child(search->arena), request,
                             .verdict = {may_draft ? DRAFT : INFINITY, .was_nonlinear = search->nonlinear}};
    const bool fits = run(search, attempt, !earlier);
    if (earlier && !fits)
        return NULL;
    if (!attempt->verdict.nonlinear)
        return attempt;
    /* Shooting linearises such steps far from the guess, and then takes hundreds of iterations. Collocation
     * linearises at the guess. Backward Euler does not ring, so a held control has no errors to exploit. */
    arena_rewind(attempt->arena, (ArenaMark){0});
    search->nonlinear = true;
    attempt->request.method = METHOD_TRAPEZOIDAL;
    attempt->request.integrator = INTEGRATOR_BACKWARD_EULER;
    attempt->request.substeps = 1;
    attempt->request.hold = HOLD_ZERO;
    attempt->request.enforce = ENFORCE_NODES;
    attempt->verdict = (GridVerdict){.draft_above = -1};
    if (run(search, attempt, false) && attempt->verdict.draft)
        return attempt;
    arena_rewind(attempt->arena, (ArenaMark){0});
    return attempt_grid(search, earlier, times, steps, false);
}

static double allowed_loss(const GridSearch *search, const GridAttempt *attempt) {
    return search->accuracy * attempt->verdict.cost_size;
}

static int most_steps(const GridSearch *search) {
    const PlanRequest *request = search->request;
    /* Twenty times the default's for the default accuracy, and a held control's loss falls as their square.
     */
    const int steps =
        clamp_to_int(2000 * sqrt(PLAN_DEFAULT_ACCURACY / search->accuracy), 2000, MAX_STEPS / 2);
    return METHODS[request->method].one_segment
               ? min_int(steps, MAX_SEGMENT_CONTROLS / plan_step_controls(request))
               : steps;
}

/* Into how many to cut each step. Its loss falls as that number to the `order`, so the fewest steps in all
 * have numbers in proportion to the losses to the power 1 / (order + 1). */
static double *cut_counts(Arena *arena, const GridAttempt *attempt, double target, int most) {
    const int steps = attempt->request.scenario.steps;
    const double order = 2 * (attempt->request.hold + 1), *time = attempt->plan.trajectory.time;
    double *counts = RESERVE(arena, double, steps), total = 0;
    for (int k = 0; k < steps; k++)
        total += counts[k] = pow(attempt->verdict.losses[k], 1 / (order + 1));
    const double factor = lesser(pow(total / target, 1 / order), most / total);
    double usual = 0;
    for (int k = 0; k < steps; k++)
        usual += attempt->verdict.substeps[k] / steps;
    usual = greater(2 * usual, FEW_SUBSTEPS);
    for (int k = 0; k < steps; k++)
        counts[k] = clamp(greater(factor * counts[k], attempt->verdict.substeps[k] / usual), 1 / MOST_STRETCH,
                          MOST_CUTS);
    /* The estimate is rough, and a feature may move as the plan improves, so neighbours get a part. */
    for (int pass = 0; pass < 2; pass++)
        for (int j = 1; j < steps; j++) {
            const int k = pass ? steps - 1 - j : j, other = pass ? k + 1 : k - 1;
            if (time[k + 1] == time[k] || time[other + 1] == time[other]) /* each phase has its own grading */
                continue;
            const double ratio = (time[k + 1] - time[k]) / (time[other + 1] - time[other]);
            counts[k] = greater(counts[k], lesser(counts[other] * ratio / MOST_GRADING, MOST_GRADING));
        }
    return counts;
}

static bool is_at(double event, double node, double step) {
    return fabs(event - node) <= AT_NODE * step;
}

/* A control may want to jump at an event, so the nearest node moves there. If that serves another event or
 * has no room, a node is added, up to the `most` steps. */
static Times snap_to_events(Arena *arena, Times events, Times nodes, int most) {
    const int steps = nodes.count - 1;
    Times added = {0};
    for (int i = 0, k = 1, moved = 0; i < events.count && steps + events.count <= 2 * most && k < steps;
         i++) {
        const double event = events.items[i];
        if (event <= nodes.items[0] || event >= nodes.items[steps])
            continue;
        while (k + 1 < steps && nodes.items[k + 1] - event < event - nodes.items[k])
            k++;
        const double room = lesser(event - nodes.items[k - 1], nodes.items[k + 1] - event),
                     step = (nodes.items[k + 1] - nodes.items[k - 1]) / 2;
        if (k > moved && room > 0.1 * fabs(nodes.items[k] - event))
            nodes.items[moved = k] = event;
        else if (steps + added.count < most && room > AT_NODE * step &&
                 !is_at(event, i > 0 ? events.items[i - 1] : 0, step))
            *PUSH(arena, added) = event;
    }
    for (int i = 0; i < added.count; i++)
        *PUSH(arena, nodes) = added.items[i];
    times_sort(nodes);
    return nodes;
}

/* Whether a limit on a control may change within a step. A held control must then keep to the tightest, which
 * can cost much, or leave no plan, and yet shows in no estimate. */
static bool straddles_limits(Arena *arena, const GridAttempt *attempt) {
    const Scenario *scenario = &attempt->request.scenario;
    const System *system = scenario->system;
    const bool *controlled = system->spec.constraint_count > 0 ? system_controlled(arena, system) : NULL;
    bool limited = false;
    for (int i = 0; i < system->spec.constraint_count; i++)
        limited |= controlled[system->constraints[i].value];
    for (int i = system->first_control; i < system->first_setting; i++)
        limited |= scenario_bounds_vary(scenario, i);
    const double *time = attempt->plan.trajectory.time;
    Times events = {0};
    if (limited)
        events_list(arena, scenario, 0, time[scenario->steps], &events);
    for (int i = 0, k = 0; i < events.count; i++) {
        while (k + 1 < scenario->steps && time[k + 1] < events.items[i])
            k++;
        const double step = time[k + 1] - time[k];
        if (!is_at(events.items[i], time[k], step) && !is_at(events.items[i], time[k + 1], step))
            return true;
    }
    return false;
}

static bool is_usable(const GridAttempt *attempt) {
    return plan_status_is_solved(attempt->plan.status) && !(attempt->verdict.coarseness > 1);
}

/* The losses are `believed` times their estimates. */
static bool is_coarse(const GridSearch *search, const GridAttempt *attempt, double believed) {
    return is_usable(attempt) ? believed * attempt->verdict.loss > TRUSTED * allowed_loss(search, attempt)
                              : attempt->verdict.coarseness > 1;
}

static double sum_of(const double *values, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

/* The nodes of so many steps from one old node to another, which take equal shares of the old steps'
 * `counts`. */
static Times place_nodes(Arena *arena, const double *time, const double *counts, int steps, int count) {
    const Times nodes = {NEW(arena, double, count + 1), count + 1, count + 1};
    const double total = sum_of(counts, steps);
    double before = 0;
    for (int node = 0, k = 0; node < count; node++) {
        const double wanted = total * node / count;
        for (; k + 1 < steps && before + counts[k] < wanted; k++)
            before += counts[k];
        nodes.items[node] = time[k] + (wanted - before) / counts[k] * (time[k + 1] - time[k]);
    }
    nodes.items[count] = time[steps];
    return nodes;
}

static Times next_grid(const GridSearch *search, const GridAttempt *attempt, double believed) {
    const Scenario *scenario = &attempt->request.scenario;
    const Timeline *timeline = scenario->timeline;
    const int steps = attempt->request.scenario.steps,
              most = min_int(MOST_GROWTH * steps, most_steps(search));
    const double *time = attempt->plan.trajectory.time;
    double *counts = RESERVE(search->arena, double, steps);
    if (is_coarse(search, attempt, believed) && is_usable(attempt))
        counts = cut_counts(search->arena, attempt, AIM * allowed_loss(search, attempt) / believed, most);
    else
        row_fill(counts, steps, clamp(attempt->verdict.coarseness, 1, MOST_GROWTH));
    const double total = sum_of(counts, steps),
                 factor = clamp_to_int(ceil(total), SCENARIO_DEFAULT_STEPS, most) / total;
    Times nodes = {0}, events = {0};
    events_list(search->arena, scenario, 0, time[steps], &events);
    /* Each phase keeps its ends. A last junction is followed by a phase of one node. */
    for (int first = 0, last = 0, phase = 0; first <= steps; first = ++last, phase++) {
        while (last < steps && !timeline_is_junction(timeline, last))
            last++;
        Times own = {(double *)time + first, .count = last - first + 1};
        if (last > first && !(timeline && timeline->own_steps[phase])) {
            const int count = clamp_to_int(rint(factor * sum_of(counts + first, last - first)), 1, most);
            own =
                snap_to_events(search->arena, events,
                               place_nodes(search->arena, time + first, counts + first, last - first, count),
                               most_steps(search));
        }
        for (int k = 0; k < own.count; k++)
            *PUSH(search->arena, nodes) = own.items[k];
    }
    return nodes;
}

/* The estimate can be far too high, where limits take up what it ascribes to the hold. The fall in cost from
 * one grid to the next shows by how much; twice that is believed. */
static double calibration(const GridAttempt *coarse, const GridAttempt *fine) {
    const double predicted = coarse->verdict.loss - fine->verdict.loss,
                 fall = coarse->plan.cost - fine->plan.cost;
    if (!is_usable(coarse) || !is_usable(fine) || coarse->verdict.draft || fine->verdict.draft)
        return 1;
    return lesser(2 * fabs(fall) / greater(predicted, coarse->verdict.loss / 2), 1);
}

static bool is_spent(const GridSearch *search) {
    const int allowed = search->request->max_iterations;
    return search->cancelled || monitor_stopped(search->monitor) ||
           (allowed > 0 && search->iterations >= allowed);
}

/* A draft's grid again, in earnest. */
static GridAttempt *finish(GridSearch *search, GridAttempt *attempt) {
    const Scenario *scenario = &attempt->request.scenario;
    GridAttempt *finished = attempt->verdict.draft
                                ? attempt_grid(search, attempt, scenario->times, scenario->steps, false)
                                : NULL;
    return finished ? finished : attempt;
}

/* NULL if the grid will do, or no other helps. Only equal steps ignore the events. */
static GridAttempt *improve(GridSearch *search, const GridAttempt *last, double believed) {
    const bool coarse =
        is_coarse(search, last, believed) ||
        (last->request.scenario.times == search->equal_times &&
         (is_usable(last) || last->plan.status == PLAN_INFEASIBLE) && straddles_limits(search->arena, last));
    if (!coarse || last->request.scenario.steps >= most_steps(search))
        return NULL;
    const Times times = next_grid(search, last, believed);
    GridAttempt *next = attempt_grid(search, last, times.items, times.count - 1, true);
    const bool improving = next && next->verdict.coarseness > 1 &&
                           (is_usable(last) || next->verdict.coarseness < last->verdict.coarseness);
    return improving || (next && is_usable(next)) ? next : NULL;
}

/* Returns the last attempt that was any use, and sets what its hold is thought to lose. */
static GridAttempt *refine(GridSearch *search, GridAttempt **first, double *loss) {
    GridAttempt *last = *first;
    double believed = 1;
    for (int grids = 1; !is_spent(search); grids++) {
        GridAttempt *next = grids < MOST_GRIDS ? improve(search, last, believed) : NULL;
        if (next) {
            believed = calibration(last, next);
        } else {
            if ((next = finish(search, last)) == last)
                break;
            *first = last == *first ? next : *first;
        }
        if (last != *first)
            arena_rewind(last->arena, (ArenaMark){0});
        last = next;
    }
    *loss = believed * last->verdict.loss;
    return last;
}

bool grid_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan) {
    GridSearch search = {arena, request, monitor, .accuracy = plan_accuracy(request),
                         .equal_times = request->scenario.timeline ? request->scenario.times : NULL};
    GridAttempt *first = attempt_grid(&search, NULL, request->scenario.times, request->scenario.steps, true);
    double loss;
    GridAttempt *last = refine(&search, &first, &loss);
    const double best = last->plan.cost - loss, allowed = allowed_loss(&search, last);
    if (last != first && is_usable(first) && (!is_usable(last) || first->plan.cost - best <= allowed)) {
        first = finish(&search, first);
        if (is_usable(first) &&
            (plan_status_is_checked(first->plan.status) || !plan_status_is_checked(last->plan.status)) &&
            (!is_usable(last) || first->plan.cost - best <= allowed)) {
            loss = is_usable(last) ? first->plan.cost - best : first->verdict.loss;
            last = first;
        }
    }
    *plan = last->plan;
    plan->iterations = search.iterations;
    plan->solve_ms = search.solve_ms;
    if (plan_status_is_checked(last->plan.status) && loss > allowed_loss(&search, last)) {
        plan->status = PLAN_APPROXIMATE;
        *PUSH(arena, plan->warnings) =
            arena_printf(arena,
                         "no grid that was tried reached the accuracy asked: a control that varied freely "
                         "might cost up to %.3g less than on these %d steps",
                         loss, last->request.scenario.steps);
    }
    return !search.cancelled;
}
