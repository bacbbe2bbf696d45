#include "fit/common_start.h"

#include "base/numbers.h"

enum { MIN_RUNS = 5 };           /* with fewer, the test below would pass almost any starts */
static const double Z_LIMIT = 4; /* standard deviations: a true common start is hardly ever rejected */

/* Tests the mean and variance of the marked windows' first measurements against initial value plus noise. */
static bool agree(const Records *records, Windows windows, const bool *marks, int channel, double noise) {
    const Channel *of = &records->channels[channel];
    double sum = 0, squares = 0, count = 0;
    for (int i = 0; i < windows.count; i++) {
        const double measured = records_measured(records, windows.items[i].first)[channel];
        if (!marks[i] || isnan(measured))
            continue;
        const double deviation =
            (measured - records->system->spec.states[of->state].initial) / (noise * of->spread);
        sum += deviation;
        squares += square(deviation);
        count++;
    }
    return count >= MIN_RUNS && fabs(sum) <= Z_LIMIT * sqrt(count) &&
           squares <= count + Z_LIMIT * sqrt(2 * count);
}

void common_start_find(const Records *records, Windows windows, const double *noise, bool *marks) {
    double earliest = INFINITY; /* a trajectory that begins later is the rest of one that was cut */
    for (int i = 0; i < records->run_count; i++)
        earliest = lesser(earliest, records->time[records->runs[i].first]);
    for (int i = 0; i < windows.count; i++)
        marks[i] = records->time[windows.items[i].first] == earliest;
    bool common = records->hidden_count == 0;
    for (int i = 0; common && i < records->channel_count; i++)
        common = records->channels[i].state == NOT_A_STATE || agree(records, windows, marks, i, noise[i]);
    for (int i = 0; i < windows.count; i++)
        marks[i] &= common;
}
