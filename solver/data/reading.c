#include "data/reading.h"

#include "base/numbers.h"
#include "data/columns.h"
#include "data/forcing.h"
#include "data/logged_delays.h"
#include "data/moments.h"
#include "data/treatment.h"

typedef struct {
    Records *records;
    const double *settings;
    const Table *table; /* that is being read */
    int earlier_rows;   /* in the tables before it */
    int repeats;        /* of a time in it */
    int *sources;       /* per channel: its state, or the number of states plus its output */
} RecordsReader;

static const Column *forcing_column(const ColumnMatch *match, const System *system, int symbol) {
    const int first_input = system->first_setting + system->spec.parameter_count;
    return symbol < first_input ? match->controls[symbol - system->first_control]
                                : match->inputs[symbol - first_input];
}

static void choose_channels(Arena *arena, RecordsReader *reader, const DataSource *data,
                            const ColumnMatch *matches) {
    Records *records = reader->records;
    const System *system = records->system;
    const int states = system->spec.state_count, sources = states + system->spec.output_count;
    reader->sources = NEW(arena, int, sources);
    records->channels = NEW(arena, Channel, sources);
    records->hidden = NEW(arena, const char *, states);
    for (int source = 0; source < sources; source++) {
        bool measured = false;
        for (int i = 0; i < data->table_count && !measured; i++) {
            const Column *column = matches[i].measured[source];
            measured = column && moments_of(column->values, data->tables[i].rows, 1).count > 0;
        }
        const int output = source - states;
        if (measured) {
            reader->sources[records->channel_count] = source;
            records->channels[records->channel_count++] =
                (Channel){output < 0 ? system->spec.states[source].name : system->spec.outputs[output].name,
                          output < 0 ? graph_input(system->graph, source) : system->outputs[output],
                          output < 0 ? source : NOT_A_STATE, 1, .wraps = system_wraps(system, source)};
        } else if (output < 0) {
            records->hidden[records->hidden_count++] = system->spec.states[source].name;
        }
    }
}

static void choose_forcing(Arena *arena, Records *records, const ColumnMatch *matches, int match_count) {
    const System *system = records->system;
    records->forcing_symbols = NEW(arena, int, system->symbol_count);
    for (int symbol = system->first_control;
         symbol < system->first_setting + system_given_settings(system).count; symbol++) {
        const int setting = symbol - system->first_setting;
        bool driven = setting < 0;
        for (int i = 0; i < match_count && setting >= system->spec.parameter_count; i++)
            driven |= forcing_column(&matches[i], system, symbol) != NULL;
        if (driven)
            records->forcing_symbols[records->forcing_count++] = symbol;
    }
    for (int i = 0; i < system->delays.count; i++)
        records->forcing_symbols[records->forcing_count++] =
            system->first_setting + system->delays.items[i].value;
}

static bool check_holds(const System *system, LogHolds holds, Error *error) {
    const Names inputs = NAMES(system->spec.inputs, system->spec.input_count);
    bool ramps = holds.others == HOLD_LINEAR;
    for (int i = 0; i < holds.count; i++) {
        const char *name = holds.named[i].name;
        ramps |= holds.named[i].hold == HOLD_LINEAR;
        if (names_find(inputs, name) < 0 && names_find(system_controls(system), name) < 0) {
            error_set(error, ERROR_INVALID, "'%.64s' is neither a control nor an input", name);
            return error_in_field(error, name);
        }
    }
    return !(ramps && system->spec.discrete) ||
           error_set(error, ERROR_INVALID,
                     "a discrete system's controls and inputs hold over each step; leave hold out");
}

static void choose_holds(Arena *arena, Records *records, LogHolds given) {
    const System *system = records->system;
    const int logged = records->forcing_count - system->delays.count;
    if (system->spec.discrete)
        return;
    Hold *holds = NEW(arena, Hold, records->forcing_count);
    for (int i = 0; i < logged; i++) {
        const int named = names_find(NAMES(given.named, given.count), records_forcing_name(records, i));
        if ((given.named && named >= 0 ? given.named[named].hold : given.others) == HOLD_ZERO)
            continue;
        holds[i] = HOLD_LINEAR;
        records->holds = holds;
        for (int delay = 0; delay < system->delays.count; delay++)
            if (logged_delay_source(records, delay) == i)
                holds[logged + delay] = HOLD_LINEAR;
    }
}

static void list_ignored(Arena *arena, Records *records, const ColumnMatch *matches, int match_count) {
    LIST(const char *) all = {0};
    for (const ColumnMatch *match = matches; match < matches + match_count; match++)
        for (int i = 0; i < match->ignored_count; i++)
            *PUSH(arena, all) = match->ignored[i];
    const NameIndex index = names_index(arena, NAMES(all.items, all.count));
    records->ignored = RESERVE(arena, const char *, all.count);
    for (int i = 0; i < all.count; i++)
        if (index_find(index, all.items[i]) == i)
            records->ignored[records->ignored_count++] = all.items[i];
}

