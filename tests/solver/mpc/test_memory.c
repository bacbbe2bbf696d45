/* The controls that a controller remembers, and carrying them over to another. */
#include "controller/controller.h"
#include "support.h"

static const char CHASER[] =
    "state x initial=0; control u min=-2 max=2; rate x: u; running: (x - sin(5*t))^2 + 0.1*u^2; horizon 2";

static Controller *create(Arena *arena, double delay) {
    ControllerSpec spec = {support_scenario(arena, CHASER), .mode = MODE_REALTIME, .delay = delay,
                           .deadline_ms = 1e5};
    spec.scenario.steps = 2;
    Controller *controller =
        controller_create(arena, COPY(arena, ControllerSpec, &spec, 1), NULL, &(Error){0});
    assert_non_null(controller);
    return controller;
}

static ControllerReply step_from_rest(Controller *controller, double time) {
    ControllerReply reply;
    assert_true(controller_step(controller, &(ControllerStep){time, (double[]){0}, .prediction = true},
                                &reply, &(Error){0}));
    return reply;
}

static Unpacker save(Arena *arena, const Controller *controller) {
    Packer out = {0};
    controller_save(controller, &out);
    out = (Packer){NEW(arena, double, out.count), 0};
    controller_save(controller, &out);
    return (Unpacker){out.numbers, .count = out.count};
}

/* The plan starts from the integral of the controls that are on their way. */
static void a_delay_may_span_more_steps_than_the_first_history_holds(void **state) {
    enum { SPAN = 1100, STEPS = SPAN + 50 };
    const double pace = 1.0 / SPAN;
    Controller *controller = create(*state, 1);
    double controls[STEPS], coming = 0;
    for (int k = 0; k < STEPS; k++) {
        if (k == SPAN + 25) {
            const Unpacker saved = save(*state, controller);
            assert_true(controller_restore(controller = create(*state, 1), saved));
        }
        const ControllerReply reply = step_from_rest(controller, k * pace);
        assert_close(reply.prediction.states[0], coming, 1e-9);
        controls[k] = reply.control[0];
        coming += pace * (controls[k] - (k >= SPAN ? controls[k - SPAN] : 0));
    }
}

static void what_is_saved_does_not_grow_with_the_run(void **state) {
    Controller *controller = create(*state, 2);
    size_t count = 0;
    for (int k = 0; k < 30; k++) {
        step_from_rest(controller, k);
        count = k == 10 ? save(*state, controller).count : count;
    }
    assert_int_equal(save(*state, controller).count, count);
}

static void a_memory_that_is_cut_short_is_refused_or_keeps_the_clock(void **state) {
    Controller *controller = create(*state, 1);
    step_from_rest(controller, 7);
    const Unpacker saved = save(*state, controller);
    for (size_t count = 0; count <= saved.count; count++) {
        controller = create(*state, 1);
        const bool restored = controller_restore(
            controller, (Unpacker){COPY(*state, double, saved.numbers, count), .count = count});
        assert_true(restored || count < saved.count);
        assert_close(step_from_rest(controller, NAN).time, restored ? 8 : 0, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_delay_may_span_more_steps_than_the_first_history_holds),
        ARENA_TEST(what_is_saved_does_not_grow_with_the_run),
        ARENA_TEST(a_memory_that_is_cut_short_is_refused_or_keeps_the_clock),
    };
    return RUN_TESTS(tests);
}
