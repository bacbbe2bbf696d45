#include "api/curves.h"

#include "api/matrix.h"
#include "api/scenario.h"
#include "api/table.h"
#include "api/task.h"
#include "common/json_write.h"
#include "hybrid/curves.h"

typedef struct {
    const Model *model;
    const char *name;
    MatrixDocument *axes;
    int axis_count;
    const LearnedFunction *function;
    FunctionCurve grid;
} CurveRequest;

static void write_curve_members(Text *out, const LearnedFunction *function, const FunctionCurve *curve) {
    const int n = learned_arguments(function);
    json_begin_array(out, "axes");
    for (int a = 0; a < n; a++)
        json_numbers(out, NULL, curve->axes[a], curve->counts[a]);
    json_end_array(out);
    write_on_grid(out, "values", curve->values, curve->counts, n);
    if (curve->errors)
        write_on_grid(out, "standard_errors", curve->errors, curve->counts, n);
}

void write_curves(Text *out, const Model *model) {
    if (model->function_count == 0)
        return;
    json_begin_object(out, "functions");
    for (const LearnedFunction *own = model->functions; own < model->functions + model->function_count;
         own++) {
        FunctionCurve curve = curves_default_grid(out->arena, own);
        curves_evaluate(out->arena, model, own, NULL, &curve);
        json_begin_object(out, own->name);
        write_curve_members(out, own, &curve);
        json_end_object(out);
    }
    json_end_object(out);
}

static bool find_function(CurveRequest *request, Error *error) {
    const Model *model = request->model;
    request->function = model->functions;
    if (model->function_count == 0)
        return error_invalid(error, "model", "the model has no functions and no tables");
    if (!request->name && model->function_count > 1)
        return error_invalid(error, "function", "the model has several functions; name one, such as '%.64s'",
                             model->functions->name);
    const int index = request->name ? names_require(NAMES(model->functions, model->function_count),
                                                    request->name, "function", error)
                                    : 0;
    request->function += index < 0 ? 0 : index;
    return index >= 0 || error_in_field(error, "function");
}

static bool take_axes(CurveRequest *request, Error *error) {
    const int n = learned_arguments(request->function);
    if (request->axis_count != n)
        return error_set(error, ERROR_INVALID, "'%.64s' needs a list of values for each argument: %d, not %d",
                         request->function->name, n, request->axis_count);
    for (int a = 0; a < n; a++) {
        request->grid.axes[a] = request->axes[a].values;
        if ((request->grid.counts[a] = request->axes[a].columns) == 0) {
            error_set(error, ERROR_INVALID, "an axis needs at least one value");
            return error_in_item(error, a);
        }
    }
    const double points = curves_point_count(request->function, &request->grid);
    return points <= MAX_CURVE_POINTS ||
           error_set(error, ERROR_TOO_LARGE, "the axes make a grid of %.0f points, and the limit is %d",
                     points, MAX_CURVE_POINTS);
}

static bool decode(Reading in, const Library *library, void *decoded) {
    static const Field CURVE[] = {
        {.name = "model", .required = true},
        {"function", read_text, AT(CurveRequest, name)},
        {"axes", read_numbers, ARRAY_AT(CurveRequest, axes, axis_count, MAX_FUNCTION_ARGUMENTS)},
        TASK_FIELDS,
    };
    CurveRequest *request = decoded;
    if (!read_fields(in, FIELDS(CURVE), request) ||
        !read_request_model(in, library, "model", &request->model) || !find_function(request, in.error))
        return false;
    request->grid = curves_default_grid(in.arena, request->function);
    return !request->axes || take_axes(request, in.error) || error_in_field(in.error, "axes");
}

static bool validate(Arena *arena, const void *request, Error *error) {
    (void)arena, (void)request, (void)error;
    return true;
}

static void dry_run(Arena *arena, const void *decoded, int length) {
    const CurveRequest *request = decoded;
    FunctionCurve curve = request->grid;
    (void)length;
    curves_evaluate(arena, request->model, request->function, &OUT_OF_TIME, &curve);
}

static Footprint footprint(const void *decoded) {
    const CurveRequest *request = decoded;
    return (Footprint){.advice = "take fewer points",
                       dry_run,
                       request,
                       .most_fixed = INFINITY,
                       .numbers = 2 * curves_point_count(request->function, &request->grid)};
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const CurveRequest *request = decoded;
    FunctionCurve curve = request->grid;
    curves_evaluate(arena, request->model, request->function, monitor, &curve);
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    write_curve_members(&outcome->result, request->function, &curve);
    return true;
}

const TaskType CURVE_TASK = {"curve", sizeof(CurveRequest), decode, validate, footprint, .run = run};
