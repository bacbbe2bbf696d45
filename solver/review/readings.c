#include "review/readings.h"

void readings_at_rows(const Flow *flow, const double *parameters, Span rows, const double *states,
                      double *readings) {
    const Records *records = flow->records;
    const int total = rows.end - rows.first;
    flow_set_parameters(flow, parameters);
    for (int first = 0; first < total; first += TILE) {
        const int count = min_int(TILE, total - first), lanes = round_up(count, LANE_BLOCK);
        for (int k = 0; k < lanes; k++) {
            const int at = first + min_int(k, count - 1), row = rows.first + at;
            flow_load(flow, k, (WindowPoint){records->time[row], .row = row},
                      states + (size_t)at * flow->states);
        }
        flow_sense(flow, lanes, false);
        for (int k = 0; k < count; k++)
            for (int i = 0; i < records->channel_count; i++)
                readings[(size_t)(first + k) * records->channel_count + i] = flow->readings[i][k];
    }
}

double *readings_for(Arena *arena, const Records *records, const Flow *flow, const double *parameters,
                     const double *path) {
    const Records *own = flow->records;
    const size_t width = (size_t)records->channel_count;
    double *readings = RESERVE(arena, double, (width * records->rows));
    for (int row = 0; row < records->rows; row++)
        row_fill(readings + row * width, records->channel_count, NAN);
    const ArenaMark mark = arena_mark(arena);
    double *found = RESERVE(arena, double, (size_t)own->rows * own->channel_count);
    readings_at_rows(flow, parameters, (Span){0, own->rows}, path, found);
    const int *rows = records_rows_by_number(arena, records);
    for (int i = 0; i < own->channel_count; i++) {
        const int channel = names_find(NAMES(records->channels, width), own->channels[i].name);
        for (int row = 0; channel >= 0 && row < own->rows; row++)
            readings[rows[own->numbers[row]] * width + channel] = found[(size_t)row * own->channel_count + i];
    }
    arena_rewind(arena, mark);
    return readings;
}
