#include "api/signal.h"

#include <math.h>

#include "base/capacity.h"
#include "common/json_write.h"

static bool read_values(Reading in, void *value) {
    static const Field SERIES = {"a series", read_number, .item_size = sizeof(double),
                                 .max_items = MAX_STEPS + 1};
    Signal *signal = value;
    signal->values = read_items(in, &SERIES, &signal->count);
    return signal->values &&
           (signal->count > 0 || error_set(in.error, ERROR_INVALID, "the array is empty; give it a value"));
}

static bool read_ordered_times(Reading in, bool may_repeat, void *value) {
    if (!read_values(in, value))
        return false;
    const Signal *times = value;
    for (int k = 1; k < times->count; k++) {
        const bool repeats = may_repeat && k > 1 && times->values[k] == times->values[k - 1] &&
                             times->values[k] > times->values[k - 2];
        if (!(times->values[k] > times->values[k - 1]) && !repeats) {
            error_set(in.error, ERROR_INVALID, "the times must rise, but %.16g follows %.16g",
                      times->values[k], times->values[k - 1]);
            return error_in_item(in.error, k);
        }
    }
    return isfinite(times->values[times->count - 1] - times->values[0]) ||
           error_set(in.error, ERROR_INVALID, "the times are too far apart to subtract");
}

bool read_rising_times(Reading in, void *value) {
    return read_ordered_times(in, false, value);
}

bool read_node_times(Reading in, void *value) {
    return read_ordered_times(in, true, value);
}

typedef struct {
    Signal time, values;
    Hold hold;
} TimedSeries;

static bool read_timed_signal(Reading in, Signal *signal) {
    static const Field TIMED_SERIES[] = {
        {"time", read_rising_times, AT(TimedSeries, time), .required = true},
        {"values", read_values, AT(TimedSeries, values), .required = true},
        {"hold", read_choice, AT(TimedSeries, hold),
         .choices = {HOLD_NAMES, sizeof *HOLD_NAMES, HOLD_LINEAR + 1}},
    };
    TimedSeries series = {0};
    if (!read_fields(in, FIELDS(TIMED_SERIES), &series))
        return false;
    if (series.values.count != series.time.count)
        return error_invalid(in.error, "values", "there are %d values for %d times; give one for each",
                             series.values.count, series.time.count);
    *signal = series.values;
    if (signal->count > 1) { /* else it is a constant */
        signal->times = series.time.values;
        signal->hold = series.hold;
    }
    return true;
}

bool read_step_signal(Reading in, void *value) {
    if (cJSON_IsObject(in.json))
        return error_set(in.error, ERROR_INVALID,
                         "this series takes no times of its own; give a number or an array of numbers");
    *(Signal *)value = (Signal){&in.json->valuedouble, .count = 1};
    return cJSON_IsNumber(in.json) ||
           (cJSON_IsArray(in.json) ? read_values(in, value)
                                   : reading_expected(in, "a number or an array of numbers"));
}

bool read_signal(Reading in, void *value) {
    if (cJSON_IsObject(in.json))
        return read_timed_signal(in, value);
    return cJSON_IsNumber(in.json) || cJSON_IsArray(in.json)
               ? read_step_signal(in, value)
               : reading_expected(in, "a number, an array of numbers, or an object with time and values");
}

bool read_signals(Reading request, const char *field, Names names, const char *what, Signal *signals) {
    const Field by_name = {field, read_signal, .item_size = sizeof *signals};
    return read_by_name(request, &by_name, names, what, signals);
}

void write_signal(Text *out, const char *name, Signal signal) {
    if (signal.times) {
        json_begin_object(out, name);
        json_numbers(out, "time", signal.times, signal.count);
        json_numbers(out, "values", signal.values, signal.count);
        json_string(out, "hold", HOLD_NAMES[signal.hold]);
        json_end_object(out);
    } else if (signal.count > 1) {
        json_numbers(out, name, signal.values, signal.count);
    } else {
        json_number(out, name, *signal.values);
    }
}
