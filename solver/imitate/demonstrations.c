#include "imitate/demonstrations.h"

#include "base/capacity.h"
#include "data/moments.h"
#include "imitate/coarse_records.h"
#include "rewrite/rewrite.h"

static const double UNEVEN = 0.02; /* of a step: how far rounding may move a row's time from its node's */
static const double LEAST_NOISE = 1e-5; /* of a unit: less may be the expert's solver's tolerance */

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

/* A plan's clock starts at 0, so its system gets the demonstration's start added wherever it has t. */
static void start_clock_at(Arena *arena, Scenario *scenario, double start) {
    if (start == 0 || !system_uses_time(arena, scenario->system))
        return;
    Rewrite rewrite = rewrite_begin(arena, scenario, (Additions){0});
    Graph *graph = rewrite.system->graph;
    const Node clock = graph_input(graph, rewrite.system->time_symbol);
    rewrite_replace_symbol(&rewrite, scenario->system->time_symbol,
                           graph_add(graph, clock, graph_constant(graph, start)));
    rewrite_import(&rewrite);
    *scenario = rewrite.scenario;
}

static void read_one(Arena *arena, const Records *records, int index, const double *settings,
                     Demonstration *demonstration) {
    const Span run = records->runs[index];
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
    start_clock_at(arena, scenario, records->time[run.first]);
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

/* Under white noise a second difference changes its sign in 73% of the rows, and on a smooth path in few. */
static bool is_jagged(const Demonstrations *demonstrations, int state) {
    int count = 0, flips = 0;
    for (int j = 0; j < demonstrations->count; j++) {
        const double *row = demonstrations->items[j].shown[state];
        double last[3] = {NAN, NAN, NAN};
        for (int k = 0; k <= demonstrations->items[j].scenario.steps; k++) {
            if (isnan(row[k]))
                continue;
            const double product = (row[k] - 2 * last[0] + last[1]) * (last[0] - 2 * last[1] + last[2]);
            count += !isnan(product);
            flips += product < -square(LEAST_NOISE * demonstrations->units[state]);
            last[2] = last[1];
            last[1] = last[0];
            last[0] = row[k];
        }
    }
    return 2 * flips > count;
}

static void allow_for_noise(Demonstrations *demonstrations) {
    for (int i = 0; i < demonstrations->records->system->first_control; i++)
        demonstrations->noisy |= is_jagged(demonstrations, i);
    for (int j = 0; j < demonstrations->count; j++) {
        const Scenario *scenario = &demonstrations->items[j].scenario;
        for (int i = 0; i < scenario->system->first_control; i++)
            if (demonstration_start_is_noisy(demonstrations, j, i))
                scenario->initial[i] = clamp(scenario->initial[i], scenario->min[i], scenario->max[i]);
    }
}

bool demonstrations_read(Arena *arena, const Records *records, const Model *model,
                         Demonstrations *demonstrations, Error *error) {
    const System *system = records->system;
    if (records->run_count > MAX_DEMONSTRATIONS)
        return error_invalid(error, "dataset", "there are %d demonstrations, and the limit is %d",
                             records->run_count, MAX_DEMONSTRATIONS);
    *demonstrations = (Demonstrations){records,
                                       NEW(arena, Demonstration, records->run_count),
                                       records->run_count,
                                       NEW(arena, double, system->first_setting),
                                       model_settings(arena, model, system),
                                       false};
    for (int i = 0; i < demonstrations->count; i++) {
        if (!check_times(records, i, error))
            return false;
        read_one(arena, records, i, demonstrations->settings, &demonstrations->items[i]);
    }
    for (int i = 0; i < system->first_setting; i++)
        demonstrations->units[i] = find_unit(demonstrations, i);
    allow_for_noise(demonstrations);
    return true;
}

Demonstrations demonstrations_coarsened(Arena *arena, const Demonstrations *demonstrations) {
    Demonstrations coarse = *demonstrations;
    coarse.records = records_coarsened(arena, demonstrations->records);
    coarse.noisy = false;
    coarse.items = NEW(arena, Demonstration, coarse.count);
    for (int i = 0; i < coarse.count; i++)
        read_one(arena, coarse.records, i, coarse.settings, &coarse.items[i]);
    return coarse;
}

Demonstrations demonstrations_copy(Arena *arena, const Demonstrations *demonstrations) {
    Demonstrations copy = *demonstrations;
    copy.items = COPY(arena, Demonstration, demonstrations->items, copy.count);
    for (int j = 0; j < copy.count; j++) {
        const int rows = copy.records->system->first_setting, nodes = copy.items[j].scenario.steps + 1;
        copy.items[j].reference = rows_create(arena, rows, nodes);
        for (int i = 0; i < rows; i++)
            row_copy(copy.items[j].reference[i], demonstrations->items[j].reference[i], nodes);
    }
    return copy;
}

void demonstrations_draw_corner(const Demonstrations *demonstrations, Random *random, Scenario *scenario) {
    for (int i = 0; i < scenario->system->first_control; i++) {
        Moments starts = {0};
        for (int j = 0; j < demonstrations->count; j++)
            moments_add(&starts, demonstrations->items[j].scenario.initial[i]);
        const double margin = (starts.max - starts.min) / max_int(1, demonstrations->count - 1);
        const double start = random_index(random, 2) ? starts.max + margin : starts.min - margin;
        if (!isnan(scenario->initial[i]))
            scenario->initial[i] = clamp(start, scenario->min[i], scenario->max[i]);
    }
}

bool demonstration_shows_path(const Demonstration *demonstration, int state) {
    return moments_of(demonstration->shown[state] + 1, demonstration->scenario.steps - 1, 1).count > 0;
}

bool demonstration_start_is_noisy(const Demonstrations *demonstrations, int index, int state) {
    const Demonstration *item = &demonstrations->items[index];
    return demonstrations->noisy && !isnan(item->shown[state][0]) && demonstration_shows_path(item, state);
}

bool demonstrations_show_paths(const Demonstrations *demonstrations) {
    for (int i = 0; i < demonstrations->records->system->first_control; i++) {
        bool shown = false;
        for (int j = 0; j < demonstrations->count; j++)
            shown |= demonstration_shows_path(&demonstrations->items[j], i);
        if (!shown)
            return false;
    }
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
