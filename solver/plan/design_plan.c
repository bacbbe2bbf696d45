#include "plan/design_plan.h"

#include <string.h>

#include "base/numbers.h"
#include "network/network_weights.h"
#include "rewrite/design.h"
#include "rewrite/rewrite.h"

static bool is_chosen(const Scenario *scenario, int parameter) {
    return scenario->settings[system_design_setting(scenario->system, parameter)].guessed;
}

/* With more than two values for every state, a guess counts as a whole plan. */
static Signal *widen_guess(Arena *arena, const Signal *guesses, int known, const SystemSpec *spec) {
    Signal *wide = WIDEN(arena, Signal, guesses, known, spec->state_count - known);
    for (int i = known; wide && i < spec->state_count; i++) {
        const double guess = spec->states[i].guess[0];
        wide[i] = (Signal){COPY(arena, double, ((double[]){guess, guess, guess}), 3), .count = 3};
    }
    return wide;
}

/* A loss's slope in a parameter goes to the first node of its state. */
static Signal *widen_loss(Arena *arena, const PlanRequest *request, int added) {
    const Scenario *scenario = &request->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    Signal *wide = WIDEN(arena, Signal, request->loss_gradient.states, spec->state_count, added);
    for (int i = 0, state = spec->state_count; wide && i < spec->design_count; i++)
        if (is_chosen(scenario, i)) {
            double *slopes = NEW(arena, double, scenario->steps + 1);
            *slopes = given_at(request->loss_gradient.parameters, i, 0);
            wide[state++] = (Signal){slopes, .count = scenario->steps + 1};
        }
    return wide;
}

PlanRequest design_request(Arena *arena, const PlanRequest *request) {
    PlanRequest wide = *request;
    wide.scenario = design_rewrite(
        arena, &request->scenario,
        (DesignOptions){plan_wants_derivatives(request), request->guess.states, request->guess.parameters});
    const SystemSpec *spec = &wide.scenario.system->spec;
    const int n = request->scenario.system->spec.state_count;
    if (spec->state_count > n) {
        wide.guess.states = widen_guess(arena, request->guess.states, n, spec);
        wide.loss_gradient.states = widen_loss(arena, request, spec->state_count - n);
    }
    return wide;
}

/* From series that are laid out as the states; NAN for a parameter that was not chosen. */
static double *read_chosen(Arena *arena, const Scenario *scenario, const double *states, int nodes) {
    const SystemSpec *spec = &scenario->system->spec;
    double *values = NEW(arena, double, spec->design_count);
    for (int i = 0, state = spec->state_count; i < spec->design_count; i++)
        values[i] = is_chosen(scenario, i) ? states[(size_t)state++ * nodes] : NAN;
    return values;
}

/* Leaves out those in the starts of the added states. */
static void narrow_derivatives(Arena *arena, const Scenario *scenario, int added, Plan *plan) {
    const int n = scenario->system->spec.state_count, settings = scenario->system->setting_count;
    const Network *network = model_network(scenario->model);
    PlanSlope *slopes = plan->derivatives.slopes;
    double *gradient = plan->derivatives.gradient;
    if (gradient)
        memmove(gradient + n, gradient + n + added,
                (size_t)(settings + (network ? network_weight_count(network) : 0)) * sizeof *gradient);
    if (slopes)
        memmove(slopes + n, slopes + n + added, (size_t)settings * sizeof *slopes);
    for (int i = 0; slopes && i < n + settings; i++)
        slopes[i].parameters = read_chosen(arena, scenario, slopes[i].states, plan->trajectory.nodes);
}

void design_read_plan(Arena *arena, const PlanRequest *original, const PlanRequest *solved, Plan *plan) {
    const Scenario *scenario = &original->scenario;
    const System *system = scenario->system;
    plan->parameters = read_chosen(arena, scenario, plan->trajectory.states, plan->trajectory.nodes);
    for (int i = 0; i < system->spec.design_count; i++) {
        const Signal setting = scenario->settings[system_design_setting(system, i)];
        if (!setting.guessed && setting.count == 1)
            plan->parameters[i] = *setting.values;
    }
    narrow_derivatives(arena, scenario, solved->scenario.system->spec.state_count - system->spec.state_count,
                       plan);
}

/* The guesses of the parameters of unknown size, times a factor. NULL if there are none. */
static double *resize_guesses(Arena *arena, const PlanRequest *request, double factor) {
    const System *system = request->scenario.system;
    double *guesses = NEW(arena, double, system->spec.design_count);
    bool any = false;
    for (int i = 0; i < system->spec.design_count; i++) {
        const Variable *parameter = &system->spec.design[i];
        guesses[i] = given_at(request->guess.parameters, i, NAN);
        if (!is_chosen(&request->scenario, i) || !isnan(given_or(guesses[i], parameter->guess[0])) ||
            parameter->max - parameter->min < NO_REAL_BOUND)
            continue;
        guesses[i] = factor * *request->scenario.settings[system_design_setting(system, i)].values;
        any = true;
    }
    return any ? guesses : NULL;
}

bool design_try_sizes(Arena *arena, const PlanRequest *request, StartSolve *solve, const Monitor *monitor,
                      Plan *plan) {
    /* A search from one guess reaches sizes about 1e4 times above it, and far smaller ones. */
    static const double FACTORS[] = {1e5, 1e10};
    if (!solve(arena, request, monitor, plan))
        return false;
    for (int i = 0; i < COUNT_OF(FACTORS) && !plan_status_is_solved(plan->status); i++) {
        PlanRequest resized = *request;
        resized.guess.parameters = resize_guesses(arena, request, FACTORS[i]);
        if (request->max_iterations > 0)
            resized.max_iterations -= plan->iterations;
        if (!resized.guess.parameters || monitor_stopped(monitor) ||
            (request->max_iterations > 0 && resized.max_iterations <= 0))
            break;
        Arena *spare = arena_create_child(arena);
        if (!starts_try_another(spare, &resized, solve, monitor, plan))
            arena_rewind(spare, (ArenaMark){0});
    }
    return !monitor_cancelled(monitor);
}
