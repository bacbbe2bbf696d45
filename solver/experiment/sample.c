#include "experiment/sample.h"

#include "data/moments.h"
#include "fit/estimate.h"
#include "model/binding.h"
#include "model/trajectory.h"
#include "rewrite/delayed_signals.h"
#include "simulation/simulate.h"

static bool phases_bound_controls(const System *system) {
    for (const PhaseSpec *phase = system->spec.phases;
         phase && phase < system->spec.phases + system->spec.phase_count; phase++)
        for (int i = 0; i < phase->bound_count; i++)
            if (names_find(system_controls(system), phase->bounds[i].name) >= 0)
                return true;
    return false;
}

/* A free final time is taken at its guess, or else half way. */
static bool settle(const SampleRequest *request, Scenario *scenario, Error *error) {
    *scenario = request->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const Signal *centre = request->excitation.centre;
    for (int i = 0; centre && i < spec->control_count && !spec->discrete && scenario->steps == 0; i++)
        if (centre[i].count > 1 && !centre[i].times)
            scenario->steps = centre[i].count;
    if (phases_bound_controls(scenario->system))
        return error_invalid(error, "system",
                             "a sample cannot keep to the bounds that a phase gives a control");
    Horizon *horizon = &scenario->horizon;
    if (scenario_has_free_time(scenario) && system_check_horizon(spec, *horizon, &(Error){0}))
        horizon->min = horizon->max = horizon->guess = scenario_guessed_horizon(scenario);
    if (!scenario_settle(scenario, error) ||
        !delayed_check_times(scenario->system, scenario->settings, error) ||
        !excitation_check(scenario->system, request->excitation, scenario->steps, error))
        return false;

    const double rows = request->trajectories * (scenario->steps + 1.0);
    const int columns =
        SAMPLE_FIRST_STATE + scenario->system->first_setting + spec->output_count + spec->input_count;
    if (request->trajectories < 1)
        return error_invalid(error, "trajectories", "a sample needs at least one trajectory");
    if (rows * columns <= MAX_SAMPLED_CELLS)
        return true;
    error_set(error, ERROR_TOO_LARGE, "that makes %.0f rows of %d columns, and the limit is %d cells", rows,
              columns, MAX_SAMPLED_CELLS);
    return error_in_field(error, "trajectories");
}

bool sample_validate(const SampleRequest *request, Error *error) {
    Scenario scenario;
    return settle(request, &scenario, error);
}

/* A free start is drawn between its bounds, if it has both. */
static double draw_start(const Variable *state, double initial, double spread, Random *random) {
    if (isnan(initial) && isfinite(state->max - state->min))
        return random_uniform(random, state->min, state->max);
    const double centre = given_or(initial, estimate_default_state(state));
    const double deviation = spread * moments_range(moments_of(&centre, 1, 1), state->min, state->max);
    return clamp(centre + deviation * random_normal(random), lesser(state->min, centre),
                 greater(state->max, centre));
}

typedef LIST(Column) ColumnList;

static void add_columns(Arena *arena, ColumnList *columns, Names names, int rows) {
    for (int i = 0; i < names.count; i++)
        *PUSH(arena, *columns) = (Column){names_at(names, i), RESERVE(arena, double, rows), .stamps = false};
}

static Table create_table(Arena *arena, const Scenario *scenario, int rows) {
    static const char *const LABELS[SAMPLE_FIRST_STATE] = {"trajectory", "t"};
    const System *system = scenario->system;
    ColumnList columns = {0};
    add_columns(arena, &columns, NAMES(LABELS, COUNT_OF(LABELS)), rows);
    add_columns(arena, &columns, system_states(system), rows);
    add_columns(arena, &columns, system_outputs(system), rows);
    add_columns(arena, &columns, system_controls(system), rows);
    for (int i = system->spec.parameter_count; i < system->setting_count; i++)
        if (scenario->settings[i].count > 1)
            add_columns(arena, &columns, NAMES(&system->settings[i], 1), rows);
    return (Table){columns.items, columns.count, .rows = 0};
}

static void append_run(Table *table, const SimulateRequest *request, const Trajectory *path, int run,
                       int rows) {
    const System *system = request->scenario.system;
    for (int k = 0; k < rows; k++, table->rows++) {
        Column *column = table->columns;
        (column++)->values[table->rows] = run;
        (column++)->values[table->rows] = path->time[k];
        for (int i = 0; i < system->spec.state_count; i++)
            (column++)->values[table->rows] = path->states[(size_t)i * path->nodes + k];
        for (int i = 0; i < system->spec.output_count; i++) {
            const double output = path->outputs[(size_t)i * path->nodes + k];
            (column++)->values[table->rows] = isfinite(output) ? output : NAN;
        }
        for (int i = 0; i < system->spec.control_count; i++)
            (column++)->values[table->rows] = signal_at(request->controls[i], k);
        for (int i = system->spec.parameter_count; i < system->setting_count; i++)
            if (request->scenario.settings[i].count > 1)
                (column++)->values[table->rows] =
                    signal_sample(request->scenario.settings[i], k, path->time[k]);
    }
}

static int finite_nodes(const Trajectory *path, int states) {
    for (int k = 0; k < path->nodes; k++)
        for (int i = 0; i < states; i++)
            if (!isfinite(path->states[(size_t)i * path->nodes + k]))
                return k;
    return path->nodes;
}

