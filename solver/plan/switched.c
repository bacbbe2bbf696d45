#include "plan/switched.h"

#include "integer/values.h"
#include "kinks/kinks.h"
#include "kinks/switching.h"
#include "planner/planner.h"
#include "transcribe/guess.h"

typedef struct {
    double time; /* as a fraction of the horizon */
    double roundness;
    double width; /* the least, as a fraction of how far the guess gets from the switch */
} Level;

/* The first is so wide that a plan at rest feels its way past friction, and sees a switch from afar. The last
 * times a crossing to about 1e-4 of the horizon; the work grows as that shrinks. */
static const Level LEVELS[] = {
    {4e-2, 0.5, 0.5}, {2e-2, 0.4, 0.1}, {8e-3, 0.3, 1.5e-2}, {2e-3, 0.2, 2e-3}, {5e-4, 0.1, 2e-4}};
/* Of the guess, for its distance from each switch: the default grid's steps. */
enum { MOST_SAMPLES = 100 };

static void guessed_point(const Scenario *scenario, const PlanSeries *guess, double fraction, double *point) {
    const System *system = scenario->system;
    scenario_point(scenario, (int)(fraction * scenario->steps), fraction * guess_horizon(scenario, guess),
                   point);
    for (int i = 0; i < system->first_setting; i++) {
        const bool state = i < system->first_control;
        const Signal *given = state ? guess->states : guess->controls;
        const Signal series = given ? given[state ? i : i - system->first_control] : (Signal){0};
        const double start = state ? scenario_usual_start(scenario, i)
                                   : clamp(0, scenario->min[i], scenario->max[i]),
                     end = state ? given_or(scenario->final[i], start) : start;
        point[i] = series.count > 0 ? series.values[(int)(fraction * (series.count - 1))]
                                    : start + fraction * (end - start);
    }
}

/* A gap that hardly moves would otherwise get a blend with no width. */
static const double *least_widths(Arena *arena, const PlanRequest *request, Level level) {
    const System *system = request->scenario.system;
    double *widths = NEW(arena, double, system->graph->nodes.count),
           *point = NEW(arena, double, system->symbol_count);
    const int samples = min_int(request->scenario.steps, MOST_SAMPLES);
    for (int i = 0; i <= samples; i++) {
        guessed_point(&request->scenario, &request->guess, (double)i / samples, point);
        system_measure_kinks(arena, system, point, widths);
    }
    for (Node node = 0; node < system->graph->nodes.count; node++)
        widths[node] *= level.width;
    return widths;
}

static PlanRequest blend(Arena *arena, const PlanRequest *request, Level level) {
    PlanRequest blended = *request;
    const Scenario *scenario = &request->scenario;
    const Transition transition = {level.time * guess_horizon(scenario, &request->guess), level.roundness,
                                   least_widths(arena, request, level), scenario_stretches(scenario)};
    blended.scenario.system = system_blended(arena, scenario->system, transition);
    return blended;
}

static bool has_jumps(Arena *arena, const PlanRequest *request) {
    return system_may_jump(arena, request->scenario.system, scenario_stretches(&request->scenario));
}

/* The search for a sequence of values runs every step many times, and is itself only good to a percent or so.
 */
static int last_level(const PlanRequest *request) {
    return COUNT_OF(LEVELS) - (values_find(request->scenario.system) ? 3 : 1);
}

PlanRequest switched_request(Arena *arena, const PlanRequest *request) {
    return has_jumps(arena, request) ? blend(arena, request, LEVELS[last_level(request)]) : *request;
}

PlanRequest switched_roughened(Arena *arena, PlanRequest request) {
    request.scenario = values_relaxed(arena, &request.scenario);
    request.enforce = ENFORCE_NODES;
    request.sensitivities = request.costates = false;
    request.loss_gradient = (PlanSeries){0};
    request.max_iterations -= request.max_iterations > 0;
    request.only_guesses = true;
    return request;
}

PlanSeries switched_keep_guess(Arena *arena, const System *system, Plan plan) {
    Trajectory *path = &plan.trajectory;
    path->time = COPY(arena, double, path->time, path->nodes);
    path->states = COPY(arena, double, path->states, (size_t)path->nodes * system->spec.state_count);
    plan.controls =
        COPY(arena, double, plan.controls, (size_t)plan.control_points * system->spec.control_count);
    return plan_as_guess(arena, system, &plan);
}

bool switched_solve(Arena *arena, const PlanRequest *request, StartSolve *rough, StartSolve *solve,
                    const Monitor *monitor, Plan *plan) {
    if (!has_jumps(arena, request))
        return starts_solve(arena, request, solve, monitor, plan);
    PlanRequest next = *request;
    Arena *scratch = arena_create_child(arena);
    int iterations = 0;
    double solve_ms = 0;
    for (int level = 0; level < last_level(request) && next.max_iterations != 1 && !monitor_stopped(monitor);
         level++) {
        const PlanRequest wide = switched_roughened(scratch, blend(scratch, &next, LEVELS[level]));
        if (wide.scenario.system->transition == 0) /* the jumps are all of the kind that is rounded */
            break;
        if (!starts_solve(scratch, &wide, rough, monitor, plan))
            return false;
        iterations += plan->iterations;
        solve_ms += plan->solve_ms;
        if (request->max_iterations > 0)
            next.max_iterations = max_int(request->max_iterations - iterations, 1);
        if (plan_status_is_solved(plan->status)) {
            next.guess = switched_keep_guess(arena, wide.scenario.system, *plan);
            next.starts = 0;
        }
        arena_rewind(scratch, (ArenaMark){0});
    }
    const PlanRequest blended = blend(arena, &next, LEVELS[last_level(request)]);
    if (!starts_solve(arena, &blended, solve, monitor, plan))
        return false;
    plan->iterations += iterations;
    plan->solve_ms += solve_ms;
    plan->status = plan->status == PLAN_OPTIMAL ? PLAN_APPROXIMATE : plan->status;
    const double transition = blended.scenario.system->transition;
    if (transition > 0 && plan_status_is_solved(plan->status))
        *PUSH(arena, plan->warnings) = arena_printf(
            arena, "the equations jump, so the plan and its check spread each jump over a time of about %.2g",
            2 * transition);
    return true;
}
