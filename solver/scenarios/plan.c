#include "scenarios/plan.h"

#include <string.h>

#include "integer/values.h"
#include "plan/extrapolation.h"
#include "plan/switched.h"
#include "planner/planner.h"
#include "scenarios/derivatives.h"
#include "transcribe/guess.h"

/* Past the time limit, so that a late plan has each scenario's cost too. */
static const double GRACE_SECONDS = 0.5;

static bool check_request(const ScenarioSet *set, const PlanRequest *stated, Error *error) {
    if (METHODS[stated->method].indirect)
        return error_invalid(error, "method", "'%s' cannot take scenarios; use '%s'",
                             METHODS[stated->method].name, METHODS[METHOD_MULTIPLE_SHOOTING].name);
    for (int i = 0; plan_wants_derivatives(stated) && i < set->count; i++)
        if (set->branches[i].model != stated->scenario.model || model_network(stated->scenario.model))
            return error_invalid(
                error, stated->sensitivities ? "sensitivities" : "loss_gradient",
                "a plan with scenarios has derivatives only if they differ in parameters and "
                "inputs alone, and its model is no network");
    return stated->hold != HOLD_QUADRATIC || scenarios_share_all(set, &stated->scenario) ||
           error_invalid(error, "hold", "under a quadratic hold, the scenarios must share every step");
}

/* So that an error names the scenario's own field. What is wrong with them all has been found by now. */
static bool check_each(Arena *arena, const ScenarioSet *set, const PlanRequest *stated, Error *error) {
    for (int i = 0; i < set->count; i++) {
        const ArenaMark mark = arena_mark(arena);
        PlanRequest alone = *stated;
        alone.scenario = scenarios_pick(arena, set, &stated->scenario, i);
        if (!plan_validate(arena, &alone, error))
            return error_in_scenario(error, i);
        arena_rewind(arena, mark);
    }
    return true;
}

static void stack_guesses(Arena *arena, const ScenarioSet *set, const Stack *stack, const PlanRequest *stated,
                          const PlanSeries *guesses, PlanSeries *stacked) {
    const size_t n = (size_t)stack->states, m = (size_t)stack->controls;
    stacked->states = NEW(arena, Signal, stack->count * n);
    stacked->controls = NEW(arena, Signal, stack->control_sets * m);
    for (int i = 0; i < stack->count; i++) {
        const Scenario alone = {set->branches[i].system, .model = set->branches[i].model};
        const PlanSeries guess = guess_from_model(
            arena, &alone,
            guesses && (guesses[i].states || guesses[i].controls) ? guesses[i] : stated->guess);
        if (guess.states)
            memcpy(stacked->states + i * n, guess.states, n * sizeof(Signal));
        if (guess.controls && i < stack->control_sets)
            memcpy(stacked->controls + i * m, guess.controls, m * sizeof(Signal));
    }
}

bool scenarios_plan_request(Arena *arena, const ScenarioSet *set, const PlanRequest *stated,
                            const PlanSeries *guesses, PlanRequest *stacked, Error *error) {
    Stack stack;
    if (!scenarios_check(set, &stated->scenario, error) || !check_request(set, stated, error) ||
        !plan_validate(arena, stated, error) || !check_each(arena, set, stated, error) ||
        !stack_create(arena, set, &stated->scenario, stated->hold, &stack, error))
        return false;
    *stacked = *stated;
    stacked->scenario = stack.scenario;
    /* Shared steps are counted, so another grid would be another problem. */
    if (set->shared_steps > 0 && plan_leaves_grid_open(stacked))
        stacked->scenario.steps = SCENARIO_DEFAULT_STEPS;
    stack_guesses(arena, set, &stack, stated, guesses, &stacked->guess);
    stacked->loss_gradient = stack_loss_gradient(arena, &stack, stated->loss_gradient);
    return true;
}

static const char *stated_name(Arena *arena, const char *name) {
    return name ? arena_printf(arena, "%.*s", stack_read_name(name).length, name) : NULL;
}

/* The limits of one scenario that were enforced between the nodes. Margins are numbered as limits are. */
static Names enforced_in(Arena *arena, const Plan *plan, int scenario) {
    LIST(const char *) names = {0};
    for (int i = 0; plan->points.enforced && i < plan->check.margins.count; i++) {
        const char *text = plan->points.enforced[i] ? plan->check.margins.items[i].text : NULL;
        if (text && (stack_read_name(text).scenario < 0 || stack_read_name(text).scenario == scenario))
            *PUSH(arena, names) = stated_name(arena, text);
    }
    return NAMES(names.items, names.count);
}

static bool is_even(const Trajectory *trajectory) {
    bool even = true;
    for (int k = 2; k < trajectory->nodes; k++)
        even &= fabs(trajectory->time[k] - k * trajectory->time[1]) <= 1e-12 * trajectory->time[k];
    return even;
}

/* One scenario as it was planned: on the plan's grid, with its start and its design. */
static Scenario as_planned(Arena *arena, Scenario scenario, const Plan *plan, const double *states) {
    const System *system = scenario.system;
    const int nodes = plan->trajectory.nodes;
    scenario.steps = nodes - 1;
    scenario.times = is_even(&plan->trajectory) ? NULL : plan->trajectory.time;
    for (int i = 0; i < system->spec.design_count; i++) {
        Signal *setting = &scenario.settings[system_design_setting(system, i)];
        if (setting->guessed && !isnan(plan->parameters[i]))
            setting->values = &plan->parameters[i];
    }
    scenario_fix_design(arena, &scenario);
    for (int i = 0; i < system->spec.state_count; i++)
        scenario.initial[i] = states[(size_t)i * nodes];
    return values_relaxed(arena, &scenario);
}

