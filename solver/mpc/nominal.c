#include "mpc/nominal.h"

#include "base/numbers.h"
#include "model/kinks.h"
#include "mpc/adaptation.h"
#include "plan/plan.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* Creating a controller should be quick, even where the nominal plan is hard. */
enum { NOMINAL_ITERATIONS = 300 };
enum { KINKED_ITERATIONS = 5 * NOMINAL_ITERATIONS }; /* rounding kinks off takes a series of solves */

static double scale_of(const double *values, int count, double min, double max) {
    double scale = 0;
    for (int k = 0; k < count; k++)
        scale = isfinite(values[k]) ? greater(fabs(values[k]), scale) : scale;
    const double range = max - min;
    if (range > 0 && range < NO_REAL_BOUND)
        return greater(scale, 0.01 * range);
    return scale > 1e-9 ? scale : 1;
}

/* The error falls as the fourth power of the substeps. But what one substep of Radau's leaves of a fast
 * transient, two square, so its error says little of what fewer would do. */
static int accurate_substeps(const Plan *plan, double wanted) {
    const double error = plan_status_is_solved(plan->status) ? plan->check.step_error : CHECK_STEP_ERROR;
    const int least = plan->integrator != INTEGRATOR_RADAU ? 1
                      : wanted > CHECK_STEP_ERROR          ? (plan->substeps + 1) / 2
                                                           : plan->substeps;
    return clamp_to_int(greater(least, ceil(plan->substeps * sqrt(sqrt(error / wanted)))), 1,
                        MOST_CONTROLLER_SUBSTEPS);
}

/* A cold step starts from straight lines, so RK4 must be stable there too. */
static IntegratorChoice choose_integration(Arena *arena, const PlanRequest *request, const Plan *plan,
                                           double wanted, const Monitor *monitor) {
    if (request->scenario.system->spec.discrete)
        return (IntegratorChoice){INTEGRATOR_RK4, max_int(request->substeps, 1)};
    const bool radau = plan->integrator == INTEGRATOR_RADAU;
    const int substeps = request->substeps > 0 ? request->substeps : accurate_substeps(plan, wanted);
    if (radau || request->substeps > 0)
        return (IntegratorChoice){radau ? INTEGRATOR_RADAU : INTEGRATOR_RK4, substeps};
    const Shooting *shooting = builder_create(arena, &request->scenario, (Discretization){0}, monitor);
    double *w = NEW(arena, double, shooting->program->variable_count);
    guess_lines(shooting, &(PlanSeries){0}, w);
    const int stable = shooting_stable_substeps(arena, shooting, w);
    return request->integrator == INTEGRATOR_RK4
               ? (IntegratorChoice){INTEGRATOR_RK4, max_int(stable, substeps)}
               : integrator_choose(shooting->ode, stable * shooting->integrator->stability, substeps);
}

/* Forecasts of any length, as series with a value per step. */
static Signal *fit_to_steps(Arena *arena, const Signal *forecasts, int count, int steps) {
    Signal *signals = forecasts ? COPY(arena, Signal, forecasts, count) : NULL;
    for (int i = 0; forecasts && i < count; i++)
        if (!forecasts[i].times && forecasts[i].count > 1) {
            double *values = RESERVE(arena, double, steps);
            signal_to_row(forecasts[i], values, steps);
            signals[i] = (Signal){values, .count = steps};
        }
    return signals;
}

bool nominal_plan(Arena *arena, PlanRequest request, double step_error, const Monitor *monitor,
                  NominalPlan *nominal, Error *error) {
    const Scenario *scenario = &request.scenario;
    const System *system = scenario->system;
    const int n = system->spec.state_count, outputs = system->spec.output_count;
    *nominal = (NominalPlan){.start = NEW(arena, double, n),
                             .scales = NEW(arena, double, n + outputs),
                             .resting = NEW(arena, double, system->spec.control_count)};
    for (int i = 0; i < n; i++)
        nominal->start[i] =
            given_or(scenario->initial[i],
                     given_or(system->spec.states[i].guess[0], clamp(0, scenario->min[i], scenario->max[i])));
    for (int i = 0; i < system->spec.control_count; i++)
        nominal->resting[i] =
            given_or(scenario->applied[i], clamp(0, scenario->min[n + i], scenario->max[n + i]));

    const ArenaMark mark = arena_mark(arena);
    request.solver = SOLVER_RICCATI;
    request.max_iterations = scenario_has_kinks(scenario) ? KINKED_ITERATIONS : NOMINAL_ITERATIONS;
    request.scenario.initial = nominal->start;
    request.scenario.settings =
        fit_to_steps(arena, scenario->settings, system->setting_count, scenario->steps);
    request.scenario.min_series =
        fit_to_steps(arena, scenario->min_series, system->first_setting, scenario->steps);
    request.scenario.max_series =
        fit_to_steps(arena, scenario->max_series, system->first_setting, scenario->steps);
    request.scenario.min = COPY(arena, double, scenario->min, system->first_setting); /* settled anew */
    request.scenario.max = COPY(arena, double, scenario->max, system->first_setting);
    Plan plan;
    if (!plan_solve(arena, &request, monitor, &plan, error))
        return false;

    nominal->cost = plan_status_is_solved(plan.status) ? fabs(plan.cost) / scenario->steps : 0;
    const int nodes = plan.trajectory.nodes;
    for (int i = 0; i < n; i++)
        nominal->scales[i] =
            scale_of(plan.trajectory.states + (size_t)i * nodes, nodes, scenario->min[i], scenario->max[i]);
    for (int i = 0; i < outputs; i++)
        nominal->scales[n + i] = scale_of(plan.trajectory.outputs + (size_t)i * nodes, nodes, 0, 0);
    nominal->integration = choose_integration(arena, &request, &plan, step_error, monitor);
    arena_rewind(arena, mark);
    return true;
}
