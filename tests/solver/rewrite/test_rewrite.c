#include "rewrite/rewrite.h"

#include "support.h"

static const char CART[] = "state x initial=0 final=1; state v initial=0 final=0; control u min=-20 max=20;"
                           "parameter m=2; rate x: v; rate v: u/m; running: u^2; path: v <= 1.4; horizon 1";

static void additions_leave_the_plan_as_it_was(void **state) {
    const Scenario source = support_scenario(*state, CART);
    Rewrite rewrite = rewrite_begin(*state, &source, (Additions){.states = 2, .controls = 1, .inputs = 1});
    Variable mass = variable_named("m");
    mass.initial = 2;
    const int m = rewrite_add_state(&rewrite, mass), clock = rewrite_add_state(&rewrite, mass);
    const int spare = rewrite_add_control(&rewrite, variable_named("spare"));
    const int pace = rewrite_add_input(&rewrite, "pace", (Signal){(double[]){3}, .count = 1});
    System *system = rewrite.system;
    rewrite_replace_symbol(&rewrite, source.system->first_setting, system->states[m]);
    rewrite_import(&rewrite);
    system->dynamics[clock] = rewrite_setting(&rewrite, pace);
    rewrite_add_constraint(&rewrite, (Constraint){.value = system->controls[spare], .min = 5, .max = 5});

    const Plan plain = support_plan(*state, &(PlanRequest){.scenario = source}, NULL),
               wide = support_plan(*state, &(PlanRequest){.scenario = rewrite.scenario}, NULL);
    assert_int_equal(wide.status, PLAN_OPTIMAL);
    assert_close(wide.cost, plain.cost, 1e-6);
    assert_close(wide.trajectory.states[(clock + 1) * wide.trajectory.nodes - 1], 5, 1e-9);
    assert_close(wide.controls[spare * wide.control_points], 5, 1e-6);
    assert_int_equal(source.system->spec.constraint_count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(additions_leave_the_plan_as_it_was)};
    return RUN_TESTS(tests);
}
