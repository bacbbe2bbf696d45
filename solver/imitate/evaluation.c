#include "imitate/evaluation.h"

#include "base/numbers.h"
#include "data/moments.h"
#include "train/black_box.h"

/* These bound the time, and the size of a stored model. */
enum { MOST_SUBSTEPS = 16, EVALUATION_ITERATIONS = 300, CORNERS = 8, MOST_GUESS_NODES = 501 };
/* The loss that is as bad as no plan from any corner. It is mild, as the plant itself may have none. */
static const double FAILED_CORNERS = 0.03;

/* A network is right only near the plans that trained it, so it keeps their range, and one as a guess. */
static void remember_plans(Arena *arena, const ImitationProblem *problem, Network *network) {
    const System *system = problem->learned->request->system;
    const int width = network_width(network), first_steps = problem->items[0]->scenario.steps;
    const int nodes = network->guess_nodes = min_int(first_steps + 1, MOST_GUESS_NODES);
    network->guess = NEW(arena, double, (size_t)width *nodes);
    Moments *inputs = NEW(arena, Moments, width);
    for (int i = 0; i < width; i++) {
        const int symbol = network_symbol(network, system, i), setting = symbol - system->first_setting;
        for (int j = 0; j < problem->count; j++) {
            const Scenario *scenario = &problem->items[j]->scenario;
            const Signal series = setting >= 0
                                      ? scenario->settings[setting]
                                      : (Signal){inner_latest_row(problem->items[j], symbol),
                                                 .count = scenario->steps + (symbol < system->first_control)};
            for (int k = 0; k < series.count; k++)
                moments_add(&inputs[i], series.values[k]);
            for (int k = 0; j == 0 && k < nodes; k++)
                network->guess[i * nodes + k] = signal_at(series, k * first_steps / max_int(1, nodes - 1));
        }
    }
    black_box_set_range(arena, inputs, model_network(problem->learned->request->start_from), network);
}

static Model copy_model(Arena *arena, const ImitationProblem *problem) {
    Model model = model_copy(arena, &problem->learned->model);
    if (model.kind == MODEL_NEURAL)
        remember_plans(arena, problem, &model.network);
    return model;
}

/* It only ever goes from RK4 to Radau, and to more substeps, so that the objective settles. */
static void raise_integration(TrainingAttempt *attempt, IntegratorChoice needed) {
    IntegratorChoice *now = &attempt->integration;
    if (needed.integrator == now->integrator)
        now->substeps = max_int(now->substeps, needed.substeps);
    else if (needed.integrator == INTEGRATOR_RADAU)
        *now = needed;
}

/* What keeps the model as it is now stable along the demonstrations. One substep of Radau's would leave too
 * much of a fast transient. */
static IntegratorChoice stable_integration(const ImitationProblem *problem) {
    const Integrator asked = problem->learned->request->integrator;
    int stable = 1;
    for (int i = 0; i < problem->count; i++)
        stable = max_int(stable, shooting_stable_substeps(problem->arena, problem->items[i]->shooting,
                                                          problem->items[i]->reference));
    const Ode ode = problem->items[0]->shooting->ode;
    const bool radau =
        asked == INTEGRATOR_AUTO
            ? integrator_choose(ode, stable * INTEGRATORS[INTEGRATOR_RK4].stability, 2).integrator ==
                  INTEGRATOR_RADAU
            : asked == INTEGRATOR_RADAU && !ode.discrete;
    return radau ? (IntegratorChoice){INTEGRATOR_RADAU, 2} : (IntegratorChoice){INTEGRATOR_RK4, stable};
}

static void apply_integration(const TrainingAttempt *attempt, IntegratorChoice before) {
    const IntegratorChoice now = attempt->integration;
    const bool changed = now.integrator != before.integrator || now.substeps != before.substeps;
    for (int i = 0; changed && i < attempt->problem.count; i++)
        inner_set_integration(attempt->problem.arena, attempt->problem.items[i], now);
}

void choose_first_integration(TrainingAttempt *attempt) {
    attempt->integration = stable_integration(&attempt->problem);
    apply_integration(attempt, (IntegratorChoice){INTEGRATOR_RK4, 1});
}

static PlanRequest plan_request(const TrainingAttempt *attempt, const Model *model, int index, int substeps) {
    PlanRequest request = {.scenario = attempt->problem.demonstrations->items[index].scenario,
                           .solver = SOLVER_RICCATI,
                           .integrator = substeps > 0 || attempt->integration.integrator == INTEGRATOR_RADAU
                                             ? attempt->integration.integrator
                                             : attempt->problem.learned->request->integrator,
                           .substeps = substeps,
                           .max_iterations = EVALUATION_ITERATIONS};
    request.scenario.model = model;
    return request;
}

