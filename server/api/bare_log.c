#include "api/bare_log.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "api/model_fields.h"
#include "api/warnings.h"
#include "base/capacity.h"
#include "bounds.h"
#include "common/json_write.h"
#include "data/moments.h"
#include "data/reading.h"
#include "model/compile.h"
#include "parse/parse.h"
#include "train/black_box.h"

typedef struct {
    const char **items;
    int count;
} HeaderList;

enum { CONTROLS, MEASURED, INPUTS, ROLE_COUNT };

typedef struct {
    HeaderList roles[ROLE_COUNT];
} BareLog;

static const Field ROLES[ROLE_COUNT] = {
    {"controls", read_text, ARRAY_AT(BareLog, roles[CONTROLS].items, roles[CONTROLS].count, MAX_CONTROLS)},
    {"measured", read_text, ARRAY_AT(BareLog, roles[MEASURED].items, roles[MEASURED].count, MAX_OUTPUTS)},
    {"inputs", read_text, ARRAY_AT(BareLog, roles[INPUTS].items, roles[INPUTS].count, MAX_CONTROLS)},
};

typedef struct {
    Arena *arena;
    DataSource *data;
    const Model *earlier;              /* start_from, or NULL */
    LIST(const char *) names, headers; /* that have a role */
} ColumnNamer;

static const Column *find_column(const DataSource *data, const char *header) {
    const Column *found = NULL;
    for (const Table *table = data->tables; table < data->tables + data->table_count; table++)
        for (const Column *column = table->columns; column < table->columns + table->column_count; column++) {
            if (strcmp(column->name, header) == 0)
                return column;
            if (!found && strcasecmp(column->name, header) == 0)
                found = column;
        }
    return found;
}

static bool has_values(const DataSource *data, const char *header) {
    for (const Table *table = data->tables; table < data->tables + data->table_count; table++) {
        const Column *column = find_column(&(DataSource){table, .table_count = 1}, header);
        if (column && moments_of(column->values, table->rows, 1).count > 0)
            return true;
    }
    return false;
}

static const char *header_of(const DataSource *data, const char *name) {
    const int alias = names_find(NAMES(data->aliases, data->alias_count), name);
    return alias < 0 ? NULL : data->aliases[alias].header;
}

static void add_alias(Arena *arena, DataSource *data, const char *name, const char *header) {
    struct ColumnAlias *aliases = NEW(arena, struct ColumnAlias, data->alias_count + 1);
    for (int i = 0; i < data->alias_count; i++)
        aliases[i] = data->aliases[i];
    aliases[data->alias_count++] = (struct ColumnAlias){name, header};
    data->aliases = aliases;
}

static bool is_label(const char *name) {
    return strcmp(name, "t") == 0 || strcmp(name, "time") == 0 || strcmp(name, "trajectory") == 0;
}

static bool is_reserved(const char *name) {
    return is_label(name) || parse_is_built_in(name) || strcmp(name, "pi") == 0 ||
           strcmp(name, "delay") == 0 || strcmp(name, "initial") == 0;
}

/* The bytes of the character that starts a text, if a name may have it; else 0. Those past ASCII count as
 * letters, but for signs such as the degree, which all start with one byte. */
static int letter_length(const char *text) {
    enum { FIRST_OF_SIGN = 0xc2, CONTINUATION = 0x80, KIND_BITS = 0xc0 };
    const unsigned char first = (unsigned char)*text;
    if (first <= FIRST_OF_SIGN)
        return isalnum(first) != 0;
    int length = 1;
    while (length < 4 && ((unsigned char)text[length] & KIND_BITS) == CONTINUATION)
        length++;
    return length;
}