static bool check_interval(const Records *records, const ColumnMatch *match, int number, Error *error) {
    const double before = records->time[records->rows - 1], now = records->time[records->rows];
    if (now < before)
        return error_set(error, ERROR_INVALID,
                         "time goes back from %.10g to %.10g at row %d; sort the rows%s", before, now, number,
                         match->trajectory ? " of each trajectory"
                                           : ", or tell separate runs apart with a 'trajectory' column");
    if (records->system->spec.discrete && now - before != rint(now - before))
        return error_set(error, ERROR_INVALID,
                         "a discrete system's time counts steps, but it goes from %.10g to %.10g at row %d; "
                         "use whole numbers, or leave the time out to make each row a step",
                         before, now, number);
    return true;
}

/* Appends a table's row to the latest run. */
static bool add_row(const RecordsReader *reader, const ColumnMatch *match, int row, Error *error) {
    Records *records = reader->records;
    const System *system = records->system;
    Span *run = &records->runs[records->run_count - 1];
    const int at = records->rows, earlier = at - run->first;
    records->time[at] = match->time ? match->time->values[row] : earlier;
    const int number = table_row_number(reader->table, row);
    records->numbers[at] = reader->earlier_rows + number;
    if (earlier > 0 && !check_interval(records, match, number, error))
        return false;
    double *forcing = records->forcing + (size_t)at * records->forcing_count;
    for (int i = 0; i < records->forcing_count - system->delays.count; i++) {
        const int symbol = records->forcing_symbols[i];
        const Column *column = forcing_column(match, system, symbol);
        forcing[i] = column ? column->values[row] : reader->settings[symbol - system->first_setting];
    }
    for (int i = 0; i < records->channel_count; i++) {
        const Column *column = match->measured[reader->sources[i]];
        records->measured[(size_t)at * records->channel_count + i] = column ? column->values[row] : NAN;
    }
    run->end = ++records->rows;
    return true;
}

/* Whether the latest row measures again, at the same time and differently, what the one before did. */
static bool contradicts(const Records *records) {
    const int row = records->rows - 1;
    const double *now = records_measured(records, row), *before = records_measured(records, row - 1);
    for (int i = 0; records->time[row] == records->time[row - 1] && i < records->channel_count; i++)
        if (islessgreater(now[i], before[i]))
            return true;
    return false;
}

/* How many of a trajectory's rows come before a column's value of that rank, counted from 0; or all. */
static int rows_before_value(const Column *column, const RowKey *rows, int count, int rank) {
    int before = 0;
    while (column && before < count && (isnan(column->values[rows[before].row]) || rank-- > 0))
        before++;
    return column ? before : count;
}

typedef struct {
    int rows;             /* all of them, if the column never has a value */
    const Column *column; /* the last to get one */
} UnknownRows;

/* Sensors report in turn, so a control's first value stands for the start too if it comes in the first round.
 * If it comes later, what it was until then is not known, and the trajectory begins there. */
static UnknownRows find_unknown_rows(const RecordsReader *reader, const ColumnMatch *match,
                                     const RowKey *rows, int count) {
    const Records *records = reader->records;
    UnknownRows unknown = {0};
    int round = count;
    for (int i = 0; i < records->forcing_count - records->system->delays.count; i++) {
        const Column *column = forcing_column(match, records->system, records->forcing_symbols[i]);
        if (!column)
            continue;
        const int wait = rows_before_value(column, rows, count, 0);
        unknown = wait > unknown.rows ? (UnknownRows){wait, column} : unknown;
        round = min_int(round, rows_before_value(column, rows, count, 1));
    }
    for (int i = 0; unknown.rows > 0 && i < records->channel_count; i++)
        round = min_int(round, rows_before_value(match->measured[reader->sources[i]], rows, count, 1));
    return unknown.rows < round ? (UnknownRows){0} : unknown;
}

/* Where the trajectory that starts at `first` among the grouped rows ends. */
static int end_of_run(const RowKey *keys, int first, int rows) {
    int end = first;
    while (end < rows && keys[end].key == keys[first].key)
        end++;
    return end;
}

/* Gives the first row what was logged in the rows that were left out. */
static void hold_from_before(const Records *records, const ColumnMatch *match, const RowKey *rows,
                             int left_out) {
    double *forcing = records->forcing + (size_t)(records->rows - 1) * records->forcing_count;
    for (int i = 0; i < records->forcing_count - records->system->delays.count; i++) {
        const Column *column = forcing_column(match, records->system, records->forcing_symbols[i]);
        for (int k = left_out - 1; column && isnan(forcing[i]) && k >= 0; k--)
            forcing[i] = column->values[rows[k].row];
    }
}

