#include "integrate/method.h"

#include "integrate/implicit.h"

const char *const INTEGRATOR_NAMES[INTEGRATOR_COUNT] = {
    "rk4", "euler", "heun", "midpoint", "backward_euler", "trapezoid", "adaptive"};
const char *const HOLD_NAMES[HOLD_COUNT] = {"zero", "linear", "quadratic"};

static const Tableau EULER = {.stages = 1, .b = {1}};
static const Tableau HEUN = {.stages = 2, .c = {0, 1}, .a = {{0}, {1}}, .b = {0.5, 0.5}};
static const Tableau MIDPOINT = {.stages = 2, .c = {0, 0.5}, .a = {{0}, {0.5}}, .b = {0, 1}};

static const struct {
    int order;
    const Tableau *tableau; /* NULL if it is implicit */
} METHODS[] = {
    [INTEGRATOR_RK4] = {4, &RK4},
    [INTEGRATOR_EULER] = {1, &EULER},
    [INTEGRATOR_HEUN] = {2, &HEUN},
    [INTEGRATOR_MIDPOINT] = {2, &MIDPOINT},
    [INTEGRATOR_BACKWARD_EULER] = {1, NULL},
    [INTEGRATOR_TRAPEZOID] = {2, NULL},
    [INTEGRATOR_ADAPTIVE] = {5, &DORMAND_PRINCE},
    [INTEGRATOR_HERMITE_SIMPSON] = {4, NULL},
};

int integrator_order(Integrator integrator) {
    return METHODS[integrator].order;
}

const Tableau *integrator_tableau(Integrator integrator) {
    return METHODS[integrator].tableau;
}

bool integrator_is_implicit(Integrator integrator) {
    return !METHODS[integrator].tableau;
}

const Map *integrator_map(Arena *arena, Ode ode, Integrator integrator, int substeps, double duration) {
    if (!integrator_is_implicit(integrator))
        return runge_kutta_map(arena, ode, METHODS[integrator].tableau, substeps, duration);
    const Map *defect = implicit_defect_map(arena, ode, integrator, substeps, duration);
    return step_repeat(arena, ode, implicit_step_map(arena, defect, ode.states), substeps, duration);
}

Node hold_control(Graph *graph, Hold hold, Node start, Node middle, Node end, Node share) {
    if (hold == HOLD_ZERO)
        return start;
    /* The line between the ends, and a parabola that lifts its centre to the middle value. */
    const Node line =
        graph_add(graph, start, graph_multiply(graph, share, graph_subtract(graph, end, start)));
    if (hold == HOLD_LINEAR)
        return line;
    const Node lift = graph_subtract(graph, middle, graph_scale(graph, 0.5, graph_add(graph, start, end)));
    const Node arch =
        graph_scale(graph, 4, graph_multiply(graph, share, graph_subtract(graph, NODE_ONE, share)));
    return graph_add(graph, line, graph_multiply(graph, arch, lift));
}
