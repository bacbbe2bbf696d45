#include "api/logged_series.h"

#include "common/json_write.h"

static void write_column(Text *out, const char *name, const double *values, int stride, Span rows) {
    json_begin_array(out, name);
    for (int row = rows.first; row < rows.end; row++)
        json_number(out, NULL, values[(size_t)row * stride]);
    json_end_array(out);
}

void write_channels(Text *out, const char *name, const Records *records, const double *values, Span rows) {
    json_begin_object(out, name);
    for (int i = 0; i < records->channel_count; i++)
        write_column(out, records->channels[i].name, values + i, records->channel_count, rows);
    json_end_object(out);
}

void write_logged_data(Text *out, const Records *logged, const Records *compared, Span rows) {
    json_begin_object(out, "data");
    write_channels(out, "measured", logged, logged->measured, rows);
    json_begin_object(out, "controls");
    for (int i = 0; i < logged->forcing_count - logged->system->delays.count; i++)
        write_column(out, records_forcing_name(logged, i), logged->forcing + i, logged->forcing_count, rows);
    json_end_object(out);
    json_begin_object(out, "outliers");
    for (int i = 0; i < logged->channel_count; i++) {
        json_begin_array(out, logged->channels[i].name);
        for (int row = rows.first; row < rows.end; row++)
            if (isnan(records_measured(compared, row)[i]) && !isnan(records_measured(logged, row)[i]))
                json_integer(out, NULL, row - rows.first);
        json_end_array(out);
    }
    json_end_object(out);
    json_end_object(out);
}
