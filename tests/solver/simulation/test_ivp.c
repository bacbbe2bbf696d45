#include "base/numbers.h"
#include "simulation/ivp.h"
#include "support.h"

static const IvpChoice CHOICES[] = {IVP_AUTO, IVP_IMPLICIT, IVP_EXPLICIT};
enum { STIFF_CHOICES = 2, MOST_VALUES = 256 };

typedef struct {
    Ivp *ivp;
    double horizon;
    double values[MOST_VALUES];
} Course;

/* The system has no controls. Its running cost is integrated after the states. */
static Course begin(Arena *arena, const char *text, IvpChoice choice, double tolerance) {
    const System *system = support_system(arena, text);
    const int n = system->spec.state_count;
    Binding *binding = NEW(arena, Binding, 1);
    *binding = binding_create(arena, system, NULL, 0, NULL);
    binding->symbols[system->time_symbol] = binding_add_data(binding);
    Node *cost = NEW(arena, Node, 1);
    binding_import(binding, &system->running_cost, 1, cost);
    const double horizon = system->spec.horizon.min;
    Course course = {ivp_create(arena, (IvpProblem){binding, cost, 1, n, choice, tolerance, horizon,
                                                    .most_cost = INFINITY}),
                     .horizon = horizon};
    for (int i = 0; i < n; i++)
        course.values[i] = system->spec.states[i].initial;
    ivp_start(course.ivp, course.values, horizon);
    return course;
}

static void reach(Course *course, double time) {
    assert_int_equal(ivp_advance(course->ivp, time, course->values), IVP_REACHED);
}

/* With a hundred stops, as a simulation has. */
static Course finish(Arena *arena, const char *text, IvpChoice choice) {
    Course course = begin(arena, text, choice, 1e-10);
    for (int k = 1; k <= 100; k++)
        reach(&course, course.horizon * k / 100);
    return course;
}

static long steps_of(const Course *course) {
    return ivp_work(course->ivp).explicit_steps + ivp_work(course->ivp).implicit_steps;
}

static void dense_output_is_accurate_and_takes_no_steps(void **state) {
    const char *text =
        "state x initial=0; state v initial=1; rate x: v; rate v: -x; running: x*t; horizon 10";
    for (int c = 0; c < COUNT_OF(CHOICES); c++) {
        Course dense = begin(*state, text, CHOICES[c], 1e-10), plain = begin(*state, text, CHOICES[c], 1e-10);
        for (int k = 0; k <= 1000; k++) {
            const double t = k / 100.0;
            reach(&dense, t);
            assert_close(dense.values[0], sin(t), 1e-9);
            assert_close(dense.values[2], sin(t) - t * cos(t), 1e-8);
        }
        reach(&plain, 10);
        assert_int_equal(steps_of(&dense), steps_of(&plain));
        assert_true(dense.values[0] == plain.values[0]);
    }
}

/* Prothero and Robinson's equation is exact at the end of any step, however long. */
static void dense_output_is_accurate_in_a_stiff_state(void **state) {
    for (int c = 0; c < STIFF_CHOICES; c++) {
        Course course = begin(*state, "state x initial=0; rate x: -1e9*(x - sin(t)) + cos(t); horizon 30",
                              CHOICES[c], 1e-10);
        for (int k = 1; k <= 1000; k++) {
            reach(&course, 0.03 * k);
            assert_close(course.values[0], sin(0.03 * k), 1e-9);
        }
        assert_in_range(steps_of(&course), 10, 300);
    }
}

/* A wrong coefficient would lower the order, and error control would hide that by taking more steps. */
static void steps_grow_as_the_eighth_root_of_the_accuracy(void **state) {
    const char *text = "state x initial=2; state v initial=1; rate x: v; rate v: cos(t) - x^3; horizon 30";
    for (int c = 1; c < COUNT_OF(CHOICES); c++) {
        Course rough = begin(*state, text, CHOICES[c], 1e-8), fine = begin(*state, text, CHOICES[c], 1e-12);
        reach(&rough, 30);
        reach(&fine, 30);
        assert_in_range(steps_of(&fine), 2 * steps_of(&rough), 3.5 * (double)steps_of(&rough));
        assert_close(rough.values[0], fine.values[0], 1e-5);
    }
}

