#include "mpc/trial.h"

#include "base/numbers.h"
#include "search/check.h"
#include "transcribe/guess.h"

enum { TRIAL_ITERATIONS = 300, MOST_SUBSTEPS = 64 };

static double scale_of(const double *values, int count, double min, double max) {
    double scale = 0;
    for (int k = 0; k < count; k++)
        scale = isfinite(values[k]) ? greater(fabs(values[k]), scale) : scale;
    const double range = max - min;
    if (range > 0 && range < NO_REAL_BOUND)
        return greater(scale, 0.01 * range);
    return scale > 1e-9 ? scale : 1;
}

/* Later plans differ from this one, so a checked mode gets a margin. A real-time step is approximate anyway,
 * and is content with a hundred times the error, so long as the integration is stable. */
static int choose_substeps(const ControllerSpec *spec, const Plan *plan, int stable) {
    if (spec->substeps > 0 || spec->scenario.system->spec.discrete)
        return max_int(spec->substeps, 1);
    const double wanted = spec->mode == MODE_REALTIME ? 100 * CHECK_STEP_ERROR : CHECK_STEP_ERROR / 16;
    const double error = plan->status == PLAN_OPTIMAL ? plan->check.step_error : CHECK_STEP_ERROR;
    return max_int(stable, clamp_to_int(ceil(plan->substeps * sqrt(sqrt(error / wanted))), 1, MOST_SUBSTEPS));
}

static int stable_substeps(Arena *arena, const Scenario *scenario, const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    const Shooting *shooting =
        shooting_create(arena, scenario, (ShootingOptions){.substeps = 1, .monitor = monitor});
    double *w = NEW(arena, double, shooting->program->variable_count);
    guess_lines(shooting, &(PlanSeries){0}, w);
    const int substeps = shooting_stable_substeps(arena, shooting, w);
    arena_rewind(arena, mark);
    return substeps;
}

bool trial_run(Arena *arena, const ControllerSpec *spec, const Scenario *scenario, const Monitor *monitor,
               TrialPlan *trial, Error *error) {
    const System *system = scenario->system;
    const int n = system->spec.state_count, outputs = system->spec.output_count;
    *trial = (TrialPlan){.start = NEW(arena, double, n),
                         .scales = NEW(arena, double, n + outputs),
                         .resting = NEW(arena, double, system->spec.control_count)};
    for (int i = 0; i < n; i++)
        trial->start[i] =
            given_or(scenario->initial[i],
                     given_or(system->spec.states[i].guess[0], clamp(0, scenario->min[i], scenario->max[i])));
    for (int i = 0; i < system->spec.control_count; i++)
        trial->resting[i] =
            given_or(scenario->applied[i], clamp(0, scenario->min[n + i], scenario->max[n + i]));

    const ArenaMark mark = arena_mark(arena);
    PlanRequest request = {.scenario = *scenario,
                           .solver = SOLVER_RICCATI,
                           .substeps = spec->substeps,
                           .max_iterations = TRIAL_ITERATIONS,
                           .extrapolate = spec->extrapolate};
    request.scenario.initial = trial->start;
    Signal *settings = request.scenario.settings =
        COPY(arena, Signal, scenario->settings, system->setting_count);
    for (int i = 0; i < system->setting_count; i++)
        settings[i].count = settings[i].count >= scenario->steps ? scenario->steps : 1;
    const int stable = spec->substeps > 0 ? 1 : stable_substeps(arena, &request.scenario, monitor);
    Plan plan;
    if (!plan_solve(arena, &request, monitor, &plan, error))
        return false;

    trial->cost = plan.status <= PLAN_INACCURATE ? fabs(plan.cost) / scenario->steps : 0;
    const int nodes = plan.trajectory.nodes;
    for (int i = 0; i < n; i++)
        trial->scales[i] =
            scale_of(plan.trajectory.states + (size_t)i * nodes, nodes, scenario->min[i], scenario->max[i]);
    for (int i = 0; i < outputs; i++)
        trial->scales[n + i] = scale_of(plan.trajectory.outputs + (size_t)i * nodes, nodes, 0, 0);
    trial->substeps = choose_substeps(spec, &plan, stable);
    arena_rewind(arena, mark);
    return true;
}
