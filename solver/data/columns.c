#include "data/columns.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What a column can stand for: the states, outputs, controls and inputs, and then these. */
static const char *const LABELS[] = {"time", "t", "trajectory"};
enum { LONG_TIME, SHORT_TIME, TRAJECTORY };
enum { MAX_COMPARISONS = 20000 }; /* bounds the quadratic search for misspelt names, in a very wide table */
enum { LONGEST_BARE = 64, LONGEST_UNIT = 4 };

typedef struct {
    const Table *table;
    NameIndex roles, headers;
    const Column **columns; /* per role */
    bool *taken;            /* per column */
} ColumnMatcher;

static Names list_roles(Arena *arena, const System *system) {
    const Names groups[] = {system_states(system), system_outputs(system), system_controls(system),
                            NAMES(system->spec.inputs, system->spec.input_count),
                            NAMES(LABELS, COUNT_OF(LABELS))};
    LIST(const char *) roles = {0};
    for (int group = 0; group < COUNT_OF(groups); group++)
        for (int i = 0; i < groups[group].count; i++)
            *PUSH(arena, roles) = names_at(groups[group], i);
    return NAMES(roles.items, roles.count);
}

static int find_header(NameIndex headers, const char *header) {
    const int exact = index_find(headers, header);
    return exact >= 0 ? exact : index_find_folded(headers, header, NULL);
}

/* With several tables, an alias need only apply to one. */
static bool check_alias(const DataSource *data, Names roles, const NameIndex *headers,
                        struct ColumnAlias alias, Error *error) {
    if (names_require(roles, alias.name, "name", error) < 0)
        return false;
    for (int i = 0; i < data->table_count; i++)
        if (find_header(headers[i], alias.header) >= 0)
            return true;
    return names_require(headers[0].names, alias.header, "column", error) >= 0;
}

static void assign(const ColumnMatcher *matcher, int role, int column) {
    const int labels = matcher->roles.names.count - COUNT_OF(LABELS);
    if (role == labels + SHORT_TIME)
        role = labels + LONG_TIME;
    if (column < 0 || matcher->columns[role])
        return;
    matcher->columns[role] = &matcher->table->columns[column];
    matcher->taken[column] = true;
}

static bool is_hidden(const System *system, int role) {
    return role < system->spec.state_count && system->spec.states[role].hidden;
}

static void assign_by_name(Arena *arena, const System *system, const ColumnMatcher *matcher) {
    const Names roles = matcher->roles.names;
    bool *filled = NEW(arena, bool, roles.count);
    for (int role = 0; role < roles.count; role++) {
        const int column = index_find(matcher->headers, names_at(roles, role));
        if (column >= 0 && !matcher->taken[column] && !is_hidden(system, role))
            assign(matcher, role, column);
        filled[role] = matcher->columns[role] || is_hidden(system, role);
    }
    filled[roles.count - COUNT_OF(LABELS) + SHORT_TIME] = filled[roles.count - COUNT_OF(LABELS) + LONG_TIME];
    for (int role = 0; role < roles.count; role++)
        if (index_find_folded(matcher->roles, names_at(roles, role), filled) == role)
            assign(matcher, role, index_find_folded(matcher->headers, names_at(roles, role), matcher->taken));
}

/* Stamps are the time, whatever their header, if no others disagree. A date and its clock hold the same. */
static void assign_stamps(const ColumnMatcher *matcher) {
    const Table *table = matcher->table;
    int time = -1;
    for (int i = 0; i < table->column_count; i++) {
        if (!table->columns[i].stamps || matcher->taken[i])
            continue;
        time = time < 0 ? i : time;
        if (memcmp(table->columns[i].values, table->columns[time].values,
                   (size_t)table->rows * sizeof(double)) != 0)
            return;
    }
    assign(matcher, matcher->roles.names.count - COUNT_OF(LABELS) + LONG_TIME, time);
}

/* Its letters and digits, up to a unit in brackets. */
static void bare_name(const char *text, char bare[LONGEST_BARE + 1]) {
    int length = 0;
    for (; *text && !strchr("([{", *text) && length < LONGEST_BARE; text++)
        if (isalnum((unsigned char)*text) || (unsigned char)*text > 127)
            bare[length++] = *text;
    bare[length] = 0;
}

