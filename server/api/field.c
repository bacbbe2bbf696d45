/* The vector field request and its result. */
#include "fit/vector_field.h"

#include "api/model.h"
#include "api/scenario.h"
#include "api/task.h"

enum { DEFAULT_POINTS = 21 }; /* odd, so that the middle of a range is a point */

typedef struct {
    double min, max;
    int points;
} GridAxis;

static bool read_range(Reading in, Signal *axis) {
    static const Field RANGE[] = {
        {"min", read_number, AT(GridAxis, min), .required = true},
        {"max", read_number, AT(GridAxis, max), .required = true},
        {"points", read_int, AT(GridAxis, points), .min = 2, .max = MAX_FIELD_NUMBERS},
    };
    GridAxis range = {.points = DEFAULT_POINTS};
    if (!read_fields(in, FIELDS(RANGE), &range))
        return false;
    double *values = RESERVE(in.arena, double, range.points);
    for (int k = 0; k < range.points; k++) {
        const double share = k / (range.points - 1.0);
        values[k] = (1 - share) * range.min + share * range.max;
    }
    *axis = (Signal){values, .count = range.points};
    return true;
}

static bool read_axis(Reading in, void *value) {
    return cJSON_IsObject(in.json) ? read_range(in, value) : read_step_signal(in, value);
}

static const Field VECTOR_FIELD[] = {
    SYSTEM_FIELD,
    MODEL_FIELD,
    {.name = "grid", .required = true},
    {.name = "parameters"},
    {.name = "inputs"},
    {"time", read_number, AT(FieldRequest, time)},
    TASK_FIELDS,
};

static Names axis_names(Arena *arena, const System *system) {
    return names_join(arena, system_states(system), system_controls(system));
}

static bool decode(Reading in, const Library *library, void *decoded) {
    static const Field GRID = {"grid", read_axis, .item_size = sizeof(Signal)};
    FieldRequest *request = decoded;
    if (!read_fields(in, FIELDS(VECTOR_FIELD), request) || !read_scenario(in, library, &request->scenario))
        return false;
    const Names names = axis_names(in.arena, request->scenario.system);
    request->axes = NEW(in.arena, Signal, names.count);
    return read_by_name(in, &GRID, names, "state or control", request->axes);
}

static bool validate(Arena *arena, const void *request, Error *error) {
    (void)arena;
    return field_validate(request, error);
}

static Footprint footprint(const void *request) {
    return field_footprint(request);
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const FieldRequest *request = decoded;
    VectorField field;
    if (!field_evaluate(arena, request, monitor, &field, error))
        return false;
    const System *system = request->scenario.system;
    Text *out = &outcome->result;
    write_series(out, "points", axis_names(arena, system), field.points, field.count);
    if (field.model)
        write_series(out, "model", system_states(system), field.model, field.count);
    if (field.equations)
        write_series(out, "equations", system_states(system), field.equations, field.count);
    if (field.rmse)
        write_named_values(out, "rmse", field.rmse, system->spec.state_count);
    return true;
}

const TaskType FIELD_TASK = {"vector_field", sizeof(FieldRequest), decode, validate, footprint, .run = run};
