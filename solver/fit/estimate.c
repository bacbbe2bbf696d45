#include "fit/estimate.h"

#include <string.h>

#include "base/numbers.h"

const char *const FIT_STATUS_NAMES[FIT_STATUS_COUNT] = {
    "converged", "inaccurate", "stalled", "early_stop", "iteration_limit", "time_limit", "poor_fit"};

static const double MAX_INFLATION = 12; /* or smooth errors would freeze a poor model */

double estimate_inflation(const Estimate *estimate) {
    return estimate->loss > NOISELESS ? lesser(estimate->correlation_time, MAX_INFLATION) : 1;
}

/* The last resort is 1, since at 0 a root has no derivative and a product none in its other factors. */
double estimate_default_state(const Variable *state) {
    const double middle = (state->min + state->max) / 2;
    return given_or(state->initial,
                    given_or(state->guess[0], isfinite(middle) ? middle : clamp(1, state->min, state->max)));
}

/* Joins a state's measurements in one run with straight lines, and holds the first and the last. */
static void interpolate(const Records *records, Span run, int channel, double *path) {
    const size_t n = (size_t)records->system->spec.state_count;
    const double *time = records->time;
    double *values = path + records->channels[channel].state;
    int last = -1;
    for (int row = run.first; row < run.end; row++) {
        const double value = records_measured(records, row)[channel];
        if (isnan(value)) {
            values[row * n] = last < 0 ? values[row * n] : values[last * n];
            continue;
        }
        for (int k = last < 0 ? run.first : last + 1; k <= row; k++) {
            const bool between = last >= 0 && time[k] < time[row];
            const double fraction = between ? (time[row] - time[k]) / (time[row] - time[last]) : 0;
            values[k * n] = between ? value + fraction * (values[last * n] - value) : value;
        }
        last = row;
    }
}

Estimate estimate_create(Arena *arena, const Flow *flow, const double *parameters) {
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states;
    const Estimate estimate = {.parameters = COPY(arena, double, parameters, flow->parameters),
                               .path = RESERVE(arena, double, (n * records->rows)),
                               .noise = NEW(arena, double, records->channel_count),
                               .loss = INFINITY,
                               .validation_loss = NAN,
                               .integration = integration_by_rk4(1),
                               .substeps = 1,
                               .status = FIT_TIME_LIMIT};
    for (size_t i = 0; i < n; i++) {
        const double value = estimate_default_state(&records->system->spec.states[i]);
        for (int row = 0; row < records->rows; row++)
            estimate.path[row * n + i] = value;
    }
    for (int i = 0; i < records->channel_count; i++)
        for (int run = 0; records->channels[i].state != NOT_A_STATE && run < records->run_count; run++)
            interpolate(records, records->runs[run], i, estimate.path);
    for (const Span *run = records->runs; flow->starts && run < records->runs + records->run_count; run++)
        known_starts_write(flow->starts, run->first, parameters, estimate.path + run->first * n);
    return estimate;
}

void estimate_copy(const Flow *flow, const Estimate *from, Estimate *to) {
    const Estimate own = *to;
    *to = *from;
    to->parameters = memcpy(own.parameters, from->parameters, (size_t)flow->parameters * sizeof(double));
    to->path = memcpy(own.path, from->path, (size_t)flow->states * flow->records->rows * sizeof(double));
    to->noise = memcpy(own.noise, from->noise, (size_t)flow->records->channel_count * sizeof(double));
}

EstimateRun estimate_run(Arena *arena, const Flow *flow, const Estimate *estimate, Windows windows,
                         Integration integration, const Monitor *monitor) {
    const size_t n = (size_t)flow->states, shared = (size_t)flow->parameters;
    if (integration.integrator == INTEGRATOR_RADAU && !flow_add_radau(flow))
        arena_raise(arena, ERROR_TOO_LARGE, "there is not enough memory to integrate this model by radau");
    EstimateRun run = {.rollout = rollout_create(arena, flow, windows, integration, monitor),
                       .unknowns = RESERVE(arena, double, shared + n * windows.count)};
    double *starts = run.unknowns + shared;
    row_copy(run.unknowns, estimate->parameters, shared);
    const size_t tied = (size_t)records_constant_states(flow->records);
    for (int i = 0; i < windows.count; i++) {
        const int row = windows.items[i].first;
        row_copy(starts + i * n, estimate->path + row * n, n);
        if (tied > 0) {
            const int opening = flow->records->runs[records_run_of(flow->records, row)].first;
            row_copy(starts + (i + 1) * n - tied, estimate->path + (opening + 1) * n - tied, tied);
        }
    }
    run.finite = rollout_run(run.rollout, run.unknowns, starts);
    run.complete = run.finite || !monitor_stopped(monitor);
    return run;
}

int estimate_unknowns(const Rollout *rollout) {
    const BlockStructure structure = rollout->structure;
    int count = structure_unknowns(structure);
    for (int i = 0; structure.block_size > 0 && i < structure.blocks; i++) {
        count -= structure_continues(structure, i) ? structure.tied : 0;
        if (rollout->flow->starts)
            count -= known_starts_count(rollout->flow->starts, rollout->windows.items[i].first);
    }
    return count;
}

static void measure_errors(Arena *arena, const Rollout *rollout, int skipped, NamedValue *rmse) {
    const Records *records = rollout->flow->records;
    double *squares = NEW(arena, double, records->channel_count);
    int *counts = NEW(arena, int, records->channel_count);
    for (int i = 0; i < rollout->structure.residuals; i++)
        if (rollout->ages[i] >= skipped) {
            squares[rollout->channels[i]] += square(given_or(rollout->errors[i], INFINITY));
            counts[rollout->channels[i]]++;
        }
    for (int i = 0; i < records->channel_count; i++)
        if (counts[i] > 0)
            rmse[i].value = records->channels[i].spread * sqrt(squares[i] / counts[i]);
}

NamedValue *estimate_run_freely(Arena *arena, const Flow *flow, const Estimate *estimate, Windows runs,
                                int skipped, const Monitor *monitor) {
    const Records *records = flow->records;
    NamedValue *rmse = NEW(arena, NamedValue, records->channel_count);
    for (int i = 0; i < records->channel_count; i++)
        rmse[i] = (NamedValue){records->channels[i].name, NAN};

    const ArenaMark mark = arena_mark(arena);
    const EstimateRun run = estimate_run(arena, flow, estimate, runs, estimate->integration, monitor);
    if (run.complete) {
        rollout_get_path(run.rollout, estimate->path);
        measure_errors(arena, run.rollout, skipped, rmse);
    }
    arena_rewind(arena, mark);
    return rmse;
}
