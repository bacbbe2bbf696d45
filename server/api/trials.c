#include "api/trials.h"

#include <string.h>

#include "api/scenario.h"
#include "base/numbers.h"
#include "common/json_write.h"
#include "experiment/excite.h"

enum { DEFAULT_TRIALS = 5, MAX_TRIALS = 100 }; /* round numbers; each trial costs a run of a real plant */
static const double GRACE_SECONDS = 0.5;       /* past the time limit, so that a late plan has trials too */

bool read_trials(Reading in, void *value) {
    static const Field TRIALS[] = {
        {"count", read_int, AT(Trials, count), .min = 1, .max = MAX_TRIALS},
        {"spread", read_number, AT(Trials, spread), .max = MAX_SPREAD},
    };
    Trials *trials = value;
    *trials = (Trials){DEFAULT_TRIALS, DEFAULT_SPREAD};
    if (!cJSON_IsNumber(in.json))
        return read_fields(in, FIELDS(TRIALS), trials);
    in.field = &TRIALS[0];
    return read_int(in, &trials->count);
}

/* The request's scenario, on the plan's grid. Its system's controls have the scenario's bounds. */
static Scenario as_planned(Arena *arena, const PlanRequest *request, const Plan *plan) {
    Scenario scenario = request->scenario;
    System *system = COPY(arena, System, scenario.system, 1);
    system->spec.controls = COPY(arena, Variable, system->spec.controls, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++) {
        system->spec.controls[i].min = scenario.min[system->first_control + i];
        system->spec.controls[i].max = scenario.max[system->first_control + i];
    }
    scenario.system = system;
    scenario.steps = plan->trajectory.nodes - 1;
    scenario.times = plan->trajectory.time;
    scenario.horizon = (Horizon){plan->horizon, plan->horizon, plan->horizon};
    return scenario;
}

/* A value acts until the next begins, so it keeps to the bounds at both of those times. The plan's own always
 * may stand. */
static void keep_to_varying_bounds(const Scenario *scenario, const Plan *plan, const double *times,
                                   double *controls) {
    const System *system = scenario->system;
    const int points = plan->control_points, per_step = points / scenario->steps;
    for (int at = 0; at < system->spec.control_count * points; at++) {
        const int variable = system->first_control + at / points, k = at % points;
        for (int end = 0; end < 2 && scenario_bounds_vary(scenario, variable); end++) {
            const Interval bounds = scenario_bounds(scenario, variable, k / per_step,
                                                    end ? nextafter(times[k + 1], 0) : times[k]);
            const double kept = clamp(controls[at], lesser(bounds.min, plan->controls[at]),
                                      greater(bounds.max, plan->controls[at]));
            const bool stepped = kept != controls[at] && system_variable(system, variable)->value_count > 0;
            controls[at] = stepped ? plan->controls[at] : kept;
        }
    }
}

void write_trials(Text *out, Trials trials, const PlanRequest *request, const Plan *plan,
                  const Monitor *monitor) {
    if (trials.count == 0)
        return;
    const Scenario scenario = as_planned(out->arena, request, plan);
    const System *system = scenario.system;
    const int steps = plan->control_points;
    Excitation excitation = excitation_near_plan(out->arena, system, plan->controls, steps, trials.spread);
    excitation.times = excitation_times(out->arena, &scenario, request->hold);
    /* The cost goes into the seed, so that each round of a loop gets different perturbations. */
    Random random;
    memcpy(&random.state, &plan->cost, sizeof random.state);
    random.state ^= request->seed;
    json_begin_array(out, "trials");
    const Monitor lenient = monitor_extended(monitor, GRACE_SECONDS);
    Arena *scratch = arena_create_child(out->arena);
    for (int i = 0; i < trials.count && (i == 0 || !monitor_stopped(&lenient)); i++) {
        double *controls = excitation_draw(scratch, system, excitation, steps, i, &random);
        keep_to_varying_bounds(&scenario, plan, excitation.times, controls);
        write_series(out, NULL, system_controls(system), controls, steps);
        arena_rewind(scratch, (ArenaMark){0});
    }
    json_end_array(out);
}
