#include "simulation/switching.h"

#include <float.h>

#include "base/numbers.h"
#include "switches/switches.h"

enum { BLEND_TIME, EARLIEST, LATEST, MARGIN, NEGLIGIBLE /* and on, per state */ };
/* A step's length in blend times: within DOP853's stability, yet so many that error control sees the blend
 * act on any gap that is not negligible. */
static const double STEP_IN_BLEND_TIMES = 4;
/* A motion that spirals into a switch crosses it infinitely often. It stops within so many tolerances. */
static const double DEAD_ZONE = 100;
/* Of the time so far: an error is allowed that so small a shift in time would make. A state that breaks away
 * from zero has at first a rate that is all rounding, and can meet no other tolerance. */
static const double TIMING = 1e-12;
static const double EVENT_ROUNDING = 16 * DBL_EPSILON; /* of a time */

const Binding *switching_bind(Arena *arena, const Binding *plain, int clock, Node *integrands, int count) {
    const System *system = plain->system;
    if (!graph_has_switches(system->graph))
        return plain;
    Binding *binding = COPY(arena, Binding, plain, 1);
    Graph *graph = binding->graph;
    const int first = binding->shape.inputs;
    binding->shape.inputs += NEGLIGIBLE + system->spec.state_count;
    Node *inputs = RESERVE(arena, Node, binding->shape.inputs), *added = inputs + first;
    for (int i = 0; i < binding->shape.inputs; i++)
        inputs[i] = graph_input(graph, i);
    binding->blend_time = added[BLEND_TIME];
    binding->roundness = 0;
    binding->negligible = first + NEGLIGIBLE;

    /* A switch in t lies at an end of the stretch, so the clock stays within them. It still runs, for rates.
     */
    const Node time = inputs[clock];
    const Node early = graph_apply(graph, OP_GREATER, added[EARLIEST], time),
               late = graph_apply(graph, OP_GREATER, time, added[LATEST]);
    inputs[clock] =
        graph_add(graph, time, graph_multiply(graph, graph_subtract(graph, early, late), added[MARGIN]));
    binding->symbols = RESERVE(arena, Node, system->symbol_count);
    graph_import(graph, graph, plain->symbols, system->symbol_count, inputs, binding->symbols);
    graph_import(graph, graph, integrands, count, inputs, integrands);
    return binding;
}

void switching_start(double *inputs, double start, double end) {
    inputs[BLEND_TIME] = DBL_EPSILON * (end - start);
    inputs[MARGIN] = lesser(EVENT_ROUNDING * greater(fabs(start), fabs(end)), (end - start) / 4);
    inputs[EARLIEST] = start + inputs[MARGIN];
    inputs[LATEST] = end - inputs[MARGIN];
}

void switching_attempt(double *inputs, IvpStep *step, double age, bool chattered) {
    Tolerance *tolerance = &step->tolerance;
    inputs[BLEND_TIME] = step->h / STEP_IN_BLEND_TIMES;
    step->data_follow_h = true;
    /* No step can bring a state onto a switch at zero to a tolerance that is relative to its value. */
    tolerance->rough = greater(tolerance->rough, tolerance->relative);
    tolerance->of_change = lesser(TIMING * (age + step->h) / step->h, 1);
    for (int i = 0; chattered && i < step->states; i++)
        inputs[NEGLIGIBLE + i] = DEAD_ZONE * tolerance->relative * tolerance->peaks[i];
}
