#include "imitate/demonstrations.h"

#include <string.h>

#include "base/capacity.h"
#include "data/moments.h"
#include "fit/estimate.h"

static const double UNEVEN = 0.02;   /* of a step: how far rounding may move a row's time from its node's */
static const double INVENTED = 0.25; /* of its unit: an invented state's swing, well within its range */

static bool check_times(const Records *records, int index, Error *error) {
    const Span run = records->runs[index];
    const int steps = run.end - run.first - 1;
    const double *time = records->time + run.first, step = (time[steps] - time[0]) / max_int(1, steps);
    if (steps < 1 || steps > MAX_STEPS || !(step > 0))
        return error_invalid(error, "dataset",
                             "demonstration %d needs from 2 to %d rows, at increasing times", index + 1,
                             MAX_STEPS + 1);
    for (int k = 1; k <= steps; k++)
        if (fabs(time[k] - time[0] - k * (records->system->spec.discrete ? 1 : step)) > UNEVEN * step)
            return error_invalid(
                error, "dataset",
                "a demonstration has a row per node of a plan, at even times, and the row at %.10g in "
                "demonstration %d is out of step",
                time[k], index + 1);
    return true;
}

static void read_rows(Arena *arena, const Records *records, Span run, Demonstration *demonstration) {
    const System *system = records->system;
    const int nodes = run.end - run.first;
    const Rows shown = demonstration->shown = rows_create(arena, system->first_setting, nodes);
    demonstration->reference = rows_create(arena, system->first_setting, nodes);
    for (int i = 0; i < system->first_control; i++)
        row_fill(shown[i], nodes, NAN);
    for (int i = 0; i < records->channel_count; i++)
        for (int k = 0; records->channels[i].state != NOT_A_STATE && k < nodes; k++)
            shown[records->channels[i].state][k] = records_measured(records, run.first + k)[i];
    for (int i = 0; i < records->forcing_count; i++) {
        const int symbol = records->forcing_symbols[i];
        double *row = symbol < system->first_setting ? shown[symbol] : NEW(arena, double, nodes);
        for (int k = 0; k < nodes; k++)
            row[k] = records_forcing(records, run.first + k)[i];
        if (symbol < system->first_setting)
            row[nodes - 1] = NAN; /* it never acted */
        else
            demonstration->scenario.settings[symbol - system->first_setting] = (Signal){row, .count = nodes};
    }
}

static bool read_one(Arena *arena, const Records *records, int index, const double *settings,
                     Demonstration *demonstration, Error *error) {
    const Span run = records->runs[index];
    if (!check_times(records, index, error))
        return false;
    Scenario *scenario = &demonstration->scenario;
    *scenario = scenario_create(arena, records->system, settings);
    const double duration = records->time[run.end - 1] - records->time[run.first];
    scenario->horizon = (Horizon){duration, duration, NAN};
    scenario->steps = run.end - run.first - 1;
    read_rows(arena, records, run, demonstration);
    scenario_derive_starts(arena, scenario);
    for (int i = 0; i < records->system->first_control; i++)
        scenario->initial[i] = given_or(demonstration->shown[i][0], scenario->initial[i]);
    scenario->derived = NULL;
    return true;
}

static double find_unit(const Demonstrations *demonstrations, int variable) {
    const Variable *spec = system_variable(demonstrations->records->system, variable);
    const bool is_state = variable < demonstrations->records->system->first_control;
    Moments values = {0};
    bool moves = false;
    for (int i = 0; i < demonstrations->count; i++)
        for (int k = 0; k <= demonstrations->items[i].scenario.steps; k++) {
            moments_add(&values, demonstrations->items[i].shown[variable][k]);
            moves |= k > 0 && !isnan(demonstrations->items[i].shown[variable][k]);
        }
    if (is_state && !moves) {
        moments_add(&values, spec->initial);
        moments_add(&values, spec->final);
    }
    const double range = moments_range(values, spec->min, spec->max), width = values.max - values.min;
    return moves && width > 1e-3 * range                 ? width
           : is_state && isfinite(spec->max - spec->min) ? range / 2
                                                         : range;
}

bool demonstrations_read(Arena *arena, const Records *records, const Model *model,
                         Demonstrations *demonstrations, Error *error) {
    const System *system = records->system;
    if (records->run_count > MAX_DEMONSTRATIONS)
        return error_invalid(error, "dataset", "there are %d demonstrations, and the limit is %d",
                             records->run_count, MAX_DEMONSTRATIONS);
    *demonstrations =
        (Demonstrations){records, NEW(arena, Demonstration, records->run_count), records->run_count,
                         NEW(arena, double, system->first_setting), model_settings(arena, model, system)};
    for (int i = 0; i < demonstrations->count; i++)
        if (!read_one(arena, records, i, demonstrations->settings, &demonstrations->items[i], error))
            return false;
    for (int i = 0; i < system->first_setting; i++)
        demonstrations->units[i] = find_unit(demonstrations, i);
    return true;
}

static bool acts_besides_starts(Arena *arena, const System *system, const bool *depends) {
    System rest = *system;
    rest.starts = NULL;
    const NodePlaces places = system_own_expressions(arena, &rest);
    bool acts = false;
    for (int i = 0; i < places.count; i++)
        acts |= depends[*places.items[i]];
    return acts;
}

static bool starts_are_shown(const Demonstrations *demonstrations, int state) {
    bool shown = true;
    for (int i = 0; i < demonstrations->count; i++)
        shown &= !isnan(demonstrations->items[i].shown[state][0]);
    return shown;
}

