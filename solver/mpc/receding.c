#include "mpc/receding.h"

#include "integer/rounding.h"
#include "kinks/kinks.h"
#include "model/events.h"
#include "rewrite/delay_lines.h"
#include "transcribe/bounds.h"
#include "transcribe/builder.h"
#include "transcribe/pieces.h"

void receding_init(Arena *arena, Receding *receding) {
    Scenario *scenario = receding->scenario;
    const int variables = scenario->system->first_setting;
    scenario->min_series = NEW(arena, Signal, variables);
    scenario->max_series = NEW(arena, Signal, variables);
    receding->bounds = rows_create(arena, 2 * variables, round_up(scenario->steps + 1, LANE_BLOCK));
    receding->nodes = RESERVE(arena, double, scenario->steps + 1);
    receding->substeps = receding->adaptation.now.substeps;
}

static double time_left(const Receding *receding) {
    return receding->scenario->horizon.min - (receding->shrinking ? receding->start : 0);
}

/* A shrinking horizon keeps the lengths of its steps, and loses those at the end. Before time 0 it stretches.
 */
static double node_time(const Receding *receding, int node) {
    const double left = time_left(receding), full = greater(left, receding->scenario->horizon.min);
    const double time = scenario_time(receding->scenario, node, full);
    return time < left - 1e-6 * scenario_step_length(receding->scenario, node, full) ? time : left;
}

int receding_steps(const Receding *receding) {
    int steps = receding->scenario->steps;
    while (receding->shrinking && steps > 0 && node_time(receding, steps - 1) >= time_left(receding))
        steps--;
    return steps;
}

Times receding_nodes(const Receding *receding) {
    const int count = receding_steps(receding) + 1;
    for (int k = 0; k < count; k++)
        receding->nodes[k] = node_time(receding, k);
    return (Times){receding->nodes, count, count};
}

/* A series of the scenario, numbered as in forecast.h, among the process's. */
static int series_of(const Receding *receding, int index) {
    return receding->series ? receding->series[index] : index;
}

static Signal forecast_of(const Receding *receding, int index) {
    return forecast_signal(receding->process->forecast, series_of(receding, index));
}

/* As the forecasts and the bounds now call for. */
static const DelayLines *lay_out_lines(Arena *arena, const Receding *receding) {
    Scenario scenario = *receding->scenario;
    scenario.settings = RESERVE(arena, Signal, scenario.system->setting_count);
    for (int i = 0; i < scenario.system->setting_count; i++)
        scenario.settings[i] = forecast_of(receding, i);
    return delay_lines_lay_out(arena, &scenario, receding->start + node_time(receding, scenario.steps),
                               receding->shrinking);
}

static bool lines_fit(Arena *arena, const Receding *receding) {
    const Scenario *scenario = receding->scenario;
    if (!scenario->lines)
        return true;
    const ArenaMark mark = arena_mark(arena);
    const bool fit = delay_lines_are_alike(scenario->system, scenario->lines, lay_out_lines(arena, receding));
    arena_rewind(arena, mark);
    return fit;
}

static Signal timed_or(const Receding *receding, int index, Signal fallback) {
    const Signal signal = forecast_of(receding, index);
    return signal.times ? signal : fallback;
}

/* A disturbance acts alike in every scenario. */
static double *add_offset(const Receding *receding, int variable) {
    const Stack *stack = receding->stack;
    if (!stack)
        return builder_add_offset(receding->shooting, variable);
    const DataRow row = builder_add_data(receding->shooting);
    for (int i = 0; i < receding->scenario->system->first_setting; i++)
        if (stack_original(stack, i) == variable)
            receding->shooting->binding.offsets[i] = row.node;
    return row.values;
}

void receding_transcribe(Arena *arena, Receding *receding, int pieces) {
    Scenario *scenario = receding->scenario;
    const ProcessModel *process = receding->process;
    const int n = process->system->spec.state_count;
    for (int i = 0; i < scenario->system->setting_count; i++)
        scenario->settings[i] = forecast_of(receding, i);
    for (int i = n; i < process->unknowns; i++) /* an estimate takes the place of a forecast */
        if (process_estimated_setting(process, i) >= 0)
            scenario->settings[process_estimated_setting(process, i)].times = NULL;
    scenario->system =
        system_lift_is_exact(arena, receding->lifted, scenario) ? receding->lifted : receding->unlifted;
    scenario->lines = lay_out_lines(arena, receding);
    Shooting *shooting = receding->shooting =
        builder_begin(arena, scenario,
                      (Discretization){.integrator = &INTEGRATORS[receding->adaptation.now.integrator],
                                       .substeps = receding->substeps},
                      receding->monitor);
    for (int i = 0; i < scenario->system->setting_count; i++)
        builder_vary_setting(shooting, i);
    receding->disturbances = NEW(arena, double *, process->unknowns - n);
    for (int i = 0; i < process->unknowns - n; i++) {
        const int setting = process_estimated_setting(process, n + i);
        receding->disturbances[i] =
            setting < 0 ? add_offset(receding, process->disturbed[i]) : shooting->settings[setting];
    }
    if (receding->shrinking)
        builder_vary_durations(shooting);
    builder_compile_step(shooting, pieces);
}

