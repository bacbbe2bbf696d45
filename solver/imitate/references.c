#include "imitate/references.h"

#include "base/capacity.h"
#include "fit/estimate.h"

/* An invented state's swing: of its unit, well within its range, or else of its logarithm. */
static const double SWING = 0.25, LOGARITHMIC_SWING = 1;

static void fill_gaps(double *row, int nodes, double fallback) {
    int known = -1;
    for (int k = 0; k < nodes; k++) {
        if (isnan(row[k]))
            continue;
        for (int gap = known + 1; gap < k; gap++)
            row[gap] = known < 0 ? row[k] : row[known] + (row[k] - row[known]) * (gap - known) / (k - known);
        known = k;
    }
    row_fill(row + known + 1, nodes - known - 1, known < 0 ? fallback : row[known]);
}

void references_join(const Demonstrations *demonstrations) {
    const System *system = demonstrations->records->system;
    for (int j = 0; j < demonstrations->count; j++) {
        const Demonstration *item = &demonstrations->items[j];
        const int steps = item->scenario.steps;
        for (int i = 0; i < system->first_setting; i++) {
            double *row = item->reference[i];
            row_copy(row, item->shown[i], steps + 1);
            if (i < system->first_control) {
                row[0] = item->scenario.initial[i];
                row[steps] = given_or(row[steps], item->scenario.final[i]);
            }
            fill_gaps(row, steps + 1, estimate_default_state(system_variable(system, i)));
            for (int k = 0; demonstrations->noisy && k <= steps; k++)
                row[k] = clamp(row[k], item->scenario.min[i], item->scenario.max[i]);
        }
    }
}

/* A state's motion is the integral of a mix of the controls and the state before it. */
typedef struct {
    int state;
    double knee; /* or NAN */
    double gains[MAX_STATES + MAX_CONTROLS], drift;
    double swing;
    bool total; /* then the swing is that of the whole integral, and not of what a ramp leaves */
} Motion;

static double motion_rate(const Motion *motion, const Demonstration *item, int step) {
    double rate = motion->drift;
    for (int i = 0; i < item->scenario.system->first_setting; i++)
        rate += motion->gains[i] * item->reference[i][step];
    return rate;
}

/* Returns its swing for a factor of 1. A ramp keeps the state's target, and bounds reflect it. */
static double add_motion(const Motion *motion, const Demonstration *item, double factor) {
    const Scenario *scenario = &item->scenario;
    const int state = motion->state, steps = scenario->steps;
    double end = 0, integral = 0, largest = 0, *row = item->reference[state];
    for (int k = 0; k < steps && !isnan(scenario->final[state]); k++)
        end += motion_rate(motion, item, k);
    for (int k = 1; k <= steps; k++) {
        integral += motion_rate(motion, item, k - 1);
        const double bent = (integral - end * k / steps) / steps;
        const double value = isnan(motion->knee) ? row[k] + factor * bent : row[k] * exp(factor * bent);
        largest = greater(largest, fabs(motion->total ? integral / steps : bent));
        row[k] = 2 * clamp(value, scenario->min[state], scenario->max[state]) - value;
    }
    return largest;
}

/* A state that starts on a bound is often a total, such as the fuel used: it grows with the controls until it
 * meets its other bound. Half of those are drawn so. */
static Motion draw_motion(const Demonstrations *demonstrations, int state, double knee, Random *random) {
    const Demonstration *first = demonstrations->items;
    const System *system = first->scenario.system;
    const double low = first->scenario.min[state], room = first->scenario.max[state] - low;
    const bool total =
        isfinite(room) && first->reference[state][0] - low < 0.01 * room && random_index(random, 2);
    Motion motion = {state, knee, .drift = total ? 0 : random_normal(random) / 2,
                     .swing = total         ? given_or(first->scenario.final[state] - low, room)
                              : isnan(knee) ? SWING * demonstrations->units[state]
                                            : LOGARITHMIC_SWING,
                     .total = total};
    for (int i = 0; i < system->first_setting; i++) {
        const double gain = random_normal(random) / demonstrations->units[i];
        const bool is_control = i >= system->first_control;
        motion.gains[i] = total ? is_control * fabs(gain) : (is_control || i == state - 1) * gain;
        motion.drift -= total ? 0 : motion.gains[i] * first->reference[i][0];
    }
    return motion;
}

void references_invent(const Demonstrations *demonstrations, const double *knees, Random *random) {
    for (int i = 0; i < demonstrations->records->system->first_control; i++) {
        const Motion motion = draw_motion(demonstrations, i, given_at(knees, i, NAN), random);
        double largest = 0;
        for (int j = 0; j < demonstrations->count; j++)
            largest = greater(largest, add_motion(&motion, &demonstrations->items[j], 0));
        for (int j = 0; largest > 0 && j < demonstrations->count; j++)
            if (!demonstration_shows_path(&demonstrations->items[j], i))
                add_motion(&motion, &demonstrations->items[j], motion.swing / largest);
    }
}

void references_resample(const Demonstrations *demonstrations, const Demonstrations *source) {
    references_join(demonstrations);
    for (int j = 0; j < demonstrations->count; j++) {
        const Demonstration *to = &demonstrations->items[j], *from = &source->items[j];
        const int steps = to->scenario.steps, source_steps = from->scenario.steps;
        for (int i = 0; i < to->scenario.system->first_control; i++)
            for (int k = 1; k <= steps; k++) {
                const double place = (double)k * source_steps / steps;
                const int node = min_int((int)place, source_steps - 1);
                const double *row = from->reference[i] + node;
                to->reference[i][k] = given_or(to->shown[i][k], row[0] + (place - node) * (row[1] - row[0]));
            }
    }
}

Records references_as_records(Arena *arena, const Demonstrations *demonstrations) {
    Records records = *demonstrations->records;
    const System *system = records.system;
    const int n = records.channel_count = system->spec.state_count;
    records.hidden_count = 0;
    records.channels = NEW(arena, Channel, n);
    records.measured = RESERVE(arena, double, (size_t)records.rows *n);
    for (int i = 0; i < n; i++) {
        records.channels[i] = (Channel){system->spec.states[i].name, system->states[i], i, .spread = 1};
        for (int run = 0; run < records.run_count; run++)
            for (int row = records.runs[run].first; row < records.runs[run].end; row++)
                records.measured[(size_t)row * n + i] =
                    demonstrations->items[run].reference[i][row - records.runs[run].first];
    }
    records_measure_spreads(&records);
    return records;
}
