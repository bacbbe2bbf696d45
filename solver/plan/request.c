#include "plan/request.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "indirect/indirect.h"
#include "plan/derivatives.h"

const char *const METHOD_NAMES[METHOD_COUNT] = {"multiple_shooting",
                                                "single_shooting",
                                                "trapezoidal",
                                                "hermite_simpson",
                                                "sweep",
                                                "msa",
                                                "lqr",
                                                "neural_control",
                                                "hjb"};
const char *const SOLVER_NAMES[SOLVER_COUNT] = {
    "auto", "riccati", "ipopt", "sqp", "inexact_newton", "augmented_lagrangian", "extragradient", "agda"};
const char *const BOUNDING_NAMES[BOUNDING_COUNT] = {"projection", "reparametrisation"};
const char *const PLAN_STATUS_NAMES[PLAN_STATUS_COUNT] = {"optimal",    "approximate",     "inaccurate",
                                                          "infeasible", "iteration_limit", "time_limit",
                                                          "diverged",   "finished"};

static const double TIGHTEST = 1e-13, LOOSEST = 1e-2; /* tolerances */

static bool check_range(int value, int most, const char *field, Error *error) {
    return (value >= 0 && value <= most) ||
           error_invalid(error, field, "%s must be from 1 to %d", field, most);
}

int plan_segment_steps(const PlanRequest *request, const Scenario *scenario) {
    return request->method == METHOD_SINGLE_SHOOTING ? scenario->steps
           : request->segments > 0                   ? scenario->steps / request->segments
                                                     : 1;
}

static bool check_segments(const PlanRequest *request, const Scenario *scenario, Error *error) {
    if (request->segments != 0 && request->method != METHOD_MULTIPLE_SHOOTING)
        return error_invalid(error, "segments", "only multiple_shooting takes segments");
    if (request->segments < 0 || (request->segments > 0 && scenario->steps % request->segments != 0))
        return error_invalid(error, "segments", "the segments must divide the %d steps evenly",
                             scenario->steps);
    const int length = plan_segment_steps(request, scenario);
    const int values =
        length * max_int(1, scenario->system->spec.control_count * max_int(1, (int)request->hold));
    return length == 1 || values <= MAX_SEGMENT_CONTROLS ||
           error_invalid(error, request->segments ? "segments" : "steps",
                         "one segment would have %d control values, and the limit is %d; take fewer steps, "
                         "or multiple_shooting with more segments",
                         values, MAX_SEGMENT_CONTROLS);
}

/* Combinations that make no sense. */
static bool check_transcription(const PlanRequest *request, const Scenario *scenario, Error *error) {
    const SystemSpec *spec = &scenario->system->spec;
    const bool collocated = method_is_collocation(request->method),
               integrates = request->integrator != INTEGRATOR_RK4;
    if (request->integrator == INTEGRATOR_ADAPTIVE)
        return error_invalid(error, "integrator",
                             "'adaptive' is for simulation; a plan refines its own integration");
    if (collocated && integrates)
        return error_invalid(error, "integrator",
                             "collocation is its own integration rule, so it takes no integrator");
    if (spec->discrete && (collocated || integrates || request->substeps > 1 || request->hold != HOLD_ZERO))
        return error_invalid(
            error,
            collocated              ? "method"
            : integrates            ? "integrator"
            : request->substeps > 1 ? "substeps"
                                    : "hold",
            "a discrete system has nothing between its steps to integrate, collocate or hold a control over");
    for (int i = 0; request->hold == HOLD_QUADRATIC && i < spec->control_count; i++)
        if (spec->controls[i].max_rate > 0)
            return error_invalid(error, "hold",
                                 "a quadratic hold could exceed the max_rate of '%s' between its points",
                                 spec->controls[i].name);
    return check_segments(request, scenario, error);
}

bool plan_settle(const PlanRequest *request, Scenario *scenario, Error *error) {
    *scenario = request->scenario;
    if (request->bounding != BOUNDING_PROJECTION && !solver_is_first_order(request->solver))
        return error_invalid(error, "bounding",
                             "only the solvers 'extragradient' and 'agda' reparametrise their bounds");
    if (request->tolerance != 0 && !(request->tolerance >= TIGHTEST && request->tolerance <= LOOSEST))
        return error_invalid(error, "tolerance", "the tolerance must be from %g to %g", TIGHTEST, LOOSEST);
    return scenario_settle(scenario, error) && check_transcription(request, scenario, error) &&
           derivatives_check(request, scenario, error) &&
           check_range(request->substeps, MAX_SUBSTEPS, "substeps", error) &&
           check_range(request->max_iterations, MAX_ITERATIONS, "max_iterations", error) &&
           check_range(request->starts, MAX_STARTS, "starts", error);
}

bool plan_validate(Arena *arena, const PlanRequest *request, Error *error) {
    Scenario scenario;
    return plan_settle(request, &scenario, error) && indirect_check(arena, request, &scenario, error);
}
