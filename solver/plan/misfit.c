#include "plan/misfit.h"

#include "table/call.h"
#include "table/features.h"

enum { SAMPLES = 2000 }; /* so that a thousandth of the horizon shows */
/* A state that stays within so narrow a rise slides along the jump, which is its true motion. A control or a
 * design parameter does not: it would have the value on one side. */
static const double SLIDING_SPREAD = 1. / 32;
static const double SLIGHT = 1e-3; /* a misfit like a plan's usual accuracy */

typedef struct {
    Node call;
    const Lookup *lookup;
    const Node *arguments;
    bool slides;
    double point[MAX_TABLE_AXES]; /* the last */
    double sum, largest, pace;
} Tally;

typedef LIST(Tally) Tallies;

static Tallies list_tables(Arena *arena, const System *system) {
    bool *inputs = NEW(arena, bool, system->symbol_count);
    for (int i = 0; i < system->first_setting; i++)
        inputs[i] = i >= system->first_control || system->dynamics[i] == NODE_ZERO;
    const bool *chosen = graph_dependents(arena, system->graph, inputs);
    Tallies tallies = {0};
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        const Lookup *lookup = table_called(system->graph, node);
        if (lookup && lookup->table->interpolation == INTERPOLATION_ZERO && lookup->rounding > 0)
            *PUSH(arena, tallies) = (Tally){node, lookup, graph_arguments(arena, system->graph, node),
                                            .slides = !chosen[node] && lookup->rounding <= SLIDING_SPREAD};
    }
    return tallies;
}

/* States and controls are taken to move straight from point to point. */
static void plan_point(const PlanRequest *request, const Plan *plan, int step, double fraction,
                       double *point) {
    const System *system = request->scenario.system;
    const Trajectory *path = &plan->trajectory;
    scenario_point(&request->scenario, step,
                   path->time[step] + fraction * (path->time[step + 1] - path->time[step]), point);
    for (int i = 0; i < system->first_control; i++) {
        const double *x = path->states + (size_t)i * path->nodes + step;
        point[i] = x[0] + fraction * (x[1] - x[0]);
    }
    const int degree = (int)request->hold, piece = (int)(fraction * degree);
    for (int i = 0; i < system->spec.control_count; i++) {
        const double *u =
            plan->controls + (size_t)i * plan->control_points + (size_t)step * max_int(degree, 1);
        point[system->first_control + i] =
            u[piece] + (fraction * degree - piece) * (u[min_int(piece + 1, degree)] - u[piece]);
    }
}

/* Adds a sample, and returns how many cells it is from the last. */
static double add_sample(Tally *tally, const double *values, double weight) {
    const LookupTable *table = tally->lookup->table;
    double cells = 0, held;
    for (int a = 0; a < table->dimensions; a++) {
        const Axis *axis = &table->axes[a];
        const double x = values[tally->arguments[a]],
                     *knots = axis->knots + axis_cell(axis, axis_wrap(axis, x));
        if (axis->spread > 0)
            cells = greater(fabs(x - tally->point[a]) / (knots[1] - knots[0]), cells);
        tally->point[a] = x;
    }
    (*SIMD_SELECT(lookup_point))(&(Lookup){.table = table}, tally->point, &held);
    const double spread = values[tally->call + 1];
    if (isfinite(spread)) {
        tally->sum += weight * fabs(spread - held);
        tally->largest = greater(greater(fabs(spread), fabs(held)), tally->largest);
    }
    return cells;
}

static Misfit sum_up(Arena *arena, Tallies tallies, double horizon) {
    Misfit misfit = {0};
    for (const Tally *tally = tallies.items; tally < tallies.items + tallies.count; tally++) {
        const double size = lesser(table_height(tally->lookup->table), tally->largest) * horizon,
                     mean = size > 0 ? tally->sum / size : 0;
        misfit.mean = greater(mean, misfit.mean);
        misfit.not_sliding = greater(tally->slides ? 0 : mean, misfit.not_sliding);
        if (mean > SLIGHT || tally->lookup->rounding < 1) {
            *PUSH(arena, misfit.coarse) = tally->lookup->table->coefficients;
            misfit.pace = greater(tally->pace, misfit.pace);
        }
    }
    return misfit;
}

Misfit misfit_measure(Arena *arena, const PlanRequest *request, const Plan *plan) {
    const System *system = request->scenario.system;
    const Tallies tallies = list_tables(arena, system);
    const double *time = plan->trajectory.time;
    const int steps = plan->trajectory.nodes - 1, each = max_int(SAMPLES / steps, 2);
    double *point = NEW(arena, double, system->symbol_count);
    for (int k = 0; k < steps; k++)
        for (int j = 0; j < each; j++) {
            const ArenaMark mark = arena_mark(arena);
            plan_point(request, plan, k, (j + 0.5) / each, point);
            const double *values = graph_evaluate(arena, system->graph, point);
            for (int i = 0; i < tallies.count; i++) {
                const double cells = add_sample(&tallies.items[i], values, (time[k + 1] - time[k]) / each);
                if (j > 0)
                    tallies.items[i].pace = greater(each * cells, tallies.items[i].pace);
            }
            arena_rewind(arena, mark);
        }
    return sum_up(arena, tallies, time[steps]);
}