static bool add_run(RecordsReader *reader, const ColumnMatch *match, const RowKey *rows, int count,
                    Error *error) {
    Records *records = reader->records;
    const UnknownRows unknown = find_unknown_rows(reader, match, rows, count);
    const int first = unknown.rows;
    if (unknown.column && first == count)
        return error_set(error, ERROR_INVALID,
                         "the trajectory that starts at row %d has no value for '%.64s'",
                         table_row_number(reader->table, rows->row), unknown.column->name);
    records->runs[records->run_count++] = (Span){records->rows, records->rows};
    for (int i = first; i < count; i++) {
        if (!add_row(reader, match, rows[i].row, error))
            return false;
        if (i == first)
            hold_from_before(records, match, rows, first);
        /* A logger may repeat a time now and then, but not in a tenth of the rows. */
        else if (contradicts(records) && ++reader->repeats > 1 + reader->table->rows / 10)
            return error_set(error, ERROR_INVALID,
                             "many rows repeat a time with other measurements, such as row %d at %.10g; tell "
                             "separate runs apart with a 'trajectory' column, or give times more digits",
                             table_row_number(reader->table, rows[i].row), records->time[records->rows - 1]);
    }
    return true;
}

static bool add_table(Arena *arena, RecordsReader *reader, const Table *table, const ColumnMatch *match,
                      Error *error) {
    if (table->rows == 0)
        return error_set(error, ERROR_INVALID, "the data set has no rows");
    if (!column_check_filled(table, match->time, error) ||
        !column_check_filled(table, match->trajectory, error))
        return false;
    reader->table = table;
    reader->repeats = 0;
    const RowKey *keys = column_group_rows(arena, match->trajectory, table->rows);
    for (int first = 0, end = 0; first < table->rows; first = end) {
        end = end_of_run(keys, first, table->rows);
        if (!add_run(reader, match, keys + first, end - first, error))
            return false;
    }
    reader->earlier_rows += table->numbers ? table->given_rows : table->rows;
    return true;
}

/* An empty control or input holds its value, or if it ramps, lies on the line to its next. */
static void fill_forcing(const Records *records, Span run, int index) {
    double *values = records->forcing + index;
    const size_t stride = (size_t)records->forcing_count;
    for (int row = run.first + 1; isnan(values[run.first * stride]) && row < run.end; row++)
        values[run.first * stride] = values[row * stride]; /* it came later, or was an outlier */
    for (int last = run.first, next = last + 1; last + 1 < run.end; last = next++) {
        while (next < run.end && isnan(values[next * stride]))
            next++;
        const double span = next < run.end ? records->time[next] - records->time[last] : 0;
        const double from = values[last * stride];
        const double slope =
            span > 0 && forcing_ramps(records, index) ? (values[next * stride] - from) / span : 0;
        for (int row = last + 1; row < next; row++)
            values[row * stride] = from + slope * (records->time[row] - records->time[last]);
    }
}

static void empty_outliers(Arena *arena, const Records *records, const Treatment *treatment) {
    const ArenaMark mark = arena_mark(arena);
    const int *rows = treatment->outlier_count > 0 ? records_rows_by_number(arena, records) : NULL;
    for (int i = 0; i < treatment->outlier_count; i++) {
        const size_t row = (size_t)rows[treatment->outliers[i].number];
        const int channel = treatment->outliers[i].channel, index = channel - records->channel_count;
        *(index < 0 ? &records->measured[row * records->channel_count + channel]
                    : &records->forcing[row * records->forcing_count + index]) = NAN;
    }
    arena_rewind(arena, mark);
}

static void split_sittings(Arena *arena, Records *records, const Treatment *treatment) {
    if (treatment->restart_count == 0)
        return;
    const ArenaMark mark = arena_mark(arena);
    const int *rows = records_rows_by_number(arena, records);
    bool *starts = NEW(arena, bool, records->rows);
    for (int i = 0; i < records->run_count; i++)
        starts[records->runs[i].first] = true;
    for (int i = 0; i < treatment->restart_count; i++)
        starts[rows[treatment->restarts[i]]] = true;
    records->run_count = 0;
    for (int row = 0; row < records->rows; row++) {
        if (starts[row])
            records->runs[records->run_count++].first = row;
        records->runs[records->run_count - 1].end = row + 1;
    }
    arena_rewind(arena, mark);
}

/* Makes a run's measurements of a channel that wraps continuous. They start nearest to the state's initial
 * value, if it has one. */
static void unwrap(const Records *records, Span run, int channel) {
    const Channel *of = &records->channels[channel];
    double last = of->state == NOT_A_STATE ? NAN : records->system->spec.states[of->state].initial;
    for (int row = run.first; row < run.end; row++) {
        double *value = &records->measured[(size_t)row * records->channel_count + channel];
        if (!isnan(*value))
            last = *value = isnan(last) ? *value : last + unwrapped(*value - last, of->wraps);
    }
}

