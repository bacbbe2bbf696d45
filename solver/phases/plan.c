#include "phases/plan.h"

#include <string.h>

#include "network/network_weights.h"
#include "phases/join.h"
#include "phases/series.h"
#include "phases/steps.h"
#include "rewrite/rewrite.h"

/* A guess's times, with each of its phases moved to where the clock has it. */
static Signal to_clock(Arena *arena, const Timeline *timeline, const double *stretches, Signal time) {
    double *clock = RESERVE(arena, double, time.count), start = time.values[0];
    for (int k = 0, i = 0; k < time.count; k++) {
        const double length = timeline->starts[i + 1] - timeline->starts[i];
        const double fraction = (time.values[k] - start) / (stretches[i] * length);
        const bool ends =
            k + 1 == time.count ||
            fabs(fraction - 1) <= fabs((time.values[k + 1] - start) / (stretches[i] * length) - 1);
        clock[k] = k > 0 && time.values[k] == time.values[k - 1] ? clock[k - 1]
                   : ends                                        ? timeline->starts[i + 1]
                          : timeline->starts[i] + lesser(fraction, 1) * length;
        if (clock[k] == timeline->starts[i + 1] && i + 1 < timeline->count) {
            start = time.values[k];
            i++;
        }
    }
    return (Signal){clock, .count = time.count};
}

/* The added variables get three values, so that a whole plan still counts as one. */
static Signal *widen_guess(Arena *arena, const Signal *guesses, int known, int count) {
    static const double ONES[] = {1, 1, 1};
    Signal *wide = guesses ? WIDEN(arena, Signal, guesses, known, count - known) : NEW(arena, Signal, count);
    for (int i = known; i < count; i++)
        wide[i] = (Signal){ONES, .count = COUNT_OF(ONES)};
    return wide;
}

static void join_guess(Arena *arena, const SystemSpec *stated, const double *guessed, PlanRequest *joined) {
    const Timeline *timeline = joined->scenario.timeline;
    const SystemSpec *spec = &joined->scenario.system->spec;
    PlanSeries *guess = &joined->guess;
    double *stretches = RESERVE(arena, double, timeline->count + 2),
           *starts = RESERVE(arena, double, timeline->count + 2);
    for (int i = 0; i < timeline->count + 2; i++) {
        const int phase = min_int(i, timeline->count - 1);
        const double length = timeline->starts[phase + 1] - timeline->starts[phase];
        stretches[i] = given_at(guessed, phase, length) / length;
        starts[i] = timeline->starts[phase] + (i - phase) * length;
    }
    guess->horizon = 0;
    if (guessed && guess->time.count > 1)
        guess->time = to_clock(arena, timeline, stretches, guess->time);
    if (!timeline_stretches(timeline) || !(guess->states || guess->controls))
        return;
    guess->states = widen_guess(arena, guess->states, stated->state_count, spec->state_count);
    guess->controls = widen_guess(arena, guess->controls, stated->control_count, spec->control_count);
    guess->states[timeline->stretch] = (Signal){stretches, timeline->count + 2, .times = starts};
}

/* An earlier plan's grid was chosen for much the same problem. */
static void take_grid_of_guess(Arena *arena, PlanRequest *joined) {
    Scenario scenario = joined->scenario;
    for (int i = 0; i < scenario.timeline->count; i++)
        if (scenario.timeline->own_steps[i])
            return;
    scenario.times = joined->guess.time.values;
    scenario.steps = joined->guess.time.count - 1;
    if (scenario.steps > 0 && scenario.times[0] == 0 && !METHODS[joined->method].one_segment &&
        phases_lay_steps(arena, &scenario, &(Error){0}) && scenario.steps >= joined->scenario.steps)
        joined->scenario = scenario;
}

static bool spread_gradients(Arena *arena, PhasedGrid grid, bool of_controls, Names names, Signal **series,
                             Error *error) {
    *series = COPY(arena, Signal, *series, names.count);
    for (int i = 0; i < names.count; i++)
        if (!phases_spread_gradient(arena, grid, of_controls, names_at(names, i), &(*series)[i], error))
            return false;
    return true;
}

