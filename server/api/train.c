/* The train request: reading it, running it and storing its model. */
#include "train/train.h"

#include <math.h>

#include "api/bare_log.h"
#include "api/column_names.h"
#include "api/curves.h"
#include "api/dataset.h"
#include "api/design.h"
#include "api/exploration.h"
#include "api/imitation.h"
#include "api/model.h"
#include "api/scenario.h"
#include "api/task.h"
#include "api/test_rows.h"
#include "api/training.h"
#include "api/wanted_model.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "data/reading.h"
#include "imitate/functions.h"
#include "learner/fitted_weights.h"
#include "network/network_weights.h"
#include "train/black_box.h"

enum { EXPORTED_WEIGHT_BYTES = 200 }; /* model_export() writes it, parses it, and writes it again */

typedef enum { TRAINING_MLE, TRAINING_END_TO_END } TrainingMethod;

static const char *const TRAINING_METHODS[] = {"mle", "end_to_end"};

static bool read_discount(Reading in, void *value) {
    static const Field DISCOUNT[] = {
        {"a", read_number, AT(Discount, a), .min = -5, .max = 100},
        {"b", read_number, AT(Discount, b), .max = 100},
    };
    *(Discount *)value = (Discount){.used = true, .a = 2, .b = 1e-6};
    return read_fields(in, FIELDS(DISCOUNT), value);
}

static bool read_given_number(Reading in, void *value) {
    double *number = NEW(in.arena, double, 1);
    *(const double **)value = number;
    return read_number(in, number);
}

typedef struct {
    TrainRequest train;
    TrainingMethod method;
    Gradient gradient;
    ModelLabels labels;
    const cJSON *system, *datasets;
    bool bare;               /* there is only a log, and no system */
    double test;             /* the share of the rows to test on */
    DataSource whole;        /* with those rows, which `train` is without */
    const bool *held;        /* by their numbers; NULL if there is no test */
    Exploration exploration; /* without trajectories, there is a data set instead */
} TrainDocument;

static const Field TRAIN[] = {
    {"method", read_choice, AT(TrainDocument, method), CHOICES(TRAINING_METHODS)},
    {"gradient", read_choice, AT(TrainDocument, gradient), CHOICES(GRADIENT_NAMES)},
    {.name = "system"},
    BARE_LOG_FIELDS,
    DATA_SOURCE_FIELDS(false),
    {"explore", read_exploration, AT(TrainDocument, exploration)},
    {"model", read_wanted_model, AT(TrainDocument, train), .required = true},
    {.name = "start_from"},
    {"start", read_choice, AT(TrainDocument, train.start), CHOICES(START_NAMES)},
    {"noise", read_positive, MAP_AT(TrainDocument, train.noise, train.noise_count, MAX_STATES + MAX_OUTPUTS)},
    {"seed", read_uint64, AT(TrainDocument, train.seed)},
    {"discount", read_discount, AT(TrainDocument, train.discount)},
    {"integrator", read_auto_integrator, AT(TrainDocument, train.integrator)},
    {"validation", read_given_number, AT(TrainDocument, train.validation), .max = 0.5},
    {"test", read_number, AT(TrainDocument, test), .max = 0.5},
    {"focus", read_choice, AT(TrainDocument, train.focus), CHOICES(FOCUS_NAMES)},
    {"optimizer", read_choice, AT(TrainDocument, train.optimizer), CHOICES(OPTIMIZER_NAMES)},
    {"learning_rate", read_positive, AT(TrainDocument, train.minibatch.learning_rate)},
    {"updates", read_int, AT(TrainDocument, train.minibatch.updates), .min = 1, .max = MAX_UPDATES},
    {"batch_size", read_int, AT(TrainDocument, train.minibatch.batch_size), .min = 1, .max = MAX_BATCH},
    {"window", read_int, AT(TrainDocument, train.minibatch.window), .min = 1, .max = MAX_WINDOW},
    TASK_FIELDS,
};

static bool check_method(Reading in, TrainingMethod method) {
    static const char *const FOR_MLE[] = {"explore",   "discount",   "validation", "focus",
                                          "optimizer", "batch_size", "window",     "hold",
                                          "start",     "noise",      "test"};
    for (int i = 0; method == TRAINING_END_TO_END && i < COUNT_OF(FOR_MLE); i++)
        if (json_member(in.json, FOR_MLE[i]))
            return error_invalid(in.error, FOR_MLE[i], "%s is for the method 'mle'", FOR_MLE[i]);
    return method == TRAINING_END_TO_END || !json_member(in.json, "gradient") ||
           error_invalid(in.error, "gradient", "gradient is for the method 'end_to_end'");
}

/* A side that the fit leaves open has the design parameter's own bound. */
static void take_design_bounds(const TrainRequest *train) {
    for (FittedParameter *fit = train->fit; train->fit && fit < train->fit + train->fit_count; fit++) {
        const int index = names_find(system_design(train->system), fit->name);
        if (index >= 0 && isinf(fit->min))
            fit->min = train->system->spec.design[index].min;
        if (index >= 0 && isinf(fit->max))
            fit->max = train->system->spec.design[index].max;
    }
}

