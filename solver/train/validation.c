#include "train/validation.h"

#include "base/numbers.h"
#include "fit/schedule.h"

/* Round choices: more rows and iterations steady the loss, but slow every iteration of a fit. */
enum {
    MIN_HELD_ROWS = 30,
    BLOCK_ROWS = 500, /* at most, so that a long record is sampled throughout */
    SCORED_ROWS = 10000,
    FIRST_START_ITERATIONS = 10,
    START_ITERATIONS = 2, /* from the starts of the iteration before */
};

/* Whether a piece is among an evenly spread fraction of all of them. */
static bool is_chosen(int piece, double fraction) {
    return floor((piece + 1) * fraction + 0.25) > floor(piece * fraction + 0.25);
}

DataSplit validation_split(Arena *arena, const Records *records, double fraction) {
    bool *held = NEW(arena, bool, records->rows), *kept = NEW(arena, bool, records->rows);
    const int measured = windows_measured_rows(records);
    if (fraction * measured >= MIN_HELD_ROWS) {
        const int block = (int)lesser(BLOCK_ROWS, ceil(fraction * measured));
        const Windows pieces =
            windows_cut(arena, records, fraction * records->run_count >= 1 ? measured : block);
        for (int i = 0; i < pieces.count; i++)
            for (int row = pieces.items[i].first; row < pieces.items[i].end; row++)
                held[row] = is_chosen(i, fraction);
    }
    int count = 0;
    for (int row = 0; row < records->rows; row++)
        count += held[row] && records_measured_count(records, row, false) > 0;
    /* Trajectories of very unequal length can leave either side with next to nothing. */
    const bool balanced = 2 * count >= MIN_HELD_ROWS && 3 * (long)count <= 2 * (long)measured;
    for (int row = 0; row < records->rows; row++) {
        held[row] &= balanced;
        kept[row] = !held[row];
    }
    return (DataSplit){records_select(arena, records, kept), records_select(arena, records, held)};
}

typedef struct {
    const Flow *flow;
    Estimate estimate;
} Validation;

static double held_back_loss(Arena *arena, void *context, const Estimate *trained, const Monitor *monitor) {
    Validation *validation = context;
    Estimate *estimate = &validation->estimate;
    const bool warm = estimate->window == trained->window && isfinite(estimate->loss);
    estimate->window = trained->window;
    estimate->integration = trained->integration;
    schedule_fit_starts(arena, validation->flow, SCORED_ROWS,
                        warm ? START_ITERATIONS : FIRST_START_ITERATIONS, monitor, estimate);
    return estimate->loss;
}

Validator validator_create(Arena *arena, const Records *held, const Model *model) {
    const Flow *flow = flow_create(arena, held, model, (Learned){0});
    const Validation validation = {flow, estimate_create(arena, flow, NULL)};
    return (Validator){held_back_loss, COPY(arena, Validation, &validation, 1)};
}

const double *validator_path(Validator validator) {
    return ((const Validation *)validator.context)->estimate.path;
}
