#include "api/long_format.h"

#include <math.h>
#include <string.h>

#include "api/dataset.h"
#include "base/rows.h"
#include "bounds.h"
#include "data/columns.h"
#include "format/align.h"
#include "format/heading.h"
#include "format/interpret.h"

typedef struct {
    Arena *arena;
    const Table *table;
    const DataSource *data;
    NameIndex wanted;
    const Column *names, *values, *time, *run; /* the last may be NULL */
    int *sensors;                              /* per row: its label's place in `labels`, or -1 */
    const char **labels;
    int label_count;
    Error *error;
} LongLog;

static bool is_wanted(const LongLog *log, const char *header) {
    return index_find(log->wanted, header) >= 0 || index_find_folded(log->wanted, header, NULL) >= 0;
}

/* A label that is a header too stays that column's. */
static bool needs_column(const LongLog *log, const char *label) {
    return is_wanted(log, label) && !columns_find(&(DataSource){log->table, .table_count = 1}, label);
}

static const Column *column_for(const LongLog *log, const char *role) {
    const int alias = names_find(NAMES(log->data->aliases, log->data->alias_count), role);
    const Column *column = columns_find(&(DataSource){log->table, .table_count = 1},
                                        alias < 0 ? role : log->data->aliases[alias].header);
    return column && alias < 0 && strcmp(column->name, role) != 0 &&
                   index_find(log->wanted, column->name) >= 0
               ? NULL /* a temperature T is not t */
               : column;
}

static bool has_varying_numbers(const Column *column, int rows) {
    const int first = sheet_first_value(column->values, rows);
    bool varies = false, numbers = !column->labels;
    for (int row = first; row < rows && !(varies && numbers); row++) {
        varies |= islessgreater(column->values[row], column->values[first]);
        numbers = numbers || cell_kind(column->labels[row]) == CELL_NUMBER;
    }
    return varies && numbers;
}

static const Column *find_time(const LongLog *log) {
    const Column *time = column_for(log, "time");
    time = time ? time : column_for(log, "t");
    for (int i = 0; !time && i < log->table->column_count; i++)
        if (column_looks_like_time(&log->table->columns[i]) &&
            has_varying_numbers(&log->table->columns[i], log->table->rows))
            time = &log->table->columns[i];
    return time;
}

/* Sensors may also be numbered, if the request names them so. */
static const char **labels_of(const LongLog *log, const Column *column, bool by_number) {
    const int rows = log->table->rows;
    if (column->labels || !by_number || column->stamps)
        return column->labels;
    for (int row = 0; row < rows; row++)
        if (column->values[row] != rint(column->values[row]))
            return NULL;
    const char **labels = RESERVE(log->arena, const char *, rows);
    for (int row = 0; row < rows; row++)
        labels[row] = arena_printf(log->arena, "%.15g", column->values[row]);
    return labels;
}

static bool wants_numbered_sensor(const LongLog *log) {
    for (int i = 0; i < log->wanted.names.count; i++) {
        const char *header = names_at(log->wanted.names, i);
        if (*header && !header[strspn(header, DIGITS)] && needs_column(log, header))
            return true;
    }
    return false;
}

static bool is_spare(const LongLog *log, const Column *column) {
    return column != log->time && column != log->run && column != log->names && !column->stamps &&
           !is_wanted(log, column->name);
}

/* The first column that has a label that is wanted. */
static const char **find_names(LongLog *log) {
    const bool by_number = wants_numbered_sensor(log);
    for (const Column *column = log->table->columns; column < log->table->columns + log->table->column_count;
         column++) {
        const char **labels = is_spare(log, column) ? labels_of(log, column, by_number) : NULL;
        for (int row = 0; labels && row < log->table->rows; row++)
            if ((!column->labels || column->values[row] == row) && needs_column(log, labels[row])) {
                log->names = column;
                return labels;
            }
    }
    return NULL;
}

/* The one called "value", or else the only one that could be. But in a table that has signals in columns of
 * their own, a label such as "A" is more likely a note that happens to be a state's name. */