/* Its letters and digits, with an underscore for each run of anything else: "Temp (°C)" gives Temp_C. */
static const char *spell_as_name(Arena *arena, const char *header, char initial) {
    enum { LONGEST = MAX_NAME_LENGTH - 12 }; /* which leaves room for a last letter and a suffix */
    if (parse_is_name(header) && strlen(header) <= LONGEST)
        return header;
    char *name = NEW(arena, char, MAX_NAME_LENGTH + 1);
    int length = 0;
    bool gap = false;
    for (const char *at = header; *at && length < LONGEST;) {
        const int bytes = letter_length(at);
        if (length == 0 && isdigit((unsigned char)*at))
            name[length++] = initial;
        else if (length > 0 && bytes > 0 && gap)
            name[length++] = '_';
        memcpy(name + length, at, (size_t)bytes);
        length += bytes;
        gap = bytes == 0;
        at += gap ? 1 : bytes;
    }
    if (length == 0)
        *name = initial;
    return name;
}

static bool is_free(const ColumnNamer *namer, const char *name, const char *header) {
    const Column *own = find_column(namer->data, name);
    return !is_reserved(name) && names_find(NAMES(namer->names.items, namer->names.count), name) < 0 &&
           !header_of(namer->data, name) &&
           !(own && strcmp(own->name, name) == 0 && strcmp(name, header) != 0);
}

/* The name that the request or start_from gives it; else its own, as nearly as can be. */
static const char *choose_name(const ColumnNamer *namer, const char *header, char initial) {
    const DataSource *data = namer->data;
    for (int i = 0; i < data->alias_count; i++)
        if (strcmp(data->aliases[i].header, header) == 0 && !is_label(data->aliases[i].name))
            return data->aliases[i].name;
    for (int i = 0; namer->earlier && i < namer->earlier->column_count; i++)
        if (strcmp(namer->earlier->columns[i].text, header) == 0 &&
            !is_label(namer->earlier->columns[i].name))
            return namer->earlier->columns[i].name;
    const char *stem = spell_as_name(namer->arena, header, initial), *name = stem;
    for (int suffix = 1; !is_free(namer, name, header); suffix++)
        name = arena_printf(namer->arena, "%s_%d", stem, suffix);
    return name;
}

/* An item of a role is a header, or a name that has an alias. It becomes the name. */
static bool name_column(ColumnNamer *namer, const char **item, char initial, Error *error) {
    DataSource *data = namer->data;
    const char *aliased = is_label(*item) ? NULL : header_of(data, *item);
    const Column *column = find_column(data, aliased ? aliased : *item);
    if (!column)
        return names_require(NAMES(data->tables->columns, data->tables->column_count),
                             aliased ? aliased : *item, "column", error) >= 0;
    if (names_find(NAMES(namer->headers.items, namer->headers.count), column->name) >= 0)
        return error_set(error, ERROR_INVALID,
                         "the column '%.64s' is listed twice among controls, measured and inputs",
                         column->name);
    if (!has_values(data, column->name))
        return error_set(error, ERROR_INVALID, "the column '%.64s' has no values", column->name);
    if (!aliased)
        *item = choose_name(namer, column->name, initial);
    if (!parse_is_name(*item) || is_reserved(*item))
        return error_set(error, ERROR_INVALID,
                         "'%.64s' cannot be a name in a system; give the column another under \"columns\"",
                         *item);
    if (!header_of(data, *item) && strcmp(*item, column->name) != 0)
        add_alias(namer->arena, data, *item, column->name);
    *PUSH(namer->arena, namer->names) = *item;
    *PUSH(namer->arena, namer->headers) = column->name;
    return true;
}

/* Such as "Time (s)" or "timestamp", but not "timer". */
static bool looks_like_time(const char *header) {
    static const char *const WORDS[] = {"t", "time", "timestamp", "datetime", "date", "seconds", "elapsed"};
    size_t letters = 0;
    while (isalpha((unsigned char)header[letters]))
        letters++;
    for (int i = 0; i < COUNT_OF(WORDS); i++)
        if (strlen(WORDS[i]) == letters && strncasecmp(header, WORDS[i], letters) == 0)
            return !isdigit((unsigned char)header[letters]) && (*header != 'T' || letters > 1);
    return false;
}

