/* What a controller carries across a restart, as one array of numbers. In order: the format, the clock, the
 * dwell times, a shrinking horizon's origin, the history that still matters, the past of each delayed input,
 * and the estimator's state. */
#include "base/capacity.h"
#include "controller/applied.h"
#include "controller/stacked.h"

/* These numbers are stored. With another layout, keep reading this one. */
enum { FORMAT = 1 };
enum { SPARE_ENTRIES = 2 }; /* of the history: for a repeated step to withdraw one, and still see a change */

typedef struct {
    double format, time, began, pace, left, told, first;
    double controls, first_entry, entries;
} Heading;

static int origin_count(const Controller *controller) {
    return controller->origin ? controller->scenario.system->spec.state_count : 0;
}

static void save_history(const History *history, long first, Packer *out) {
    for (long entry = first; entry < history->count; entry++) {
        pack_number(out, history_time(history, entry));
        pack(out, history_values(history, entry), history->controls);
    }
}

void controller_save(const Controller *controller, Packer *out) {
    const StepClock *clock = &controller->clock;
    const History *history = &controller->history;
    const Delays *delays = &controller->scenario.system->delays;
    const long needed = history_entry_at(history, applied_needed_since(controller)) - SPARE_ENTRIES,
               first = needed > history->first ? needed : history->first;
    const Heading heading = {
        FORMAT,      clock->time,  clock->began,      clock->pace,   clock->left,
        clock->told, clock->first, history->controls, (double)first, (double)(history->count - first)};
    pack(out, &heading, sizeof heading / sizeof(double));
    for (int i = 0; i < history->controls; i++)
        pack_number(out, controller->dwell.known[i]);
    pack(out, controller->dwell.since, history->controls);
    pack(out, controller->origin, origin_count(controller));
    save_history(history, first, out);
    for (const Delay *delay = delays->items; delay < delays->items + delays->count; delay++)
        if (delay->control == NOT_DELAYED)
            pack_signal(out, forecast_signal(controller->arrivals.pasts, delay->input));
    double *estimator = pack_room(out, estimator_saved_count(&controller->estimator));
    if (estimator)
        estimator_save(&controller->estimator, estimator);
}

/* The parts of an array, before any is trusted. */
typedef struct {
    Heading heading;
    const double *known, *since, *origin, *entries;
    Signal pasts[MAX_DELAYS];
} Saved;

static bool is_whole(double number, double least, double most) {
    return number >= least && number <= most && number == rint(number);
}

static bool read_saved(const Controller *controller, Unpacker *in, Saved *saved) {
    const Delays *delays = &controller->scenario.system->delays;
    const int m = controller->history.controls;
    const Heading *heading = &saved->heading;
    const double *numbers = unpack(in, sizeof *heading / sizeof(double));
    if (!numbers)
        return false;
    memcpy(&saved->heading, numbers, sizeof *heading);
    if (heading->format != FORMAT || heading->controls != m || !isfinite(heading->time) ||
        !(heading->pace > 0 && heading->pace <= controller->clock.period) ||
        !is_whole(heading->first_entry, 0, 1e15) || !is_whole(heading->entries, 2, MAX_HISTORY))
        return false;
    const size_t history_size = (size_t)heading->entries * (m + 1);
    saved->known = unpack(in, m);
    saved->since = unpack(in, m);
    saved->origin = unpack(in, origin_count(controller));
    saved->entries = unpack(in, history_size);
    bool sound = true;
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control == NOT_DELAYED) {
            saved->pasts[i] = unpack_signal(in);
            sound &= saved->pasts[i].count > 0;
        }
    for (size_t i = 0; saved->entries && i < history_size; i++)
        sound &= isfinite(saved->entries[i]) != 0;
    return sound && !in->failed;
}

static void restore_history(Controller *controller, const Saved *saved) {
    History *history = &controller->history;
    const int m = history->controls;
    history->first = history->count = (long)saved->heading.first_entry;
    for (const double *entry = saved->entries;
         entry < saved->entries + (long)saved->heading.entries * (m + 1); entry += m + 1) {
        history_keep_since(controller->arena, history, -INFINITY);
        row_copy(history_add(history, entry[0]), entry + 1, m);
    }
    row_copy(controller->control, history_latest(history), m);
    for (int i = 0; i < m; i++) {
        controller->dwell.known[i] = saved->known[i] != 0;
        controller->dwell.since[i] = saved->since[i];
    }
}

bool controller_restore(Controller *controller, Unpacker in) {
    const Delays *delays = &controller->scenario.system->delays;
    Saved saved;
    if (!read_saved(controller, &in, &saved))
        return false;
    const Heading *heading = &saved.heading;
    controller->clock = (StepClock){
        controller->clock.period, heading->time,      heading->began, heading->pace, heading->left,
        heading->told != 0,       heading->first != 0};
    restore_history(controller, &saved);
    stacked_start_series(controller, heading->began);
    if (controller->origin)
        row_copy(controller->origin, saved.origin, origin_count(controller));
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control == NOT_DELAYED)
            forecast_set(controller->arrivals.pasts, delays->items[i].input, saved.pasts[i], NAN);
    /* The controls are worth keeping even if another version's estimate is not. */
    if (!estimator_restore(&controller->estimator, in.numbers, (int)in.count))
        estimator_reset(&controller->estimator, heading->time);
    return true;
}
