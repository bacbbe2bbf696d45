#include "data/spikes.h"

#include <stdlib.h>

#include "data/moments.h"

/* A spike is this many times the usual change from row to row, taken as the upper quartile. In white noise
 * that is 7 standard deviations beyond both neighbours, which chance gives once in 1e10 rows. */
static const double HEIGHT = 4.5;
/* And this many times the difference of its neighbours, so that a quick decay is none. */
static const double RETURN = 3;
/* A real peak that the rows barely resolve has a flank: a change towards it that is so many times the usual,
 * and such a share of its own. A larger one is another spike's. */
static const double STEEP = 3, LEAST_FLANK = 0.01, MOST_FLANK = 0.5;
/* Of a burst's height. One that begins or ends lower than this builds up or dies away, as a real transient
 * does. */
static const double LEAST_END = 0.25;
/* Of the series' width. Less does no harm, and exact data has such flaws from rounding and integration. */
static const double LEAST_HEIGHT = 0.01;
/* Widths of the other values. Beyond that, one is a spike even with no neighbours to return to. */
static const double FAR_OUTSIDE = 3;
static const double ABSURD = 1000; /* likewise, even among a few values; a round choice */
/* Round choices, in rows. */
enum {
    LONGEST_BURST = 12,
    FEWEST_CHANGES = 8, /* to tell the usual one from */
    WIDE = 12,          /* on each side of a value, for the usual change there; */
    NARROW = 3,         /* and for the change right beside it */
    SAMPLE = 2000,      /* of a long series, for its quantiles */
};
enum { PASSES = 4 }; /* each takes the outermost off a cluster */

static double value_at(RowSeries series, int row) {
    return series.values[(size_t)row * series.stride];
}

static double quantile(double *values, int count, double fraction) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return count > 0 ? values[(int)(fraction * (count - 1) + 0.5)] : 0;
}

/* The values of one trajectory that are not yet known for spikes. */
typedef struct {
    int *rows, count;
    double *values;
    double wraps;
} Remainder;

typedef struct {
    const Records *records;
    RowSeries series;
    Remainder left;
    double *heights;
    double usual, factor; /* the change from row to row, and how many times that a spike is */
} SpikeSearch;

static void gather(SpikeSearch *search, Span run) {
    Remainder *left = &search->left;
    left->count = 0;
    for (int row = run.first; row < run.end; row++)
        if (!isnan(value_at(search->series, row)) && search->heights[row] == 0) {
            left->rows[left->count] = row;
            left->values[left->count++] = value_at(search->series, row);
        }
}

static double difference(const Remainder *left, int from, int to) {
    return unwrapped(left->values[to] - left->values[from], left->wraps);
}

/* Sets `usual` and `factor`. A sensor's resolution bounds the first from below: a steady reading that
 * flickers by one count has no spikes. False if there are too few values to tell. */
static bool measure_changes(SpikeSearch *search) {
    const Records *records = search->records;
    const int stride = 1 + records->rows / SAMPLE;
    double sample[SAMPLE], resolution = INFINITY;
    int count = 0, sampled = 0, moves = 0;
    for (int run = 0; run < records->run_count; run++) {
        gather(search, records->runs[run]);
        for (int k = 1; k < search->left.count; k++) {
            const double change = fabs(difference(&search->left, k - 1, k));
            if (count++ % stride == 0)
                sample[sampled++] = change;
            moves += change > 0;
            resolution = change > 0 ? lesser(change, resolution) : resolution;
        }
    }
    search->usual = greater(quantile(sample, sampled, 0.75), moves > 0 ? resolution : 0);
    search->factor = HEIGHT * (1 + 10.0 / max_int(1, count)); /* the quartile of a few is uncertain */
    return count >= FEWEST_CHANGES;
}

/* The median change among some values, going one way from a place. */
static double change_beside(const Remainder *left, int place, int way, int most) {
    double changes[WIDE];
    int count = 0;
    for (int k = place; count < most && k + way >= 0 && k + way < left->count; k += way)
        changes[count++] = fabs(difference(left, k, k + way));
    return quantile(changes, count, 0.5);
}

/* A series may be rough for long on either side, or briefly on both. */
static double least_height(const SpikeSearch *search, int before, int after) {
    const Remainder *left = &search->left;
    const double wide = greater(change_beside(left, before, -1, WIDE), change_beside(left, after, 1, WIDE));
    const double narrow =
        lesser(change_beside(left, before, -1, NARROW), change_beside(left, after, 1, NARROW));
    return greater(search->factor * greater(search->usual, greater(wide, narrow)), search->series.least);
}

static double height_between(const Remainder *left, int before, int after, int place) {
    const double rise = difference(left, before, after), offset = difference(left, before, place);
    return fabs(offset - clamp(offset, lesser(0, rise), greater(0, rise)));
}

