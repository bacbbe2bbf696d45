#include "imitate/problem.h"

#include "base/numbers.h"
#include "kinks/kinks.h"
#include "nlp/scaling.h"
#include "transcribe/bounds.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

static const double REFERENCE_MU = 1e-3; /* small, so that a cold solve stays near the reference */

static void list_shown(Arena *arena, InnerProblem *inner, const Demonstrations *demonstrations, int index) {
    const Demonstration *demonstration = &demonstrations->items[index];
    const Program *program = inner->shooting->program;
    const System *system = inner->scenario.system;
    for (int i = 0; i < system->first_setting; i++)
        for (int k = i < system->first_control && !demonstration_start_is_noisy(demonstrations, index, i);
             k <= program->stages; k++)
            if (!isnan(demonstration->shown[i][k]))
                *PUSH(arena, inner->shown) =
                    (Residual){shooting_row(inner->shooting, i) * program->stride + k,
                               demonstration->shown[i][k], 1 / demonstrations->units[i]};
}

/* A step's error counts as much as it would if every step made it. */
static void list_steps(Arena *arena, InnerProblem *inner, const Demonstration *demonstration,
                       const double *units, bool shown) {
    const Program *program = inner->shooting->program;
    const int n = inner->scenario.system->first_control;
    for (int k = 0; k < program->stages; k++) {
        double sum = 0;
        for (int i = 0; i < n; i++)
            sum += demonstration->shown[i][k] + demonstration->shown[i][k + 1];
        for (int i = 0; shown != isnan(sum) && i < n; i++)
            *PUSH(arena, inner->steps) = (Residual){i * program->stride + k, 0, program->stages / units[i]};
    }
}

static ProximalTerm add_proximal_term(Shooting *shooting, int variable) {
    Graph *graph = shooting->binding.graph;
    const DataRow centre = builder_add_data(shooting), weight = builder_add_data(shooting);
    const Node offset = graph_subtract(graph, shooting->binding.symbols[variable], centre.node);
    const Node cost =
        graph_scale(graph, 0.5, graph_multiply(graph, graph_multiply(graph, weight.node, offset), offset));
    builder_add_cost(shooting, TERM_PATH, cost);
    if (variable < shooting->scenario->system->first_control)
        builder_add_cost(shooting, TERM_END, cost);
    return (ProximalTerm){centre.values, weight.values};
}

static void transcribe(Arena *arena, InnerProblem *inner, const Monitor *monitor) {
    const Scenario *scenario = &inner->scenario;
    const Unknowns *unknowns = &inner->learned->unknowns;
    Shooting *shooting = inner->shooting = builder_begin(arena, scenario, (Discretization){0}, monitor);
    for (int i = 0; i < unknowns->setting_count; i++)
        builder_vary_setting(shooting, unknowns->settings[i]);
    inner->proximal = NEW(arena, ProximalTerm, shooting->binding.shape.variables);
    for (int i = 0; i < scenario->system->first_setting; i++)
        inner->proximal[shooting_row(shooting, i)] = add_proximal_term(shooting, i);
    builder_compile_step(shooting, 1);
    builder_lay_out(arena, shooting, constraints_list(arena, scenario, HOLD_ZERO));
}

static InnerProblem *inner_create(Arena *arena, const LearnedModel *learned,
                                  const Demonstrations *demonstrations, int index, const Monitor *monitor) {
    const Demonstration *demonstration = &demonstrations->items[index];
    InnerProblem *inner = NEW(arena, InnerProblem, 1);
    Scenario *scenario = &inner->scenario;
    *inner = (InnerProblem){.learned = learned, .scenario = demonstration->scenario};
    scenario->model = &learned->model;
    const System *system = scenario->system =
        system_lift_kinks(arena, scenario, (LiftOptions){.held = true, .settings_change = true});
    transcribe(arena, inner, monitor);
    const Shooting *shooting = inner->shooting;
    inner_set_integration(arena, inner, (IntegratorChoice){INTEGRATOR_RK4, 1});
    inner->point = nlp_point_create(arena, shooting->program, NULL);

    Signal *series = NEW(arena, Signal, system->first_setting);
    for (int i = 0; i < system->first_setting; i++)
        series[i] =
            (Signal){demonstration->reference[i], .count = scenario->steps + (i < system->first_control)};
    inner->reference = NEW(arena, double, inner->nlp->variable_count);
    guess_lines(shooting, &(PlanSeries){series, series + system->first_control, .horizon = 0},
                inner->reference);
    list_shown(arena, inner, demonstrations, index);
    list_steps(arena, inner, demonstration, demonstrations->units, true);
    inner->shown_steps = inner->steps.count;
    list_steps(arena, inner, demonstration, demonstrations->units, false);
    return inner;
}