static bool read_bare_system(Reading in, TrainDocument *request) {
    const bool needs_system = request->train.kind == MODEL_PARAMETRIC || request->train.residual ||
                              request->method == TRAINING_END_TO_END || request->exploration.trajectories > 0;
    return needs_system ? error_invalid(in.error, "system",
                                        "the field 'system' is missing: a log alone serves only for a linear "
                                        "or neural model, by the method 'mle'")
                        : read_bare_log(in, &request->train);
}

static bool read_given_system(Reading in, const Library *library, TrainRequest *train) {
    if (!refuse_bare_log(in) || !read_request_system(in, library, &train->system))
        return false;
    if (!request_list_weights(in.arena, train, in.error)) {
        error_in_field(in.error, "fit");
        return error_in_field(in.error, "model");
    }
    if (!take_model(in, train->start_from, &train->system))
        return false;
    take_design_bounds(train);
    return prepare_columns(in.arena, train->start_from, train->system, &train->data, in.error);
}

static bool check_black_box(const TrainDocument *request, Error *error) {
    const TrainRequest *train = &request->train;
    const int states = train->system->spec.state_count;
    if (train->order > 0 && train->order != states) {
        error_invalid(error, "order", "%s has %d states, and training keeps them; leave the order out",
                      request->bare ? "start_from" : "the system", states);
        return error_in_field(error, "model");
    }
    bool learns_outputs = false;
    for (int i = 0; i < train->system->spec.output_count; i++)
        learns_outputs |= system_output_is_learned(train->system, i);
    return request->method != TRAINING_END_TO_END || !(learns_outputs || train->kind == MODEL_LINEAR) ||
           error_invalid(error, "method", "'end_to_end' cannot learn %s; use 'mle'",
                         learns_outputs ? "outputs" : "a linear model");
}

static bool read_data(Reading in, const Library *library, TrainDocument *request) {
    request->datasets = json_member(in.json, "dataset");
    if (request->exploration.trajectories > 0 && json_member(in.json, "hold"))
        return error_invalid(in.error, "hold",
                             "explore holds its own controls over each step; leave hold out");
    if (request->exploration.trajectories > 0)
        return !(request->datasets || json_member(in.json, "columns")) ||
               error_invalid(in.error, request->datasets ? "dataset" : "columns",
                             "explore gathers its own data; leave one of them out");
    return request->datasets
               ? read_data_source(in, library, &request->train.data)
               : error_invalid(in.error, "dataset", "the data is missing: give a dataset, or explore");
}

static bool hold_back_test(Reading in, TrainDocument *request) {
    TestSplit split;
    if (request->test == 0)
        return true;
    if (request->exploration.trajectories > 0)
        return error_invalid(in.error, "test", "explore tests its model on the plant; leave test out");
    for (int i = 0; i < request->train.fit_count; i++)
        if (request->train.fit[i].per_trajectory)
            return error_invalid(in.error, "test",
                                 "the model keeps only the median of '%s', so a test would not run each "
                                 "trajectory with its own value; leave test out",
                                 request->train.fit[i].name);
    request->whole = request->train.data;
    if (!test_split(in.arena, request->train.system, &request->whole, request->test, &split, in.error))
        return false;
    request->train.data = split.kept;
    request->held = split.held;
    return true;
}

static bool decode(Reading in, const Library *library, void *decoded) {
    TrainDocument *request = decoded;
    TrainRequest *train = &request->train;
    request->system = json_member(in.json, "system");
    request->bare = !request->system;
    if (!read_fields(in, FIELDS(TRAIN), request) || !check_method(in, request->method) ||
        !read_request_model(in, library, "start_from", &train->start_from) ||
        !read_data(in, library, request) ||
        !(request->bare ? read_bare_system(in, request) : read_given_system(in, library, train)) ||
        !check_black_box(request, in.error) || !hold_back_test(in, request) ||
        !read_explored_plant(in, library, train->system, &request->exploration))
        return false;
    train->with_baseline = request->method != TRAINING_END_TO_END && request->exploration.trajectories == 0;
    request->labels.name = train->system->spec.name;
    return read_model_labels(reading_at(in, json_member(in.json, "model")), &request->labels) ||
           error_in_field(in.error, "model");
}

static bool check_per_trajectory(const TrainDocument *request, Error *error) {
    const bool exploring = request->exploration.trajectories > 0;
    for (int i = 0; (exploring || request->method == TRAINING_END_TO_END) && i < request->train.fit_count;
         i++)
        if (request->train.fit[i].per_trajectory)
            return error_invalid(
                error, exploring ? "explore" : "method",
                "'%s' cannot have a value per trajectory here, since all come from one plant",
                request->train.fit[i].name);
    return true;
}

static bool validate(Arena *arena, const void *decoded, Error *error) {
    const TrainDocument *request = decoded;
    if (!check_per_trajectory(request, error))
        return false;
    if (request->method == TRAINING_END_TO_END)
        return imitate_validate(arena, &request->train, request->gradient, error);
    return request->exploration.trajectories > 0
               ? explore_validate(arena, &request->train, request->exploration, error)
               : train_validate(arena, &request->train, error);
}