bool records_read(Arena *arena, const System *system, const Model *model, const DataSource *data,
                  Records *records, Error *error) {
    if (data->table_count < 1)
        return error_invalid(error, "dataset", "give at least one data set");
    if (data->holds && !check_holds(system, *data->holds, error))
        return error_in_field(error, "hold");
    const ColumnMatch *matches = columns_match(arena, system, data, error);
    if (!matches)
        return false;
    *records = (Records){.system = system};
    RecordsReader reader = {.records = records, .settings = model_settings(arena, model, system)};
    choose_channels(arena, &reader, data, matches);
    choose_forcing(arena, records, matches, data->table_count);
    const Treatment treatment =
        data->treatment ? *data->treatment : (Treatment){.holds = model ? model->holds : (LogHolds){0}};
    choose_holds(arena, records, data->holds ? *data->holds : treatment.holds);
    list_ignored(arena, records, matches, data->table_count);

    size_t rows = 0;
    for (int i = 0; i < data->table_count; i++)
        rows += (size_t)data->tables[i].rows;
    if (rows > MAX_LEARNING_ROWS) {
        error_set(error, ERROR_TOO_LARGE, "the data has %zu rows, and the limit is %d", rows,
                  MAX_LEARNING_ROWS);
        return error_in_field(error, "dataset");
    }
    records_allocate(arena, records, rows, rows);
    for (int i = 0; i < data->table_count; i++)
        if (!add_table(arena, &reader, &data->tables[i], &matches[i], error))
            return columns_blame(data, i, error);
    empty_outliers(arena, records, &treatment);
    for (int i = 0; i < records->forcing_count - system->delays.count; i++)
        for (int run = 0; run < records->run_count; run++)
            fill_forcing(records, records->runs[run], i);
    split_sittings(arena, records, &treatment);
    if (!logged_delays_read(arena, records, reader.settings, error))
        return false;
    for (int i = 0; i < records->channel_count; i++)
        for (int run = 0; records->channels[i].wraps > 0 && run < records->run_count; run++)
            unwrap(records, records->runs[run], i);
    records_measure_spreads(records);
    records->events = records_events(arena, records, reader.settings);

    double steps = 0;
    for (const Span *run = records->runs; system->spec.discrete && run < records->runs + records->run_count;
         run++)
        steps += records->time[run->end - 1] - records->time[run->first];
    return steps <= MAX_LEARNING_ROWS ||
           error_invalid(error, "dataset",
                         "a discrete system's time counts steps: the data spans %g, and the limit is %d",
                         steps, MAX_LEARNING_ROWS);
}

LateStarts records_late_starts(Arena *arena, const System *system, const DataSource *data) {
    const ArenaMark mark = arena_mark(arena);
    const ColumnMatch *matches = columns_match(arena, system, data, &(Error){0});
    RecordsReader reader = {.records = &(Records){.system = system}};
    LateStarts late = {0};
    if (matches) {
        choose_channels(arena, &reader, data, matches);
        choose_forcing(arena, reader.records, matches, data->table_count);
    }
    for (int i = 0; matches && i < data->table_count; i++) {
        const Table *table = &data->tables[i];
        const RowKey *keys = column_group_rows(arena, matches[i].trajectory, table->rows);
        for (int first = 0, end; first < table->rows; first = end) {
            end = end_of_run(keys, first, table->rows);
            const UnknownRows unknown = find_unknown_rows(&reader, &matches[i], keys + first, end - first);
            late.rows += unknown.rows;
            if (unknown.rows > 0 && late.trajectories++ == 0) {
                late.column = unknown.column->name;
                late.begins = reader.earlier_rows + table_row_number(table, keys[first + unknown.rows].row);
            }
        }
        reader.earlier_rows += table->numbers ? table->given_rows : table->rows;
    }
    arena_rewind(arena, mark);
    return late;
}

RunLabel *records_labels(Arena *arena, const System *system, const DataSource *data, int *count) {
    const ColumnMatch *matches = columns_match(arena, system, data, &(Error){0});
    LIST(RunLabel) labels = {0};
    bool any = false;
    for (int i = 0; matches && i < data->table_count; i++) {
        const Column *column = matches[i].trajectory;
        const int rows = column ? data->tables[i].rows : 1;
        const RowKey *keys = column_group_rows(arena, column, rows);
        any |= column != NULL;
        for (const RowKey *key = keys; key < keys + rows; key++)
            if (key->key == key->row) {
                const double number = column ? column->values[key->row] : labels.count;
                *PUSH(arena, labels) =
                    (RunLabel){column && column->labels ? column->labels[key->row] : NULL, number, i};
            }
    }
    *count = labels.count;
    return any ? labels.items : NULL;
}
