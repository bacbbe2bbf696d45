#include "train/committee.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { REHEARSED_ROWS = 4096, REHEARSAL_LENGTH = 256, STRETCHES = 2 /* in a rehearsal */ };

/* From a random row, as many rows as fit in its trajectory, up to `length`. */
static Span draw_stretch(const Records *records, int length, Random *random) {
    const int row = random_index(random, records->rows);
    const Span *run = records->runs;
    while (run->end <= row)
        run++;
    const int count = min_int(length, run->end - run->first), first = min_int(row, run->end - count);
    return (Span){first, first + count};
}

/* A rehearsal starts from a recorded moment and keeps its clock, but takes its drives from elsewhere. */
static void rehearse(const Records *records, Span clock, Random *random, Records *all) {
    const int length = clock.end - clock.first;
    all->runs[all->run_count++] = (Span){all->rows, all->rows + length};
    Span source = {0};
    for (int row = clock.first; row < clock.end; row++, all->rows++) {
        if (source.first == source.end)
            source = draw_stretch(records, 1 + length / STRETCHES, random);
        all->time[all->rows] = records->time[row];
        memcpy(all->drives + (size_t)all->rows * all->drive_count, records_drives(records, source.first++),
               all->drive_count * sizeof(double));
        row_fill(all->measured + (size_t)all->rows * all->channel_count, all->channel_count, 0);
    }
}

/* Writes the row that each rehearsal starts from to `origins`. */
static Records add_rehearsals(Arena *arena, const Records *records, Random *random, int *origins) {
    Records all = *records;
    const size_t rows = (size_t)records->rows, room = REHEARSED_ROWS + REHEARSAL_LENGTH;
    records_allocate(arena, &all, rows + room, records->run_count + room);
    all.rows = records->rows;
    all.run_count = records->run_count;
    memcpy(all.runs, records->runs, all.run_count * sizeof *all.runs);
    memcpy(all.time, records->time, rows * sizeof(double));
    memcpy(all.drives, records->drives, rows * all.drive_count * sizeof(double));
    memcpy(all.measured, records->measured, rows * all.channel_count * sizeof(double));
    while (all.rows < records->rows + REHEARSED_ROWS) {
        const Span clock = draw_stretch(records, REHEARSAL_LENGTH, random);
        *origins++ = clock.first;
        rehearse(records, clock, random, &all);
    }
    return all;
}

/* What a member's sensors read in the rehearsals, as shares of their spreads, and its path on all the rows.
 */
typedef struct {
    const double *readings;
    double *path;
} Opinion;

static Opinion ask(Arena *arena, const Records *all, const Records *real, const int *origins, Member member,
                   const Monitor *monitor) {
    const Flow *flow = flow_create(arena, all, member.model, (Learned){0});
    const size_t n = (size_t)flow->states;
    const Estimate estimate = estimate_create(arena, flow, NULL);
    const Windows rehearsals = {all->runs + real->run_count, all->run_count - real->run_count, false};
    memcpy(estimate.path, member.estimate->path, real->rows * n * sizeof(double));
    for (int i = 0; i < rehearsals.count; i++)
        memcpy(estimate.path + rehearsals.items[i].first * n, estimate.path + origins[i] * n,
               n * sizeof(double));
    const Trial trial = estimate_try(arena, flow, &estimate, rehearsals, member.estimate->substeps, monitor);
    if (!trial.sound)
        return (Opinion){0};
    rollout_get_path(trial.rollout, estimate.path);
    return (Opinion){trial.rollout->errors, estimate.path}; /* from measurements of zero */
}

/* The mean of the middle half: as deaf to outliers as a median, and smoother. */
static double middle_mean(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    const int trimmed = (count + 1) / 4;
    double sum = 0;
    for (int i = trimmed; i < count - trimmed; i++)
        sum += values[i];
    return sum / (count - 2 * trimmed);
}

bool committee_consult(Arena *arena, const Records *records, const Member *members, int count, Random *random,
                       const Monitor *monitor, Consensus *consensus) {
    int *origins = RESERVE(arena, int, REHEARSED_ROWS), speakers[MOST_MEMBERS] = {0}, heard = 0;
    Records *all = &consensus->records;
    *all = add_rehearsals(arena, records, random, origins);
    Opinion opinions[MOST_MEMBERS] = {0};
    for (int i = 0; i < count; i++) {
        speakers[heard] = i;
        opinions[heard] = ask(arena, all, records, origins, members[i], monitor);
        heard += opinions[heard].readings != NULL;
    }
    if (2 * heard <= count || monitor_stopped(monitor))
        return false;

    double *agreed = all->measured + (size_t)records->rows * all->channel_count,
           distances[MOST_MEMBERS] = {0};
    for (int at = 0; at < (all->rows - records->rows) * all->channel_count; at++) {
        double values[MOST_MEMBERS];
        for (int i = 0; i < heard; i++)
            values[i] = opinions[i].readings[at];
        const double middle = middle_mean(values, heard);
        agreed[at] = middle * all->channels[at % all->channel_count].spread;
        for (int i = 0; i < heard; i++)
            distances[i] += square(opinions[i].readings[at] - middle);
    }
    int closest = 0;
    for (int i = 1; i < heard; i++)
        closest = distances[i] < distances[closest] ? i : closest;
    consensus->spokesman = speakers[closest];
    consensus->path = opinions[closest].path;
    return true;
}
