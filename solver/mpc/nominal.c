#include "mpc/nominal.h"

#include "base/numbers.h"
#include "base/row_measures.h"
#include "kinks/kinks.h"
#include "mpc/adaptation.h"
#include "nlp/scaling.h"
#include "plan/plan.h"
#include "rewrite/delay_lines.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* Creating a controller should be quick, even where the nominal plan is hard. */
enum { NOMINAL_ITERATIONS = 300 };
enum { KINKED_ITERATIONS = 5 * NOMINAL_ITERATIONS }; /* rounding kinks off takes a series of solves */

/* Of its estimated scale: a state that moves less than this is at rest, but for the solver's tolerance. */
static const double AT_REST = 1e-7;

static double motion_of(const double *values, int count, double estimate, double width) {
    const double span = row_span(values, count);
    const bool moves = span > AT_REST * estimate && span > 1e-12 * fabs(*values);
    return greater(moves ? span : 0, width < NO_REAL_BOUND ? 0.01 * width : 0);
}

/* The error falls as the fourth power of the substeps. But what one substep of Radau's leaves of a fast
 * transient, two square, so its error says little of what fewer would do. And its substeps are too costly for
 * a margin: a stiff controller takes more when it needs them. */
static int accurate_substeps(const Plan *plan, double wanted) {
    const double error = plan_status_is_solved(plan->status) ? plan->check.step_error : CHECK_STEP_ERROR;
    double substeps = ceil(plan->substeps * sqrt(sqrt(error / wanted)));
    if (plan->integrator == INTEGRATOR_RADAU)
        substeps = wanted < CHECK_STEP_ERROR ? plan->substeps : greater(ceil(plan->substeps / 2.0), substeps);
    return clamp_to_int(substeps, 1, MOST_CONTROLLER_SUBSTEPS);
}

typedef struct {
    Ode ode;
    double stiffness;
} GuessSurvey;

/* A cold step starts from straight lines, so RK4 must be stable there too. */
static IntegratorChoice choose_integration(const PlanRequest *request, const Plan *plan, double wanted,
                                           GuessSurvey guess) {
    if (request->scenario.system->spec.discrete)
        return (IntegratorChoice){INTEGRATOR_RK4, max_int(request->substeps, 1)};
    const bool radau = plan->integrator == INTEGRATOR_RADAU;
    const int substeps = request->substeps > 0 ? request->substeps : accurate_substeps(plan, wanted);
    if (radau || request->substeps > 0)
        return (IntegratorChoice){radau ? INTEGRATOR_RADAU : INTEGRATOR_RK4, substeps};
    return request->integrator == INTEGRATOR_RK4
               ? (IntegratorChoice){INTEGRATOR_RK4,
                                    max_int(integrator_stable_substeps(&INTEGRATORS[INTEGRATOR_RK4],
                                                                       guess.stiffness),
                                            substeps)}
               : integrator_choose(guess.ode, guess.stiffness, substeps);
}

/* Estimates the states' scales too. */
static GuessSurvey survey(Arena *arena, const Scenario *scenario, const Monitor *monitor, double *scales) {
    Scenario *delayed = COPY(arena, Scenario, scenario, 1);
    delay_lines_prepare(arena, delayed);
    const Shooting *shooting = builder_create(arena, delayed, (Discretization){0}, monitor);
    double *w = nlp_point_create(arena, shooting->program, NULL).w;
    guess_lines(shooting, &(PlanSeries){0}, w);
    scaling_estimate(arena, nlp_create(arena, shooting->program, NULL), w);
    for (int i = 0; i < scenario->system->spec.state_count; i++)
        scales[i] = shooting->program->first_scales[i];
    return (GuessSurvey){shooting->ode, shooting_stiffness(arena, shooting, w)};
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

/* The guess may be far less stiff than the solution. RK4 then fails, or ends in a minimum that only its own
 * instability makes, and a trial has too few iterations to find that out. Such a plan says nothing of the
 * scales or the integration, so Radau gets a turn. */
static bool solve_trial(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan,
                        Error *error) {
    if (!plan_solve(arena, request, monitor, plan, error))
        return false;
    if (plan_status_is_solved(plan->status) || plan->status == PLAN_INFEASIBLE ||
        request->integrator != INTEGRATOR_AUTO || plan->integrator == INTEGRATOR_RADAU ||
        request->scenario.system->spec.discrete || monitor_stopped(monitor))
        return true;
    PlanRequest *stiff = COPY(arena, PlanRequest, request, 1);
    stiff->integrator = INTEGRATOR_RADAU;
    Plan other;
    if (plan_solve(arena, stiff, monitor, &other, &(Error){0}) && plan_status_is_solved(other.status))
        *plan = other;
    return true;
}

bool nominal_plan(Arena *arena, PlanRequest request, double step_error, const Monitor *monitor,
                  NominalPlan *nominal, Error *error) {
    const Scenario *scenario = &request.scenario;
    const System *system = scenario->system;
    const int n = system->spec.state_count, outputs = system->spec.output_count;
    *nominal = (NominalPlan){.start = NEW(arena, double, n),
                             .motions = NEW(arena, double, n),
                             .scales = NEW(arena, double, n + outputs),
                             .resting = NEW(arena, double, system->spec.control_count)};
    for (int i = 0; i < n; i++)
        nominal->start[i] = scenario_nominal_start(scenario, i);
    for (int i = 0; i < system->spec.control_count; i++)
        nominal->resting[i] =
            scenario_resting_control(scenario, i, (Interval){scenario->min[n + i], scenario->max[n + i]});

    const ArenaMark mark = arena_mark(arena);
    request.solver = SOLVER_RICCATI;
    request.max_iterations = scenario_has_kinks(scenario) ? KINKED_ITERATIONS : NOMINAL_ITERATIONS;
    request.scenario.initial = nominal->start;
    scenario_fix_design(arena, &request.scenario);
    request.scenario.settings =
        fit_to_steps(arena, scenario->settings, system->setting_count, scenario->steps);
    request.scenario.min_series =
        fit_to_steps(arena, scenario->min_series, system->first_setting, scenario->steps);
    request.scenario.max_series =
        fit_to_steps(arena, scenario->max_series, system->first_setting, scenario->steps);
    request.scenario.min = COPY(arena, double, scenario->min, system->first_setting); /* settled anew */
    request.scenario.max = COPY(arena, double, scenario->max, system->first_setting);
    const GuessSurvey guess = survey(arena, &request.scenario, monitor, nominal->scales);
    Plan plan;
    if (!solve_trial(arena, &request, monitor, &plan, error))
        return false;

    nominal->cost = plan_status_is_solved(plan.status) ? fabs(plan.cost) / scenario->steps : 0;
    const int nodes = plan.trajectory.nodes;
    bool moves = false;
    for (int i = 0; i < n; i++) {
        const double *values = plan.trajectory.states + (size_t)i * nodes;
        moves |= motion_of(values, nodes, nominal->scales[i], 0) > 0;
        nominal->motions[i] =
            motion_of(values, nodes, nominal->scales[i], scenario->max[i] - scenario->min[i]);
        if (nominal->motions[i] > 0)
            nominal->scales[i] = nominal->motions[i];
    }
    for (int i = 0; i < outputs && moves; i++)
        nominal->scales[n + i] = motion_of(plan.trajectory.outputs + (size_t)i * nodes, nodes, 0, 0);
    nominal->integration = choose_integration(&request, &plan, step_error, guess);
    arena_rewind(arena, mark);
    return true;
}