static bool check_parameter(Arena *arena, const Demonstrations *demonstrations, const char *name,
                            Error *error) {
    const System *system = demonstrations->records->system;
    const int symbol = system->first_setting + names_find(system_settings(system), name);
    const bool *depends = system_dependents(arena, system, symbol, symbol + 1);
    for (int i = 0; i < system->spec.state_count; i++)
        if (depends[system->starts[i]] &&
            !(starts_are_shown(demonstrations, i) && acts_besides_starts(arena, system, depends)))
            return error_invalid(error, "method",
                                 "learning from plans cannot fit '%s' through the start of '%s'; use 'mle'",
                                 name, system->spec.states[i].name);
    return true;
}

bool demonstrations_check_starts(Arena *arena, const Demonstrations *demonstrations, Names fitted,
                                 Error *error) {
    const System *system = demonstrations->records->system;
    for (int i = 0; system->starts && i < fitted.count; i++)
        if (!check_parameter(arena, demonstrations, names_at(fitted, i), error))
            return false;
    for (int i = 0; i < system->initial_count; i++)
        if (system_uses_initial(system, i) && isnan(system->spec.states[i].initial) &&
            !starts_are_shown(demonstrations, i))
            return error_invalid(
                error, "dataset",
                "a plan's end depends on where '%s' starts, so each demonstration must show that",
                system->spec.states[i].name);
    return true;
}

/* Returns whether any value between the ends was known. */
static bool fill_gaps(double *row, int nodes, double fallback) {
    int known = -1, count = 0;
    for (int k = 0; k < nodes; k++) {
        if (isnan(row[k]))
            continue;
        for (int gap = known + 1; gap < k; gap++)
            row[gap] = known < 0 ? row[k] : row[known] + (row[k] - row[known]) * (gap - known) / (k - known);
        known = k;
        count += k > 0 && k < nodes - 1;
    }
    row_fill(row + known + 1, nodes - known - 1, known < 0 ? fallback : row[known]);
    return count > 0;
}

/* Adds the integral of a random mix of the other rows. A ramp keeps its target, and bounds reflect it. */
static void invent_motion(const Demonstrations *demonstrations, const Demonstration *demonstration, int state,
                          Random random) {
    const Scenario *scenario = &demonstration->scenario;
    const System *system = scenario->system;
    const int steps = scenario->steps;
    double gains[MAX_STATES + MAX_CONTROLS], *row = demonstration->reference[state];
    for (int i = 0; i < system->first_setting; i++)
        gains[i] = random_normal(&random) * (i >= system->first_control || i == state - 1) /
                   demonstrations->units[i];
    const double drift = random_normal(&random) / 2;
    double end = 0, swing = 0;
    for (int pass = 0; pass < 3; pass++) { /* which find its end, find its swing, and add it */
        double integral = 0;
        for (int k = 1; k <= steps; k++) {
            integral += drift;
            for (int i = 0; i < system->first_setting; i++)
                integral +=
                    gains[i] * (demonstration->reference[i][k - 1] - demonstrations->items->reference[i][0]);
            const double bent = integral - end * k / steps;
            swing = pass == 1 ? greater(swing, fabs(bent)) : swing;
            if (pass == 2 && swing > 0) {
                const double value = row[k] + INVENTED * demonstrations->units[state] * bent / swing;
                row[k] = 2 * clamp(value, scenario->min[state], scenario->max[state]) - value;
            }
        }
        end = pass == 0 && !isnan(scenario->final[state]) ? integral : end;
    }
}

void demonstrations_fill(const Demonstrations *demonstrations, Random *random) {
    const System *system = demonstrations->records->system;
    for (int i = 0; i < system->first_setting; i++) {
        const int variable = (i + system->first_control) % system->first_setting; /* controls first */
        const bool is_state = variable < system->first_control;
        const Random invention = {random ? random_bits(random) : 0};
        for (const Demonstration *item = demonstrations->items;
             item < demonstrations->items + demonstrations->count; item++) {
            const int steps = item->scenario.steps;
            double *row = memcpy(item->reference[variable], item->shown[variable],
                                 (size_t)(steps + 1) * sizeof(double));
            if (is_state) {
                row[0] = item->scenario.initial[variable];
                row[steps] = given_or(row[steps], item->scenario.final[variable]);
            }
            if (!fill_gaps(row, steps + 1, estimate_default_state(system_variable(system, variable))) &&
                is_state && random)
                invent_motion(demonstrations, item, variable, invention);
        }
    }
}

Records demonstrations_as_records(Arena *arena, const Demonstrations *demonstrations) {
    Records records = *demonstrations->records;
    const System *system = records.system;
    const int n = records.channel_count = system->spec.state_count;
    records.hidden_count = 0;
    records.channels = NEW(arena, Channel, n);
    records.measured = RESERVE(arena, double, (size_t)records.rows *n);
    for (int i = 0; i < n; i++) {
        records.channels[i] =
            (Channel){system->spec.states[i].name, graph_input(system->graph, i), i, .spread = 1};
        for (int run = 0; run < records.run_count; run++)
            for (int row = records.runs[run].first; row < records.runs[run].end; row++)
                records.measured[(size_t)row * n + i] =
                    demonstrations->items[run].reference[i][row - records.runs[run].first];
    }
    records_measure_spreads(&records);
    return records;
}
