#include "train/from_linear.h"

#include "blackbox/learn.h"
#include "train/black_box.h"
#include "train/linear.h"
#include "train/network_fit.h"
#include "train/validation.h"

static const int MINIBATCH_HIDDEN[] = {16};

bool from_linear_applies(Arena *arena, const TrainRequest *request, const Records *records) {
    const bool unseen =
        records->hidden_count > 0 || black_box_shape(arena, request->system, 0).output_count > 0;
    return unseen && !request->start_from && !request->residual && records->channel_count > 0 &&
           LINEAR_LEARNER.check(arena, request, records, &(Error){0});
}

/* The log with the dead times and the scaling that all the linear models share. */
static StepLog read_log(Arena *arena, const TrainRequest *request, const Records *records,
                        const StateSpace *space) {
    const Model model = {.kind = MODEL_LINEAR, .network = linear_network(arena, request, records, space)};
    const Model *lasting = COPY(arena, Model, &model, 1);
    const Records *delayed =
        model.network.dead_times ? linear_read_again(arena, request, lasting, records->rows) : records;
    int *columns = linear_columns(arena, records, space, &model.network) + space->order;
    for (int i = 0; i < space->inputs; i++) {
        const int symbol = model.network.dead_times
                               ? network_fed_symbol(&model.network, delayed->system, columns[i])
                               : records->forcing_symbols[i];
        for (columns[i] = 0; delayed->forcing_symbols[columns[i]] != symbol;)
            columns[i]++;
    }
    return step_log_create(arena, delayed,
                           (LogScaling){space->inputs, columns, space->input_offset, space->input_scale,
                                        space->output_offset, space->output_scale});
}

static BlackBoxProblem pose(Arena *arena, const TrainRequest *request, const Records *records,
                            const Monitor *monitor) {
    const LinearModels models = linear_models(arena, request, records, true, monitor);
    const StepLog log = read_log(arena, request, records, &models.best);
    int *states = NEW(arena, int, records->channel_count), baseline = 0;
    bool free_basis = true;
    for (int i = 0; i < records->channel_count; i++) {
        states[i] = records->channels[i].state;
        free_basis &= states[i] == NOT_A_STATE;
    }
    for (int i = 0; i < models.order_count; i++) {
        baseline = models.orders[i].order == models.best.order ? i : baseline;
        if (free_basis && !monitor_stopped(monitor))
            start_separate_speeds(arena, &log, &models.orders[i]);
    }
    return (BlackBoxProblem){COPY(arena, StepLog, &log, 1),
                             states,
                             models.orders,
                             models.order_count,
                             baseline,
                             models.best.output_offset,
                             {request->hidden, request->hidden_count, request->activation, request->seed},
                             request->validation ? *request->validation : DEFAULT_VALIDATION};
}

/* `start` is the linear model that the candidate began as. */
static FitResult as_result(Arena *arena, const TrainRequest *request, const Records *records,
                           const BlackBoxProblem *problem, const StateSpace *start,
                           const CandidateNetwork *candidate) {
    const PackedShape *shape = &candidate->shape;
    StateSpace run = *start;
    run.path = candidate->path;
    run.output_offset = COPY(arena, double, problem->output_offset, run.outputs);
    run.rmse = NEW(arena, double, run.outputs);
    for (int i = 0; i < run.outputs; i++)
        run.rmse[i] = candidate->noise[i] * run.output_scale[i];
    Model model = {.kind = MODEL_NEURAL, .network = linear_network(arena, request, records, &run)};
    Network *network = &model.network;
    const int *columns = linear_columns(arena, records, &run, network);
    int *rows = NEW(arena, int, shape->states + shape->outputs);
    for (int i = 0; i < shape->states; i++)
        rows[i] = i;
    for (int i = 0; i < run.outputs; i++)
        if (shape->sensed[i] >= shape->states)
            rows[shape->sensed[i]] =
                shape->states +
                names_find(NAMES(network->outputs, network->output_count), records->channels[i].name);
    packed_export(arena, shape, candidate->weights, columns, rows, network);
    FitResult result = linear_result(arena, request, records, model, &run);
    Estimate *estimate = &result.estimate;
    if (candidate->iterations > 0 && estimate->integration.integrator == INTEGRATOR_RK4)
        estimate->substeps = estimate->integration.substeps = candidate->substeps;
    return result;
}

