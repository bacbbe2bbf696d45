#include "api/bare_log.h"

#include "api/column_names.h"
#include "api/model_fields.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "data/moments.h"
#include "data/reading.h"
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

static Names names_in(const BareLog *log, int role) {
    return NAMES(log->roles[role].items, log->roles[role].count);
}

bool read_bare_log(Reading in, TrainRequest *request) {
    const Network *earlier = model_network(request->start_from);
    BareLog log = {0};
    ColumnNamer namer = {in.arena, &request->data, .earlier = request->start_from};
    if (!read_roles(in, earlier, &log))
        return false;
    Names all = {0};
    for (int role = 0; role < ROLE_COUNT; role++)
        all = names_join(in.arena, all, names_in(&log, role));
    if (!spread_for_names(in.arena, request->start_from, all, &request->data, in.error))
        return false;
    for (int role = 0; role < ROLE_COUNT; role++)
        if (!name_columns(&namer, log.roles[role].items, log.roles[role].count, "uyd"[role], in.error))
            return error_in_field(in.error, ROLES[role].name);
    const LogRoles roles = {names_in(&log, CONTROLS), names_in(&log, MEASURED), names_in(&log, INPUTS)};
    const System *system = black_box_of_log(in.arena, roles, !find_time_column(&namer), in.error);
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

bool write_bare_system(Text *out, const TrainRequest *request, const Model *model, Warnings *warnings,
                       Error *error) {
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
    if (spec->discrete)
        *PUSH(out->arena, *warnings) =
            "the log has no time column, so the system is discrete, with a step for each "
            "row; if it has one, name it with \"columns\": {\"t\": ...}";
    return true;
}