static bool find_values(LongLog *log) {
    const Column *other = NULL;
    bool wide = false;
    for (int i = 0; i < log->table->column_count; i++)
        wide |= &log->table->columns[i] != log->time && is_wanted(log, log->table->columns[i].name);
    for (const Column *column = log->table->columns; column < log->table->columns + log->table->column_count;
         column++) {
        if (!is_spare(log, column))
            continue;
        if (heading_is_value(column->name)) {
            log->values = column;
            return true;
        }
        if (!wide && has_varying_numbers(column, log->table->rows))
            *(log->values ? &other : &log->values) = column;
    }
    return !other ||
           error_set(log->error, ERROR_INVALID,
                     "the column '%.64s' names sensors, but their readings may be in '%.64s' or in '%.64s'; "
                     "call the right one 'value'",
                     log->names->name, log->values->name, other->name);
}

/* Those that are wanted come first. Gives how many they are. */
static int list_sensors(LongLog *log, const char **labels) {
    const int rows = log->table->rows;
    const double *firsts =
        log->names->labels ? log->names->values : sheet_number_labels(log->arena, labels, rows);
    log->labels = RESERVE(log->arena, const char *, rows);
    log->sensors = RESERVE(log->arena, int, rows);
    for (int row = 0; row < rows; row++) {
        log->sensors[row] = firsts[row] < row ? log->sensors[(int)firsts[row]] : -1;
        if (firsts[row] == row && needs_column(log, labels[row])) {
            log->sensors[row] = log->label_count;
            log->labels[log->label_count++] = labels[row];
        }
    }
    const int wanted = log->label_count;
    for (int row = 0; row < rows && log->label_count < MAX_COLUMNS; row++)
        if (firsts[row] == row && !is_wanted(log, labels[row]))
            log->labels[log->label_count++] = labels[row];
    return wanted;
}

/* Sorting would hide that several runs, or days, share one clock. A sensor's rows may come newest first. */
static bool check_order(const LongLog *log, const SensorReading *readings, int count, int sensors) {
    struct {
        const SensorReading *last;
        int direction;
    } *seen = arena_alloc(log->arena, (size_t)sensors, sizeof *seen);
    for (const SensorReading *reading = readings; reading < readings + count; reading++) {
        const SensorReading *last = seen[reading->sensor].last;
        int *direction = &seen[reading->sensor].direction;
        seen[reading->sensor].last = reading;
        if (!last || last->run != reading->run || last->source == reading->source) {
            *direction = 0;
            continue;
        }
        const int now = (reading->source > last->source) - (reading->source < last->source);
        if (last->time != reading->time && now * *direction < 0)
            return error_set(
                log->error, ERROR_INVALID,
                "the times of '%.64s' are out of order at row %d; sort the rows, or tell separate runs "
                "apart with a 'trajectory' column",
                log->labels[reading->sensor], reading->source + 1);
        *direction = last->time != reading->time ? now : *direction;
    }
    return true;
}

/* A trajectory is known by its first row, so that they keep their order. */
static SensorReading *list_readings(const LongLog *log, int *count) {
    const int rows = log->table->rows;
    if (!column_check_numbers(log->time, log->error) ||
        !column_check_filled(log->table, log->time, log->error) ||
        !column_check_filled(log->table, log->run, log->error))
        return NULL;
    const RowKey *keys = column_group_rows(log->arena, log->run, rows);
    SensorReading *readings = RESERVE(log->arena, SensorReading, rows);
    *count = 0;
    for (const RowKey *key = keys; key < keys + rows; key++)
        if (log->sensors[key->row] >= 0)
            readings[(*count)++] = (SensorReading){key->key, log->time->values[key->row],
                                                   log->sensors[key->row], .source = key->row};
    return readings;
}