/* Robertson, Van der Pol and the Oregonator, with their published values. */
static void stiff_problems_match_their_references(void **state) {
    const struct {
        const char *system;
        double first, accuracy;
    } cases[] = {
        {"state a initial=1; state b initial=0; state c initial=0; rate a: -0.04*a + 1e4*b*c; "
         "rate b: 0.04*a - 1e4*b*c - 3e7*b^2; rate c: 3e7*b^2; horizon 1e11",
         2.083340149701255e-8, 1e-7},
        {"state x initial=2; state v initial=0; rate x: v; rate v: 1e6*((1 - x^2)*v - x); horizon 2",
         1.706167732170483, 1e-9},
        {"state a initial=1; state b initial=2; state c initial=3; rate a: 77.27*(b + a*(1 - 8.375e-6*a - "
         "b)); "
         "rate b: (c - (1 + a)*b)/77.27; rate c: 0.161*(a - c); horizon 360",
         1.000814870318523, 1e-9},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (int c = 0; c < STIFF_CHOICES; c++) {
            const Course course = finish(*state, cases[i].system, CHOICES[c]);
            assert_close(course.values[0] / cases[i].first, 1, cases[i].accuracy);
            assert_in_range(steps_of(&course), 10, 1500);
        }
}

static void scales_rounding_and_kinks_do_no_harm(void **state) {
    const struct {
        const char *system;
        double first, accuracy;
    } cases[] = {
        {"state x initial=0; state y initial=0; rate x: 1e-25*sin(30*y); rate y: 1; horizon 10",
         1e-25 * (1 - cos(300)) / 30, 1e-33},
        {"state x initial=1e-30; state y initial=1; rate x: 6*x; rate y: 0; horizon 10", 1e-30 * exp(60),
         1e-11},
        {"state x initial=1e200; rate x: -x; horizon 10", 1e200 * exp(-10), 1e-9},
        {"state x initial=1; rate x: -1e91*(x - 2); horizon 1e-90", 2 - exp(-10), 1e-9},
        {"state e initial=1e-9; state y initial=1; rate e: sin(y)^2 + cos(y)^2 - 1 - e; rate y: 1; horizon "
         "100",
         0, 1e-13},
        {"state x initial=0; rate x: sqrt(t); horizon 1", 2. / 3, 1e-9},
        {"state x initial=1; rate x: -sqrt(x); horizon 5", 0, 1e-12},
        {"state y initial=0; state x initial=1; rate y: sqrt(x) - sqrt(y); rate x: -sqrt(x); horizon 20", 0,
         1e-12},
        {"state x initial=1; rate x: max(t - 5, 0) - sqrt(x); horizon 10", 6.25, 1e-8},
        {"state x initial=1; state y initial=0; define q: (x - y)/sqrt(abs(x - y) + 1e-300); rate x: -q; "
         "rate y: q; horizon 1.1",
         0.5, 1e-6},
        /* Dry friction, whose slope at rest is 1e299. Half a swing loses 0.6. */
        {"state x initial=2; state v initial=0; rate x: v; rate v: -x - 0.3*v/(abs(v) + 1e-300); horizon 3",
         0.3 + 1.7 * cos(3), 1e-8},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (int c = 0; c < COUNT_OF(CHOICES); c++)
            assert_close(finish(*state, cases[i].system, CHOICES[c]).values[0], cases[i].first,
                         cases[i].accuracy);
}

/* Stiff only around t = 10. Every state feeds every other, which makes implicit steps dear. */
static const char *fleeting_stiffness(Arena *arena, int states) {
    const char *text = "horizon 20", *sum = "0";
    for (int i = 0; i < states; i++)
        sum = arena_printf(arena, "%s + x%d", sum, i);
    for (int i = 0; i < states; i++)
        text = arena_printf(
            arena,
            "%s; state x%d initial=0; rate x%d: 9*cos(9*t) - (1 + 1e7*exp(-8*(t - 10)^2))*(x%d - "
            "sin(9*t)) + sin(s/%d - sin(9*t))",
            text, i, i, i, states);
    return arena_printf(arena, "define s: %s; %s", sum, text);
}

static void auto_changes_method_both_ways(void **state) {
    Course course = begin(*state, fleeting_stiffness(*state, 120), IVP_AUTO, 1e-10);
    IvpWork last = {0};
    const double times[] = {7, 9.5, 10.5, 14, 20};
    for (int i = 0; i < COUNT_OF(times); i++) {
        reach(&course, times[i]);
        assert_close(course.values[0], sin(9 * times[i]), 1e-8);
        const IvpWork work = ivp_work(course.ivp);
        if (i == 0 || i == 4)
            assert_true(work.explicit_steps - last.explicit_steps >
                        3 * (work.implicit_steps - last.implicit_steps));
        if (i == 2)
            assert_int_equal(work.explicit_steps, last.explicit_steps);
        last = work;
    }
    assert_in_range(steps_of(&course), 100, 3000);
}

static void the_far_end_of_a_rod_does_not_hold_the_steps_back(void **state) {
    enum { CELLS = 200 };
    const char *text = "horizon 1";
    for (int i = 0; i < CELLS; i++)
        text = arena_printf(*state, "%s; state T%d initial=0; rate T%d: 4e4*(T%d + T%d - 2*T%d) + %d", text,
                            i, i, max_int(i - 1, 0), min_int(i + 1, CELLS - 1), i, i == 0 ? CELLS : 0);
    for (int c = 0; c < STIFF_CHOICES; c++) {
        const Course course = finish(*state, text, CHOICES[c]);
        double heat = 0;
        for (int i = 0; i < CELLS; i++)
            heat += course.values[i] / CELLS;
        assert_close(heat, 1, 1e-10);
        assert_in_range(steps_of(&course), 10, 400);
    }
}

static void a_blow_up_is_told_from_stiffness(void **state) {
    for (int c = 0; c < COUNT_OF(CHOICES); c++) {
        Course course = begin(*state, "state x initial=1; rate x: x^2; horizon 2", CHOICES[c], 1e-10);
        reach(&course, 0.999);
        assert_close(course.values[0], 1000, 1e-6);
        assert_int_equal(ivp_advance(course.ivp, 1.001, course.values), IVP_UNDEFINED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(dense_output_is_accurate_and_takes_no_steps),
        ARENA_TEST(dense_output_is_accurate_in_a_stiff_state),
        ARENA_TEST(steps_grow_as_the_eighth_root_of_the_accuracy),
        ARENA_TEST(stiff_problems_match_their_references),
        ARENA_TEST(scales_rounding_and_kinks_do_no_harm),
        ARENA_TEST(auto_changes_method_both_ways),
        ARENA_TEST(the_far_end_of_a_rod_does_not_hold_the_steps_back),
        ARENA_TEST(a_blow_up_is_told_from_stiffness),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