/* False if the log has no times. */
static bool find_time(const ColumnNamer *namer) {
    DataSource *data = namer->data;
    if (header_of(data, "t") || header_of(data, "time"))
        return true;
    const char *likely = NULL;
    for (const Column *column = data->tables->columns;
         column < data->tables->columns + data->tables->column_count; column++) {
        if (names_find(NAMES(namer->headers.items, namer->headers.count), column->name) >= 0)
            continue;
        if (strcasecmp(column->name, "time") == 0 || strcasecmp(column->name, "t") == 0)
            return true;
        if (!likely && !column->not_numeric && (column->stamps || looks_like_time(column->name)))
            likely = column->name;
    }
    if (likely)
        add_alias(namer->arena, data, "t", likely);
    return likely;
}

static HeaderList copy_list(Arena *arena, const char **items, int count) {
    return (HeaderList){COPY(arena, const char *, items, count), count};
}

static bool read_roles(Reading in, const Network *earlier, BareLog *log) {
    if (earlier)
        *log = (BareLog){{copy_list(in.arena, earlier->controls, earlier->control_count),
                          copy_list(in.arena, earlier->outputs, earlier->output_count),
                          copy_list(in.arena, earlier->inputs, earlier->input_count)}};
    for (int role = 0; role < ROLE_COUNT; role++)
        if (!read_field(in, &ROLES[role], log))
            return false;
    if (log->roles[MEASURED].count > 0)
        return true;
    return json_member(in.json, "controls") || json_member(in.json, "measured")
               ? error_invalid(in.error, "measured",
                               "list the columns that the model is to predict under 'measured'")
               : error_invalid(in.error, "system",
                               "give a system, or name the log's columns under 'controls' and 'measured'");
}

/* Its one state stands in for those that the model will have. */
static const System *make_system(Arena *arena, const BareLog *log, bool discrete, Error *error) {
    SystemSpec spec = {.discrete = discrete,
                       .states = NEW(arena, Variable, 1),
                       .controls = NEW(arena, Variable, log->roles[CONTROLS].count),
                       .state_count = 1,
                       .control_count = log->roles[CONTROLS].count,
                       .inputs = NEW(arena, NamedValue, log->roles[INPUTS].count),
                       .input_count = log->roles[INPUTS].count,
                       .outputs = NEW(arena, NamedText, log->roles[MEASURED].count),
                       .output_count = log->roles[MEASURED].count,
                       .horizon = {NAN, NAN, NAN}};
    for (int i = 0; i < spec.control_count; i++)
        spec.controls[i] = variable_named(log->roles[CONTROLS].items[i]);
    for (int i = 0; i < spec.input_count; i++)
        spec.inputs[i].name = log->roles[INPUTS].items[i];
    for (int i = 0; i < spec.output_count; i++)
        spec.outputs[i].name = log->roles[MEASURED].items[i];
    spec.states[0] = variable_named(*black_box_state_names(arena, &spec, 1));
    spec.states[0].hidden = true;
    return system_compile(arena, &spec, error);
}

static void recall_all(Arena *arena, const Model *model, Names names, DataSource *data) {
    for (int i = 0; model && i < model->column_count; i++) {
        const NamedText column = model->columns[i];
        const bool is_time = strcmp(column.name, "t") == 0 || strcmp(column.name, "time") == 0;
        const bool given =
            is_time ? header_of(data, "t") || header_of(data, "time") : header_of(data, column.name) != NULL;
        if (!given && (is_label(column.name) || names_find(names, column.name) >= 0) &&
            find_column(data, column.text))
            add_alias(arena, data, column.name, column.text);
    }
}

void recall_columns(Arena *arena, const Model *model, const System *system, DataSource *data) {
    recall_all(arena, model,
               names_join(arena, names_join(arena, system_controls(system), system_outputs(system)),
                          NAMES(system->spec.inputs, system->spec.input_count)),
               data);
}

void remember_columns(Arena *arena, const DataSource *data, Model *model) {
    model->columns = NEW(arena, NamedText, data->alias_count);
    model->column_count = data->alias_count;
    for (int i = 0; i < data->alias_count; i++)
        model->columns[i] = (NamedText){data->aliases[i].name, data->aliases[i].header};
}

