#include "calibrate/per_trajectory.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "fit/schedule.h"
#include "rewrite/rewrite.h"

/* Fractions of the diagonal that make J'J invertible. Between them, the variance of a value that the data
 * cannot tell changes tenfold, and that of the others hardly at all. */
static const double RIDGES[] = {1e-11, 1e-10}, RIDGE_EFFECT = 2;
/* Two standard deviations of a correlation time, times the root of the errors' number. */
static const double CHANCE = 4;

Records per_trajectory_records(Arena *arena, const Records *records, const Variable *parameters, int count) {
    if (count == 0)
        return *records;
    const System *source = records->system;
    const Scenario scenario = scenario_create(arena, source, model_settings(arena, NULL, source));
    Rewrite rewrite = rewrite_begin(arena, &scenario, (Additions){.states = count});
    for (int i = 0; i < count; i++) {
        Variable state = parameters[i];
        state.constant = true;
        rewrite_replace_symbol(&rewrite,
                               source->first_setting + names_find(system_settings(source), state.name),
                               rewrite.system->states[rewrite_add_state(&rewrite, state)]);
    }
    rewrite_import(&rewrite);
    Records wide = *records;
    wide.system = rewrite.system;
    wide.forcing_symbols = COPY(arena, int, records->forcing_symbols, records->forcing_count);
    for (int i = 0; i < wide.forcing_count; i++)
        wide.forcing_symbols[i] += count;
    wide.channels = COPY(arena, Channel, records->channels, records->channel_count);
    for (int i = 0; i < wide.channel_count; i++)
        wide.channels[i].node = rewrite_node(&rewrite, wide.channels[i].node);
    return wide;
}

void per_trajectory_typical(Arena *arena, const Flow *flow, const Estimate *estimate, double *values) {
    const Records *records = flow->records;
    const int count = records_constant_states(records), runs = records->run_count;
    const double *first = estimate->path + flow->states - count;
    double *sorted = RESERVE(arena, double, runs);
    row_copy(values, estimate->parameters, flow->parameters);
    for (int i = 0; i < count; i++) {
        for (int run = 0; run < runs; run++)
            sorted[run] = first[(size_t)records->runs[run].first * flow->states + i];
        qsort(sorted, (size_t)runs, sizeof *sorted, compare_doubles);
        values[flow->parameters + i] = (sorted[(runs - 1) / 2] + sorted[runs / 2]) / 2;
    }
}

typedef struct {
    const Rollout *rollout;
    NormalEquations *normal;
    const int *openings; /* per trajectory: where its first window's constant states are among the unknowns */
    double *diagonal, *extra, *vector;
} Inversion;

static bool factor_with(const Inversion *inversion, double ridge, int held) {
    for (int i = 0; i < structure_unknowns(inversion->rollout->structure); i++)
        inversion->extra[i] =
            i < held || inversion->diagonal[i] == 0 ? NORMAL_HELD : ridge * inversion->diagonal[i];
    return normal_factor(inversion->normal, inversion->extra, inversion->rollout->monitor);
}

/* Freeing a shared unknown adds the square of its covariance with a value, over its own variance. Once all
 * are held the trajectories are independent, so one solve gives a column of every block's inverse. */
static bool invert(const Inversion *inversion, double ridge, double *variances) {
    const BlockStructure structure = inversion->rollout->structure;
    const int size = structure_unknowns(structure), runs = inversion->rollout->flow->records->run_count;
    double *vector = inversion->vector;
    for (int held = 0; held < structure.shared; held++) {
        if (!factor_with(inversion, ridge, held))
            return false;
        row_fill(vector, size, 0);
        vector[held] = 1;
        normal_solve(inversion->normal, vector);
        for (int at = 0; at < structure.tied * runs; at++)
            variances[at] += square(vector[inversion->openings[at % runs] + at / runs]) / vector[held];
    }
    if (!factor_with(inversion, ridge, structure.shared))
        return false;
    for (int i = 0; i < structure.tied; i++) {
        row_fill(vector, size, 0);
        for (int run = 0; run < runs; run++)
            vector[inversion->openings[run] + i] = 1;
        normal_solve(inversion->normal, vector);
        for (int run = 0; run < runs; run++)
            variances[i * runs + run] += vector[inversion->openings[run] + i];
    }
    return true;
}

static void assess(Arena *arena, const Rollout *rollout, const Estimate *estimate, double *errors) {
    const BlockStructure structure = rollout->structure;
    const Records *records = rollout->flow->records;
    const int size = structure_unknowns(structure), runs = records->run_count, count = structure.tied * runs;
    int *openings = RESERVE(arena, int, runs);
    for (int window = structure.blocks - 1; window >= 0; window--)
        openings[records_run_of(records, rollout->windows.items[window].first)] =
            structure.shared + (window + 1) * structure.block_size - structure.tied;
    const Inversion inversion = {rollout,
                                 fit_linearize(arena, estimate, rollout, structure),
                                 openings,
                                 RESERVE(arena, double, size),
                                 RESERVE(arena, double, size),
                                 RESERVE(arena, double, size)};
    if (!inversion.normal)
        return;
    normal_diagonal(inversion.normal, inversion.diagonal);
    double *small = NEW(arena, double, count), *large = NEW(arena, double, count);
    if (!invert(&inversion, RIDGES[0], small) || !invert(&inversion, RIDGES[1], large))
        return;
    /* Independent errors seem correlated by chance, and that is no reason to widen. */
    const double chance = 1 + CHANCE / sqrt(structure.residuals);
    const double inflation = estimate->correlation_time > chance ? estimate->correlation_time : 1;
    for (int at = 0; at < count; at++) {
        const bool singular =
            inversion.diagonal[openings[at % runs] + at / runs] == 0 || small[at] > RIDGE_EFFECT * large[at];
        errors[at] = singular ? INFINITY : estimate->loss * sqrt(inflation * small[at]);
    }
}

void per_trajectory_errors(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor,
                           double *errors) {
    const int count = records_constant_states(flow->records) * flow->records->run_count;
    row_fill(errors, count, NAN);
    if (count == 0 || !isfinite(estimate->loss))
        return;
    const ArenaMark mark = arena_mark(arena);
    const EstimateRun run = schedule_rerun(arena, flow, estimate, monitor);
    if (run.finite)
        assess(arena, run.rollout, estimate, errors);
    arena_rewind(arena, mark);
}
