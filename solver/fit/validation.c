#include "fit/validation.h"

#include "base/numbers.h"
#include "fit/schedule.h"

enum {
    LEAST_HELD_ROWS = 30,
    BLOCK_ROWS = 500, /* at most: long records give up several blocks, from all over */
    SCORED_ROWS = 10000,
    FIRST_START_ITERATIONS = 10,
    START_ITERATIONS = 2,
};

/* Whether a piece is among an evenly spread share of all of them. */
static bool is_chosen(int piece, double share) {
    return floor((piece + 1) * share + 0.25) > floor(piece * share + 0.25);
}

Split validation_split(Arena *arena, const Records *records, double share) {
    bool *held = NEW(arena, bool, records->rows), *kept = NEW(arena, bool, records->rows);
    const int measured = windows_measured_rows(records);
    if (share * measured >= LEAST_HELD_ROWS) {
        const int block = (int)lesser(BLOCK_ROWS, ceil(share * measured));
        const Windows pieces =
            windows_cut(arena, records, share * records->run_count >= 1 ? measured : block);
        for (int i = 0; i < pieces.count; i++)
            for (int row = pieces.items[i].first; row < pieces.items[i].end; row++)
                held[row] = is_chosen(i, share);
    }
    int count = 0;
    for (int row = 0; row < records->rows; row++)
        count += held[row] && records_measured_count(records, row, false) > 0;
    /* Trajectories of very unequal length can leave either side with next to nothing. */
    const bool fair = 2 * count >= LEAST_HELD_ROWS && 3 * (long)count <= 2 * (long)measured;
    for (int row = 0; row < records->rows; row++) {
        held[row] &= fair;
        kept[row] = !held[row];
    }
    return (Split){records_select(arena, records, kept), records_select(arena, records, held)};
}

Validation *validation_create(Arena *arena, const Records *held, const Model *model) {
    Validation *validation = NEW(arena, Validation, 1);
    validation->flow = flow_create(arena, held, model, (Learned){0});
    validation->estimate = estimate_create(arena, validation->flow, NULL);
    return validation;
}

double validation_score(Arena *arena, Validation *validation, const Estimate *trained,
                        const Monitor *monitor) {
    Estimate *estimate = &validation->estimate;
    const bool familiar = estimate->window == trained->window && isfinite(estimate->level);
    estimate->window = trained->window;
    estimate->substeps = trained->substeps;
    schedule_fit_starts(arena, validation->flow, SCORED_ROWS,
                        familiar ? START_ITERATIONS : FIRST_START_ITERATIONS, monitor, estimate);
    return estimate->level;
}