static bool join_loss(Arena *arena, PlanRequest *joined, Error *error) {
    const System *system = joined->scenario.system;
    const PhasedGrid grid = {&joined->scenario, joined->hold};
    PlanSeries *loss = &joined->loss_gradient;
    return !loss->states ||
           ((spread_gradients(arena, grid, false, system_states(system), &loss->states, error) ||
             error_in_field(error, "states")) &&
            (spread_gradients(arena, grid, true, system_controls(system), &loss->controls, error) ||
             error_in_field(error, "controls"))) ||
           error_in_field(error, "loss_gradient");
}

static bool check_method(const PlanRequest *joined, Error *error) {
    if (METHODS[joined->method].indirect)
        return error_invalid(error, "method", "'%s' cannot take phases; use '%s'",
                             METHODS[joined->method].name, METHODS[METHOD_MULTIPLE_SHOOTING].name);
    if (joined->segments > 0)
        return error_invalid(error, "segments", "a plan with phases takes no segments");
    return !plan_wants_derivatives(joined) || !scenario_stretches(&joined->scenario) ||
           error_invalid(error, joined->sensitivities ? "sensitivities" : "loss_gradient",
                         "a plan's derivatives need phases of fixed durations");
}

bool phases_plan_request(Arena *arena, const PlanRequest *stated, const double *guessed, PlanRequest *joined,
                         Error *error) {
    *joined = *stated;
    Scenario *scenario = &joined->scenario;
    if (!phases_join(arena, &stated->scenario, stated->hold, scenario, error) || !check_method(joined, error))
        return false;
    Timeline *timeline = COPY(arena, Timeline, scenario->timeline, 1);
    for (int i = 0; i < timeline->count; i++)
        timeline->refines |= !timeline->own_steps[i] && plan_chooses_grid(stated);
    scenario->timeline = timeline;
    join_guess(arena, &stated->scenario.system->spec, guessed, joined);
    if (timeline->refines && guessed)
        take_grid_of_guess(arena, joined);
    return join_loss(arena, joined, error);
}

/* They were found on the joined grid, and in its two further settings too. */
static void read_derivatives(const Scenario *stated, PhasedGrid grid, PlanDerivatives *derivatives) {
    const SystemSpec *spec = &stated->system->spec;
    const int known = spec->state_count + stated->system->setting_count,
              all = spec->state_count + grid.scenario->system->setting_count;
    for (int i = 0; derivatives->slopes && i < known; i++) {
        phases_gather(grid, HOLD_LINEAR, derivatives->slopes[i].states, spec->state_count);
        phases_gather(grid, grid.hold, derivatives->slopes[i].controls, spec->control_count);
    }
    if (derivatives->gradient && model_network(stated->model))
        memmove(derivatives->gradient + known, derivatives->gradient + all,
                (size_t)network_weight_count(model_network(stated->model)) * sizeof(double));
}

const double *phases_read_plan(Arena *arena, const PlanRequest *stated, const PlanRequest *joined,
                               Plan *plan) {
    const SystemSpec *spec = &stated->scenario.system->spec;
    Scenario solved = joined->scenario;
    const int nodes = plan->trajectory.nodes;
    scenario_set_grid(arena, &solved, COPY(arena, double, plan->trajectory.time, nodes), nodes - 1);
    const PhasedGrid grid = {&solved, joined->hold};
    const double *starts = phases_gather_trajectory(arena, grid, &plan->trajectory);
    plan->horizon = starts[spec->phase_count];
    plan->control_points = phases_gather(grid, grid.hold, plan->controls, spec->control_count);
    phases_gather(grid, HOLD_LINEAR, plan->costates, spec->state_count);
    read_derivatives(&stated->scenario, grid, &plan->derivatives);
    return starts;
}