/* As "ambient_degC" is for "ambient". One letter and a suffix is mostly another quantity. */
static bool has_unit_suffix(const char *header, const char *name) {
    const size_t length = strlen(name);
    return length > 1 && strncasecmp(header, name, length) == 0 && header[length] &&
           strchr(" _/,", header[length]) && strlen(header + length + 1) <= LONGEST_UNIT;
}

/* As "T_ambient" does "T_amb", by finishing its last word. Under four letters, others begin the same way. */
static bool spells_out(const char *whole, const char *part) {
    const size_t length = strlen(part);
    if (length < 4 || strncasecmp(whole, part, length) != 0)
        return false;
    for (whole += length; islower((unsigned char)*whole);)
        whole++;
    return !*whole;
}

/* An unused column whose header is the name but for its case, punctuation, a unit or a slip; or NULL. */
static const char *near_miss(const ColumnMatch *match, const char *name, bool with_suffix) {
    const char *closest = names_closest(NAMES(match->ignored, match->ignored_count), name);
    char wanted[LONGEST_BARE + 1], found[LONGEST_BARE + 1];
    bare_name(name, wanted);
    for (int i = 0; !closest && i < match->ignored_count; i++) {
        bare_name(match->ignored[i], found);
        if (names_closest(NAMES((const char *[]){found}, 1), wanted) ||
            (with_suffix && (has_unit_suffix(match->ignored[i], name) ||
                             spells_out(match->ignored[i], name) || spells_out(name, match->ignored[i]))))
            closest = match->ignored[i];
    }
    return closest;
}

static bool refuse_missing(const ColumnMatch *match, const char *what, const char *name, Error *error) {
    const char *closest = strcmp(name, "t") == 0 ? near_miss(match, "time", true) : NULL;
    closest = closest ? closest : near_miss(match, name, true);
    return error_set(error, ERROR_AMBIGUOUS,
                     "there is no column for the %s '%s'; add one, or say which it is with \"columns\": "
                     "{\"%s\": \"%.64s\"}",
                     what, name, name, closest ? closest : "its header");
}

bool column_check_numbers(const Column *column, Error *error) {
    return !column || !column->not_numeric ||
           error_set(error, ERROR_INVALID, "in the column '%.64s', %s", column->name, column->not_numeric);
}

/* A measurement can be done without, but "OFF" in a control would keep the value before. */
static bool check_words(const Column *column, Error *error) {
    return !column || !column->word ||
           error_set(
               error, ERROR_INVALID,
               "in the column '%.64s', %s, which may stand for a value; a control or an input needs its "
               "number there, or an empty cell if it is not known",
               column->name, column->word);
}

static bool check_match(const System *system, const ColumnMatcher *matcher, const ColumnMatch *match,
                        Error *error) {
    if (!match->time && !system->spec.discrete)
        return refuse_missing(match, "time", "t", error);
    for (int i = 0; i < system->spec.control_count; i++)
        if (!match->controls[i])
            return refuse_missing(match, "control", system->spec.controls[i].name, error);
    for (int role = 0; role < matcher->roles.names.count - COUNT_OF(LABELS) + TRAJECTORY; role++)
        if (!column_check_numbers(matcher->columns[role], error))
            return false;
    for (int i = 0; i < system->spec.control_count + system->spec.input_count; i++)
        if (!check_words(match->controls[i], error))
            return false;
    return true;
}

static bool check_spelling(const char *what, const char *name, bool with_suffix, const ColumnMatch *match,
                           int *comparisons, Error *error) {
    *comparisons += *comparisons < MAX_COMPARISONS ? match->ignored_count : 0;
    const char *alike = *comparisons < MAX_COMPARISONS ? near_miss(match, name, with_suffix) : NULL;
    return !alike ||
           error_set(error, ERROR_AMBIGUOUS,
                     "the %s '%s' has no column, and the column '%.64s' is unused; if it holds that "
                     "%s, add \"columns\": {\"%s\": \"%.64s\"}, and if not, rename it",
                     what, name, alike, what, name, alike);
}

/* A state with no column is hidden, and an input keeps its default, so a fit would go on without a word. A
 * state's name and a suffix is often another signal, such as its set point. */