/* Whether the series is already on its way to a peak in the change from `outer` to `inner`. */
static bool is_flank(const SpikeSearch *search, int outer, int inner, int peak) {
    const Remainder *left = &search->left;
    if (outer < 0 || outer >= left->count)
        return false;
    const double change = difference(left, outer, inner), share = change / difference(left, inner, peak);
    return share > LEAST_FLANK && share < MOST_FLANK &&
           fabs(change) > STEEP * greater(search->usual, change_beside(left, outer, outer - inner, WIDE));
}

/* Whether the series falls from a burst in three changes of one direction, and not in one leap. */
static bool dies_away(const SpikeSearch *search, int before, int after) {
    const Remainder *left = &search->left;
    if (after - before < 3 || after + 1 == left->count)
        return false;
    const double exit = difference(left, after - 1, after), next = difference(left, after, after + 1);
    return exit * difference(left, after - 2, after - 1) > 0 && next / exit > LEAST_END;
}

static bool is_burst(const SpikeSearch *search, int before, int after) {
    const Remainder *left = &search->left;
    double lowest = INFINITY, highest = 0;
    for (int k = before + 1; k < after; k++) {
        lowest = lesser(lowest, height_between(left, before, after, k));
        highest = greater(highest, height_between(left, before, after, k));
    }
    const double ends = lesser(height_between(left, before, after, before + 1),
                               height_between(left, before, after, after - 1));
    return lowest > RETURN * fabs(difference(left, before, after)) && ends > LEAST_END * highest &&
           lowest > least_height(search, before, after) && !dies_away(search, before, after) &&
           !is_flank(search, before - 1, before, before + 1) &&
           !is_flank(search, after + 1, after, after - 1);
}

/* The place after a burst that follows `before`, or 0. A sensor that is stuck at one value may be so for
 * longer, if the series is otherwise never still. */
static int burst_end(const SpikeSearch *search, int before) {
    const Remainder *left = &search->left;
    const double least = greater(search->factor * search->usual, search->series.least);
    int after = before + 1;
    while (after + 1 < left->count && after - before <= LONGEST_BURST &&
           fabs(difference(left, before, after)) > least)
        if (is_burst(search, before, ++after))
            return after;
    if (after - before <= LONGEST_BURST || change_beside(left, before, -1, WIDE) == 0)
        return 0;
    for (after = before + 1; after < left->count && left->values[after] == left->values[before + 1];)
        after++;
    return after < left->count && 3 * (after - before) < left->count && is_burst(search, before, after)
               ? after
               : 0;
}

static int mark_bursts(SpikeSearch *search, Span run) {
    const Remainder *left = &search->left;
    int marked = 0;
    gather(search, run);
    for (int before = 0; before + 2 < left->count;) {
        const int after = burst_end(search, before);
        for (int k = before + 1; k < after; k++, marked++)
            search->heights[left->rows[k]] = height_between(left, before, after, k);
        before = after > 0 ? after : before + 1;
    }
    return marked;
}

/* How many equal values lie at an end of the remainder, if the series leaps from them to the rest. A decay
 * that is too quick for the rows goes on in the next change, and is no leap. */
static int leap_at_end(const SpikeSearch *search, int way) {
    const Remainder *left = &search->left;
    const int end = way > 0 ? 0 : left->count - 1;
    int length = 1;
    while (3 * length < left->count && left->values[end + way * length] == left->values[end])
        length++;
    if (length + NARROW >= left->count)
        return 0;
    const int next = end + way * length;
    const double leap = difference(left, end, next), then = difference(left, next, next + way);
    const double usual = greater(search->usual, change_beside(left, next + way, way, NARROW));
    const bool decays = leap * then > 0 && fabs(then) > search->factor * usual;
    return !decays && fabs(leap) > greater(search->factor * usual, search->series.least) ? length : 0;
}

/* Marks the leaps at one end of the trajectories, with their heights negated. Those that most trajectories
 * have are the system's own. */
static void suspect_ends(SpikeSearch *search, int way) {
    const Records *records = search->records;
    const Remainder *left = &search->left;
    int leaps = 0;
    for (int run = 0; run < records->run_count; run++) {
        gather(search, records->runs[run]);
        leaps += leap_at_end(search, way) > 0;
    }
    for (int run = 0; leaps > 0 && (leaps == 1 || 2 * leaps < records->run_count) && run < records->run_count;
         run++) {
        gather(search, records->runs[run]);
        const int length = leap_at_end(search, way), end = way > 0 ? 0 : left->count - 1;
        for (int k = 0; k < length; k++)
            search->heights[left->rows[end + way * k]] = -fabs(difference(left, end, end + way * length));
    }
}

/* How far a value lies outside the others, if that is far; else 0. */
static double far_outside(Moments others, double value) {
    const double outside = fabs(value - clamp(value, others.min, others.max));
    return others.max > others.min && outside > FAR_OUTSIDE * (others.max - others.min) ? outside : 0;
}

