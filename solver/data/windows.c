#include "data/windows.h"

#include <string.h>

#include "base/numbers.h"

static const double GOLDEN_RATIO = 1.618033988749895;

typedef LIST(Span) Spans;

static bool is_measured(const Records *records, int row) {
    return records_measured_count(records, row, false) > 0;
}

static int count_measured(const Records *records, Span span) {
    int count = 0;
    for (int row = span.first; row < span.end; row++)
        count += is_measured(records, row);
    return count;
}

Windows windows_cut(Arena *arena, const Records *records, int length) {
    Spans spans = {0};
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        const long measured = count_measured(records, *run), pieces = (measured + length - 1) / length;
        int first = run->first;
        for (int row = first, seen = 0, piece = 1; piece < pieces; row++)
            if (is_measured(records, row) && seen++ == piece * measured / pieces) {
                *PUSH(arena, spans) = (Span){first, row};
                first = row;
                piece++;
            }
        *PUSH(arena, spans) = (Span){first, run->end};
    }
    return (Windows){spans.items, spans.count, false};
}

Windows windows_of_transitions(Arena *arena, const Records *records) {
    Spans spans = {0};
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first, last = -1; row < run->end; row++) {
            if (records_measured_count(records, row, true) < records->system->spec.state_count)
                continue;
            if (last >= 0)
                *PUSH(arena, spans) = (Span){last, row + 1};
            last = row;
        }
    const bool rare = 4L * spans.count < windows_measured_rows(records);
    return (Windows){spans.items, rare ? 0 : spans.count, true};
}

Windows windows_thin_in_bursts(Arena *arena, Windows windows, int bursts, int length) {
    if (windows.count <= bursts * length)
        return windows;
    Span *kept = RESERVE(arena, Span, (bursts * length));
    for (long i = 0; i < bursts; i++) {
        const double jitter = fmod((double)i * GOLDEN_RATIO, 1); /* avoids aliasing with the runs' length */
        const long first = i * windows.count / bursts, end = (i + 1) * windows.count / bursts;
        const long chosen = first + (long)(jitter * (double)(end - first - length + 1));
        memcpy(kept + i * length, windows.items + chosen, (size_t)length * sizeof *kept);
    }
    return (Windows){kept, bursts * length, windows.anchored};
}

Windows windows_thin(Arena *arena, Windows windows, int most) {
    return windows_thin_in_bursts(arena, windows, most, 1);
}

const bool *windows_continuing(Arena *arena, const Records *records, Windows windows) {
    bool *continues = records_constant_states(records) > 0 ? NEW(arena, bool, windows.count) : NULL;
    for (int i = 0; continues && i + 1 < windows.count; i++)
        continues[i] =
            windows.items[i + 1].first < records->runs[records_run_of(records, windows.items[i].first)].end;
    return continues;
}

int windows_measured_rows(const Records *records) {
    return count_measured(records, (Span){0, records->rows});
}

int windows_longest_run(const Records *records) {
    int longest = 0;
    for (int i = 0; i < records->run_count; i++)
        longest = max_int(longest, count_measured(records, records->runs[i]));
    return longest;
}
