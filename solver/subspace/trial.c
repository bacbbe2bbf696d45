#include "subspace/trial.h"

/* An output's innovations count as at least and at most so many independent ones. With the most, a state must
 * gain about 1.5%, so a long record does not buy states for trifles. */
enum { LEAST_SAMPLES = 30, MOST_SAMPLES = 700 };
/* Errors below this share of an output's spread are rounding. */
static const double EXACT = 1e-5;
static const double WHITE = 0.15;    /* a correlation that a few hundred independent errors rarely reach */
static const double DRIVE_WORK = 20; /* per row and input */

TrialContext trial_context_create(Arena *arena, const Excerpt *excerpt, bool disturbed,
                                  const Monitor *monitor) {
    const LinearLog *log = excerpt->log;
    const TrialContext context = {.arena = arena,
                                  .scratch = arena_create_child(arena),
                                  .excerpt = excerpt,
                                  .monitor = monitor,
                                  .disturbed = disturbed,
                                  .undelayed = drive_create(arena, excerpt, NEW(arena, int, log->inputs)),
                                  .counts = NEW(arena, int, log->outputs),
                                  .weights = NEW(arena, OutputWeight, log->outputs),
                                  .samples = NEW(arena, double, log->outputs)};
    for (int i = 0; i < log->outputs; i++) {
        for (int k = 0; k < context.undelayed.count; k++)
            context.counts[i] += !isnan(drive_outputs(&context.undelayed, k)[i]);
        context.weights[i].weight = 1;
        context.samples[i] = min_int(context.counts[i], MOST_SAMPLES);
    }
    return context;
}

Drive trial_drive(TrialContext *context, const ModalModel *model) {
    if (modal_delayed_inputs(model) == 0)
        return context->undelayed;
    context->work += DRIVE_WORK * context->excerpt->rows * model->log->inputs;
    return drive_create(context->scratch, context->excerpt, model->dead_times);
}

static ErrorFit *measure_errors(const TrialContext *context, const Drive *drive, ModalRun *run) {
    const int outputs = context->excerpt->log->outputs;
    double *errors = RESERVE(context->scratch, double, ((size_t)drive->count * outputs));
    double *own = RESERVE(context->scratch, double, drive->count);
    int *ends = NEW(context->scratch, int, context->excerpt->count);
    const ErrorSeries series = {own, ends, context->excerpt->count};
    modal_run_errors(run, errors, NULL);
    ErrorFit *fits = NEW(context->arena, ErrorFit, outputs);
    for (int i = 0; i < outputs; i++) {
        for (int k = 0, count = 0, stretch = -1; k < drive->count; k++) {
            stretch += drive->steps[k].length == STRETCH_START;
            own[count] = errors[(size_t)k * outputs + i];
            count += !isnan(own[count]);
            ends[stretch] = count;
        }
        fits[i] = context->disturbed ? disturbance_fit(series, context->weights[i].disturbance)
                                     : disturbance_filter(series, (OutputDisturbance){0});
        fits[i].variance += square(EXACT);
        fits[i].white += square(EXACT);
        fits[i].unfiltered += square(EXACT);
    }
    return fits;
}

LinearTrial trial_fit(TrialContext *context, ModalModel model, RefineLimits limits) {
    const ArenaMark mark = arena_mark(context->scratch);
    const Drive drive = trial_drive(context, &model);
    ModalRun *run = modal_run_create(context->scratch, &drive, &model);
    const RefineOutcome outcome =
        modal_refine(context->scratch, run, context->weights, limits, context->monitor);
    context->iterations += outcome.iterations;
    context->work += outcome.passes * modal_pass_work(&model, drive_value_count(&drive));
    const LinearTrial trial = {model, measure_errors(context, &drive, run)};
    arena_rewind(context->scratch, mark);
    return trial;
}

void trial_reweigh(TrialContext *context, const LinearTrial *trial) {
    for (int i = 0; i < trial->model.log->outputs; i++) {
        const ErrorFit *errors = &trial->errors[i];
        const double correlation = clamp(errors->correlation, 0, 1), count = context->counts[i];
        const double independent = count * (1 - correlation) / (1 + correlation);
        context->weights[i] = (OutputWeight){1 / sqrt(errors->white), errors->disturbance};
        context->samples[i] = lesser(count, clamp(independent, LEAST_SAMPLES, MOST_SAMPLES));
    }
}

double trial_misfit(const TrialContext *context, const LinearTrial *trial) {
    double sum = trial->model.order ? 0 : INFINITY;
    for (int i = 0; trial->model.order && i < trial->model.log->outputs; i++)
        sum += context->samples[i] * log(trial->errors[i].variance);
    return given_or(sum, INFINITY);
}

/* Those that change the outputs, with one start. The drift adds none: it only shifts the states. */
static int parameter_count(const ModalModel *model) {
    const int inputs = model->log->inputs, outputs = model->log->outputs;
    return model->order * (inputs + outputs + 1) + outputs * (1 + (model->feedthrough ? inputs : 0));
}

/* Each further start takes up some. */
static double values_left(const ModalModel *model, int values) {
    return values - model->order * (model->stretches - 1.0);
}

bool trial_has_values_for(const ModalModel *model, int values) {
    return values_left(model, values) >= 2.0 * parameter_count(model);
}

/* Schwarz's, with a penalty that grows as the parameters near the number of values. */
double trial_criterion(const TrialContext *context, const LinearTrial *trial) {
    const ModalModel *model = &trial->model;
    if (!model->order)
        return INFINITY;
    double samples = 0;
    for (int i = 0; i < model->log->outputs; i++)
        samples += context->samples[i];
    const int values = drive_value_count(&context->undelayed);
    const double parameters = parameter_count(model) + modal_delayed_inputs(model);
    const double left = greater(1, values_left(model, values));
    return trial_misfit(context, trial) + samples * log(values / left) +
           log(samples) * parameters * left / greater(1, left - parameters);
}

bool trial_is_white(const LinearTrial *trial) {
    for (int i = 0; i < trial->model.log->outputs; i++)
        if (trial->errors[i].correlation > WHITE)
            return false;
    return true;
}

bool trial_is_exact(const LinearTrial *trial) {
    for (int i = 0; i < trial->model.log->outputs; i++)
        if (trial->errors[i].unfiltered > 2 * square(EXACT))
            return false;
    return true;
}
