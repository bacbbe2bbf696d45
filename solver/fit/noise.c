/* A noisy measurement ends one step and starts the next, so neighbouring one-step errors have a correlation
 * of -1/2, and two in three change sign. A model's own errors do so at most half the time. Counting signs,
 * unlike a correlation, is robust to the few places where the model is poor. */
#include "fit/noise.h"

#include "base/numbers.h"

enum { TESTED_STEPS = 2000, BURST = 20 }; /* enough to find the rate of sign changes to about 0.01 */
static const double FLIPS = 0.58;         /* half way between 1/2 and 2/3 */
static const double LARGE = 0.15; /* filtered noise keeps its sign, but is large beside a step's change */
/* Fractions of a channel's spread: errors too small to count at all, and too small to count as large. */
static const double NEGLIGIBLE = 1e-6, SMALL = NOISELESS;

typedef struct {
    double previous;
    int count, flips, large;
} ErrorCounts;

static void count_errors(const Rollout *rollout, ErrorCounts *per_channel) {
    const Records *records = rollout->flow->records;
    for (int window = 0, at = 0; window < rollout->windows.count; window++) {
        const Span span = rollout->windows.items[window];
        for (; at < rollout->structure.block_ends[window]; at++) {
            const int channel = rollout->channels[at];
            const double error = rollout->errors[at];
            const double change = records_measured(records, span.first + rollout->ages[at])[channel] -
                                  records_measured(records, span.first)[channel];
            ErrorCounts *counts = &per_channel[channel];
            counts->count++;
            if (fabs(error) > NEGLIGIBLE) {
                counts->flips += error * counts->previous < 0;
                counts->large +=
                    fabs(error) > greater(LARGE * fabs(change) / records->channels[channel].spread, SMALL);
            }
            counts->previous = error;
        }
    }
}

NoiseVerdict noise_test(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    Windows steps = windows_of_transitions(arena, flow->records);
    steps = windows_thin_in_bursts(arena, steps, TESTED_STEPS / BURST, BURST);
    const EstimateRun run = estimate_run(arena, flow, estimate, steps, estimate->integration, monitor);
    ErrorCounts *per_channel = NEW(arena, ErrorCounts, flow->records->channel_count);
    if (run.finite)
        count_errors(run.rollout, per_channel);
    bool certain = false, possible = steps.count == 0;
    for (const ErrorCounts *counts = per_channel; counts < per_channel + flow->records->channel_count;
         counts++) {
        certain |= counts->flips > FLIPS * counts->count;
        possible |= 2 * counts->large > counts->count;
    }
    arena_rewind(arena, mark);
    return certain ? NOISE_CERTAIN : possible ? NOISE_POSSIBLE : NOISE_NONE;
}

/* Second differences of white noise change sign three times in four, and those of a smooth path rarely. */
bool noise_is_evident(const Records *records) {
    for (int i = 0; i < records->channel_count; i++) {
        ErrorCounts counts = {0};
        double last = NAN, before = NAN;
        for (int row = 0; row < records->rows; row++) {
            const double value = records_measured(records, row)[i], second = value - 2 * last + before;
            if (isnan(value))
                continue;
            counts =
                (ErrorCounts){second, counts.count + 1, counts.flips + (second * counts.previous < 0), 0};
            before = last;
            last = value;
        }
        if (counts.flips > FLIPS * counts.count)
            return true;
    }
    return false;
}
