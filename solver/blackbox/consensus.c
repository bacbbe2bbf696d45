#include "blackbox/consensus.h"

#include <stdlib.h>

#include "base/random.h"
#include "base/rows.h"

/* Round choices: more rows pin the consensus down better, but slow the fit to it. */
enum { FEWEST_ADDED_ROWS = 4096, STRETCH = 128, PARTS = 2 /* stretches in a run */ };

/* Of their inputs, so that they reach beyond the data. On synthetic plants, that lowered the errors by 10%.
 */
static const double MOST_GAIN = 1.6;
/* The consensus's own error, over the members' interquartile range; about that of a mean of ten. */
static const double DOUBT = 0.3;

/* From a random row, as many rows as fit in its run, up to `length`. */
static Span draw_stretch(const StepLog *log, int length, Random *random) {
    const int row = random_index(random, log->rows);
    const Span *run = log->runs;
    while (run->end <= row)
        run++;
    const int count = min_int(length, run->end - run->first), first = min_int(row, run->end - count);
    return (Span){first, first + count};
}

double interquartile_mean(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    const int trimmed = (count + 1) / 4;
    double sum = 0;
    for (int i = trimmed; i < count - trimmed; i++)
        sum += values[i];
    return sum / (count - 2 * trimmed);
}

/* Writes the consensus on the rows after the real ones, and returns the member that is closest to it. */
static int agree(const StepLog *all, int real_rows, const CandidateNetwork *members, int count) {
    double distances[MOST_MEMBERS] = {0};
    for (size_t at = (size_t)real_rows * all->outputs; at < (size_t)all->rows * all->outputs; at++) {
        double values[MOST_MEMBERS];
        for (int i = 0; i < count; i++)
            values[i] = members[i].outputs[at];
        all->measured[at] = interquartile_mean(values, count);
        /* It counts as a measurement whose noise includes their disagreement. */
        const double spread = values[count - 1 - count / 4] - values[count / 4],
                     noise = members->noise[at % all->outputs];
        all->trust[at] = noise / hypot(noise, DOUBT * spread);
        for (int i = 0; i < count; i++)
            distances[i] += square(members[i].outputs[at] - all->measured[at]);
    }
    int closest = 0;
    for (int i = 1; i < count; i++)
        closest = distances[i] < distances[closest] ? i : closest;
    return closest;
}

bool consensus_find(Arena *arena, const StepLog *log, const CandidateNetwork *members, int count,
                    uint64_t seed, const Monitor *monitor, Consensus *consensus) {
    const int length = STRETCH * log->sparsity,
              runs = max_int(FEWEST_ADDED_ROWS * log->sparsity, log->rows) / (PARTS * length);
    Random random = {seed};
    Span *stretches = RESERVE(arena, Span, runs * PARTS);
    for (int i = 0; i < runs * PARTS; i++)
        stretches[i] = draw_stretch(log, length, &random);
    consensus->log = step_log_extend(arena, log, (Windows){stretches, runs * PARTS, false}, PARTS);
    const StepLog *all = &consensus->log;
    row_fill(consensus->log.trust = RESERVE(arena, double, ((size_t)all->rows * all->outputs)),
             all->rows * all->outputs, 1);
    const Windows added = {all->runs + log->run_count, runs, false};
    for (const Span *run = added.items; run < added.items + runs; run++)
        step_log_amplify(all, *run, random_uniform(&random, 1, MOST_GAIN));
    int *origins = RESERVE(arena, int, runs), finite = 0;
    for (int i = 0; i < runs; i++)
        origins[i] = random_index(&random, log->rows);
    CandidateNetwork *copies = NEW(arena, CandidateNetwork, count);
    for (const CandidateNetwork *member = members; member < members + count; member++) {
        const size_t n = (size_t)member->shape.states;
        copies[finite] = candidate_with_room(arena, member, log->rows, all);
        for (int i = 0; i < runs; i++)
            row_copy(copies[finite].path + added.items[i].first * n, member->path + origins[i] * n, n);
        finite += window_run(arena, all, added, monitor, &copies[finite]);
    }
    if (2 * finite <= count || monitor_stopped(monitor))
        return false;
    consensus->student = copies[agree(all, log->rows, copies, finite)];
    return true;
}
