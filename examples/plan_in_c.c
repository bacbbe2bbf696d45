/* Plans with the solver library alone, with no daemon:
 *
 *     cc plan_in_c.c $(pkg-config --cflags --libs costate) */
#include <costate.h>
#include <math.h>
#include <stdio.h>

/* Moves a unit mass by one metre in one second, from rest to rest, with the least effort. */
static bool move_mass(void *arena, Error *error) {
    Variable states[] = {{"x", -INFINITY, INFINITY, .initial = 0, .final = 1, .guess = {NAN, NAN}},
                         {"v", -INFINITY, INFINITY, .initial = 0, .final = 0, .guess = {NAN, NAN}}};
    Variable controls[] = {{"u", -10, 10, .initial = NAN, .final = NAN, .guess = {NAN, NAN}}};
    NamedText dynamics[] = {{"x", "v"}, {"v", "u"}};
    const SystemSpec spec = {.states = states,
                             .state_count = COUNT_OF(states),
                             .controls = controls,
                             .control_count = COUNT_OF(controls),
                             .dynamics = dynamics,
                             .dynamics_count = COUNT_OF(dynamics),
                             .running_cost = "u^2",
                             .horizon = {1, 1, 1}};

    const System *system = system_compile(arena, &spec, error);
    PlanRequest request = {0};
    Plan plan;
    if (!system || !scenario_init(arena, system, NULL, &request.scenario, error) ||
        !plan_solve(arena, &request, NULL, &plan, error))
        return false;
    printf("%s, at a cost of %.2f\n", PLAN_STATUS_NAMES[plan.status], plan.cost);
    return true;
}

int main(void) {
    Error error = {.message = "out of memory"};
    Arena *arena = arena_create(64 << 20);
    const bool done = arena && runtime_start(NULL, &error) && arena_try(arena, move_mass, arena, &error);
    if (!done)
        fprintf(stderr, "%s %s\n", error.path, error.message);
    arena_destroy(arena);
    return !done;
}
