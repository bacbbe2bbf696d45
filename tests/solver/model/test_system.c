#include "base/capacity.h"
#include "compile/compile.h"
#include "model/undefined.h"
#include "support.h"

static void faults_are_refused_at_their_field(void **state) {
    const char *cases[][3] = {
        {"control u", "/states", "at least one state"},
        {"state x min=1 max=0", "/states/0/min", "above its max"},
        {"state x; control 2u", "/controls/0/name", "not a name"},
        {"state t", "/states/0/name", "built in"},
        {"state x; parameter pi=3", "/parameters/pi", "built in"},
        {"state x; state y; rate x: y", "/dynamics", "no equation for 'y'"},
        {"state speed; rate sped: 1", "/dynamics/sped", "did you mean 'speed'"},
        {"state x; define p: q; define q: x + p", "/definitions/q", "circle"},
        {"state x; define p: p", "/definitions/p", "circle"},
        {"state x; define unused: y", "/definitions/unused", "unknown name 'y'"},
        {"state x; output x: 2*x", "/outputs/x", "taken"},
        {"state x; control u; terminal: u^2", "/terminal_cost", "no control at the final time"},
        {"state x; control u; end: x >= 0; end: u == 0", "/terminal_constraints/1", "no control"},
        {"state x; path: x < 1", "/constraints/0", "'<=', '>=' or '=='"},
        {"state x; horizon -1", "/horizon", "positive"},
        {"state x; horizon min=1 max=2 guess=3", "/horizon/guess", "between"},
        {"state x; discrete; horizon 2.5", "/horizon", "whole number"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        const SystemSpec spec = support_spec(*state, cases[i][0]);
        assert_null(system_compile(*state, &spec, &error));
        assert_string_equal(error.path, cases[i][1]);
        assert_contains(error.message, cases[i][2]);
    }
    Error error;
    const SystemSpec twins = support_spec(*state, "state x; parameter x=1");
    assert_null(system_compile(*state, &twins, &error));
    assert_contains(error.message, "declared twice");
}

static void definitions_may_come_in_any_order_and_form_long_chains(void **state) {
    SystemSpec spec = support_spec(*state, "state x; running: d0");
    spec.definitions = NEW(*state, NamedText, MAX_DEFINITIONS);
    for (int i = 0; i < MAX_DEFINITIONS; i++)
        spec.definitions[spec.definition_count++] =
            (NamedText){arena_printf(*state, "d%d", i),
                        i + 1 < MAX_DEFINITIONS ? arena_printf(*state, "d%d + 1", i + 1) : "x"};
    const System *system = system_compile(*state, &spec, &(Error){0});
    assert_non_null(system);
    assert_close(graph_evaluate(*state, system->graph, (const double[]){0.5, 0})[system->running_cost],
                 MAX_DEFINITIONS - 0.5, 1e-15);
}

static void an_undefined_equation_is_explained(void **state) {
    const System *system =
        support_system(*state, "state x; state v; control u; rate x: v; rate v: 1 + 2*sqrt(x - u)");
    assert_string_equal(
        system_explain_undefined(*state, system, (const double[]){1, 5, 3, 0.25}, true, false),
        "the equation for 'v' is not finite at t = 0.25, where x = 1, u = 3: "
        "it takes the square root of -2");
    assert_null(system_explain_undefined(*state, system, (const double[]){3, 5, 1, 0}, true, false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(faults_are_refused_at_their_field),
        ARENA_TEST(definitions_may_come_in_any_order_and_form_long_chains),
        ARENA_TEST(an_undefined_equation_is_explained),
    };
    return RUN_TESTS(tests);
}