/* A state that is measured beyond its bounds must still get a control, so all limits on states are elastic.
 */
Constraints receding_constraints(Arena *arena, const Receding *receding) {
    Constraints constraints = constraints_list(arena, receding->scenario, HOLD_ZERO);
    constraints_bounds_to_rows(arena, &constraints);
    if (!receding->extrapolate)
        constraints_keep_to_data(arena, &constraints, false);
    constraints_add_inner_rows(arena, &constraints, receding->points.enforced,
                               receding->shooting->piece_count);
    constraints_make_elastic(&constraints);
    return constraints;
}

static bool is_estimated(const Receding *receding, int setting) {
    for (int i = receding->process->system->spec.state_count; i < receding->process->unknowns; i++)
        if (process_estimated_setting(receding->process, i) == setting)
            return true;
    return false;
}

/* False if a forecast has gained or lost its own times, or needs a slope. */
static bool fill_settings(const Receding *receding, int lanes) {
    const Shooting *shooting = receding->shooting;
    Scenario *scenario = receding->scenario;
    for (int i = 0; i < scenario->system->setting_count; i++) {
        const Signal row = {shooting->settings[i], .count = scenario->steps + 1};
        const Signal signal = scenario->settings[i] =
            is_estimated(receding, i) ? row : timed_or(receding, i, row);
        if (!signal.times != !shooting->pieces->values[i] ||
            (signal.hold != HOLD_ZERO && !shooting->pieces->slopes[i]))
            return false;
        if (!signal.times)
            forecast_fill(receding->process->forecast, series_of(receding, i), shooting->times, lanes,
                          shooting->settings[i]);
    }
    const int n = receding->process->system->spec.state_count;
    for (int unknown = n; unknown < receding->process->unknowns; unknown++)
        row_fill(receding->disturbances[unknown - n], lanes, receding->unknowns[unknown]);
    return true;
}

static void fill_bounds(const Receding *receding) {
    const Scenario *scenario = receding->scenario;
    const Forecast *forecast = receding->process->forecast;
    const int variables = scenario->system->first_setting;
    for (int i = 0; i < 2 * variables; i++) {
        const int index = forecast_bound(scenario->system, i % variables, i >= variables);
        const Signal row = {receding->bounds[i], .count = scenario->steps + 1};
        Signal *series = i < variables ? &scenario->min_series[i] : &scenario->max_series[i - variables];
        *series = forecast_of(receding, index).count > 1 ? timed_or(receding, index, row) : (Signal){0};
        if (series->values == row.values)
            forecast_fill(forecast, series_of(receding, index), receding->shooting->times, row.count,
                          receding->bounds[i]);
    }
}

/* A real-time step has no check to show that a pulse needs more. */
static int substeps_needed(Arena *arena, const Receding *receding, Times breakpoints) {
    const double *times = receding->shooting->times;
    if (!receding->adaptation.may_refine || breakpoints.count == 0)
        return receding->adaptation.now.substeps;
    return max_int(
        receding->adaptation.now.substeps,
        events_list(arena, receding->scenario, times[0], times[receding->scenario->steps], &(Times){0}));
}

int receding_fill(Arena *arena, Receding *receding) {
    const Shooting *shooting = receding->shooting;
    const int steps = receding->scenario->steps, lanes = round_up(steps + 1, LANE_BLOCK);
    for (int k = 0; k < lanes; k++)
        shooting->times[k] = receding->start + node_time(receding, k);
    for (int k = 0; receding->shrinking && k < steps; k++)
        shooting->durations[k] = shooting->times[k + 1] - shooting->times[k];
    fill_bounds(receding);
    if (!fill_settings(receding, lanes) || !lines_fit(arena, receding))
        return shooting->piece_count;

    const ArenaMark mark = arena_mark(arena);
    Times breakpoints = check_points_breakpoints(arena, &receding->points, shooting, 0);
    if (receding->points.rounds == 0 &&
        check_points_pieces(&receding->points, shooting, breakpoints) > shooting->piece_count) {
        /* Those of earlier steps are only a guess, and not worth more pieces. */
        receding->points.times.count = 0;
        breakpoints = check_points_breakpoints(arena, &receding->points, shooting, 0);
    }
    const int pieces = check_points_pieces(&receding->points, shooting, breakpoints);
    receding->substeps = substeps_needed(arena, receding, breakpoints);
    const bool fits = pieces <= shooting->piece_count;
    if (fits)
        pieces_fill(arena, shooting, breakpoints, 0);
    arena_rewind(arena, mark);
    return fits ? 0 : pieces;
}

void receding_bound(const Receding *receding) {
    bounds_set(receding->shooting);
    bounds_set_first_gap(receding->shooting, receding->gap);
    bounds_set_idle_steps(receding->shooting, receding_steps(receding), receding->last);
    rounding_narrow_bounds(receding->shooting);
}