static Plan read_scenario(Arena *arena, const ScenarioSet *set, const PlanRequest *stated, int index,
                          const Monitor *monitor, const Plan *plan) {
    const SystemSpec *spec = &stated->scenario.system->spec;
    const size_t nodes = (size_t)plan->trajectory.nodes,
                 controls =
                     scenarios_share_all(set, &stated->scenario) ? 0 : (size_t)index * spec->control_count;
    Plan own = {.horizon = plan->horizon,
                .trajectory = {plan->trajectory.nodes, plan->trajectory.time,
                               plan->trajectory.states + (size_t)index * spec->state_count * nodes,
                               NEW(arena, double, spec->output_count *nodes)},
                .controls = plan->controls + controls * plan->control_points,
                .control_points = plan->control_points};
    if (monitor_stopped(monitor)) {
        own.cost = NAN;
        row_fill(own.trajectory.outputs, (int)(spec->output_count * nodes), NAN);
        return own;
    }
    const ArenaMark mark = arena_mark(arena);
    PlanRequest alone = {
        as_planned(arena, scenarios_pick(arena, set, &stated->scenario, index), plan, own.trajectory.states),
        stated->method, .hold = stated->hold, .guess = plan_as_guess(arena, stated->scenario.system, &own),
        .extrapolate = true};
    alone = switched_request(arena, &alone);
    Plan priced;
    planner_price(arena, &alone, plan, enforced_in(arena, plan, index), monitor, &priced);
    own.cost = priced.cost;
    own.penalty = priced.penalty;
    row_copy(own.trajectory.outputs, priced.trajectory.outputs, spec->output_count * nodes);
    arena_rewind(arena, mark);
    return own;
}

static bool is_same_limit(const Margin *a, const Margin *b) {
    return a->text && a->kind == b->kind && strcmp(a->text, b->text) == 0 &&
           (a->variable == b->variable ||
            (a->variable && b->variable && strcmp(a->variable, b->variable) == 0));
}

/* Keeps each limit's least margin. Returns how many there are. */
static int merge_margins(Arena *arena, Margin *margins, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        Margin margin = margins[i];
        if (!margin.text)
            continue;
        margin.scenario = 1 + stack_read_name(margin.text).scenario;
        margin.text = stated_name(arena, margin.text);
        margin.variable = stated_name(arena, margin.variable);
        int at = 0;
        while (at < kept && !is_same_limit(&margins[at], &margin))
            at++;
        if (at == kept)
            margins[kept++] = margin;
        else if (margin.least < margins[at].least || isnan(margin.least))
            margins[at] = margin;
    }
    return kept;
}

static void merge_limited(Arena *arena, Plan *plan) {
    const int count = plan->limited_count;
    plan->limited_count = 0;
    for (int i = 0; i < count; i++) {
        const char *name = stated_name(arena, plan->limited_by_data[i]);
        if (names_find(NAMES(plan->limited_by_data, plan->limited_count), name) < 0)
            plan->limited_by_data[plan->limited_count++] = name;
    }
}

/* The first scenario's stand for the others'. */
static void merge_warnings(Plan *plan) {
    const int count = plan->warnings.count;
    plan->warnings.count = 0;
    for (int i = 0; i < count; i++) {
        const char *warning = plan->warnings.items[i];
        if (stack_read_name(warning).scenario <= 0 &&
            names_find(NAMES(plan->warnings.items, plan->warnings.count), warning) < 0)
            plan->warnings.items[plan->warnings.count++] = warning;
    }
}

static void point_out_extrapolation(Arena *arena, const ScenarioSet *set, const PlanRequest *stated,
                                    Plan *plan) {
    PlanRequest alone = *stated;
    for (int i = 0; i < set->count; i++) {
        alone.scenario = scenarios_pick(arena, set, &stated->scenario, i);
        extrapolation_point_out(arena, &alone, plan);
    }
}

static bool has_hard_target(const Scenario *scenario) {
    const System *system = scenario->system;
    bool found = false;
    for (int i = 0; i < system->spec.state_count; i++)
        found |= !isnan(scenario->final[i]) && scenario->final_penalty[i] == 0;
    return found;
}

static void explain_shared_target(Arena *arena, const ScenarioSet *set, const Scenario *stated, Plan *plan) {
    if (plan->reason && !plan_status_is_solved(plan->status) && has_hard_target(stated) && set->count > 1 &&
        scenarios_share_all(set, stated))
        plan->reason =
            arena_printf(arena,
                         "%s. The same controls can seldom bring every scenario to one final value: give "
                         "it a final_penalty, or make shared_steps fewer",
                         plan->reason);
}

const Plan *scenarios_read_plan(Arena *arena, const ScenarioSet *set, const PlanRequest *stated,
                                const Monitor *monitor, Plan *plan) {
    const Monitor lenient = monitor_extended(monitor, GRACE_SECONDS);
    Plan *each = NEW(arena, Plan, set->count);
    for (int i = 0; i < set->count; i++)
        each[i] = read_scenario(arena, set, stated, i, &lenient, plan);
    PlanCheck *check = &plan->check;
    check->margins.count = merge_margins(arena, check->margins.items, check->margins.count);
    check->node_margins.count = merge_margins(arena, check->node_margins.items, check->node_margins.count);
    scenarios_read_derivatives(set, &stated->scenario, plan);
    merge_limited(arena, plan);
    point_out_extrapolation(arena, set, stated, plan);
    merge_warnings(plan);
    explain_shared_target(arena, set, &stated->scenario, plan);
    return each;
}
