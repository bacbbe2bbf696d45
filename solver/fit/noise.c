/* A noisy measurement ends one step and starts the next, so it spoils them in opposite directions: two in
 * three such errors differ in sign from the one before. A model's own errors rarely do, and never more than
 * half the time. Counting, unlike a correlation, is not swayed by the few places where the model is poor. */
#include "fit/noise.h"

#include "base/numbers.h"

enum { TESTED_STEPS = 2000, BURST = 20 };
static const double FLIPS = 0.58;
/* Filtered noise does not flip. It shows as errors that are mostly more than this fraction of the step's
 * change.
 */
static const double LARGE = 0.15;
/* Shares of a channel's spread: errors too small to count at all, and too small to count as large. */
static const double NEGLIGIBLE = 1e-6, SMALL = 1e-3;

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
    const EstimateRun trial = estimate_run(arena, flow, estimate, steps, estimate->substeps, monitor);
    ErrorCounts *per_channel = NEW(arena, ErrorCounts, flow->records->channel_count);
    if (trial.finite)
        count_errors(trial.rollout, per_channel);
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
        double values[2] = {NAN, NAN};
        for (int row = 0; row < records->rows; row++) {
            const double value = records_measured(records, row)[i],
                         second = value - 2 * values[1] + values[0];
            if (isnan(value))
                continue;
            counts.count++;
            counts.flips += second * counts.previous < 0;
            counts.previous = second;
            values[0] = values[1];
            values[1] = value;
        }
        if (counts.flips > FLIPS * counts.count)
            return true;
    }
    return false;
}
