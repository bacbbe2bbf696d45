#include "noise/level_guess.h"

#include "data/moments.h"

static const double LEAST_GUESS = 1e-9;  /* of a variance, in squared spreads */
static const double START_DEVIATION = 3; /* of a start that is not known, over its state's spread */
/* Of the guess of process noise. With none at all, chaos would tell the parameters to more digits than there
 * are. */
static const double LEAST_PROCESS = 1e-7;

/* From the errors' mean square, and that of their changes, which leaves out what is slow. Returns the
 * geometric mean of the latter. */
static double guess_sensor_levels(const Records *records, const double *errors, Levels levels) {
    const double interval = window_grid_mean_interval(records);
    double logs = 0;
    for (int i = 0; i < records->channel_count; i++) {
        double squares = 0, changes = 0, count = 0, last = NAN;
        for (int row = 0; row < records->rows; row++) {
            const double error = errors[(size_t)row * records->channel_count + i];
            if (!isfinite(error))
                continue;
            squares += square(error);
            changes += given_or(square(error - last) / 2, square(error));
            count++;
            last = error;
        }
        const double all = count > 0 ? squares / count : 1;
        const double fast = clamp(count > 0 ? changes / count : 1, LEAST_GUESS, 1);
        levels.white[i] = fast;
        levels.coloured[i] = clamp(all - fast, fast, 1);
        levels.colour_time[i] = interval * clamp(all / fast, 1, 100);
        logs += log(fast);
    }
    return exp(logs / records->channel_count);
}

LevelGuess level_guess_create(Arena *arena, const Flow *flow, const Estimate *estimate,
                              const double *errors) {
    const Records *records = flow->records;
    const LevelGuess guess = {levels_create(arena, flow), RESERVE(arena, double, flow->states),
                              RESERVE(arena, double, flow->states)};
    const double rate =
        guess_sensor_levels(records, errors, guess.levels) / window_grid_mean_interval(records);
    const bool unpredictable = estimate->window < windows_longest_run(records);
    for (int i = 0; i < flow->states; i++)
        guess.scales[i] = moments_spread(moments_of(estimate->path + i, records->rows, flow->states));
    for (const Channel *of = records->channels; of < records->channels + records->channel_count; of++)
        if (of->state != NOT_A_STATE)
            guess.scales[of->state] = of->spread;
    for (int i = 0; i < flow->states; i++) {
        guess.levels.process[i] =
            records->system->spec.states[i].constant ? 0 : rate * square(guess.scales[i]);
        guess.least_process[i] = unpredictable ? LEAST_PROCESS * guess.levels.process[i] : 0;
        guess.scales[i] *= START_DEVIATION;
    }
    return guess;
}