const double *inner_latest_row(const InnerProblem *inner, int variable) {
    return program_row(inner->shooting->program, inner->point.warm ? inner->point.w : inner->reference,
                       shooting_row(inner->shooting, variable));
}

void inner_set_integration(Arena *arena, InnerProblem *inner, IntegratorChoice choice) {
    Shooting *shooting = inner->shooting;
    const IntegratorType *before = shooting->integrator;
    shooting->integrator = &INTEGRATORS[choice.integrator];
    if (shooting->integrator != before || choice.substeps != shooting->substeps)
        builder_set_substeps(arena, shooting, choice.substeps);
    inner->nlp = nlp_create(arena, inner->shooting->program, NULL);
    inner->kkt = kkt_create(arena, inner->shooting, inner->learned->unknowns);
}

void inner_set_start(const InnerProblem *inner, const double *start, NlpPoint *point) {
    for (int i = 0; i < inner->scenario.system->first_control; i++)
        if (!isnan(inner->scenario.initial[i]))
            inner->scenario.initial[i] = *program_row(inner->shooting->program, point->w, i) = start[i];
    bounds_set(inner->shooting);
    nlp_take_bounds(inner->nlp);
}

void inner_scale(Arena *arena, InnerProblem *inner, NlpPoint *point) {
    const Program *program = inner->shooting->program;
    inner_set_proximal(inner, 0);
    row_fill(program->first_scales, program->states + program->controls, 0);
    inner->point.cost_scale = point->cost_scale = scaling_estimate(arena, inner->nlp, point->w);
    nlp_take_cost_scale(inner->nlp, point->cost_scale);
    nlp_take_bounds(inner->nlp);
    point->warm = false;
    point->mu = REFERENCE_MU;
}

void inner_set_proximal(const InnerProblem *inner, double weight) {
    const int stride = inner->shooting->program->stride;
    for (const Residual *term = inner->shown.items; term < inner->shown.items + inner->shown.count; term++) {
        const int row = term->at / stride, node = term->at % stride;
        inner->proximal[row].centre[node] = term->target;
        inner->proximal[row].weight[node] = weight * inner->point.cost_scale * square(term->weight);
    }
}

void imitation_create_inner(ImitationProblem *problem) {
    const Demonstrations *demonstrations = problem->demonstrations;
    problem->count = demonstrations->count;
    problem->items = NEW(problem->arena, InnerProblem *, problem->count);
    for (int i = 0; i < problem->count; i++)
        problem->items[i] =
            inner_create(problem->arena, problem->learned, demonstrations, i, problem->monitor);
}

void imitation_keep_plans(const ImitationProblem *problem) {
    const Demonstrations *demonstrations = problem->demonstrations;
    for (int j = 0; j < problem->count; j++)
        for (int i = 0; i < demonstrations->records->system->first_control; i++)
            row_copy(demonstrations->items[j].reference[i], inner_latest_row(problem->items[j], i),
                     problem->items[j]->scenario.steps + 1);
}

static void take_settings(const InnerProblem *inner) {
    const Unknowns *unknowns = &inner->learned->unknowns;
    for (int i = 0; i < unknowns->setting_count; i++)
        signal_to_row(inner->scenario.settings[unknowns->settings[i]],
                      inner->shooting->settings[unknowns->settings[i]], inner->shooting->program->stride);
}

void imitation_set(const ImitationProblem *problem, const double *x) {
    learned_set(problem->learned, x);
    for (int i = 0; i < problem->count; i++)
        take_settings(problem->items[i]);
}
