/* A plan's sensitivities and its vector-Jacobian product, against finite differences of whole solves. */
#include "network/network_weights.h"
#include "plan/plan.h"
#include "sensitivity/unrolled.h"
#include "support.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

static const double NUDGE = 2e-4, AGREEMENT = 1e-5;

static const struct {
    const char *system;
    int steps, substeps;
    Hold hold;
    Integrator integrator;
} CASES[] = {
    /* A control's bound, a state's and a path constraint are all active somewhere, and there are targets. */
    {"state x initial=0 final=1 max=1.02; state v initial=2 final=0; control u min=-2.5 max=9; control w "
     "rate=3; "
     "parameter a=1.1; parameter b=0.3; input r=0.2; rate x: v; rate v: u + w - a*sin(x)*t; path: u + b*v <= "
     "0.3; "
     "running: u^2 + a*(w - r)^2; terminal: b*v; horizon 2",
     13, 3, HOLD_ZERO, INTEGRATOR_RK4},
    {"state x initial=0 final=1 target_price=5; state y; control u min=-1 max=1; parameter a=0.4; "
     "rate x: u*(1 + y^2); rate y: a - y; running: 1 + u^2 + (y - 1)^2; end: a*x + y <= 0.9; horizon min=0.5 "
     "max=4",
     9, 1, HOLD_QUADRATIC, INTEGRATOR_RK4},
    {"discrete; state x initial=1; state y initial=0.5; control u min=-0.3; parameter a=0.9; rate x: a*x + "
     "u*y; "
     "rate y: y + 0.1*sin(a*x); running: x^2 + a*u^2; terminal: y^2; horizon 7",
     7, 1, HOLD_ZERO, INTEGRATOR_RK4},
    /* Stiff. */
    {"state x initial=1; state y initial=0; control u min=-0.6; parameter a=0.5; rate x: y - a*x^3; "
     "rate y: 1e4*a*(u - y); running: x^2 + a*u^2; horizon 3",
     11, 4, HOLD_ZERO, INTEGRATOR_RADAU},
    /* More than one tile of nodes. */
    {"state x initial=1; control u; parameter a=0.5; rate x: u - a*x^3; running: x^2 + a*u^2; horizon 3", 230,
     2, HOLD_LINEAR, INTEGRATOR_HEUN},
};

static Plan solve(Arena *arena, const PlanRequest *request) {
    const Plan plan = support_plan(arena, request, NULL);
    assert_true(plan.status == PLAN_OPTIMAL || plan.status == PLAN_INACCURATE);
    return plan;
}

static Signal *random_series(Arena *arena, int count, int length, Random *random) {
    Rows rows = support_random_rows(arena, count, length, -1, 1, random);
    Signal *series = NEW(arena, Signal, count);
    for (int i = 0; i < count; i++)
        series[i] = (Signal){rows[i], .count = length};
    return series;
}

static PlanRequest request_for(Arena *arena, const System *system, const Model *model, int steps, Hold hold) {
    Random random = {3};
    PlanRequest request = {.solver = SOLVER_RICCATI, .hold = hold, .tolerance = 1e-11, .sensitivities = true};
    assert_true(scenario_init(arena, system, model, &request.scenario, &(Error){0}));
    request.scenario.steps = steps;
    request.loss_gradient = (PlanSeries){
        random_series(arena, system->spec.state_count, steps + 1, &random),
        random_series(arena, system->spec.control_count, hold_points(hold, steps), &random), .horizon = 0.7};
    return request;
}

static double weigh(const Signal *series, int count, const double *values) {
    double total = 0;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < series[i].count; k++)
            total += series[i].values[k] * *values++;
    return total;
}

/* The loss whose gradient the request gives. It is linear, so it takes a slope as well as a plan. */
static double loss_of(const PlanRequest *request, PlanSlope plan) {
    const SystemSpec *spec = &request->scenario.system->spec;
    const PlanSeries *loss = &request->loss_gradient;
    return weigh(loss->states, spec->state_count, plan.states) +
           weigh(loss->controls, spec->control_count, plan.controls) + loss->horizon * plan.horizon;
}

static double difference(Arena *arena, const PlanRequest *request, double *number) {
    PlanRequest plain = *request;
    plain.sensitivities = false;
    const double kept = *number;
    double slope = 0;
    for (int side = -1; side <= 1; side += 2) {
        *number = kept + side * NUDGE;
        const Plan plan = solve(arena, &plain);
        slope +=
            side *
            loss_of(request, (PlanSlope){plan.trajectory.states, plan.controls, .horizon = plan.horizon}) /
            (2 * NUDGE);
    }
    *number = kept;
    return slope;
}

static Plan check_start_and_settings(Arena *arena, const PlanRequest *request) {
    const Scenario *scenario = &request->scenario;
    const int n = scenario->system->spec.state_count;
    const Plan plan = solve(arena, request);
    assert_true(plan.derivatives.slopes && plan.derivatives.gradient);
    for (int i = 0; i < n + scenario->system->setting_count; i++) {
        double *number = i < n ? &scenario->initial[i] : (double *)scenario->settings[i - n].values;
        const double expected = isnan(*number) ? 0 : difference(arena, request, number);
        assert_close(plan.derivatives.gradient[i], expected, AGREEMENT);
        assert_close(loss_of(request, plan.derivatives.slopes[i]), expected, AGREEMENT);
    }
    return plan;
}

static void equations_have_exact_derivatives(void **state) {
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        PlanRequest request =
            request_for(*state, support_system(*state, CASES[i].system), NULL, CASES[i].steps, CASES[i].hold);
        request.substeps = CASES[i].substeps;
        request.integrator = CASES[i].integrator;
        check_start_and_settings(*state, &request);
    }
}

