#include "api/column_names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "api/dataset.h"
#include "api/long_format.h"
#include "base/capacity.h"
#include "data/columns.h"
#include "data/moments.h"
#include "format/fields.h"
#include "parse/parse.h"

static bool has_values(const DataSource *data, const char *header) {
    for (const Table *table = data->tables; table < data->tables + data->table_count; table++) {
        const Column *column = columns_find(&(DataSource){table, .table_count = 1}, header);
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
    const Column *own = columns_find(namer->data, name);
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

static bool name_column(ColumnNamer *namer, const char **item, char initial, Error *error) {
    DataSource *data = namer->data;
    const char *aliased = is_label(*item) ? NULL : header_of(data, *item);
    const Column *column = columns_find(data, aliased ? aliased : *item);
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

bool find_time_column(const ColumnNamer *namer) {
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
        if (!likely && column_looks_like_time(column))
            likely = column->name;
    }
    if (likely)
        add_alias(namer->arena, data, "t", likely);
    return likely;
}

static void recall_all(Arena *arena, const Model *model, Names names, DataSource *data) {
    for (int i = 0; model && i < model->column_count; i++) {
        const NamedText column = model->columns[i];
        const bool is_time = strcmp(column.name, "t") == 0 || strcmp(column.name, "time") == 0;
        const bool given =
            is_time ? header_of(data, "t") || header_of(data, "time") : header_of(data, column.name) != NULL;
        if (!given && (is_label(column.name) || names_find(names, column.name) >= 0) &&
            columns_find(data, column.text))
            add_alias(arena, data, column.name, column.text);
    }
}

bool spread_for_names(Arena *arena, const Model *model, Names names, DataSource *data, Error *error) {
    LIST(const char *) headers = {0};
    for (int i = 0; i < names.count; i++) {
        const char *name = names_at(names, i), *header = header_of(data, name);
        const int remembered = model ? names_find(NAMES(model->columns, model->column_count), name) : -1;
        *PUSH(arena, headers) = header ? header : name;
        if (!header && remembered >= 0)
            *PUSH(arena, headers) = model->columns[remembered].text;
    }
    /* A model remembers which columns were the time and the trajectory, too. */
    recall_all(arena, model, (Names){0}, data);
    return spread_long_logs(arena, NAMES(headers.items, headers.count), data, error);
}

bool prepare_columns(Arena *arena, const Model *model, const System *system, DataSource *data, Error *error) {
    const Names signals =
        names_join(arena,
                   names_join(arena, system_controls(system),
                              names_join(arena, system_states(system), system_outputs(system))),
                   NAMES(system->spec.inputs, system->spec.input_count));
    if (!spread_for_names(arena, model, signals, data, error))
        return false;
    recall_all(arena, model, signals, data);
    return true;
}

void remember_columns(Arena *arena, const DataSource *data, Model *model) {
    model->columns = NEW(arena, NamedText, data->alias_count);
    model->column_count = data->alias_count;
    for (int i = 0; i < data->alias_count; i++)
        model->columns[i] = (NamedText){data->aliases[i].name, data->aliases[i].header};
}

bool name_columns(ColumnNamer *namer, const char **items, int count, char initial, Error *error) {
    recall_all(namer->arena, namer->earlier, NAMES(items, count), namer->data);
    for (int i = 0; i < count; i++)
        if (!name_column(namer, &items[i], initial, error))
            return error_in_item(error, i);
    return true;
}