/* Of the values that are not marked, apart from one. */
static Moments unmarked(const SpikeSearch *search, double except) {
    Moments moments = {0};
    for (int row = 0; row < search->records->rows; row++)
        if (search->heights[row] == 0 && value_at(search->series, row) != except)
            moments_add(&moments, value_at(search->series, row));
    return moments;
}

static double largest_change(SpikeSearch *search) {
    double largest = 0;
    for (int run = 0; run < search->records->run_count; run++) {
        gather(search, search->records->runs[run]);
        for (int k = 1; k < search->left.count; k++)
            largest = greater(fabs(difference(&search->left, k - 1, k)), largest);
    }
    return largest;
}

static void confirm_ends(SpikeSearch *search, SpikeEnds ends) {
    const Moments others = unmarked(search, NAN);
    const double least = ends == ENDS_THAT_LEAP ? RETURN * largest_change(search) : INFINITY;
    for (int row = 0; row < search->records->rows; row++) {
        const double leap = -search->heights[row];
        if (leap > 0)
            search->heights[row] = leap > least ? leap : far_outside(others, value_at(search->series, row));
    }
}

void spikes_keep_far(const Records *records, RowSeries series, double *heights) {
    const Moments others = unmarked(&(SpikeSearch){records, series, .heights = heights}, NAN);
    for (int row = 0; row < records->rows; row++)
        heights[row] = heights[row] > 0 ? far_outside(others, value_at(series, row)) : 0;
}

static bool is_all_nines(double value) {
    static const double CODES[] = {99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999};
    for (int i = 0; i < COUNT_OF(CODES); i++)
        if (fabs(value) == CODES[i])
            return true;
    return false;
}

/* A value far outside all else is a logger's code for a missing one if it recurs exactly, however many stand
 * together; or if it is all nines, or absurd. But trajectories may well all begin with the same. */
static void mark_code(const SpikeSearch *search, double code) {
    const Records *records = search->records;
    int count = 0, starts = 0;
    for (int row = 0; row < records->rows; row++)
        count += value_at(search->series, row) == code;
    for (int run = 0; run < records->run_count; run++)
        starts += value_at(search->series, records->runs[run].first) == code;
    if (count == starts && !is_all_nines(code))
        return;
    const Moments others = unmarked(search, code);
    const double height = count < others.count ? far_outside(others, code) : 0;
    if (count < 2 && !is_all_nines(code) && !(height > ABSURD * (others.max - others.min)))
        return;
    for (int row = 0; row < records->rows; row++)
        if (value_at(search->series, row) == code)
            search->heights[row] = height;
}

double *spikes_find(Arena *arena, const Records *records, RowSeries series, SpikeEnds ends) {
    const ArenaMark start = arena_mark(arena);
    SpikeSearch search = {records, series, .heights = NEW(arena, double, records->rows)};
    const ArenaMark mark = arena_mark(arena);
    search.left = (Remainder){RESERVE(arena, int, records->rows), 0, RESERVE(arena, double, records->rows),
                              series.wraps};
    if (ends != ENDS_NEVER) {
        const Moments all = unmarked(&search, NAN);
        mark_code(&search, all.min);
        mark_code(&search, all.max);
    }
    const bool enough = measure_changes(&search);
    for (int pass = 0, marked = enough; marked > 0 && pass < PASSES; pass++) {
        marked = 0;
        for (int run = 0; run < records->run_count; run++)
            marked += mark_bursts(&search, records->runs[run]);
    }
    if (enough && ends != ENDS_NEVER) {
        suspect_ends(&search, 1);
        suspect_ends(&search, -1);
        confirm_ends(&search, ends);
    }
    int row = 0;
    while (row < records->rows && search.heights[row] == 0)
        row++;
    arena_rewind(arena, row < records->rows ? mark : start);
    return row < records->rows ? search.heights : NULL;
}

/* The width leaves out a tenth of the values at each end, and so the spikes themselves. */
static RowSeries with_least(Arena *arena, RowSeries series, int rows) {
    const ArenaMark mark = arena_mark(arena);
    double *sample = RESERVE(arena, double, SAMPLE);
    int count = 0;
    for (int row = 0, seen = 0; row < rows; row++)
        if (!isnan(value_at(series, row)) && seen++ % (1 + rows / SAMPLE) == 0)
            sample[count++] = value_at(series, row);
    const double low = quantile(sample, count, 0.1);
    series.least = count > 0 ? LEAST_HEIGHT * (sample[count - 1 - count / 10] - low) : 0;
    arena_rewind(arena, mark);
    return series;
}

RowSeries spikes_channel(Arena *arena, const Records *records, int channel) {
    const RowSeries series = {records->measured + channel, records->channel_count,
                              .wraps = records->channels[channel].wraps};
    return with_least(arena, series, records->rows);
}

RowSeries spikes_forcing(Arena *arena, const Records *records, int index) {
    return with_least(arena, (RowSeries){records->forcing + index, .stride = records->forcing_count},
                      records->rows);
}