static bool is_better(const FitResult *fit, const FitResult *baseline, const NamedValue *rmse) {
    const Records *records = fit->flow->records;
    double excess = 0;
    for (int i = 0; i < records->channel_count; i++)
        excess += log(rmse[i].value / (baseline->estimate.noise[i] * records->channels[i].spread));
    return !(excess >= 0); /* or there was no time to tell */
}

/* For the options that only the general trainer has. It continues the best linear model. */
static FitResult fit_generally(Arena *arena, const TrainRequest *request, const Records *records,
                               const BlackBoxProblem *problem, const Monitor *monitor) {
    HiddenLayers hidden = problem->hidden;
    if (!hidden.widths) {
        hidden.widths = MINIBATCH_HIDDEN;
        hidden.depth = COUNT_OF(MINIBATCH_HIDDEN);
    }
    const StateSpace *linear = &problem->starts[problem->baseline];
    const CandidateNetwork candidate = candidate_start(arena, problem, linear, hidden);
    const FitResult start = as_result(arena, request, records, problem, linear, &candidate);
    TrainRequest continued = *request;
    continued.system = start.flow->records->system;
    continued.start_from = COPY(arena, Model, &start.model, 1);
    continued.validation = &problem->validation;
    FitResult result;
    const bool fitted = network_fit(arena, &continued, start.flow->records, monitor, &result);
    const Monitor lenient = monitor_extended(monitor, 0.2);
    Estimate run = estimate_create(arena, result.flow, result.estimate.parameters);
    estimate_copy(result.flow, &result.estimate, &run);
    if (fitted &&
        is_better(&result, &start,
                  estimate_run_freely(arena, result.flow, &run, windows_whole(records), 0, &lenient))) {
        black_box_remember_range(arena, result.flow->records, result.estimate.path, NULL,
                                 &result.model.network);
        return result;
    }
    result.model = start.model;
    result.flow = start.flow;
    result.estimate = start.estimate;
    result.estimate.status = monitor_stopped(monitor) ? FIT_TIME_LIMIT : FIT_EARLY_STOP;
    result.selection = (BlackBoxSummary){.trials = 1, .ratio = NAN, .linear = true};
    return result;
}

bool from_linear_fit(Arena *arena, const TrainRequest *request, const Records *records,
                     const Monitor *monitor, FitResult *result) {
    const BlackBoxProblem problem = pose(arena, request, records, monitor);
    if (request->optimizer != OPTIMIZER_LEVENBERG_MARQUARDT || request->discount.used ||
        request->integrator == INTEGRATOR_RADAU || request->start == START_INITIAL) {
        *result = fit_generally(arena, request, records, &problem, monitor);
    } else {
        LossCurve *curve = NEW(arena, LossCurve, 1);
        const BlackBox box = black_box_learn(arena, &problem, curve, monitor);
        *result = as_result(arena, request, records, &problem, box.start, &box.candidate);
        result->curve = curve;
        result->iterations = box.iterations;
        result->held_back_rows = box.held_rows;
        result->selection = box.summary;
        result->estimate.window = min_int(result->estimate.window, box.window);
        result->estimate.status = box.cut_short             ? FIT_TIME_LIMIT
                                  : box.held_rows > 0       ? FIT_EARLY_STOP
                                  : box.candidate.converged ? FIT_CONVERGED
                                                            : FIT_ITERATION_LIMIT;
    }
    result->linear_rmse = problem.starts[problem.baseline].rmse;
    return true;
}