static void weights_have_exact_derivatives(void **state) {
    const System *system = support_system(
        *state,
        "state x initial=0.5; state y initial=-0.3; control u min=-0.05 max=1; input d=0.2; parameter a=2; "
        "rate x: u - x; rate y: x - a*y; running: x^2 + y^2 + a*u^2; horizon 0.6");
    Random random = {5};
    const Integrator integrators[] = {INTEGRATOR_RK4, INTEGRATOR_RK4, INTEGRATOR_RADAU, INTEGRATOR_TRAPEZOID};
    for (int trial = 0; trial < COUNT_OF(integrators); trial++) {
        const bool residual = trial % 2;
        Model *model =
            support_network(*state, system, 3, residual ? ACTIVATION_SILU : ACTIVATION_TANH, &random);
        const Network *network = &model->network;
        model->network.residual = residual;
        PlanRequest request = request_for(*state, system, model, 6, HOLD_ZERO);
        request.substeps = 2;
        request.integrator = integrators[trial];
        const double *gradient = check_start_and_settings(*state, &request).derivatives.gradient + 4;
        for (const Layer *layer = network->layers; layer < network->layers + network->layer_count; layer++) {
            for (int i = 0; i < layer->outputs * layer->inputs; i++)
                assert_close(*gradient++, difference(*state, &request, &layer->weights[i]), AGREEMENT);
            for (int i = 0; i < layer->outputs; i++)
                assert_close(*gradient++, difference(*state, &request, &layer->bias[i]), AGREEMENT);
        }
        for (int i = 0; i < network->state_count * network_width(network); i++)
            assert_close(*gradient++, difference(*state, &request, &network->linear[i]), AGREEMENT);
    }
}

static void the_solver_and_the_guess_do_not_matter(void **state) {
    PlanRequest request =
        request_for(*state, support_system(*state, CASES[0].system), NULL, CASES[0].steps, HOLD_ZERO);
    request.substeps = 1;
    const Plan plan = solve(*state, &request);
    const int nodes = plan.trajectory.nodes;
    request.guess = (PlanSeries){
        (Signal[]){{plan.trajectory.states, .count = nodes},
                   {plan.trajectory.states + nodes, .count = nodes}},
        (Signal[]){{plan.controls, .count = nodes - 1}, {plan.controls + nodes - 1, .count = nodes - 1}},
        .horizon = 0};
    for (request.solver = SOLVER_RICCATI; request.solver <= SOLVER_IPOPT; request.solver++) {
        const Plan again = solve(*state, &request);
        for (int i = 0; i < 5; i++)
            assert_close(again.derivatives.gradient[i], plan.derivatives.gradient[i], AGREEMENT);
    }
}

/* The sum of the variables after some iterations, all from one start and with the step sizes of one setting.
 */
static double unroll(Arena *arena, const Shooting *shooting, double nudge, double *gradient) {
    static const NlpOptions OPTIONS = {.tolerance = 1e-9, .max_iterations = 100};
    Nlp *nlp = nlp_create(arena, shooting->program, NULL);
    NlpPoint point = nlp_point_create(arena, shooting->program, NULL);
    row_fill(shooting->settings[0], shooting->program->stride, 1);
    guess_lines(shooting, &(PlanSeries){0}, point.w);
    assert_int_equal(nlp_solve(arena, sqp_solve, nlp, &OPTIONS, &point).status, NLP_CONVERGED);
    PrimalDualState game = primal_dual_begin(arena, nlp, &OPTIONS, &point);
    assert_true(primal_dual_refresh(&game));
    row_fill(shooting->settings[0], shooting->program->stride, 1.019 + nudge);
    const Unrolled *unrolled = unrolled_run(arena, &game, 4);
    assert_non_null(unrolled);
    double *ones = NEW(arena, double, nlp->variable_count), sum = 0;
    for (int i = 0; i < nlp->variable_count; i++)
        sum += (ones[i] = game.iterate.scale[i] > 0) * point.w[i];
    *gradient = unrolled_pull_back(arena, unrolled,
                                   kkt_create(arena, shooting, (Unknowns){&(int){0}, 1, false}), ones)[2];
    return sum;
}

static void back_propagation_through_extragradient_is_exact(void **state) {
    Scenario scenario;
    assert_true(scenario_init(
        *state,
        support_system(*state, "state x initial=1 final=0.3; state v initial=0; control u min=-0.4 max=1; "
                               "parameter a=1; rate x: v; "
                               "rate v: u - a*sin(x); path: a*v >= -0.55; running: a*x^2 + u^2; horizon 2"),
        NULL, &scenario, &(Error){0}));
    scenario.steps = 10;
    Shooting *shooting = builder_begin(*state, &scenario, (Discretization){0}, NULL);
    builder_vary_setting(shooting, 0);
    builder_compile_step(shooting, 1);
    builder_lay_out(*state, shooting, constraints_list(*state, &scenario, HOLD_ZERO));
    double gradient, unused;
    const double nudge = 5e-5,
                 rise = unroll(*state, shooting, nudge, &unused) - unroll(*state, shooting, -nudge, &unused);
    unroll(*state, shooting, 0, &gradient);
    assert_true(fabs(gradient) > 0.01);
    assert_close(gradient, rise / (2 * nudge), 5e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(equations_have_exact_derivatives),
                                       ARENA_TEST(weights_have_exact_derivatives),
                                       ARENA_TEST(the_solver_and_the_guess_do_not_matter),
                                       ARENA_TEST(back_propagation_through_extragradient_is_exact)};
    return RUN_TESTS(tests);
}
