#include "data/logged_delays.h"

#include <float.h>

#include "base/numbers.h"

int logged_delay_source(const Records *records, int index) {
    const System *system = records->system;
    const Delay *delay = &system->delays.items[index];
    const int symbol = delay->control != NOT_DELAYED ? system->first_control + delay->control
                                                     : system->first_setting + delay->input;
    for (int i = 0; i < records->forcing_count; i++)
        if (records->forcing_symbols[i] == symbol)
            return i;
    return -1;
}

/* With a knot only where it changes, or for a ramp begins to. */
static Signal column_signal(Arena *arena, const Records *records, int column, Span run) {
    const Hold hold = records->holds ? records->holds[column] : HOLD_ZERO;
    LIST(double) times = {0}, values = {0};
    for (int row = run.first; row < run.end; row++) {
        const double value = records_forcing(records, row)[column];
        const bool leaves =
            hold == HOLD_LINEAR && row + 1 < run.end && records_forcing(records, row + 1)[column] != value;
        if (row == run.first || value != values.items[values.count - 1] || leaves) {
            *PUSH(arena, times) = records->time[row];
            *PUSH(arena, values) = value;
        }
    }
    return (Signal){values.items, values.count, times.items, .hold = hold};
}

static void read_signals(Arena *arena, const Records *records, const double *settings, Span run,
                         Signal *signals) {
    const LoggedDelays *delays = records->delays;
    for (int i = 0; i < delays->count; i++) {
        int twin = 0;
        while (delays->sources[twin] != delays->sources[i])
            twin++;
        signals[i] = delays->sources[i] < 0 ? (Signal){&settings[records->system->delays.items[i].input], 1,
                                                       &records->time[run.first], .hold = HOLD_ZERO}
                     : twin < i             ? signals[twin]
                                            : column_signal(arena, records, delays->sources[i], run);
    }
}

/* A billionth of the mean interval, or the rounding of a large clock. */
static double resolution(const Records *records) {
    double span = 0, largest = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        const double start = records->time[run->first], end = records->time[run->end - 1];
        span += end - start;
        largest = greater(greater(fabs(start), fabs(end)), largest);
    }
    return 1e-9 * span / records->rows + 8 * DBL_EPSILON * largest;
}

bool logged_delays_read(Arena *arena, Records *records, const double *settings, Error *error) {
    const Delays *own = &records->system->delays;
    if (own->count == 0)
        return true;
    LoggedDelays *delays = NEW(arena, LoggedDelays, 1);
    *delays = (LoggedDelays){own->count,
                             records->forcing_count - own->count,
                             RESERVE(arena, int, own->count),
                             RESERVE(arena, Signal, (size_t)records->run_count * own->count),
                             RESERVE(arena, double, own->count),
                             resolution(records)};
    records->delays = delays;
    delays_evaluate(own, settings, delays->times);
    if (!delays_check_times(own, delays->times, records->system->spec.discrete, error))
        return error_in_field(error, "system");
    for (int i = 0; i < own->count; i++)
        delays->sources[i] = logged_delay_source(records, i);
    for (int run = 0; run < records->run_count; run++) {
        read_signals(arena, records, settings, records->runs[run],
                     delays->signals + (size_t)run * own->count);
        for (int row = records->runs[run].first; row < records->runs[run].end; row++) {
            records->origins[row] = run;
            for (int i = 0; i < own->count; i++)
                records->forcing[(size_t)row * records->forcing_count + delays->first_forcing + i] =
                    logged_delay_line(records, i, row, records->time[row]).value;
        }
    }
    return true;
}

static Signal signal_of(const Records *records, int delay, int row) {
    return records->delays->signals[(size_t)records->origins[row] * records->delays->count + delay];
}

Line logged_delay_line(const Records *records, int delay, int row, double time) {
    const LoggedDelays *delays = records->delays;
    return signal_line(signal_of(records, delay, row), time - delays->times[delay], 2 * delays->near);
}

double logged_delay_before(const Records *records, int delay, int row, double time) {
    const LoggedDelays *delays = records->delays;
    return signal_value(signal_of(records, delay, row), time - delays->times[delay] - delays->near);
}

double logged_delays_next_edge(const Records *records, int row, double time, double end) {
    const LoggedDelays *delays = records->delays;
    for (int i = 0; delays && i < delays->count; i++) {
        const Signal signal = signal_of(records, i, row);
        const int passed = signal_knot_before(signal, time - delays->times[i] + delays->near);
        const int next = (signal.hold == HOLD_ZERO ? max_int(passed, 0) : passed) + 1;
        const double edge = next < signal.count ? signal.times[next] + delays->times[i] : INFINITY;
        if (edge > time && edge < end - delays->near)
            end = edge;
    }
    return end;
}