/* A sensor that gives words makes the values text, so each sensor's cells are read by themselves. */
static bool fill_sensor(const LongLog *log, int sensor, const SensorReading *readings, int count,
                        Column *column, int rows) {
    *column = (Column){log->labels[sensor], RESERVE(log->arena, double, rows), .stamps = false};
    row_fill(column->values, rows, NAN);
    const char **cells = log->values->labels ? RESERVE(log->arena, const char *, rows) : NULL;
    int *sources = cells ? NEW(log->arena, int, rows) : NULL;
    for (int row = 0; cells && row < rows; row++)
        cells[row] = "";
    for (const SensorReading *reading = readings; reading < readings + count; reading++) {
        if (reading->sensor != sensor)
            continue;
        if (cells) {
            cells[reading->row] = log->values->labels[reading->source];
            sources[reading->row] = reading->source + 1;
        } else if (isnan(column->values[reading->row] = log->values->values[reading->source])) {
            column->word = log->values->word;
        }
    }
    if (!cells)
        return true;
    Sheet sheet = {&(SheetColumn){column->name, .cells = cells}, 1, rows, sources, .counts_rows = true};
    if (!sheet_interpret(log->arena, &sheet, NO_CONVENTIONS, log->error))
        return false;
    *column = column_of_sheet(log->arena, sheet.columns, rows);
    return true;
}

/* The time, the trajectory, or a column that is wanted as it stands: its last value at each moment. */
static Column carry(const LongLog *log, const Column *from, const SensorReading *readings, int count,
                    int rows) {
    Column column = *from;
    column.values = RESERVE(log->arena, double, rows);
    column.labels = from->labels ? RESERVE(log->arena, const char *, rows) : NULL;
    for (int i = 0; i < count; i++) {
        const int row = readings[i].row, source = readings[i].source;
        if (i > 0 && readings[i - 1].row == row && isnan(from->values[source]))
            continue;
        column.values[row] = from->values[source];
        if (from->labels)
            column.labels[row] = from->labels[source];
    }
    return column;
}

static bool spread(LongLog *log, const char **labels, Table *wide) {
    const Table *table = log->table;
    const int sensors = list_sensors(log, labels);
    int count;
    SensorReading *readings = list_readings(log, &count);
    if (!readings)
        return false;
    const int rows = align_readings(log->arena, readings, count, sensors);
    if (!check_order(log, readings, count, sensors) || !sheet_check_size(sensors + 1, rows, log->error))
        return false;
    int *numbers = RESERVE(log->arena, int, rows);
    for (int i = count - 1; i >= 0; i--)
        numbers[readings[i].row] = readings[i].source + 1;
    *wide = (Table){NEW(log->arena, Column, table->column_count + log->label_count), 0, rows, numbers,
                    table->rows};
    for (const Column *column = table->columns; column < table->columns + table->column_count; column++)
        if (column == log->time || column == log->run || is_wanted(log, column->name))
            wide->columns[wide->column_count++] = carry(log, column, readings, count, rows);
    for (int sensor = 0; sensor < sensors; sensor++)
        if (!fill_sensor(log, sensor, readings, count, &wide->columns[wide->column_count++], rows))
            return false;
    double *unread =
        RESERVE(log->arena, double, rows); /* the others are there to be listed, and told from slips */
    row_fill(unread, rows, NAN);
    for (int i = sensors; i < log->label_count; i++)
        wide->columns[wide->column_count++] = (Column){log->labels[i], unread, .stamps = false};
    return true;
}

bool spread_long_logs(Arena *arena, Names wanted, DataSource *data, Error *error) {
    const NameIndex index = names_index(arena, wanted);
    Table *tables = COPY(arena, Table, data->tables, data->table_count);
    for (int i = 0; i < data->table_count; i++) {
        LongLog log = {arena, &data->tables[i], data, index, .error = error};
        log.time = find_time(&log);
        log.run = column_for(&log, "trajectory");
        const char **labels = log.time ? find_names(&log) : NULL;
        if (labels && (!find_values(&log) || (log.values && !spread(&log, labels, &tables[i]))))
            return columns_blame(data, i, error);
    }
    data->tables = tables;
    return true;
}
