#include "learn/columns.h"

#include <string.h>
#include <strings.h>

/* What a column can stand for: the states, outputs, controls and inputs, and then these. */
static const char *const LABELS[] = {"time", "t", "trajectory"};
enum { LONG_TIME, SHORT_TIME, TRAJECTORY };

typedef struct {
    const Table *table;
    Names roles, headers;
    const Column **columns; /* per role */
    bool *taken;            /* per column */
} Matching;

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

static Names headers_of(const Table *table) {
    return NAMES(table->columns, table->column_count);
}

/* The one name that differs from `name` at most in case, or -1. `skipped` may be NULL. */
static int find_folded(Names names, const char *name, const bool *skipped) {
    int found = -1;
    for (int i = 0; i < names.count; i++)
        if (!(skipped && skipped[i]) && strcasecmp(names_at(names, i), name) == 0) {
            if (found >= 0)
                return -1;
            found = i;
        }
    return found;
}

static int find_header(const Table *table, const char *header) {
    const int exact = names_find(headers_of(table), header);
    return exact >= 0 ? exact : find_folded(headers_of(table), header, NULL);
}

/* With several tables, an alias need only apply to one. */
static bool check_alias(const DataSource *data, Names roles, struct ColumnAlias alias, Error *error) {
    if (names_require(roles, alias.name, "name", error) < 0)
        return false;
    for (int i = 0; i < data->table_count; i++)
        if (find_header(&data->tables[i], alias.header) >= 0)
            return true;
    return names_require(headers_of(&data->tables[0]), alias.header, "column", error) >= 0;
}

static void assign(const Matching *matching, int role, int column) {
    const int labels = matching->roles.count - COUNT_OF(LABELS);
    if (role == labels + SHORT_TIME)
        role = labels + LONG_TIME;
    if (column < 0 || matching->columns[role])
        return;
    matching->columns[role] = &matching->table->columns[column];
    matching->taken[column] = true;
}

static void assign_by_name(Arena *arena, const Matching *matching) {
    const Names roles = matching->roles;
    bool *filled = NEW(arena, bool, roles.count);
    for (int role = 0; role < roles.count; role++) {
        const int column = names_find(matching->headers, names_at(roles, role));
        if (column >= 0 && !matching->taken[column])
            assign(matching, role, column);
        filled[role] = matching->columns[role] != NULL;
    }
    filled[roles.count - COUNT_OF(LABELS) + SHORT_TIME] = filled[roles.count - COUNT_OF(LABELS) + LONG_TIME];
    for (int role = 0; role < roles.count; role++)
        if (find_folded(roles, names_at(roles, role), filled) == role)
            assign(matching, role, find_folded(matching->headers, names_at(roles, role), matching->taken));
}

static bool refuse_missing(const Match *match, const char *what, const char *name, Error *error) {
    const char *closest = names_closest(NAMES(match->ignored, match->ignored_count), name);
    return error_set(error, ERROR_INVALID,
                     "there is no column for the %s '%s'; add one, or say which it is with \"columns\": "
                     "{\"%s\": \"%.64s\"}",
                     what, name, name, closest ? closest : "its header");
}

static bool check_match(const System *system, const Matching *matching, const Match *match, Error *error) {
    if (!match->time && !system->spec.discrete)
        return refuse_missing(match, "time", "t", error);
    for (int i = 0; i < system->spec.control_count; i++)
        if (!match->controls[i])
            return refuse_missing(match, "control", system->spec.controls[i].name, error);
    for (int role = 0; role < matching->roles.count - COUNT_OF(LABELS) + TRAJECTORY; role++) {
        const Column *column = matching->columns[role];
        if (column && column->not_numeric)
            return error_set(error, ERROR_INVALID, "in the column '%.64s', %s", column->name,
                             column->not_numeric);
    }
    for (int i = 0; i < system->spec.state_count; i++) {
        const char *state = system->spec.states[i].name;
        const char *alike = names_closest(NAMES(match->ignored, match->ignored_count), state);
        if (alike && !match->states[i])
            return error_set(
                error, ERROR_INVALID,
                "the state '%s' has no column, and the column '%.64s' is unused; if it holds that "
                "state, add \"columns\": {\"%s\": \"%.64s\"}, and if not, rename it",
                state, alike, state, alike);
    }
    return true;
}

static bool match_table(Arena *arena, const System *system, const DataSource *data, Matching matching,
                        Match *match, Error *error) {
    const Table *table = matching.table;
    matching.headers = headers_of(table);
    matching.columns = NEW(arena, const Column *, matching.roles.count);
    matching.taken = NEW(arena, bool, table->column_count);
    for (int i = 0; i < data->alias_count; i++)
        assign(&matching, names_find(matching.roles, data->aliases[i].name),
               find_header(table, data->aliases[i].header));
    assign_by_name(arena, &matching);

    match->states = matching.columns;
    match->outputs = match->states + system->spec.state_count;
    match->controls = match->outputs + system->spec.output_count;
    match->inputs = match->controls + system->spec.control_count;
    match->time = match->inputs[system->spec.input_count + LONG_TIME];
    match->trajectory = match->inputs[system->spec.input_count + TRAJECTORY];
    match->ignored = NEW(arena, const char *, table->column_count);
    for (int i = 0; i < table->column_count; i++)
        if (!matching.taken[i])
            match->ignored[match->ignored_count++] = table->columns[i].name;
    return check_match(system, &matching, match, error);
}

bool columns_blame(const DataSource *data, int table, Error *error) {
    if (data->table_count > 1)
        error_in_item(error, table);
    return error_in_field(error, "dataset");
}

Match *columns_match(Arena *arena, const System *system, const DataSource *data, Error *error) {
    const Names roles = list_roles(arena, system);
    for (int i = 0; i < data->alias_count; i++)
        if (!check_alias(data, roles, data->aliases[i], error)) {
            error_in_field(error, data->aliases[i].name);
            error_in_field(error, "columns");
            return NULL;
        }
    Match *matches = NEW(arena, Match, data->table_count);
    for (int i = 0; i < data->table_count; i++)
        if (!match_table(arena, system, data, (Matching){.table = &data->tables[i], .roles = roles},
                         &matches[i], error)) {
            columns_blame(data, i, error);
            return NULL;
        }
    return matches;
}