static bool name_columns(Reading in, ColumnNamer *namer, const BareLog *log) {
    for (int role = 0; role < ROLE_COUNT; role++) {
        const HeaderList list = log->roles[role];
        recall_all(in.arena, namer->earlier, NAMES(list.items, list.count), namer->data);
        for (int i = 0; i < list.count; i++)
            if (!name_column(namer, &list.items[i], "uyd"[role], in.error)) {
                error_in_item(in.error, i);
                return error_in_field(in.error, ROLES[role].name);
            }
    }
    return true;
}

bool read_bare_log(Reading in, TrainRequest *request) {
    const Network *earlier = model_network(request->start_from);
    BareLog log = {0};
    ColumnNamer namer = {in.arena, &request->data, .earlier = request->start_from};
    if (!read_roles(in, earlier, &log) || !name_columns(in, &namer, &log))
        return false;
    const System *system = make_system(in.arena, &log, !find_time(&namer), in.error);
    if (!system)
        return false;
    const Network shape = black_box_shape(in.arena, system, max_int(1, request->order));
    request->free_order = !earlier;
    request->system =
        black_box_system(in.arena, system, earlier ? earlier : COPY(in.arena, Network, &shape, 1), in.error);
    if (request->system)
        return true;
    const Error cause = *in.error;
    return error_invalid(in.error, "start_from", "start_from does not fit the log: %.400s", cause.message);
}

bool refuse_bare_log(Reading in) {
    for (int role = 0; role < ROLE_COUNT; role++)
        if (json_member(in.json, ROLES[role].name))
            return read_field(in, &ROLES[role], &(BareLog){0}) &&
                   error_invalid(in.error, ROLES[role].name,
                                 "'%s' is for a log without a system; a system names its own",
                                 ROLES[role].name);
    return true;
}

static Moments logged(const Records *records, int symbol) {
    for (int i = 0; i < records->forcing_count; i++)
        if (records->forcing_symbols[i] == symbol)
            return moments_of(records->forcing + i, records->rows, records->forcing_count);
    return (Moments){0};
}

static void write_states(Text *out, const Network *network) {
    json_begin_array(out, "states");
    for (int i = 0; i < network->state_count; i++) {
        json_begin_object(out, NULL);
        json_string(out, "name", network->states[i]);
        json_number(out, "initial", network_operating_point(network, i));
        json_bool(out, "hidden", true);
        json_end_object(out);
    }
    json_end_array(out);
}

/* The log says nothing of what lies beyond its range. */
static void write_controls(Text *out, const Records *records) {
    const System *system = records->system;
    json_begin_array(out, "controls");
    for (int i = 0; i < system->spec.control_count; i++) {
        const Moments values = logged(records, system->first_control + i);
        json_begin_object(out, NULL);
        json_string(out, "name", system->spec.controls[i].name);
        json_number(out, "min", values.min);
        json_number(out, "max", values.max);
        json_number(out, "guess", clamp(values.mean, values.min, values.max));
        json_end_object(out);
    }
    json_end_array(out);
}

bool write_bare_system(Text *out, const TrainRequest *request, const Model *model, Error *error) {
    const SystemSpec *spec = &request->system->spec;
    Records records;
    if (!records_read(out->arena, request->system, NULL, &request->data, &records, error))
        return false;
    json_begin_object(out, "system");
    if (spec->discrete)
        json_string(out, "time", "discrete");
    write_states(out, &model->network);
    write_controls(out, &records);
    if (spec->input_count > 0) {
        json_begin_object(out, "inputs");
        for (int i = 0; i < spec->input_count; i++)
            json_number(out, spec->inputs[i].name, logged(&records, request->system->first_setting + i).mean);
        json_end_object(out);
    }
    json_begin_object(out, "outputs");
    for (int i = 0; i < spec->output_count; i++) {
        json_begin_object(out, spec->outputs[i].name);
        json_bool(out, "learned", true);
        json_end_object(out);
    }
    json_end_object(out);
    json_number(out, "horizon", black_box_horizon(out->arena, &model->network, &records));
    json_end_object(out);
    write_model_columns(out, model);
    const char *rows_as_time = "the log has no time column, so the system is discrete, with a step for each "
                               "row; if it has one, name it with \"columns\": {\"t\": ...}";
    write_warnings(out, (Warnings){&rows_as_time, .count = spec->discrete});
    return true;
}
