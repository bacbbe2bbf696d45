#include "api/review.h"

#include "bounds.h"

/* The first two are the holds' own. */
static const char *const CHOICES[] = {"zero", "linear", "auto"};
enum { AUTO = 2 };

static bool read_holds(Reading in, int choices, LogHolds *holds) {
    const Field one = {.name = "hold", .choices = {CHOICES, sizeof *CHOICES, choices}};
    static const Field EACH = {"hold", read_choice, MAP_AT(LogHolds, named, count, MAX_COLUMNS),
                               .choices = {CHOICES, sizeof *CHOICES, AUTO}};
    *holds = (LogHolds){0};
    if (!cJSON_IsObject(in.json))
        return read_choice((Reading){in.arena, in.json, &one, in.error}, &holds->others);
    holds->named = read_items((Reading){in.arena, in.json, &EACH, in.error}, &EACH, &holds->count);
    return holds->named;
}

bool read_log_holds(Reading in, void *value) {
    return read_holds(in, AUTO, value);
}

bool read_requested_holds(Reading in, void *value) {
    LogHolds *holds = NEW(in.arena, LogHolds, 1);
    if (!read_holds(in, AUTO + 1, holds))
        return false;
    *(const LogHolds **)value = (int)holds->others == AUTO ? NULL : holds;
    return true;
}

void write_log_holds(Text *out, LogHolds holds) {
    if (holds.count == 0) {
        json_string(out, "hold", HOLD_NAMES[holds.others]);
        return;
    }
    json_begin_object(out, "hold");
    for (int i = 0; i < holds.count; i++)
        json_string(out, holds.named[i].name, HOLD_NAMES[holds.named[i].hold]);
    json_end_object(out);
}

void write_outliers(Text *out, OutlierRows outliers) {
    json_begin_array(out, "outliers");
    for (int i = 0; i < outliers.count; i++)
        json_integer(out, NULL, outliers.numbers[i]);
    json_end_array(out);
}

void write_gaps(Text *out, Gaps gaps) {
    json_begin_array(out, "gaps");
    for (const Gap *gap = gaps.items; gap < gaps.items + gaps.count; gap++) {
        json_begin_object(out, NULL);
        json_integer(out, "row", gap->number);
        json_number(out, "duration", gap->duration);
        json_string(out, "kind", gap->pause ? "pause" : "sitting");
        json_bool(out, "split", !gap->joined);
        json_end_object(out);
    }
    json_end_array(out);
}

void write_review(Text *out, const LogReview *review) {
    write_outliers(out, review->outliers);
    write_gaps(out, review->gaps);
}
