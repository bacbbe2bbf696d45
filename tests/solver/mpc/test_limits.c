/* Bounds and targets that come, move and go between a controller's steps. */
#include "controller/controller.h"
#include "support.h"

static int blocks_taken;

static void *take_block(size_t bytes) {
    blocks_taken++;
    return aligned_alloc(64, bytes);
}

static void give_block(void *block, size_t bytes) {
    (void)bytes;
    free(block);
}

static const char *const SYSTEMS[] = {
    "state x initial=-1; state v initial=0; control u min=-8 max=8; rate x: v; rate v: u - sin(x); "
    "running: 10*(x - 1)^2 + 0.1*v^2 + 0.01*u^2; horizon 2",
    "state x initial=-1 min=-3; state v initial=0; control u min=-8 max=8 rate=200; rate x: v; "
    "rate v: u - 0.2*v^3; path: x + v <= 4; running: 10*(x - 1)^2 + 0.1*v^2 + 0.01*u^2; horizon 2"};

/* Of x, v and u. Each is made at every fourth step. */
static const ControllerChanges CHANGES[] = {
    {0},
    {.max = (const double[]){0.9, NAN, NAN}},
    {.max = (const double[]){0.89, 4, 7.9}},
    {.final = (const double[]){0.2, 0}},
    {.min = (const double[]){NAN, -0.3, NAN}, .final = (const double[]){0.5, NAN}},
    {.max = (const double[]){INFINITY, INFINITY, NAN}},
    {.final = (const double[]){INFINITY, INFINITY}},
    {.min = (const double[]){-INFINITY, -INFINITY, NAN}}};

static ControllerReply ask(Controller *controller, ControllerStep step) {
    ControllerReply reply;
    assert_true(controller_step(controller, &step, &reply, &(Error){0}));
    return reply;
}

/* A controller that has had the same changes, but has never planned. */
static double fresh_control(Arena *arena, const ControllerSpec *spec, int changes, const double *x,
                            double applied) {
    const ArenaMark mark = arena_mark(arena);
    Controller *controller = controller_create(arena, spec, NULL, &(Error){0});
    for (int i = 0; i <= changes; i++)
        assert_true(controller_change(controller, &CHANGES[i], &(Error){0}));
    const double control = *ask(controller, (ControllerStep){0, x, .applied = &applied}).control;
    arena_rewind(arena, mark);
    return control;
}

static void follow_changes(Arena *arena, const ControllerSpec *spec) {
    Controller *controller = controller_create(arena, spec, NULL, &(Error){0});
    double x[] = {-1, 0}, applied = 0;
    for (int k = 0; k < 4 * COUNT_OF(CHANGES); k++) {
        blocks_taken = 0;
        const ControllerReply reply =
            ask(controller, (ControllerStep){0.1 * k, x, .applied = &applied,
                                             .changes = CHANGES[k % 4 ? 0 : k / 4], .prediction = true});
        if (blocks_taken > 0 || reply.cold != (k == 0) || reply.status > PLAN_APPROXIMATE)
            fail_msg("step %d took %d blocks, was %s, and is %s", k, blocks_taken,
                     reply.cold ? "cold" : "warm", PLAN_STATUS_NAMES[reply.status]);
        if (k % 4 == 0)
            assert_close(*reply.control, fresh_control(arena, spec, k / 4, x, applied),
                         spec->mode == MODE_REALTIME ? 0.3 : 0.02);
        applied = *reply.control;
        for (int i = 0; i < 2; i++)
            x[i] = reply.prediction.states[i * reply.prediction.nodes + 1];
    }
}

static void a_change_neither_allocates_nor_goes_cold(void **state) {
    for (int i = 0; i < COUNT_OF(SYSTEMS); i++)
        for (int variant = 0; variant < 3; variant++) {
            ControllerSpec spec = {.mode = variant == 0 ? MODE_REALTIME : MODE_CONVERGED,
                                   .enforce = variant == 1 ? ENFORCE_NODES : ENFORCE_EVERYWHERE,
                                   .substeps = 12,
                                   .deadline_ms = 1e5};
            assert_true(
                scenario_init(*state, support_system(*state, SYSTEMS[i]), NULL, &spec.scenario, &(Error){0}));
            spec.scenario.steps = 20;
            follow_changes(*state, &spec);
        }
}

int main(void) {
    arena_set_block_source((BlockSource){take_block, give_block});
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_change_neither_allocates_nor_goes_cold),
    };
    return RUN_TESTS(tests);
}
