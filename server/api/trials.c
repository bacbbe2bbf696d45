#include "api/trials.h"

#include <string.h>

#include "api/scenario.h"
#include "common/json_write.h"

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

void write_trials(Text *out, Trials trials, const PlanRequest *request, const Plan *plan,
                  const Monitor *monitor) {
    if (trials.count == 0)
        return;
    /* The cost goes into the seed, so that each round of a loop gets different perturbations. */
    TrialRequest wanted = {.count = trials.count, .spread = trials.spread};
    memcpy(&wanted.seed, &plan->cost, sizeof wanted.seed);
    wanted.seed ^= request->seed;
    const TrialSet *set = trials_choose(out->arena, request, plan, wanted, monitor);
    json_begin_array(out, "trials");
    const Monitor lenient = monitor_extended(monitor, GRACE_SECONDS);
    Arena *scratch = arena_create_child(out->arena);
    for (int i = 0; i < trials.count && (i == 0 || !monitor_stopped(&lenient)); i++) {
        write_series(out, NULL, system_controls(request->scenario.system), trials_controls(scratch, set, i),
                     plan->control_points);
        arena_rewind(scratch, (ArenaMark){0});
    }
    json_end_array(out);
}
