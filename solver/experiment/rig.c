#include "experiment/rig.h"

#include "data/moments.h"
#include "simulation/wiring.h"

static const double WALK_SMOOTHING = 2; /* steps; more would leave fast modes unexcited */

static bool check_plant(const System *learner, const Scenario *plant, Error *error) {
    if (plant->system->spec.discrete != learner->spec.discrete)
        return error_invalid(error, "system", "the plant and the learner must both be discrete, or neither");
    return wiring_check(learner, "learner", plant->system, NULL, error);
}

/* Whoever runs a plant decides for how long, and within what bounds. */
static void operate_as(Arena *arena, const System *learner, Scenario *plant) {
    System *system = COPY(arena, System, plant->system, 1);
    system->spec.controls = COPY(arena, Variable, system->spec.controls, system->spec.control_count);
    for (Variable *control = system->spec.controls;
         control < system->spec.controls + system->spec.control_count; control++)
        *control = learner->spec.controls[names_find(system_controls(learner), control->name)];
    plant->system = system;
    plant->horizon = learner->spec.horizon;
    plant->initial = COPY(arena, double, plant->initial, system->spec.state_count);
    for (int i = 0; i < system->spec.state_count; i++) {
        const int twin = names_find(system_states(learner), system->spec.states[i].name);
        if (twin >= 0)
            plant->initial[i] = given_or(plant->initial[i], learner->spec.states[twin].initial);
    }
}

bool rig_create(Arena *arena, const System *learner, const Scenario *plant, double noise, Rig *rig,
                Error *error) {
    *rig = (Rig){learner, .noise = noise};
    if (!plant && !learner->dynamics)
        return error_invalid(
            error, "explore",
            "the system's dynamics play the plant, and it has none; give explore a plant, or "
            "give a dataset instead");
    if (!plant)
        return scenario_init(arena, learner, NULL, &rig->plant, error);
    if (!check_plant(learner, plant, error)) {
        error_in_field(error, "plant");
        return error_in_field(error, "explore");
    }
    rig->plant = *plant;
    operate_as(arena, learner, &rig->plant);
    return true;
}

SampleRequest rig_random_walks(const Rig *rig, int runs) {
    return (SampleRequest){.scenario = rig->plant,
                           .trajectories = runs,
                           .excitation = {.strategy = STRATEGY_RANDOM_WALK,
                                          .spread = DEFAULT_SPREAD,
                                          .smoothing = WALK_SMOOTHING},
                           .noise = rig->noise};
}

/* A start that is free is the plan's. */
static double *planned_start(Arena *arena, const Rig *rig, const Trajectory *planned) {
    const SystemSpec *spec = &rig->plant.system->spec;
    double *initial = COPY(arena, double, rig->plant.initial, spec->state_count);
    for (int i = 0; i < spec->state_count; i++) {
        const int twin = names_find(system_states(rig->learner), spec->states[i].name);
        if (twin >= 0 && isnan(initial[i]))
            initial[i] = planned->states[(size_t)twin * planned->nodes];
    }
    return initial;
}

SampleRequest rig_trials(Arena *arena, const Rig *rig, const Plan *plan, const TrialSet *set, Span trials) {
    const System *system = rig->plant.system;
    const int runs = trials.end - trials.first, count = system->spec.control_count;
    const int *wired = wiring_create(arena, rig->learner, system, NULL).controls;
    Signal *controls = NEW(arena, Signal, runs * count);
    for (int run = 0; run < runs; run++) {
        const Signal *own = control_signals(
            arena, rig->learner, trials_controls(arena, set, trials.first + run), plan->control_points);
        for (int i = 0; i < count; i++)
            controls[run * count + i] = own[wired[i]];
    }
    SampleRequest request = {.scenario = rig->plant,
                             .trajectories = runs,
                             .excitation = {.strategy = STRATEGY_AROUND, .centre = controls},
                             .centre_per_run = true,
                             .noise = rig->noise};
    request.scenario.horizon = (Horizon){plan->horizon, plan->horizon, NAN};
    request.scenario.initial = planned_start(arena, rig, &plan->trajectory);
    return request;
}

void rig_hide(const Rig *rig, Table *table) {
    const System *learner = rig->learner;
    const Names known[] = {system_states(learner), system_outputs(learner), system_controls(learner),
                           NAMES(learner->spec.inputs, learner->spec.input_count)};
    int kept = SAMPLE_FIRST_STATE;
    for (int i = kept; i < table->column_count; i++) {
        bool shared = false;
        for (int j = 0; j < COUNT_OF(known); j++)
            shared |= names_find(known[j], table->columns[i].name) >= 0;
        if (shared)
            table->columns[kept++] = table->columns[i];
    }
    table->column_count = kept;
}

/* NULL if the plant has no such channel. */
static const double *measured_values(const Rig *rig, const Table *table, int channel) {
    const int column =
        names_find(NAMES(table->columns, table->column_count), wiring_channel_name(rig->learner, channel));
    return column < 0 ? NULL : table->columns[column].values;
}

/* Outputs are compared only if some state is not measured. */
static int compared_channels(const Rig *rig, const Table *table) {
    for (int i = 0; i < rig->learner->spec.state_count; i++)
        if (!measured_values(rig, table, i))
            return wiring_channel_count(rig->learner);
    return rig->learner->spec.state_count;
}

static double bounded_range(const System *system, int channel, Moments seen) {
    const Variable *state = channel < system->spec.state_count ? &system->spec.states[channel] : NULL;
    return moments_range(seen, state ? state->min : -INFINITY, state ? state->max : INFINITY);
}

double rig_surprise(const Rig *rig, const Table *table, const Trajectory *planned) {
    if (table->rows < planned->nodes)
        return INFINITY;
    double worst = 0;
    for (int i = 0, count = compared_channels(rig, table); i < count; i++) {
        const double *measured = measured_values(rig, table, i);
        if (!measured)
            continue;
        const double *expected = wiring_channel_values(rig->learner, planned, i);
        const Moments seen = moments_of(measured, table->rows, 1);
        const double range =
            lesser(moments_range(seen, -INFINITY, INFINITY), bounded_range(rig->learner, i, seen));
        for (int k = 0; k < planned->nodes; k++)
            if (!isnan(measured[k]))
                worst = greater(given_or(fabs(measured[k] - expected[k]) / range, INFINITY), worst);
    }
    return worst;
}

double rig_reach(const Rig *rig, const Table *table, const Trajectory *planned) {
    const double *runs = table->columns[SAMPLE_TRAJECTORY].values;
    Moments squares = {0};
    for (int i = 0, count = compared_channels(rig, table); i < count; i++) {
        const double *measured = measured_values(rig, table, i);
        if (!measured)
            continue;
        const double *expected = wiring_channel_values(rig->learner, planned, i);
        const double range = bounded_range(rig->learner, i, moments_of(measured, table->rows, 1));
        for (int row = 0, node = 0; row < table->rows; row++, node++) {
            node = row > 0 && runs[row] == runs[row - 1] ? node : 0;
            moments_add(&squares, square((measured[row] - expected[node]) / range));
        }
    }
    return sqrt(squares.mean);
}
