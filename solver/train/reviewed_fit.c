#include "train/reviewed_fit.h"

#include "data/forcing.h"
#include "train/parametric.h"

static const double STAND_IN_SHARE = 0.2; /* of the time that is left, for the fits of a stand-in */
/* Hidden units; a round choice. */
enum { STAND_IN_WIDTH = 8 };

typedef struct {
    ReviewedLearner learner;
    const TrainRequest *request;
    const Records *records;
    const Monitor *monitor;
} PilotTask;

typedef struct {
    TrainRequest request;
    Records records;
    FitResult fit, under_noise;
    Arena *arena;
    const Monitor *monitor;
    ParametricFit *parametric; /* NULL for a black box */
} PilotResult;

static bool changes_log(const Treatment *treatment, const PilotTask *task) {
    return treatment->outlier_count + treatment->restart_count + treatment->holds.count > 0 ||
           (!task->request->data.holds && (treatment->holds.others != HOLD_ZERO || task->records->holds));
}

/* A linear model, or a small network, with none of the model's own options. */
static TrainRequest stand_in_request(const TrainRequest *request, bool linear) {
    static int hidden[] = {STAND_IN_WIDTH};
    TrainRequest own = {.system = request->system,
                        .data = request->data,
                        .kind = MODEL_LINEAR,
                        .free_order = request->free_order,
                        .order = request->order,
                        .seed = request->seed};
    if (!linear) {
        own.kind = MODEL_NEURAL;
        own.hidden = hidden;
        own.hidden_count = 1;
        own.activation = ACTIVATION_TANH;
        own.residual = request->residual;
    }
    return own;
}

/* A review compares fits by least squares, so that of the noise is kept apart, unless it has led out of a
 * local minimum. A trial gets one only if it is wanted. */
static const FitResult *under_noise(PilotResult *own) {
    if (!own->parametric)
        return &own->fit;
    if (!own->under_noise.noise) {
        own->under_noise = parametric_under_noise(own->arena, own->parametric);
        if (own->under_noise.estimate.loss < own->fit.estimate.loss)
            own->fit = own->under_noise;
    }
    return &own->under_noise;
}

static bool fit_pilot(Arena *arena, void *context, const Treatment *treatment, const PilotFit *earlier,
                      bool thorough, PilotFit *fit) {
    const PilotTask *task = context;
    const Learner *stand_in = task->learner.pilot;
    PilotResult *own = NEW(arena, PilotResult, 1);
    *own = (PilotResult){stand_in ? stand_in_request(task->request, stand_in != task->learner.learner)
                                  : *task->request,
                         .records = *task->records, .arena = arena, .monitor = task->monitor};
    own->request.data.treatment = treatment;
    *fit = (PilotFit){0};
    if ((stand_in || changes_log(treatment, task)) &&
        !task->learner.read(arena, &own->request, &own->records, &(Error){0}))
        return false;
    const Learner *learner = stand_in ? stand_in : task->learner.learner;
    const ParametricFit *start = earlier ? ((const PilotResult *)earlier->result)->parametric : NULL;
    const bool finite = learner == &PARAMETRIC_LEARNER
                            ? parametric_search(arena, &own->request, &own->records, start, thorough,
                                                task->monitor, &own->parametric, &own->fit)
                            : learner->fit(arena, &own->request, &own->records, task->monitor, &own->fit);
    if (finite && !earlier)
        under_noise(own);
    *fit = (PilotFit){own->fit.flow, &own->fit.model, &own->fit.estimate, own};
    return finite;
}

static const ResidualTests *test_pilot(const PilotFit *fit) {
    const NoiseFit *noise = under_noise(fit->result)->noise;
    return noise ? &noise->tests : NULL;
}

static bool suits_records(const PilotFit *fit, const PilotFit *other) {
    PilotResult *own = fit->result;
    const FitResult *found = under_noise(own);
    if (!found->noise || !found->noise->scales)
        return true; /* there is no filter to ask */
    const Fitter here = {.flow = fit->flow, .monitor = own->monitor},
                 there = {.flow = other->flow, .monitor = own->monitor};
    return noise_cost(own->arena, &there, &found->estimate, found->noise) <
           noise_cost(own->arena, &here, &found->estimate, found->noise);
}

static bool review_and_fit(Arena *arena, ReviewedLearner learner, TrainRequest *request, Records *records,
                           const Monitor *monitor, FitResult *fit, LogReview *review) {
    Monitor brief = monitor_silenced(monitor);
    if (brief.deadline > 0)
        brief.deadline -= (1 - STAND_IN_SHARE) * greater(0, brief.deadline - clock_seconds());
    PilotTask task = {learner, request, records, learner.pilot ? &brief : monitor};
    const Pilot pilot = {fit_pilot,
                         test_pilot,
                         suits_records,
                         &task,
                         .physical = request->kind == MODEL_PARAMETRIC,
                         .stand_in = learner.pilot != NULL,
                         .doubtful = learner.pilot && !request->free_order};
    Treatment *treatment = NEW(arena, Treatment, 1);
    const PilotFit last =
        review_log(arena, records, !request->data.holds, &pilot, task.monitor, treatment, review);
    PilotResult *own = learner.pilot ? NULL : last.result;
    request->data.treatment = treatment;
    if (own) {
        *records = own->records;
        *fit = last.flow ? *under_noise(own) : own->fit;
        return last.flow != NULL;
    }
    Records treated;
    if (changes_log(treatment, &task)) {
        if (learner.read(arena, request, &treated, &(Error){0})) {
            *records = treated;
        } else { /* it would leave nothing to learn from */
            request->data.treatment = NULL;
            *review = (LogReview){0};
        }
    }
    return learner.learner->fit(arena, request, records, monitor, fit);
}

bool reviewed_fit(Arena *arena, ReviewedLearner learner, TrainRequest *request, Records *records,
                  const Monitor *monitor, FitResult *fit, LogReview *review) {
    *review = (LogReview){0};
    const bool finite = request->data.treatment
                            ? learner.learner->fit(arena, request, records, monitor, fit)
                            : review_and_fit(arena, learner, request, records, monitor, fit, review);
    fit->model.holds = forcing_name_holds(arena, records, records->holds);
    return finite;
}
