#include "train/ensemble.h"

#include <stdlib.h>

#include "base/numbers.h"

/* Round choices: more rows pin the consensus down better, but slow the fit to it. */
enum { SYNTHETIC_ROWS = 4096, SYNTHETIC_LENGTH = 256, STRETCHES = 2 /* in a synthetic run */ };

/* From a random row, as many rows as fit in its trajectory, up to `length`. */
static Span draw_stretch(const Records *records, int length, Random *random) {
    const int row = random_index(random, records->rows);
    const Span *run = records->runs;
    while (run->end <= row)
        run++;
    const int count = min_int(length, run->end - run->first), first = min_int(row, run->end - count);
    return (Span){first, first + count};
}

/* It keeps the times of `clock`, but takes its forcing from elsewhere. Its measurements are zero for now. */
static void add_synthetic_run(const Records *records, Span clock, Random *random, Records *all) {
    Span source = {0};
    for (int row = clock.first; row < clock.end; row++) {
        if (source.first == source.end)
            source = draw_stretch(records, 1 + (clock.end - clock.first) / STRETCHES, random);
        const size_t at = (size_t)all->rows;
        records_append(all, records, source.first++, row == clock.first);
        all->time[at] = records->time[row];
        row_fill(all->measured + at * all->channel_count, all->channel_count, 0);
    }
}

/* Writes the row that each synthetic run starts from to `origins`. */
static Records with_synthetic_runs(Arena *arena, const Records *records, Random *random, int *origins) {
    Records all = *records;
    const size_t room = SYNTHETIC_ROWS + SYNTHETIC_LENGTH;
    records_allocate(arena, &all, records->rows + room, records->run_count + room);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row < run->end; row++)
            records_append(&all, records, row, row == run->first);
    while (all.rows < records->rows + SYNTHETIC_ROWS) {
        const Span clock = draw_stretch(records, SYNTHETIC_LENGTH, random);
        *origins++ = clock.first;
        add_synthetic_run(records, clock, random, &all);
    }
    return all;
}

/* A member's outputs on the synthetic runs, over their spreads, and its path on all the rows. */
typedef struct {
    const double *readings;
    double *path;
} MemberRun;

static MemberRun run_member(Arena *arena, const Records *all, const Records *real, const int *origins,
                            EnsembleMember member, const Monitor *monitor) {
    const Flow *flow = flow_create(arena, all, member.model, (Learned){0});
    const size_t n = (size_t)flow->states;
    const Estimate estimate = estimate_create(arena, flow, NULL);
    const Windows synthetic = {all->runs + real->run_count, all->run_count - real->run_count, false};
    row_copy(estimate.path, member.estimate->path, real->rows * n);
    for (int i = 0; i < synthetic.count; i++)
        row_copy(estimate.path + synthetic.items[i].first * n, estimate.path + origins[i] * n, n);
    const EstimateRun run =
        estimate_run(arena, flow, &estimate, synthetic, member.estimate->integration, monitor);
    if (!run.finite)
        return (MemberRun){0};
    rollout_get_path(run.rollout, estimate.path);
    return (MemberRun){run.rollout->errors, estimate.path}; /* from measurements of zero */
}

/* The mean of the middle half: robust to outliers, like a median, and smoother. */
static double interquartile_mean(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    const int trimmed = (count + 1) / 4;
    double sum = 0;
    for (int i = trimmed; i < count - trimmed; i++)
        sum += values[i];
    return sum / (count - 2 * trimmed);
}

bool ensemble_consensus(Arena *arena, const Records *records, const EnsembleMember *members, int count,
                        Random *random, const Monitor *monitor, Consensus *consensus) {
    int *origins = RESERVE(arena, int, SYNTHETIC_ROWS), indices[MAX_MEMBERS] = {0}, finite = 0;
    Records *all = &consensus->records;
    *all = with_synthetic_runs(arena, records, random, origins);
    MemberRun runs[MAX_MEMBERS] = {0};
    for (int i = 0; i < count; i++) {
        indices[finite] = i;
        runs[finite] = run_member(arena, all, records, origins, members[i], monitor);
        finite += runs[finite].readings != NULL;
    }
    if (2 * finite <= count || monitor_stopped(monitor))
        return false;

    double *agreed = all->measured + (size_t)records->rows * all->channel_count;
    double distances[MAX_MEMBERS] = {0};
    for (int at = 0; at < (all->rows - records->rows) * all->channel_count; at++) {
        double values[MAX_MEMBERS];
        for (int i = 0; i < finite; i++)
            values[i] = runs[i].readings[at];
        const double middle = interquartile_mean(values, finite);
        agreed[at] = middle * all->channels[at % all->channel_count].spread;
        for (int i = 0; i < finite; i++)
            distances[i] += square(runs[i].readings[at] - middle);
    }
    int closest = 0;
    for (int i = 1; i < finite; i++)
        closest = distances[i] < distances[closest] ? i : closest;
    consensus->representative = indices[closest];
    consensus->path = runs[closest].path;
    return true;
}
