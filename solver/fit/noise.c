/* A noisy measurement ends one step and starts the next, so it spoils them in opposite directions: two in
 * three such errors differ in sign from the one before. A model's own errors rarely do, and never more than
 * half the time. Counting, unlike a correlation, is not swayed by the few places where the model is poor. */
#include "fit/noise.h"

#include "base/numbers.h"

enum { MOST_STEPS = 2000, BURST = 20 };
static const double FLIPS = 0.58;
/* Filtered noise does not flip. It shows as errors that are mostly more than this share of the step's change.
 */
static const double LARGE = 0.15;
/* Shares of a channel's spread: errors too small to count at all, and too small to count as large. */
static const double NEGLIGIBLE = 1e-6, SMALL = 1e-3;

typedef struct {
    double previous;
    int count, flips, large;
} Tally;

static void count_errors(const Rollout *rollout, Tally *tallies) {
    const Records *records = rollout->flow->records;
    for (int window = 0, at = 0; window < rollout->windows.count; window++) {
        const Span span = rollout->windows.items[window];
        for (; at < rollout->structure.block_ends[window]; at++) {
            const int channel = rollout->channels[at];
            const double error = rollout->errors[at];
            const double change = records_measured(records, span.first + rollout->ages[at])[channel] -
                                  records_measured(records, span.first)[channel];
            Tally *tally = &tallies[channel];
            tally->count++;
            if (fabs(error) > NEGLIGIBLE) {
                tally->flips += error * tally->previous < 0;
                tally->large +=
                    fabs(error) > greater(LARGE * fabs(change) / records->channels[channel].spread, SMALL);
            }
            tally->previous = error;
        }
    }
}

NoiseVerdict noise_judge(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    Windows steps = windows_of_transitions(arena, flow->records);
    steps = windows_thin_in_bursts(arena, steps, MOST_STEPS / BURST, BURST);
    const Trial trial = estimate_try(arena, flow, estimate, steps, estimate->substeps, monitor);
    Tally *tallies = NEW(arena, Tally, flow->records->channel_count);
    if (trial.sound)
        count_errors(trial.rollout, tallies);
    bool certain = false, possible = steps.count == 0;
    for (const Tally *tally = tallies; tally < tallies + flow->records->channel_count; tally++) {
        certain |= tally->flips > FLIPS * tally->count;
        possible |= 2 * tally->large > tally->count;
    }
    arena_rewind(arena, mark);
    return certain ? NOISE_CERTAIN : possible ? NOISE_POSSIBLE : NOISE_NONE;
}

/* Second differences of white noise change sign three times in four, and those of a smooth path rarely. */
bool noise_is_plain(const Records *records) {
    for (int i = 0; i < records->channel_count; i++) {
        Tally tally = {0};
        double values[2] = {NAN, NAN};
        for (int row = 0; row < records->rows; row++) {
            const double value = records_measured(records, row)[i], bend = value - 2 * values[1] + values[0];
            if (isnan(value))
                continue;
            tally.count++;
            tally.flips += bend * tally.previous < 0;
            tally.previous = bend;
            values[0] = values[1];
            values[1] = value;
        }
        if (tally.flips > FLIPS * tally.count)
            return true;
    }
    return false;
}