static void dry_run(Arena *arena, const void *decoded, int length) {
    const TrainDocument *request = decoded;
    const Model model = request->method == TRAINING_END_TO_END
                            ? imitate_dry_run(arena, &request->train, request->gradient)
                        : request->exploration.trajectories > 0
                            ? explore_dry_run(arena, &request->train, request->exploration)
                            : train_dry_run(arena, &request->train);
    (void)length;
    if (request->bare) /* for write_bare_system() */
        records_read(arena, request->train.system, NULL, &request->train.data, &(Records){0}, &(Error){0});
    if (request->held)
        test_dry_run(arena, &request->train, &model, &request->whole);
    if (model_network(&model))
        arena_reserve(arena, (size_t)network_weight_count(&model.network), EXPORTED_WEIGHT_BYTES);
}

/* Any training takes far longer than its dry run, so it has no bound to spare it one. */
static Footprint footprint(const void *decoded) {
    const TrainDocument *request = decoded;
    const SystemSpec *spec = &request->train.system->spec;
    double rows = 0;
    for (int i = 0; i < request->whole.table_count; i++)
        rows += request->whole.tables[i].rows;
    return (Footprint){.advice = "take less data, shorter windows, or a smaller model",
                       dry_run,
                       request,
                       .most_fixed = INFINITY,
                       .numbers = request->test * rows * (1 + 3 * (spec->state_count + spec->output_count))};
}

/* After the rest of the result, of which the model keeps a part. */
static bool store_model(Arena *arena, const TrainDocument *request, Model *model, Outcome *outcome,
                        Error *error) {
    Text *out = &outcome->result;
    Warnings warnings = {0};
    remember_columns(arena, &request->train.data, model);
    if (request->bare && !write_bare_system(out, &request->train, model, &warnings, error))
        return false;
    const char *so_far = arena_printf(arena, "%s}", text_string(out));
    const ModelOrigin origin = {request->system, request->datasets,
                                json_parse(arena, so_far, out->size + 1, error)};
    if (!origin.result || !model_export(arena, model, request->labels, origin, &outcome->product, error))
        return false;
    json_string(out, "model", outcome->product.id);
    write_curves(out, model);
    warn_of_model_guesses(arena, request->train.system, model, "training", &warnings);
    warn_of_late_starts(arena, request->train.system, &request->train.data, &warnings);
    write_warnings(out, warnings);
    return true;
}

static bool run_end_to_end(Arena *arena, const TrainDocument *request, const Monitor *monitor,
                           Outcome *outcome, Error *error) {
    Imitation imitation;
    if (!imitate_with_functions(arena, &request->train, request->gradient, monitor, &imitation, error))
        return false;
    write_imitation(&outcome->result, request->train.system, &imitation);
    return store_model(arena, request, &imitation.model, outcome, error);
}

/* It has no deadline, since a black box's training uses all its time. */
static bool test_model(Arena *arena, const TrainDocument *request, const Model *model, const Monitor *monitor,
                       TestResult *test, Error *error) {
    const Monitor untimed = {.cancelled = monitor->cancelled};
    monitor_report(monitor, (Progress){"testing", .fraction = 1, .objective = NAN});
    PredictRequest own = {request->train.system, model, .data = request->whole, .waits = true};
    if (request->bare)
        own.system = black_box_system(arena, own.system, &model->network, error);
    if (!own.system || !take_model((Reading){arena, .error = error}, model, &own.system))
        return false;
    const bool is_baseline =
        request->train.free_order && model->kind == MODEL_LINEAR && !request->train.order;
    const PredictRequest baseline =
        is_baseline ? own : test_baseline(arena, &request->train, &request->whole, &untimed);
    return test_run(arena, &own, &baseline, request->held, &untimed, test, error);
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const TrainDocument *request = decoded;
    if (request->method == TRAINING_END_TO_END)
        return run_end_to_end(arena, request, monitor, outcome, error);
    const bool exploring = request->exploration.trajectories > 0;
    ExploreResult explored;
    if (!(exploring ? explore(arena, &request->train, request->exploration, monitor, &explored, error)
                    : train(arena, &request->train, monitor, &explored.training, error)))
        return false;
    Text *out = &outcome->result;
    write_training(out, &explored.training);
    if (exploring)
        write_exploration(out, &explored);
    Model model = findings_model(arena, &explored.training.findings, &explored.training.model,
                                 request->train.start_from);
    if (!request->held)
        return store_model(arena, request, &model, outcome, error);
    TestResult test;
    if (!test_model(arena, request, &model, monitor, &test, error))
        return false;
    write_test(out, &test);
    if (!store_model(arena, request, &model, outcome, error))
        return false;
    write_test_trajectories(out, &test, request->held); /* last, since store_model() parses the rest */
    return true;
}

const TaskType TRAIN_TASK = {"train", sizeof(TrainDocument), decode, validate, footprint, .run = run};