/* With 0 substeps, chooses them as for a user, and training adopts that. `controls` may be NULL. */
static Evaluation evaluate_plan(TrainingAttempt *attempt, const Model *model, int index, int substeps,
                                double *controls) {
    const Demonstration *demonstration = &attempt->problem.demonstrations->items[index];
    const System *system = demonstration->scenario.system;
    Arena *arena = attempt->problem.arena;
    PlanRequest request = plan_request(attempt, model, index, substeps);
    const ArenaMark mark = arena_mark(arena);
    Plan plan;
    Evaluation evaluation = {PLAN_TIME_LIMIT, INFINITY};
    if (!monitor_stopped(&attempt->deadlines->evaluation) &&
        plan_solve(arena, &request, &attempt->deadlines->evaluation, &plan, &(Error){0})) {
        const int steps = plan.control_points, count = system->spec.control_count * steps;
        double total = 0;
        for (int i = 0; i < count; i++) {
            const int variable = system->first_control + i / steps;
            total += square((plan.controls[i] - demonstration->shown[variable][i % steps]) /
                            attempt->problem.demonstrations->units[variable]);
        }
        evaluation = (Evaluation){plan.status, given_or(sqrt(total / count), INFINITY)};
        raise_integration(attempt,
                          (IntegratorChoice){plan.integrator, min_int(plan.substeps, MOST_SUBSTEPS)});
        if (controls)
            row_copy(controls, plan.controls, count);
    }
    arena_rewind(arena, mark);
    return evaluation;
}

/* The loss of a network's plans without its guess, in which a failure counts as 1. */
static double unguided_loss(TrainingAttempt *attempt, Model model) {
    model.network.guess = NULL;
    double total = 0;
    for (int i = 0; i < attempt->problem.count; i++) {
        const Evaluation evaluation = evaluate_plan(attempt, &model, i, attempt->integration.substeps, NULL);
        total += plan_status_is_solved(evaluation.status) ? square(evaluation.loss) : 1;
    }
    return sqrt(total / attempt->problem.count);
}

/* A network's states are its own invention, and may break their bounds from a start near those shown. This is
 * the share of such starts from which it finds no plan. */
static double share_of_failed_corners(TrainingAttempt *attempt, const Model *model) {
    const ImitationProblem *problem = &attempt->problem;
    Random random = {problem->learned->request->seed}; /* the same corners for every model */
    int failed = 0;
    for (int i = 0; problem->count > 1 && i < CORNERS; i++) {
        const ArenaMark mark = arena_mark(problem->arena);
        PlanRequest request = plan_request(attempt, model, i % problem->count, attempt->integration.substeps);
        Scenario *scenario = &request.scenario;
        scenario->initial = COPY(problem->arena, double, scenario->initial, scenario->system->first_control);
        demonstrations_draw_corner(problem->demonstrations, &random, scenario);
        Plan plan;
        failed +=
            !plan_solve(problem->arena, &request, &attempt->deadlines->evaluation, &plan, &(Error){0}) ||
            !plan_status_is_solved(plan.status);
        arena_rewind(problem->arena, mark);
    }
    return (double)failed / CORNERS;
}

/* A pretrained network could hide other optima behind its guess, so half of its loss is taken without that.
 */
double evaluate_model(TrainingAttempt *attempt) {
    const ImitationProblem *problem = &attempt->problem;
    Imitation *result = attempt->result;
    const ArenaMark mark = arena_mark(problem->arena);
    const Model model = copy_model(problem->arena, problem);
    Evaluation *evaluations = NEW(problem->arena, Evaluation, problem->count);
    Snapshot *snapshot = &attempt->snapshots[attempt->snapshot_count++];
    const IntegratorChoice before = attempt->integration, stable = stable_integration(problem);
    if (stable.integrator == INTEGRATOR_RADAU) /* training may have made the model stiff */
        raise_integration(attempt, stable);
    const double began = clock_seconds();
    double total = 0;
    int failed = 0;
    for (int i = 0; i < problem->count; i++) {
        double *controls = i == 0 ? snapshot->controls : NULL;
        evaluations[i] = evaluate_plan(attempt, &model, i, attempt->integration.substeps, controls);
        if (evaluations[i].loss < PROMISING &&
            (evaluations[i].status == PLAN_INACCURATE || attempt->integration.substeps > 1))
            evaluations[i] = evaluate_plan(attempt, &model, i, 0, controls);
        failed += !plan_status_is_checked(evaluations[i].status);
        total += square(evaluations[i].loss) / problem->count;
    }
    const double loss = sqrt(total), unguided = problem->pretrained ? unguided_loss(attempt, model) : loss;
    double score = (loss + unguided) / 2 + (double)failed / problem->count;
    if (problem->pretrained && score < *attempt->best)
        score += FAILED_CORNERS * share_of_failed_corners(attempt, &model);
    Deadlines *deadlines = attempt->deadlines;
    if (deadlines->training.deadline > 0)
        deadlines->training.deadline = lesser(deadlines->training.deadline,
                                              deadlines->evaluation.deadline - 2 * (clock_seconds() - began));
    snapshot->iteration = result->iterations;
    snapshot->evaluation = evaluations[0];
    if (!result->evaluations || score < *attempt->best) {
        *attempt->best = score;
        result->model = copy_model(attempt->arena, problem);
        result->evaluations = COPY(attempt->arena, Evaluation, evaluations, problem->count);
        result->loss = loss;
        result->failed_demonstrations = failed;
        result->integration = attempt->integration;
        attempt->leading = true;
    }
    arena_rewind(problem->arena, mark);
    apply_integration(attempt, before);
    return score;
}