/* Appends one run, as far as it stays finite. If that is not to its end, `error` says why. */
static bool run_plant(Arena *arena, const SampleRequest *request, Scenario scenario, int run, Random *random,
                      const Monitor *monitor, Table *table, Error *error) {
    const System *system = scenario.system;
    const ArenaMark mark = arena_mark(arena);
    const int n = system->spec.state_count;
    scenario.initial = COPY(arena, double, scenario.initial, n);
    for (int i = 0; i < n; i++)
        scenario.initial[i] =
            draw_start(&system->spec.states[i], scenario.initial[i], request->start_spread, random);
    Excitation excitation = request->excitation;
    if (request->centre_per_run)
        excitation.centre += (size_t)run * system->spec.control_count;
    excitation.times = excitation_times(arena, &scenario, HOLD_ZERO);
    const double *controls = excitation_draw(arena, system, excitation, scenario.steps, random);
    scenario.applied = RESERVE(arena, double, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++) /* as whatever reads the data takes it */
        scenario.applied[i] = controls[(size_t)i * scenario.steps];
    SimulateRequest simulation = {.scenario = scenario,
                                  .controls = control_signals(arena, system, controls, scenario.steps),
                                  .integrator = INTEGRATOR_AUTO};
    if (!simulate_validate(&simulation, error))
        return false;
    const Monitor silent = monitor_silenced(monitor);
    Simulation result;
    /* A valid run that fails leaves its states up to the failure, and one that is not finite. */
    const bool whole = simulate(arena, &simulation, &silent, &result, error);
    if (!whole) {
        simulate_fill_delays(arena, &simulation);
        trajectory_add_outputs(arena, &simulation.scenario, simulation.controls, monitor, &result.trajectory);
    }
    append_run(table, &simulation, &result.trajectory, run, finite_nodes(&result.trajectory, n));
    arena_rewind(arena, mark);
    return whole;
}

static void add_noise(const System *system, const Table *table, double noise, Random *random) {
    const int n = system->spec.state_count;
    for (int i = 0; noise > 0 && i < n + system->spec.output_count; i++) {
        double *values = table->columns[SAMPLE_FIRST_STATE + i].values;
        const Moments seen = moments_of(values, table->rows, 1);
        const double range = i < n
                                 ? moments_range(seen, system->spec.states[i].min, system->spec.states[i].max)
                                 : moments_range(seen, -INFINITY, INFINITY);
        for (int row = 0; row < table->rows; row++)
            values[row] += noise * range * random_normal(random);
    }
}

bool sample(Arena *arena, const SampleRequest *request, const Monitor *monitor, Sample *result,
            Error *error) {
    Scenario scenario;
    if (!settle(request, &scenario, error))
        return false;
    System plant = *scenario.system; /* whose costs need not be defined wherever it may go */
    plant.running_cost = plant.terminal_cost = NODE_ZERO;
    scenario.system = &plant;

    *result = (Sample){create_table(arena, &scenario, request->trajectories * (scenario.steps + 1)), 0};
    Random random = {request->seed};
    for (int run = 0; run < request->trajectories; run++) {
        result->cut_short +=
            !run_plant(arena, request, scenario, run, &random, monitor, &result->table, error);
        if (monitor_stopped(monitor))
            return monitor_explain(monitor, error);
        monitor_report(monitor, (Progress){"sampling", (run + 1.0) / request->trajectories, run + 1, NAN});
    }
    add_noise(&plant, &result->table, request->noise, &random);
    return result->table.rows > request->trajectories; /* or no run took a step, and `error` says why */
}

static void dry_run(Arena *arena, const void *request, int length) {
    (void)length;
    Sample result;
    sample(arena, request, &OUT_OF_TIME, &result, &(Error){0});
}

Footprint sample_footprint(const SampleRequest *request) {
    Scenario scenario;
    settle(request, &scenario, &(Error){0});
    const System *system = scenario.system;
    double columns = 1 + trajectory_width(system);
    for (int i = system->spec.parameter_count; i < system->setting_count; i++)
        columns += scenario.settings[i].count > 1;
    const double nodes = scenario.steps + 1, cells = request->trajectories * nodes * columns;
    return (Footprint){.advice = "take fewer trajectories or steps",
                       dry_run,
                       request,
                       .most_fixed =
                           sizeof(double) * (cells + 4 * nodes * (columns + system->setting_count)) +
                           binding_most_bytes(system, scenario.model, 1, INTEGRATOR_MOST_CALLS),
                       .numbers = cells};
}

Table sample_placeholder(Arena *arena, const SampleRequest *request) {
    Scenario scenario;
    settle(request, &scenario, &(Error){0});
    const int nodes = scenario.steps + 1;
    Table table = create_table(arena, &scenario, request->trajectories * nodes);
    table.rows = request->trajectories * nodes;
    for (int i = 0; i < table.column_count; i++)
        for (int row = 0; row < table.rows; row++)
            table.columns[i].values[row] = i == SAMPLE_TRAJECTORY ? row / nodes
                                           : i == SAMPLE_TIME     ? row % nodes
                                                                  : 0;
    return table;
}
