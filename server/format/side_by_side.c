#include "format/side_by_side.h"

#include <math.h>
#include <string.h>

#include "bounds.h"
#include "format/align.h"
#include "format/heading.h"

/* The columns of one sensor: its time, which may be a date and a clock, and then its values. */
typedef struct {
    int first, end;
    double offset; /* of its origin from the earliest */
} SensorColumns;

typedef struct {
    LIST(SensorColumns) sensors;
    int time_width;
} SideBySide;

/* It never goes back, and is empty only at its end. Stored stamps have lost their exact start. */
static bool could_be_time(const SheetColumn *column, int rows) {
    if (!column->values || (column->notes.origin && !column->cells) || isnan(column->values[0]))
        return false;
    for (int row = 1; row < rows; row++)
        if (!isnan(column->values[row]) && !(column->values[row] >= column->values[row - 1]))
            return false;
    return true;
}

/* The same, but for numbers and the sensors' own names. After "t", "t2" is more likely a temperature. */
static bool named_alike(const SheetColumn *first, const SheetColumn *other, int time_width) {
    if (strcmp(first->name, other->name) == 0)
        return true;
    char stem[MAX_LABEL_BYTES], other_stem[MAX_LABEL_BYTES];
    heading_without(first->name, first[time_width].name, stem, sizeof stem);
    heading_without(other->name, other[time_width].name, other_stem, sizeof other_stem);
    return *stem && strcmp(stem, other_stem) == 0 &&
           (first->stamps || (heading_is_time(stem) && strcmp(first->name, "t") != 0));
}

static SideBySide find_sensors(Arena *arena, const Sheet *sheet) {
    const SheetColumn *columns = sheet->columns;
    SideBySide layout = {.time_width = 1};
    if (sheet->column_count < 4)
        return layout;
    layout.time_width += columns[0].stamps && columns[0].values == columns[1].values;
    for (int i = 0; i + layout.time_width < sheet->column_count; i++) {
        if (columns[i].stamps != columns->stamps || !named_alike(columns, &columns[i], layout.time_width))
            continue;
        if (!could_be_time(&columns[i], sheet->rows))
            return (SideBySide){0};
        if (layout.sensors.count > 0)
            layout.sensors.items[layout.sensors.count - 1].end = i;
        *PUSH(arena, layout.sensors) = (SensorColumns){i, sheet->column_count, 0};
        i += layout.time_width;
    }
    return layout;
}

/* The time column whose origin is earliest. */
static const SheetColumn *set_offsets(const Sheet *sheet, const SideBySide *layout) {
    const SheetColumn *earliest = sheet->columns;
    SensorColumns *sensors = layout->sensors.items;
    for (int i = 0; i < layout->sensors.count; i++)
        if (sheet->columns[sensors[i].first].start < earliest->start)
            earliest = &sheet->columns[sensors[i].first];
    for (int i = 0; i < layout->sensors.count; i++)
        sensors[i].offset = (double)(sheet->columns[sensors[i].first].start - earliest->start);
    return earliest;
}

static void move_column(Arena *arena, SheetColumn *column, const SensorReading *readings, int count,
                        int rows) {
    double *values = column->values ? RESERVE(arena, double, rows) : NULL;
    const char **cells = values ? NULL : RESERVE(arena, const char *, rows);
    for (int row = 0; row < rows; row++)
        if (values)
            values[row] = NAN;
        else
            cells[row] = "";
    for (const SensorReading *reading = readings; reading < readings + count; reading++)
        if (values)
            values[reading->row] = column->values[reading->source];
        else
            cells[reading->row] = column->cells[reading->source];
    column->values = values;
    column->cells = cells;
}

static int list_readings(const Sheet *sheet, const SideBySide *layout, SensorReading *readings) {
    int count = 0;
    for (int sensor = 0; sensor < layout->sensors.count; sensor++) {
        const SensorColumns *own = &layout->sensors.items[sensor];
        const double *times = sheet->columns[own->first].values;
        for (int row = 0; row < sheet->rows && !isnan(times[row]); row++)
            readings[count++] = (SensorReading){
                .time = sheet->columns->stamps ? sheet_round_time(times[row] + own->offset) : times[row],
                sensor,
                row};
    }
    return count;
}

bool merge_side_by_side(Arena *arena, Sheet *sheet, Error *error) {
    const SideBySide layout = find_sensors(arena, sheet);
    if (layout.sensors.count < 2)
        return true;
    const SheetColumn earliest = *set_offsets(sheet, &layout);
    SensorReading *readings = RESERVE(arena, SensorReading, layout.sensors.count * sheet->rows),
                  *own = RESERVE(arena, SensorReading, sheet->rows);
    const int count = list_readings(sheet, &layout, readings);
    const int rows = align_readings(arena, readings, count, layout.sensors.count);
    if (!sheet_check_size(sheet->column_count, rows, error))
        return false;
    double *times = RESERVE(arena, double, rows);
    for (int i = 0; i < count; i++)
        times[readings[i].row] = readings[i].time;

    int kept = 0;
    for (int sensor = 0; sensor < layout.sensors.count; sensor++) {
        const SensorColumns *span = &layout.sensors.items[sensor];
        int own_count = 0;
        for (int i = 0; i < count; i++)
            if (readings[i].sensor == sensor)
                own[own_count++] = readings[i];
        for (int i = span->first; i < span->end; i++) {
            SheetColumn column = sheet->columns[i];
            if (i >= span->first + layout.time_width)
                move_column(arena, &column, own, own_count, rows);
            else if (sensor > 0 && strcmp(column.name, sheet->columns[i - span->first].name) == 0)
                continue;
            else
                column =
                    (SheetColumn){column.name, NULL, times, earliest.notes, earliest.stamps, earliest.start};
            sheet->columns[kept++] = column;
        }
    }
    *sheet = (Sheet){sheet->columns, kept, rows, .header_line = sheet->header_line};
    return true;
}