static bool check_near_misses(const System *system, const ColumnMatch *match, int *comparisons,
                              Error *error) {
    const SystemSpec *spec = &system->spec;
    for (int i = 0; i < spec->state_count; i++)
        if (!match->measured[i] && !is_hidden(system, i) &&
            !check_spelling("state", spec->states[i].name, false, match, comparisons, error))
            return false;
    for (int i = 0; i < spec->input_count; i++)
        if (!match->inputs[i] &&
            !check_spelling("input", spec->inputs[i].name, true, match, comparisons, error))
            return false;
    return true;
}

static bool match_table(Arena *arena, const System *system, const DataSource *data, ColumnMatcher matcher,
                        ColumnMatch *match, Error *error) {
    const Table *table = matcher.table;
    matcher.columns = NEW(arena, const Column *, matcher.roles.names.count);
    matcher.taken = NEW(arena, bool, table->column_count);
    for (int i = 0; i < data->alias_count; i++)
        assign(&matcher, index_find(matcher.roles, data->aliases[i].name),
               find_header(matcher.headers, data->aliases[i].header));
    assign_by_name(arena, system, &matcher);
    if (!system->spec.discrete)
        assign_stamps(&matcher);

    match->measured = matcher.columns;
    match->controls = match->measured + system->spec.state_count + system->spec.output_count;
    match->inputs = match->controls + system->spec.control_count;
    match->time = match->inputs[system->spec.input_count + LONG_TIME];
    match->trajectory = match->inputs[system->spec.input_count + TRAJECTORY];
    match->ignored = NEW(arena, const char *, table->column_count);
    for (int i = 0; i < table->column_count; i++)
        if (!matcher.taken[i])
            match->ignored[match->ignored_count++] = table->columns[i].name;
    return check_match(system, &matcher, match, error);
}

bool columns_blame(const DataSource *data, int table, Error *error) {
    if (data->table_count > 1)
        error_in_item(error, table);
    return error_in_field(error, "dataset");
}

ColumnMatch *columns_match(Arena *arena, const System *system, const DataSource *data, Error *error) {
    const NameIndex roles = names_index(arena, list_roles(arena, system));
    NameIndex *headers = NEW(arena, NameIndex, data->table_count);
    for (int i = 0; i < data->table_count; i++)
        headers[i] = names_index(arena, NAMES(data->tables[i].columns, data->tables[i].column_count));
    for (int i = 0; i < data->alias_count; i++)
        if (!check_alias(data, roles.names, headers, data->aliases[i], error)) {
            error_in_field(error, data->aliases[i].name);
            error_in_field(error, "columns");
            return NULL;
        }
    ColumnMatch *matches = NEW(arena, ColumnMatch, data->table_count);
    for (int i = 0, comparisons = 0; i < data->table_count; i++)
        if (!match_table(arena, system, data,
                         (ColumnMatcher){.table = &data->tables[i], .roles = roles, .headers = headers[i]},
                         &matches[i], error) ||
            !check_near_misses(system, &matches[i], &comparisons, error)) {
            columns_blame(data, i, error);
            return NULL;
        }
    return matches;
}

const Column *columns_find(const DataSource *data, const char *header) {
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

static int compare_keys(const void *left, const void *right) {
    const RowKey *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->row - b->row;
}

RowKey *column_group_rows(Arena *arena, const Column *labels, int rows) {
    RowKey *keys = RESERVE(arena, RowKey, rows);
    for (int row = 0; row < rows; row++)
        keys[row] = (RowKey){labels ? labels->values[row] : 0, row};
    if (!labels)
        return keys;
    qsort(keys, (size_t)rows, sizeof *keys, compare_keys);
    for (int i = 0, first = 0; i < rows; i++) {
        if (labels->values[keys[i].row] != labels->values[keys[first].row])
            first = i;
        keys[i].key = keys[first].row;
    }
    qsort(keys, (size_t)rows, sizeof *keys, compare_keys);
    return keys;
}

bool column_check_filled(const Table *table, const Column *column, Error *error) {
    if (column && column->word)
        return error_set(error, ERROR_INVALID,
                         "in the column '%.64s', %s, but every row needs a number there", column->name,
                         column->word);
    for (int row = 0; column && row < table->rows; row++)
        if (isnan(column->values[row]))
            return error_set(error, ERROR_INVALID, "row %d has no value for '%.64s', which every row needs",
                             table_row_number(table, row), column->name);
    return true;
}
